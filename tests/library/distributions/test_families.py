"""Every family, and what is built from them, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests.library.distributions.helpers import LEVEL, batch, fit_p_value, one

FAMILIES = {
    "normal(1, 2)": stats.norm(1, 2),
    "uniform(-1, 3)": stats.uniform(-1, 4),
    "exponential(4)": stats.expon(scale=0.25),
    "gamma(0.3, 2)": stats.gamma(0.3, scale=0.5),
    "gamma(1)": stats.gamma(1),
    "gamma(40, rate=3)": stats.gamma(40, scale=1 / 3),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "t(2.5)": stats.t(2.5),
    "t(inf)": stats.norm(),
    "chisquare(1)": stats.chi2(1),
    "f(3, 9)": stats.f(3, 9),
    "beta(2, 5)": stats.beta(2, 5),
    "beta(0.1, 0.6)": stats.beta(0.1, 0.6),
    "weibull(0.7, 3)": stats.weibull_min(0.7, scale=3),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "laplace(1, 2)": stats.laplace(1, 2),
    "logistic(1, 2)": stats.logistic(1, 2),
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "binomial(12, 0.85)": stats.binom(12, 0.85),
    "binomial(790, 0.5)": stats.binom(790, 0.5),
    "binomial(5000, 0.7)": stats.binom(5000, 0.7),
    "poisson(0.2)": stats.poisson(0.2),
    "poisson(399)": stats.poisson(399),
    "poisson(1e5)": stats.poisson(1e5),
    "negative_binomial(2.5, prob=0.1)": stats.nbinom(2.5, 0.1),
    "negative_binomial(0.5, mean=2)": stats.nbinom(0.5, 0.2),
    "integers(-3, 7)": stats.randint(-3, 8),
    "categorical([5, 1, 3, 2], [0.2, 0.3, 0.5, 0])": stats.rv_discrete(
        values=([1, 3, 5], [0.3, 0.5, 0.2])
    )(),
    "empirical([4, 1, 4, 9, 2])": stats.rv_discrete(values=([1, 2, 4, 9], [0.2, 0.2, 0.4, 0.2]))(),
    "(3 * exponential() - 2) / 2": stats.expon(-1, 1.5),
    "1 - beta(2, 5)": stats.beta(5, 2),
    "-weibull(2)": stats.weibull_max(2),
    "12 - binomial(12, 0.2)": stats.binom(12, 0.8),
    "standardized(gamma(4))": stats.gamma(4, loc=-2, scale=0.5),
    "truncated(normal(1, 2), 0, 4)": stats.truncnorm(-0.5, 1.5, 1, 2),
    "truncated(normal(), min=30)": stats.truncnorm(30, np.inf),
    "truncated(normal(), -12, -11)": stats.truncnorm(-12, -11),
    "truncated(-exponential(), max=-100) * -1": stats.expon(100),
    "truncated(truncated(exponential(), max=3), max=5)": stats.truncexpon(3),
    "truncated(negative_binomial(1, 0.25), min=199.5)": stats.geom(0.25, loc=199),
    "truncated(integers(0, 100), 3, 9)": stats.randint(3, 10),
    "mixture([exponential(), -exponential()])": stats.laplace(),
    "mixture([integers(1, 2), 3, integers(4, 7)], [2, 1, 4])": stats.randint(1, 8),
    "truncated(mixture([exponential(), -exponential()]), 0, 2)": stats.truncexpon(2),
    "scipy.gumbel_r(1, scale=2)": stats.gumbel_r(1, 2),
    "scipy.skewnorm(a=4)": stats.skewnorm(4),
    "scipy.skewnorm(-0.5, 1, 2)": stats.skewnorm(-0.5, 1, 2),
    "scipy.gennorm(1.5, 1, 2)": stats.gennorm(1.5, 1, 2),
    "scipy.betabinom(9, 2, 0.7)": stats.betabinom(9, 2, 0.7),
    "scipy.geom(0.3, loc=2)": stats.geom(0.3, loc=2),
}
PROBABILITIES = np.array([1e-6, 0.011, 0.21, 0.51, 0.77, 0.9991])


@pytest.mark.parametrize("text", FAMILIES)
def test_moments(text):
    reference = FAMILIES[text]
    expected = [reference.mean(), reference.var(), reference.std(), reference.median()]
    fields = [one(f"({text}).{name}") for name in ("mean", "var", "sd", "median")]
    assert_allclose(fields, expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("text", FAMILIES)
def test_quantile_cdf_and_density(text):
    reference = FAMILIES[text]
    inner = reference.ppf(PROBABILITIES)
    assert_allclose(one(f"quantile({text}, p)", p=PROBABILITIES), inner, rtol=1e-8, atol=1e-14)
    assert_allclose(one(f"quantile({text}, [0, 1])"), reference.support())
    x = np.array([*inner, inner[2] + 0.37, -1e4, 1e7, np.nan])
    height = reference.pmf if hasattr(reference.dist, "pmf") else reference.pdf
    with np.errstate(all="ignore"):
        assert_allclose(one(f"cdf({text}, x)", x=x), reference.cdf(x), rtol=1e-7)
        assert_allclose(one(f"density({text}, x)", x=x), height(x), rtol=1e-7)
    assert_array_equal(one(f"cdf({text}, [-inf, inf])"), [0, 1])


@pytest.mark.parametrize("text", FAMILIES)
def test_draws_fit(text):
    n = 200 if text.startswith("truncated(mix") else 1000 if "truncated" in text else 4000
    assert fit_p_value(batch(f"draw({text}, {n})", rows=50).data, FAMILIES[text]) > LEVEL


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("poisson(3 + zero)", stats.poisson(3)),
        ("poisson(16 + zero)", stats.poisson(16)),
        ("poisson(70 + zero)", stats.poisson(70)),
        ("binomial(32, 0.5 + zero)", stats.binom(32, 0.5)),
        ("binomial(2000 + zero, 0.99)", stats.binom(2000, 0.99)),
        ("poisson(1e13 + zero)", stats.norm(1e13, 1e13**0.5)),
        ("binomial(1e13 + zero, 0.5)", stats.norm(5e12, 2.5e12**0.5)),
    ],
)
def test_counts_with_a_parameter_for_each_element_fit(text, reference):
    draws = batch(f"draw({text})", rows=100, zero=np.zeros(10_000)).data
    assert fit_p_value(draws, reference) > LEVEL


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t(2)", [0, np.inf]),
        ("t(1)", [np.nan, np.nan]),
        ("f(3, 4)", [2, np.inf]),
        ("truncated(cauchy(), min=0)", [np.inf, np.inf]),
        ("truncated(t(2), max=0)", [-(2**0.5), np.inf]),
        ("truncated(t(3), min=0)", [2 * 3**0.5 / np.pi, 3 - 12 / np.pi**2]),
        ("truncated(cauchy(), -1000, 1000)", [0, 1000 / np.arctan(1000) - 1]),
        (
            "truncated(laplace(), min=-1)",
            [1 / (np.e - 0.5), (2 * np.e - 2.5) / (np.e - 0.5) - (np.e - 0.5) ** -2],
        ),
        ("truncated(poisson(2), min=1)", [m := 2 / -np.expm1(-2), m * (3 - m)]),
        ("truncated(empirical([1, 2.5, 3.5, 9]), 2.5, 4)", [3, 0.25]),
        ("mixture([normal(), cauchy()], [1, 0])", [0, 1]),
        ("mixture([0, normal(4)], [0.75, 0.25])", [1, 3.25]),
        ("0 * cauchy() + 2", [2, 0]),
    ],
)
def test_moments_from_theory(text, expected):
    assert_allclose([one(f"({text}).mean"), one(f"({text}).var")], expected, 1e-8, 1e-9)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("quantile(-integers(1, 4), [0.25, 0.5, 0.75])", [-4, -3, -2]),
        ("quantile(binomial(10, 0.3), cdf(binomial(10, 0.3), arange(11)))", range(11)),
        ("density(0.1 * binomial(3, 0.5), [0.3, 0.25])", [0.125, 0]),
        ("quantile(mixture([0, exponential()]), [0.3, 0.5, 0.75])", [0, 0, np.log(2)]),
        ("cdf(normal(1, 0), [0.9, 1])", [0, 1]),
        ("cdf(normal([0, 1], [1, 2]), 1)", [stats.norm.cdf(1), 0.5]),
        ("truncated(normal([0, 5]), min=[0, 5]).mean - sqrt(2 / pi)", [0, 5]),
        ("quantile(truncated(empirical([1.5, 2.5, 9]), 2, 20), [0, 0.5, 1])", [2.5, 2.5, 9]),
        ("(-multivariate_normal([1, 2], ar1(2, 0))).median", [-1, -2]),
        ("mixture([empirical([[1, 4]]), empirical([[3, 2]])], [1, 2]).median", [3, 2]),
        ("empirical([1, nan]).median", np.nan),
    ],
)
def test_steps_and_elements(text, expected):
    assert_allclose(one(text), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "values", "probabilities"),
    [
        ("binomial(9, 0.2)", range(10), stats.binom.pmf(range(10), 9, 0.2)),
        ("bernoulli(1)", [1], [1]),
        ("1 - 0.5 * integers(1, 2)", [0, 0.5], [0.5, 0.5]),
        ("empirical([3, 1, 3, 3])", [1, 3], [0.25, 0.75]),
        ("truncated(poisson(2), max=2)", [0, 1, 2], [0.2, 0.4, 0.4]),
        ("truncated(0.1 * integers(0, 9), 0.2, 0.3)", [0.2, 0.3], [0.5, 0.5]),
        ("truncated(empirical([1.5, 2.5, 9]), max=3)", [1.5, 2.5], [0.5, 0.5]),
        ("0 * poisson(1) + 2", [2], [1]),
        ("mixture([0, bernoulli(0.5)])", [0, 1], [0.75, 0.25]),
        ("scipy.hypergeom(4, 2, 2)", [0, 1, 2], [1 / 6, 4 / 6, 1 / 6]),
    ],
)
def test_outcomes(text, values, probabilities):
    listed, chances = evaluate(text).value.outcomes()
    assert_array_equal(listed.data, values)
    assert_allclose(chances, probabilities, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "words"),
    [("normal()", "continuous"), ("poisson(1)", "endless"), ("bernoulli([0.1, 1])", "one number")],
)
def test_outcomes_that_cannot_be_listed(text, words):
    with pytest.raises(InputError, match=words):
        evaluate(text).value.outcomes()


def test_multivariate_normal():
    cov = np.array([[4, 1, -1], [1, 1, 0], [-1, 0, 2]])
    z = batch("draw(multivariate_normal([1, 2, 3], cov), 1000)", 50, cov=cov).data.reshape(-1, 3)
    for weights in [*np.eye(3), [1, -1, 0], [1, 0, 1], [0, 1, 1]]:
        reference = stats.norm(np.dot(weights, [1, 2, 3]), np.sqrt(weights @ cov @ weights))
        assert fit_p_value(z @ weights, reference) > LEVEL
    assert_allclose(one("(2 * multivariate_normal(0, cov) + [1, 2, 3]).var", cov=cov), [16, 4, 8])
    assert_array_equal(one("multivariate_normal(7, cov).median", cov=cov), [7, 7, 7])


def test_singular_covariances():
    assert_allclose(np.ptp(one("draw(multivariate_normal(0, ar1(4, 1)), 9)"), axis=1), 0)
    z = one("draw(multivariate_normal(0, exchangeable(4, -1 / 3)), 9)")
    assert_allclose(z.sum(axis=1), 0, atol=1e-12)


def test_categorical_with_probabilities_for_each_element():
    probs = np.array([[1, 0, 0], [0.2, 0, 0.8]])
    words = batch('draw(categorical(["c", "a", "b"], probs))', 10_000, probs=probs)
    drawn = np.array(words.levels)[words.data.astype(int)]
    assert set(drawn[:, 0]) == {"c"}
    assert set(drawn[:, 1]) == {"b", "c"}
    assert stats.binomtest((drawn[:, 1] == "b").sum(), 10_000, 0.8).pvalue > LEVEL


def test_a_ragged_population_ignores_its_padding():
    x = Batch([[3, 1, 99], [5, 4, 6]], np.array([2, 3]))
    assert_array_equal(batch("empirical(x).mean", 2, x=x).data, [2, 5])
    assert_array_equal(batch("quantile(empirical(x), 1)", 2, x=x).data, [3, 6])
    assert set(batch("draw(empirical(x), 99)", 2, x=x).row(0)) == {1, 3}
    assert sorted(batch("sample(x)", 2, x=x).row(0)) == [1, 3]
