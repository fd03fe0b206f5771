"""List comprehensions, `first`, `otherwise`, `failed` and `root`."""

import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from simstudy.core.errors import InputError
from simstudy.language import comprehension
from simstudy.language.standalone import evaluate

LINES = {
    "x": "draw(normal(), 8)",
    "k": "draw(integers(0, 4))",
    "looks": "[t_test(x[:m]) for m in [4, k, 8]]",  # the second fails if k < 2
}


def rows_of(text, rows=12, first=0, lines=LINES):
    """Each replicate's value, or its error."""
    value, faults = evaluate(text, rows=rows, first=first, seed=5, lines=lines)
    return [faults.errors[i] if faults.failed[i] else value.row(i).tolist() for i in range(rows)]


X, K = np.array(rows_of("x")), np.array(rows_of("k"), int)
SHORT = "data.looks: not enough observations"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[2 * i for i in range(k)]", lambda x, k: [2 * i for i in range(k)]),
        ("[mean(x[:m]) for m in [2, 8]]", lambda x, k: [x[:2].mean(), x.mean()]),
        ("[v for v in x if v > 0 if v < 1]", lambda x, k: x[(x > 0) & (x < 1)]),
        ("sum(x[i] for i in range(k))", lambda x, k: x[:k].sum()),
        ("[k for k in range(k)]", lambda x, k: range(k)),
        ("[max(v) for v in [x, x[:2]]]", lambda x, k: [x.max(), x[:2].max()]),
        ("[[i * v for v in x] for i in [1, 2]]", lambda x, k: [x, 2 * x]),
        ("column_stack([x**p for p in [1, 2]])", lambda x, k: np.c_[x, x**2]),
        (
            "concatenate([x[:m] for m in range(k)])",
            lambda x, k: [v for m in range(k) for v in x[:m]],
        ),
        (
            "concatenate([[i, k] for i in range(k)])",
            lambda x, k: [v for i in range(k) for v in (i, k)],
        ),
        ('[{"a": i, "b": x[i]} for i in range(k)].b', lambda x, k: x[:k]),
        (
            '[t.b for t in [{"b": x[i]} for i in range(k)] if t.b > 0]',
            lambda x, k: x[:k][x[:k] > 0],
        ),
        ("length([t_test(x[:m]) for m in range(k)])", lambda x, k: k),
        ("looks[2].p_value", lambda x, k: stats.ttest_1samp(x, 0).pvalue),
        ("looks[::2].estimate", lambda x, k: [x[:4].mean(), x.mean()]),
        ("(2 * looks.estimate)[-1]", lambda x, k: 2 * x.mean()),
        ("sum(isnan(looks.estimate))", lambda x, k: k < 2),
        ("[failed(look) for look in looks]", lambda x, k: [0, k < 2, 0]),
        ("otherwise(looks[1], looks[0]).df", lambda x, k: 3 if k < 2 else k - 1),
        ("otherwise(mean(x[:k]), 9)", lambda x, k: x[:k].mean() if k else 9),
        ("first(x > 1, default=-1)", lambda x, k: next(iter(np.flatnonzero(x > 1)), -1)),
        ("first(x[:k] > 0)", lambda x, k: next(iter(np.flatnonzero(x[:k] > 0)), np.nan)),
        ('[ols("x ~ I(arange(8) * p)").df for p in [1, 2]]', lambda x, k: [6, 6]),
    ],
)
def test_it_gives_what_python_would(text, expected):
    for found, x, k in zip(rows_of(text), X, K, strict=True):
        np.testing.assert_allclose(found, np.array(expected(x, k), float), atol=1e-12)


@pytest.mark.parametrize(
    "text",
    ["looks[1].p_value", "looks.p_value[1]", "mean(looks.estimate)", "t_test(looks.estimate).df"],
)
def test_a_failed_element_fails_what_reads_it(text):
    assert [row == SHORT for row in rows_of(text)] == list(K < 2)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 70), min_size=1, max_size=6))
def test_looks_in_any_order_have_the_bits_of_slices_written_out(sizes):
    lines = {"x": "draw(lognormal(), 70)"}
    written_out = ", ".join(f"var(x[:{size}])" for size in sizes)
    listed = rows_of(f"[var(x[:m]) for m in {sizes}]", 3, lines=lines)
    assert listed == rows_of(f"[{written_out}]", 3, lines=lines)


def test_first_reads_no_further_than_it_must():
    stops = np.array(rows_of("looks[0].estimate")) > 0
    found = rows_of("first(looks.estimate > 0, default=2)")
    assert [row == SHORT for row in found] == list((K < 2) & ~stops)
    assert ((K < 2) & stops).any()


@pytest.mark.parametrize(
    "text",
    [
        "[draw(normal(), 2) for i in range(k)]",
        "concatenate([draw(normal(), i) for i in range(k) if draw(bernoulli(0.7))])",
        '[{"v": draw(normal(), 2)} for i in range(3)].v',
        "looks[first(looks.p_value < 0.5, default=2)].estimate",
        "[[t_test(x[: i + j]) for j in range(2)].df for i in range(k)][-1]",
        "[bootstrap(mean(x), resamples=20, interval='percentile').se for i in range(k)]",
        "bootstrap(sum([draw(normal(v)) for v in x]), resamples=20, interval='percentile').se",
        "otherwise(looks[1].estimate, draw(normal()))",
        "[root(b**3 - v, of=b, between=[-1, 1]) for v in x][0]",
    ],
)
def test_neither_batches_nor_blocks_change_a_bit(text, monkeypatch):
    whole = rows_of(text)
    assert [row for first in range(12) for row in rows_of(text, 1, first)] == whole
    monkeypatch.setattr(comprehension, "BLOCK_VALUES", 50)
    monkeypatch.setattr(comprehension, "_FIRST_BLOCK", 1)
    assert rows_of(text) == whole


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 6), st.integers(0, 6))
def test_a_longer_list_begins_as_a_shorter_one(some, more):
    short, long = (rows_of(f"[draw(normal()) for i in range({k})]", 2) for k in (some, some + more))
    assert [row[:some] for row in long] == short


