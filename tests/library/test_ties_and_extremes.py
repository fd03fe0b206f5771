"""Right values where data are tied, a variance is 0, or a statistic is infinite."""

import numpy as np
import pytest
from scipy import stats

from simstudy.library.from_scipy.anderson import _log_tail
from tests.library.models.helpers import numbers, on
from tests.library.resampling.helpers import Found

BEFORE = np.array([4.5, 6.1, 4.8, 5.6, 5.0, 6.6, 5.3, 6.4, 5.1, 5.4, 5.7, 3.3])
AFTER = np.array([4.8, 6.0, 4.9, 5.7, 5.0, 6.5, 5.4, 6.5, 5.2, 5.4, 5.7, 3.4])
SCORES = np.array([1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5.0])


@pytest.mark.parametrize("call", ["wilcoxon_test(y, x, paired=True)", "wilcoxon_test(y - x)"])
def test_equal_differences_of_decimals_are_tied(call):
    assert Found(call, x=BEFORE, y=AFTER).p_value == pytest.approx(0.148, abs=5e-4)


def test_a_difference_that_is_mu_but_for_rounding_has_no_sign():
    x, y = [1.1, 2.1, 3.1, 0.4, 0.8, 1.6, 7.3], [1, 2, 3, 0.3, 0.7, 1.5, 7]
    assert Found("sign_test(x, y, mu=0.1)", x=x, y=y).p_value == 1


@pytest.mark.parametrize(
    "call",
    ["wilcoxon_test(x, y)", "wilcoxon_test(x, y, paired=True)", "cor_test(x, y, 'kendall')"],
)
def test_dates_and_outliers_make_no_false_ties(call):
    x, y = np.array([[1, 4, 9, 16, 25, 36, 49.0], [2, 7, 5, 18, 31, 44, 54]])
    expected = Found(call, x=x, y=y).p_value
    assert Found(call, x=x + 1.7e12, y=y + 1.7e12).p_value == expected
    x[-1], y[-1] = 1e30, 2e30
    wild = Found(call, x=x, y=y).p_value
    x[-1], y[-1] = 100, 200
    assert wild == Found(call, x=x, y=y).p_value


def test_a_signed_rank_limit_with_ties_is_where_the_test_turns():
    x = [9, 5, 8, -7, 1, 9, 9, 10, 7, 6]
    assert Found("wilcoxon_test(x, alternative='greater')", x=x).lower == 1.5
    assert Found("wilcoxon_test(x)", x=[1, 2, 2]).limits == [-np.inf, np.inf]


def test_differences_that_are_constant_but_for_rounding_have_no_t_test():
    found = Found("t_test(x, y, paired=True)", x=[1.1, 20.1, 300.1], y=[1, 20, 300])
    assert "essentially constant" in found.error


def test_bca_counts_tied_resamples_as_half_as_scipy_does():
    theirs = stats.bootstrap([SCORES], np.median, n_resamples=19999, rng=0).confidence_interval
    assert Found("bootstrap(median(x), resamples=19999)", x=SCORES).limits == list(theirs)


@pytest.mark.parametrize("interval", ["percentile", "normal"])
def test_an_infinite_resample_is_the_most_extreme(interval):
    found = Found(f"bootstrap(1 / mean(x), interval='{interval}')", x=[0, 0, 0, 0, 1])
    assert (found.upper, found.se, found.failed_resamples) == (np.inf, np.inf, 0)


@pytest.mark.parametrize("unit", [1, 0.1])
@pytest.mark.parametrize("statistic", ["t_test(x)", "mean(x)"])
def test_a_resample_without_spread_is_the_most_extreme_pivot(statistic, unit):
    x = unit * np.array([3, 3, 3, 3, 3, 4.0])
    found = Found(f"bootstrap({statistic}, interval='studentized', resamples=199)", x=x)
    assert (found.upper, found.failed_resamples) == (np.inf, 0)


