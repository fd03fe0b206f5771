import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError

SOURCE = """
import types
SCALE = 2.0

@simstudy.compiled
def shrunk(x, by=1.0, *, towards, times=3.0):
    return towards + times * x.sum() / (len(x) + by)

helpers = types.ModuleType("helpers")
helpers.shrunk = shrunk

def fit(x, k, side, rng, *, noise=0.5):
    x[0] += 1
    if x[0] > 2:
        return {"converged": False}
    if x[0] < 0:
        raise ValueError("too low")
    if x[1] > 1:
        return None
    estimate = SCALE * helpers.shrunk(x, towards=0.25) + x[k] + noise * rng.normal()
    sign = 1 if side == "up" else -1
    return dict(estimate=sign * estimate, count=(x > 0).sum(), big={"any": x[1] > 0})

plain_fit = types.FunctionType(fit.__code__, globals())
plain_fit.__kwdefaults__ = fit.__kwdefaults__
simstudy.compiled(fit)

@simstudy.compiled
def above(x, limit):
    return x[x > limit]

@simstudy.compiled
def middle(x):
    return np.median(x)

def helper(x):
    return x

@simstudy.compiled
def unmarked(x):
    return helper(x)

@simstudy.compiled
def unknown(x):
    return np.median(x, axis=0)

@simstudy.compiled
def global_draw(x):
    return x[0] + np.random.normal()

@simstudy.compiled
def hang(x):
    while x > 0:
        x = x / 2 + 1
    return x
"""
LINES = {
    "x": "draw(normal(), draw(integers(3, 6)))",
    "k": "draw(integers(0, 4))",
    "side": "'up' if draw(bernoulli(0.5)) else 'down'",
}


def test_it_gives_what_the_plain_function_gives(code):
    found, wanted = (code(f"{name}(x, k, side)", 200, lines=LINES) for name in ("fit", "plain_fit"))
    kept = ~wanted.faults.failed
    assert_array_equal(found.faults.failed, ~kept)
    assert {error.split(": ")[-1] for error in found.faults.errors[~kept]} == {
        "fit did not converge",
        "fit returned None",
        "too low",
        "index is out of bounds",
    }
    assert_allclose(found.value["estimate"].data[kept], wanted.value["estimate"].data[kept])
    assert_array_equal(found.value["count"].data[kept], wanted.value["count"].data[kept])
    assert found.value["big"]["any"].kind is Kind.TRUTH
    assert_array_equal(found.value["big"]["any"].data, wanted.value["big"]["any"].data)
    alone = code("fit(x, k, side)", 1, first=int(np.flatnonzero(kept)[-1]), lines=LINES)
    assert alone.value["estimate"].data[0] == found.value["estimate"].data[kept][-1]


def test_a_vector_of_any_length_and_a_call_inside_resampling(code):
    x = Batch(np.random.default_rng(0).normal(size=(4, 12)))
    found = code("above(x, limit=0.5)", 4, x=x).value
    for row in range(4):
        assert_array_equal(found.row(row), x.data[row][x.data[row] > 0.5])
    ours, built_in = (
        code(f"bootstrap(sum({text}), rows=x, resamples=99).se", 4, x=x).value.data
        for text in ("above(x, limit=0.5)", "x[x > 0.5]")
    )
    assert_allclose(ours, built_in)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("unmarked(x)", r"calls helper, which is not marked.*\n.*line \d+: return helper\(x\)"),
        ("unknown(x)", r"does not know median\(.*\n.*line \d+: return np.median\(x, axis=0\)"),
        ("global_draw(x)", "Add a parameter rng"),
        ("middle({'a': x})", "cannot take a mapping"),
    ],
)
def test_what_cannot_be_compiled_is_a_mistake(code, call, message):
    with pytest.raises(InputError, match=message):
        code(call, x=Batch.shared([1.0, 2.0]))


def test_a_hang_costs_its_own_replicate_and_compiling_is_not_timed(load):
    found = load(SOURCE, timeout=0.3)("hang(x)", 4, x=Batch([-1.0, 1.0, -2.0, -3.0]))
    assert [error and "timed out" in error for error in found.faults.errors] == [
        None,
        True,
        None,
        None,
    ]
    assert_array_equal(found.value.data[[0, 2, 3]], [-1, -2, -3])


def test_the_median_is_numpys_with_ties_and_missing_values(code):
    sizes = np.repeat([1, 2, 7, 8, 30, 64, 65, 200], 10)
    values = np.random.default_rng(0).choice([-np.inf, *range(30)], (80, 200))
    values[::5, 0] = np.nan
    found = code("middle(x)", 80, x=Batch(values, sizes))
    wanted = np.array([np.median(row[:size]) for row, size in zip(values, sizes, strict=True)])
    assert_array_equal(found.faults.failed, np.isnan(wanted))
    assert_array_equal(found.value.data, wanted)
