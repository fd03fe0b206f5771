"""Sizes, streams, failures and bad input."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from simstudy.library.distributions.functions import draw
from simstudy.streams.address import Streams, stream_keys
from tests.library.distributions.helpers import LEVEL, batch, one

N = 30_000  # enough to reach the ziggurats' tails
PLAIN = {
    "normal(0.1, 3)": lambda rng: rng.normal(0.1, 3, N),
    "lognormal(0.1, 3)": lambda rng: rng.lognormal(0.1, 3, N),
    "uniform(0.1, 3)": lambda rng: rng.uniform(0.1, 3, N),
    "exponential(3)": lambda rng: rng.exponential(1 / 3, N),
    "bernoulli(0.3)": lambda rng: rng.random(N) < 0.3,
    "integers(-2, 9)": lambda rng: rng.integers(-2, 9, N, endpoint=True),
    "integers(0, 3e9)": lambda rng: rng.integers(0, 3 * 10**9, N, endpoint=True),
    "integers(1, 2**32)": lambda rng: rng.integers(1, 2**32, N, endpoint=True),
    "integers(0, 9e15)": lambda rng: rng.integers(0, 9 * 10**15, N, endpoint=True),
    f"integers(0, arange({N}) % 5)": lambda rng: rng.integers(0, np.arange(N) % 5, endpoint=True),
    f"normal(arange({N}))": lambda rng: rng.normal(np.arange(N)),
    f"empirical(arange({N}))": lambda rng: rng.choice(N, N),
}

WITH_A = [
    "normal(a, a)",
    "uniform(0, a)",
    "lognormal(0, a)",
    "exponential(a)",
    "gamma(a)",
    "t(a)",
    "f(a, 2)",
    "beta(a, 0.5)",
    "weibull(a)",
    "cauchy(a)",
    "bernoulli(a / 4)",
    "binomial(20, a / 4)",
    "binomial(4000 * a, 0.5)",
    "poisson(30 * a)",
    "negative_binomial(a, mean=40)",
    "integers(0, 4 * a)",
    "1 - a * laplace()",
    "mixture([normal(), 3], [a, 1])",
    "truncated(weibull(a), min=a)",
    "standardized(truncated(normal(), min=a - 1))",
    "standardized(truncated(poisson(a), min=1))",
    "scipy.pareto(a)",
    "scipy.skewnorm(a)",
    "scipy.gamma(a, 1, a)",
    "scipy.nbinom(a, 0.5, loc=1)",
    "scipy.vonmises(a)",
]
ROW_ONLY = ["categorical([1, 2], [a / 4, 1 - a / 4])", "multivariate_normal(a, ar1(3, a / 4))"]


@pytest.mark.parametrize("text", PLAIN)
def test_plain_numpy_regenerates_a_replicate(text):
    key, counters = stream_keys(["any"]), np.zeros((3, 4), np.uint64)
    counters[:, 0] = [0, 1, 10**8]
    streams, context = Streams(key, counters), Context(Faults(3))
    drawn = draw(evaluate(text).value, Batch.shared(N), streams=streams, context=context)
    for row, counter in enumerate(counters):
        bits = np.random.SFC64()
        words = np.random.Philox(key=key[0], counter=counter).random_raw(4)
        bits.state = {**bits.state, "state": {"state": words}}
        assert_array_equal(drawn.row(row), PLAIN[text](np.random.Generator(bits)))


@pytest.mark.parametrize("text", WITH_A + ROW_ONLY)
def test_a_row_is_the_same_alone_and_among_others(text):
    a, n = np.repeat([0.5, 2, 1], [18, 1, 1]), np.tile([3, 0, 1, 20, 2], 4)
    together = batch(f"draw({text}, n)", 20, a=Batch(a), n=Batch(n))
    assert_array_equal(together.lengths, n)
    for row in (0, 1, 2, 3, 17, 18, 19):
        alone = evaluate(f"draw({text}, {n[row]})", lines={"a": str(a[row])}, first=row).value
        assert alone.lengths is None
        assert_array_equal(together.row(row), alone.row(0))


@pytest.mark.parametrize("text", WITH_A)
def test_ragged_parameters(text):
    a = Batch([[0.5, -7, np.inf], [2, 1, 0.25], [np.nan] * 3], np.array([1, 3, 0]))
    together = batch(f"draw({text})", 3, a=a)
    for row in range(3):
        alone = evaluate(f"draw({text})", {"a": Batch.shared(a.row(row))}, first=row).value
        assert_array_equal(together.row(row), alone.row(0))


@pytest.mark.parametrize("text", WITH_A + ROW_ONLY)
def test_bad_drawn_parameters_touch_only_their_rows(text):
    a = Batch([1, np.nan, -1, np.inf, -np.inf, 0, 1e300, 1e-300])
    value, faults = evaluate(f"draw({text}, 3)", {"a": a}, rows=8)
    assert not faults.failed[0]
    assert_array_equal(value.row(0), one(f"draw({text}, 3)", a=1))
    assert faults.failed[1] or np.isnan(value.row(1)).all()


@pytest.mark.parametrize("keys", [["one"], ["one", "other", "third"]])
def test_first_states_are_numpys_philox(keys):
    keys, counters = stream_keys(keys), np.array([[5, 0, 0, 0], [5, 1, 0, 0], [0, 0, 0, 2]], "u8")
    states = Streams(keys, counters).states()
    for key, counter, state in zip(np.resize(keys, (3, 2)), counters, states, strict=True):
        assert_array_equal(state, np.random.Philox(key=key, counter=counter).random_raw(4))


def test_a_bad_drawn_size_fails_its_row():
    value, faults = evaluate("draw(normal(), n)", {"n": Batch([2, -1, 0.5, np.nan, 1e15])}, 5)
    assert faults.failed.tolist() == [False, True, True, True, True]
    assert value.shape == (2,)


def test_a_drawn_size_that_differs_from_a_parameter_fails_its_row():
    _, faults = evaluate("draw(normal([1, 2]), n)", {"n": Batch([2, 3, 1])}, 3)
    assert faults.failed.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("text", "shape", "kind"),
    [
        ("draw(normal())", (), Kind.NUMBER),
        ("draw(poisson([1, 2]), [3, 2])", (3, 2), Kind.WHOLE),
        ("draw(bernoulli([[0, 1], [1, 0]]))", (2, 2), Kind.TRUTH),
        ("draw(2 * bernoulli(0.5) - 1, 0)", (0,), Kind.WHOLE),
        ('draw(categorical(["a", "b"]))', (), Kind.TEXT),
        ("draw(multivariate_normal(0, ar1(3, 0)))", (3,), Kind.NUMBER),
        (
            "draw(mixture([multivariate_normal(0, ar1(2, 0)), empirical([[1, 2]])]), 5)",
            (5, 2),
            Kind.NUMBER,
        ),
        ("sample([[1, 2], [3, 4], [5, 6]], 2)", (2, 2), Kind.WHOLE),
        ("sample([1.5], 4, replace=True)", (4,), Kind.NUMBER),
        ("draw(scipy.skewnorm(2))", (), Kind.NUMBER),
    ],
)
def test_shapes_and_kinds(text, shape, kind):
    value = batch(text, 3)
    assert (value.shape, value.kind) == (shape, kind)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("normal(sd=-1)", "sd must be 0 or more"),
        ("draw(normal(), 2.5)", "n must be a whole number"),
        ("draw(normal(), 1e12)", "past the limit"),
        ("draw(multivariate_normal(0, ar1(9, 0)), 5e7)", "past the limit"),
        ("draw(multivariate_normal(0, ar1(2, 0)), [3, 2])", "n must be one number"),
        ("ar1(1e6, 0)", "past the limit"),
        ("draw(normal([1, 2]), 3)", "does not match"),
        ("draw(normal([1, 2], [1, 2, 3]))", "do not match"),
        ("uniform(2, 1)", "min must not be greater"),
        ("negative_binomial(2, prob=0.5, mean=1)", "either prob or mean"),
        ("categorical([1, 2], [0.5, 0.6])", "sum to 1"),
        ("categorical([1, 2], [1])", "do not match"),
        ('categorical(["a"]).mean', "text"),
        ("mixture([normal()], [1, 2])", "one weight for each"),
        ("mixture([normal()], [0])", "not all be 0"),
        ("density(mixture([0, normal()]), 1)", "no density"),
        ("truncated(uniform(), 2, 3)", "no probability"),
        ("standardized(t(2))", "finite variance"),
        ("multivariate_normal(0, exchangeable(3, -0.6))", "semidefinite"),
        ("multivariate_normal(0, [[1, 0.5], [0.2, 1]])", "symmetric"),
        ("multivariate_normal(0, [[0, 1], [1, 0]])", "semidefinite"),
        ("multivariate_normal([1, 2, 3], ar1(2, 0))", "one for each column"),
        ("cdf(multivariate_normal(0, ar1(2, 0)), 0)", "single numbers"),
        ("normal() + normal()", "Draw first"),
        ("1 / normal()", "shifted and scaled"),
        ("normal().variance", "Choices: mean, sd, var, median"),
        ("sample([1, 2], 3)", "larger than the population"),
        ("scipy.gamma(-1)", "out of range"),
    ],
)
def test_mistakes(text, words):
    with pytest.raises(InputError, match=words):
        evaluate(text)


def test_every_ordered_sample_is_equally_likely():
    drawn, counts = np.unique(
        batch("sample(arange(5), 3)", 60_000).data, axis=0, return_counts=True
    )
    assert_array_equal(drawn, list(itertools.permutations(range(5), 3)))
    assert stats.chisquare(counts).pvalue > LEVEL


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=8))
def test_a_sample_has_no_repeats_and_ignores_other_rows(sizes):
    together = batch("sample(arange(12), n)", len(sizes), n=Batch(sizes))
    for row, n in enumerate(sizes):
        assert len(set(together.row(row))) == n
        assert_array_equal(
            together.row(row), evaluate(f"sample(arange(12), {n})", first=row).value.row(0)
        )


def test_autoregressive_is_a_recursive_filter():
    shocks = np.sin(np.arange(30))
    expected = signal.lfilter([1], [1, -0.5, 0.3], shocks)
    assert_allclose(one("autoregressive(e, [0.5, -0.3])", e=shocks), expected)