def test_an_arrangement_that_separates_the_samples_is_the_most_extreme():
    data = {"x": [0.1, 0.1, 0.1, 0.3], "y": [0.3, 0.3, 0.3, 0.1]}
    found = Found("permutation_test(t_test(x, y), pool=[x, y])", **data)
    assert (found.p_value, found.failed_resamples) == (pytest.approx(34 / 70), 0)


def test_a_constant_group_has_no_robust_test():
    fit = on("ols('y ~ g', cov='HC0')", y=[0.1, 0.1, 0.1, 4, 2, 7], g=[0, 0, 0, 1, 1, 1])
    assert np.isnan(fit.item("Intercept")["p_value"]).all()


@pytest.mark.parametrize(("low", "high"), [(38, np.inf), (-np.inf, -38), (100, 100.01), (3, 4)])
def test_a_normal_may_be_truncated_far_out(low, high):
    theirs = stats.truncnorm(low, high, 1, 2)
    ours, limits = "truncated(normal(1, 2), a, b)", {"a": 1 + 2 * low, "b": 1 + 2 * high}
    at = theirs.ppf([0.1, 0.7])
    for text, expected in {
        f"quantile({ours}, [0.1, 0.7])": at,
        f"cdf({ours}, at)": [0.1, 0.7],
        f"density({ours}, at)": theirs.pdf(at),
        f"{ours}.mean": theirs.mean(),
    }.items():
        np.testing.assert_allclose(numbers(on(text, at=at, **limits)), expected, 1e-7, err_msg=text)
    assert stats.kstest(numbers(on(f"draw({ours}, 1000)", **limits)), theirs.cdf).pvalue > 0.001


@pytest.mark.parametrize(("dist", "n"), [("expon", 50), ("gumbel_r", 200), ("logistic", 50)])
def test_anderson_gives_p_values_beyond_its_table(dist, n):
    # Stephens's (1974 to 1979) upper points in large samples, and a value far beyond them
    points = {"expon": (2.534, 0.0025), "gumbel_r": (1.038, 0.01), "logistic": (1.010, 0.005)}
    statistic, level = points[dist]
    assert np.exp(np.interp(statistic, *_log_tail(dist, 0.0))) == pytest.approx(level, rel=0.05)
    quantiles = getattr(stats, dist).ppf((np.arange(n) + 0.5) / n)
    assert on(f"scipy.anderson(x, '{dist}')", x=quantiles)["p_value"] > 0.99
    assert on(f"scipy.anderson(x**4, '{dist}')", x=quantiles)["p_value"] < 1e-6


def test_anderson_fits_the_logistic_in_every_sample():
    for x in np.random.default_rng(0).logistic(size=(100, 20)):
        fitted = stats.logistic(*stats.logistic.fit(x))
        logs = fitted.logcdf(np.sort(x)) + fitted.logsf(np.sort(x)[::-1])
        expected = -20 - np.arange(1, 40, 2) @ logs / 20
        found = on("scipy.anderson(x, 'logistic')", x=x)["statistic"]
        np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_anderson_gives_the_normals_p_values_beyond_its_table():
    from statsmodels.stats.diagnostic import normal_ad

    samples = np.random.default_rng(0).standard_t(np.repeat([3, 300], 30)[:, None], (60, 40))
    ours = np.array([numbers(on("scipy.anderson(x).p_value", x=x))[0] for x in samples])
    theirs = np.array([normal_ad(x)[1] for x in samples])
    beyond = (theirs < 0.009) | (theirs > 0.16)
    assert theirs.min() < 0.001 < 0.9 < theirs.max()
    np.testing.assert_allclose(ours[beyond], theirs[beyond], rtol=1e-6)
    np.testing.assert_allclose(ours, theirs, rtol=0.15)


def test_scipys_moment_takes_a_number_as_its_centre():
    assert numbers(on("scipy.moment([1, 2, 3], 2, center=0)"))[0] == pytest.approx(14 / 3)