def test_no_two_elements_or_resamples_share_a_stream():
    inner = "[[draw(uniform()) for j in range(5)] for i in range(5)]"
    drawn = np.ravel(rows_of(inner))
    resampled = f"bootstrap(max({inner}) + 0 * mean(x), resamples=9, interval='percentile')"
    assert len(set(drawn)) == 12 * 25
    assert len(set(np.ravel(rows_of(f"{resampled}.resampled")))) == 12 * 9


def test_an_element_has_the_documented_stream():
    def hashed(text):
        return np.frombuffer(hashlib.blake2b(text, digest_size=16).digest(), "<u8")

    key = hashed(b"simstudy stream 1\nseed=5\nmethods.value\ndraw 0") + 3 * hashed(b"element 0")
    bits = np.random.SFC64()
    words = np.random.Philox(key=key, counter=7).random_raw(4)
    bits.state = bits.state | {"state": {"state": words}}
    expected = np.random.Generator(bits).standard_normal()
    assert rows_of("[draw(normal()) for i in range(4)][2]")[7] == expected


def test_a_list_of_mappings_is_resampled_and_modelled_as_a_data_set():
    lines = LINES | {"trials": '[{"d": draw(normal()), "v": i} for i in range(5 + k)]'}
    for listed, written_out in (
        ("jackknife(mean(trials.d)).se", "sd(trials.d) / sqrt(5 + k)"),
        ('ols("d ~ v", data=trials).coef[1]', "cov(trials.d, trials.v) / var(trials.v)"),
    ):
        np.testing.assert_allclose(rows_of(listed, lines=lines), rows_of(written_out, lines=lines))
    with pytest.raises(InputError, match="needs trials, which would not be resampled"):
        rows_of("bootstrap(mean(x) - mean(trials.d), rows=[x]).se", lines=lines)


def test_a_root_solves_its_equation():
    roots = np.array(rows_of("root(mean(expit(k + x)) - 0.1, of=k, between=[0, -9])"))
    np.testing.assert_allclose(expit(roots[:, None] + X).mean(axis=1), 0.1, rtol=1e-13)


def test_a_root_that_drawn_values_leave_unbracketed_fails_its_replicate():
    found = rows_of("root(b - x[0], of=b, between=[0, 9])")
    assert ["same sign" in str(row) for row in found] == list(X[:, 0] < 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("root(b * b - 2, of=b, between=[2, 3])", "same sign at both ends of `between`: 2 and 7"),
        ("root(1 / b, of=b, between=[-1, 2])", "pole|infinite"),
        ("root(log(b), of=b, between=[-1, 2])", "missing somewhere"),
        ("root(x + b, of=b, between=[-9, 9])", "must give a number, not a vector"),
        ("root(b, of='b', between=[-1, 1])", "without quotes"),
        ("root(k, of=b, between=[-1, 1])", "does not mention its unknown"),
        ("root(b, of=b, between=1)", "two numbers"),
        ("root(b, of=b)", "missing a required argument: 'between'"),
        ("[[i + j for j in range(100000)] for i in range(100000)]", "past the limit"),
        ("[[j for j in range(100000)] for i in range(100000)]", "past the limit"),
        ("[draw(normal(), 100000) for i in range(100000)]", "past the limit"),
        ("[i for i in x for j in x]", "a list has one `for`"),
        ("[i for i in 3]", r"write range\(...\)"),
        ("[i for i in range(2.5)]", "whole number"),
        ("[i for i, j in x]", "takes one name"),
        ("[i for i in x if x > 0]", "must be true or false, not a vector"),
        ("[i for i in x][0] + i", "unknown variable 'i'"),
        ("first([3, 4])", r"true or false \(the first value of x is x\[0\]\)"),
        ("looks + 1", "Pick a field or an element"),
        ("looks.pvalue", "Did you mean 'p_value'"),
        ("looks[3]", "index 3 is not among 0 to 2"),
        ("otherwise(t_test(x), 1)", "of one kind, not a result and a number"),
        ("otherwise(draw(normal(sd=-1)), 1)", "sd must be"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        rows_of(text)


@pytest.mark.parametrize(
    "text",
    [
        'otherwise(t_test(x[:k]), {"estimate": 9, "p_value": 1})',
        'otherwise({"estimate": 9, "p_value": 1 if k < 2 else nan}, t_test(x[:k]))',
        '{"estimate": 9, "p_value": 1} if k < 2 else t_test(x[:k])',
    ],
)
def test_a_mapping_of_result_fields_can_stand_in_for_a_result(text):
    """That is what a function of the user's returns."""
    expected = [9 if k < 2 else x[:k].mean() for x, k in zip(X, K, strict=True)]
    assert rows_of(f"({text}).estimate") == pytest.approx(expected)
    alone = [rows_of(f"({text}).se", rows=1, first=row)[0] for row in range(12)]
    np.testing.assert_array_equal(alone, rows_of(f"({text}).se"))
