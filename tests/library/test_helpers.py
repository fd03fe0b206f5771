"""The elementwise and shape helpers against NumPy, in regular and ragged batches."""

import math

import numpy as np
import pytest
from scipy import special, stats

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate

NAMES = vars(np) | {
    "expit": special.expit,
    "logit": special.logit,
    "lgamma": np.vectorize(math.lgamma, otypes=[float]),
    "rank": stats.rankdata,
    "length": len,
}
UNARY = (
    "exp expm1 log log1p log2 log10 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh "
    "arctanh lgamma expit logit floor ceil sign abs round isnan isfinite sort cumsum cumprod diff"
)
CALLS = [
    *(f"{name}(x)" for name in UNARY.split()),
    "round(x, 1)",
    "round(1000 * x, -2)",
    "minimum(x, k)",
    "maximum(0.5, x)",
    "clip(x, -0.5, k)",
    "where(x > 0, x, k)",
    "isin(k, [0, 2])",
    "isin([1, 2], k)",
    "rank(k)",
    "unique(k)",
    "repeat(x, 3)",
    "repeat(x, k)",
    "repeat(x, n)",
    "repeat([4, 5], [n, 2])",
    "repeat(7, n)",
    "tile(x, n)",
    "tile([1, 2], n)",
    "arange(n)",
    "arange(n, -2, -0.5)",
    "linspace(-1, 3, n)",
    "zeros(n)",
    "ones(length(x))",
    "concatenate([x, [1, 2], k])",
    "column_stack([x, column_stack([k, x])])",
    "concatenate([column_stack([x, k]), column_stack([k, x])])",
]


def value(text):
    found = evaluate(text).value
    row = found.row(0).tolist()
    if found.kind is Kind.TEXT:
        return [None if math.isnan(code) else found.levels[int(code)] for code in row]
    return row


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("lengths", [None, np.array([19, 0, 1, 8, 17, 2])], ids=["even", "ragged"])
def test_each_row_is_numpys_and_has_the_same_bits_alone(call, lengths):
    random = np.random.default_rng(0)
    data = {
        "x": Batch(random.normal(size=(6, 19)), lengths),
        "k": Batch(random.integers(0, 4, (6, 19)), lengths),
        "n": Batch([3, 2, 0, 1, 7, 2]),
    }
    together, faults = evaluate(call, data, 6)
    assert not faults.failed.any()
    for row in range(6):
        own = {name: batch.row(row) for name, batch in data.items()}
        alone = evaluate(call, {name: Batch([part]) for name, part in own.items()}).value
        np.testing.assert_array_equal(together.row(row), alone.row(0))
        with np.errstate(all="ignore"):
            expected = eval(call, NAMES | own | {"k": own["k"].astype(int), "n": int(own["n"])})
        np.testing.assert_allclose(together.row(row), expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("where([True, False, nan], 'a', 'b')", ["a", "b", None]),
        ("where([True, False], 1, nan)", [1, np.nan]),
        ("repeat(['b', 'a'], [1, 2])", ["b", "a", "a"]),
        ("sort(concatenate([['b', 'c'], 'a']))", ["a", "b", "c"]),
        ("unique(['b', 'a', 'b'])", ["a", "b"]),
        ("isin(['b', 'a'], ['a', 'c'])", [0, 1]),
        ("isin([1, nan, 3], [nan, 3])", [0, np.nan, 1]),
        ("unique([nan, 2, nan, 2, 1])", [1, 2, np.nan]),
        ("minimum([1, nan], 0)", [0, np.nan]),
        ("rank([5, nan, 5, 1])", [2.5, np.nan, 2.5, 1]),
        ("round([0.5, 1.5, 2.5])", [0, 2, 2]),
        ("round(1e308, 2)", 1e308),
        ("length(arange(1, 1.3, 0.1))", 3),
        ("column_stack([1, [2, 3]])", [[1, 2], [1, 3]]),
    ],
)
def test_text_missing_values_and_rounding(text, expected):
    np.testing.assert_equal(value(text), expected)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("cumsum([True, True])", Kind.WHOLE),
        ("repeat([True, False], 2)", Kind.TRUTH),
        ("maximum(True, 0.5)", Kind.NUMBER),
        ("arange(3)", Kind.WHOLE),
        ("isnan('a')", Kind.TRUTH),
    ],
)
def test_kinds(text, kind):
    assert evaluate(text).value.kind is kind


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arange(1e12)", "past the limit"),
        ("repeat([1, 2], 1e300)", "past the limit"),
        ("tile([1, 2], 1e9)", "past the limit"),
        ("zeros(2.5)", "whole number"),
        ("repeat([1, 2], [1, 2, 3])", "do not match"),
        ("arange(0, 1, 0)", "must not be 0"),
        ("concatenate([1, 'a'])", "cannot be mixed"),
        ("column_stack([1, 2])", "must hold a vector"),
        ("log('a')", "must be a number"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text)


@pytest.mark.parametrize("call", ["repeat([1, 2], n)", "tile([1, 2], n)", "arange(2 * n)"])
def test_a_bad_drawn_length_fails_its_row_alone(call):
    found, faults = evaluate(call, {"n": Batch([2, np.nan, 1e15, np.inf, 1])}, 5)
    assert faults.failed.tolist() == [False, True, True, True, False]
    assert found.lengths[[0, 4]].tolist() == [4, 2]


def test_clip_gives_one_sign_of_zero_whether_its_limits_are_shared_or_not():
    x = Batch(np.full((3, 20), -0.0))
    for low in (Batch([0.0]), Batch(np.zeros(3)), Batch(np.zeros((3, 20)))):
        found = evaluate("clip(x, low, 1)", {"x": x, "low": low}, 3).value
        assert not np.signbit(found.data).any()
