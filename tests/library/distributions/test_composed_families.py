"""The piecewise exponential, Fleishman's cubics, and the distributions of vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests.library.distributions.helpers import LEVEL, fit_p_value, one

STEPS = "piecewise_exponential([0.5, 0, 2, 1], [1, 1.2, 1.5], hazard_ratio=0.8)"
N = 40_000


def survival(t):
    return np.exp(-0.8 * np.interp(t, [0, 1, 1.2, 1.5, 101.5], [0, 0.5, 0.5, 1.1, 101.1]))


def assert_means(terms, expected):
    errors = terms.std(axis=0) / np.sqrt(len(terms))
    assert (abs(terms.mean(axis=0) - expected) <= stats.norm.isf(LEVEL / 20) * errors).all()


@pytest.mark.parametrize(
    "dist", [STEPS, "fleishman(2, 7)", "fleishman(1.75, 3.75)", "fleishman(0, -1)"]
)
def test_draws_quantiles_and_density_follow_the_cdf(dist):
    draws, p = one(f"draw({dist}, 5000)"), np.array([0.01, 0.2, 0.5, 0.9, 0.999])
    assert stats.kstest(draws, lambda x: one(f"cdf({dist}, x)", x=x)).pvalue > LEVEL
    x = one(f"quantile({dist}, p)", p=p)
    assert_allclose(one(f"cdf({dist}, x)", x=x), p, rtol=1e-7)
    slope = one(f"(cdf({dist}, x + 1e-9) - cdf({dist}, x - 1e-9)) / 2e-9", x=x[1:4])
    assert_allclose(one(f"density({dist}, x)", x=x[1:4]), slope, rtol=1e-4)


def test_the_piecewise_exponential_follows_its_hazard():
    t = np.linspace(0, 4, 17)
    assert_allclose(one(f"1 - cdf({STEPS}, t)", t=t), survival(t))
    mean, half_square = (
        integrate.quad(lambda t, k=k: t**k * survival(t), 0, 60, points=[1, 1.2, 1.5])[0]
        for k in (0, 1)
    )
    assert_allclose(one(f"[{STEPS}.mean, {STEPS}.var]"), [mean, 2 * half_square - mean**2])
    area = integrate.quad(survival, 0.5, 1.4, points=[1, 1.2])[0]
    within = (0.5 * survival(0.5) - 1.4 * survival(1.4) + area) / (survival(0.5) - survival(1.4))
    assert_allclose(one(f"truncated({STEPS}, 0.5, 1.4).mean"), within)


def test_a_last_rate_of_zero_cures():
    cure = "piecewise_exponential([1, 0], [2])"
    assert_means(np.isinf(one(f"draw({cure}, {N})")), np.exp(-2))
    assert one(f"{cure}.mean") == np.inf


@pytest.mark.parametrize(
    ("skewness", "kurtosis", "b", "c", "d"),
    [(1.75, 3.75, 0.92966, 0.39950, -0.03647), (0, -1, 1.22101, 0, -0.08016)],
)
def test_fleishmans_own_table(skewness, kurtosis, b, c, d):
    dist = evaluate(f"fleishman({skewness}, {kurtosis})").value
    assert_allclose(np.ravel([part.data for part in dist.parameters]), [b, c, d], atol=1e-5)


@pytest.mark.parametrize(("skewness", "kurtosis"), [(0, 0), (-1, 0.5), (2, 7), (3, 21), (0, 40)])
def test_a_cubic_has_its_moments(skewness, kurtosis):
    z, weights = np.polynomial.hermite_e.hermegauss(7)
    x = evaluate(f"fleishman({skewness}, {kurtosis})").value.transform(z[np.newaxis])[0]
    moments = [np.average(x**k, weights=weights) for k in (1, 2, 3, 4)]
    assert_allclose(moments, [0, 1, skewness, kurtosis + 3], atol=1e-9)


def test_vale_maurelli_has_its_covariance():
    cov = np.array([[4, 1.2, -0.8], [1.2, 1, -0.3], [-0.8, -0.3, 1]])
    dist = "vale_maurelli([1, 2, 3], cov, [2, -1, 0], [7, 2, 3])"
    x = one(f"draw({dist}, {5 * N})", cov=cov) - [1, 2, 3]
    assert_means(x[:, :, None] * x[:, None], cov)
    assert_means(x**3, [16, -1, 0])
    assert_allclose(one(f"{dist}.sd", cov=cov), [2, 1, 1])


def test_the_multivariate_t_shares_one_divisor():
    scale, dist = np.array([[4, 1], [1, 1]]), "multivariate_t([1, 2], scale, 5)"
    x = one(f"draw({dist}, {N})", scale=scale) - [1, 2]
    assert fit_p_value((x @ np.linalg.inv(scale) * x).sum(axis=1) / 2, stats.f(2, 5)) > LEVEL
    assert_allclose(one(f"{dist}.var", scale=scale), np.diag(scale) * 5 / 3)


def test_dirichlet():
    x = one(f"draw(dirichlet([0.5, 2, 3]), {N})")
    assert fit_p_value(x[:, 0], stats.beta(0.5, 5)) > LEVEL
    assert fit_p_value(x[:, 1] / (1 - x[:, 0]), stats.beta(2, 3)) > LEVEL
    assert_allclose(one("dirichlet([0.5, 2, 3]).var"), stats.dirichlet([0.5, 2, 3]).var())
    assert_allclose(one("draw(dirichlet([1e-5, 1e-5]), 100)").sum(axis=1), 1)


def test_multinomial():
    x = one(f"draw(multinomial(4, [0.2, 0, 0.3, 0.5, 0]), {N})")
    outcomes, counts = np.unique(x, axis=0, return_counts=True)
    expected = N * stats.multinomial(4, [0.2, 0.3, 0.5]).pmf(outcomes[:, [0, 2, 3]])
    assert stats.chisquare(counts, expected).pvalue > LEVEL
    assert_array_equal(one("draw(multinomial([3, 7], [[1, 0], [0, 1]]))"), [[3, 0], [0, 7]])
    assert_allclose(one("multinomial(10, [0.2, 0.8]).mean"), [2, 8])


@pytest.mark.parametrize(
    "dist",
    [
        STEPS,
        "multivariate_t(0, ar1(2, 0.5), 4)",
        "dirichlet([1, 2])",
        "multinomial(90, [0.4, 0.6])",
    ],
)
def test_a_longer_draw_begins_as_a_shorter_one(dist):
    for count in (1, 5):
        assert_array_equal(one(f"draw({dist}, 40)")[:count], one(f"draw({dist}, {count})"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("piecewise_exponential([1, 2], [1, 2])", "2 rates need 1, not 2"),
        ("piecewise_exponential([1, 2, 3], [2, 1])", "must rise"),
        ("fleishman(2, 3)", "no cubic"),
        ("fleishman(0, -1.2)", "no cubic"),
        ("vale_maurelli(0, exchangeable(2, -0.95), 2, 7)", "cannot have a correlation"),
        ("vale_maurelli(0, exchangeable(3, -0.49), 2, 7)", "underlying normal"),
        ("vale_maurelli(0, ar1(3, 0.5), [0, 1], 2)", "skewness must be one number, or 3"),
        ("multinomial(5, [0.5, 0.6])", "sum to 1"),
        ("multinomial([5, 6], [0.5, 0.5]).mean", "only be drawn from"),
        ("dirichlet(2)", "vector of two or more"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text)
