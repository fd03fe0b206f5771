import numpy as np
import pytest
from scipy import stats

from simstudy.language.standalone import evaluate
from tests.library.models.helpers import numbers, on

LINES = {
    "x": "[0, 1, 2, 3, 4, 5, 6, 7]",
    "y": "[1, 0, 3, 2, 6, 3, 8, 6]",
    "fit": "ols('y ~ x')",
    "counts": "glm('y ~ x', 'poisson')",
    "shares": "glm('I(y / 8) ~ x', 'binomial', weights=8)",
}


def drawn(text, rows=20_000):
    value, faults = evaluate(text, rows=rows, lines=LINES)
    assert faults.errors is None
    return value.data


def assert_follows(values, distribution):
    assert stats.kstest(values, distribution.cdf).pvalue > 0.001


def test_the_linear_posterior_is_t_and_inverse_chi_square():
    assert_follows(drawn("(posterior(fit).coef[1] - fit.coef[1]) / fit.se[1]"), stats.t(6))
    assert_follows(drawn("6 * (fit.sigma / posterior(fit).sigma)**2"), stats.chi2(6))


def test_other_posteriors_are_normal_with_the_fits_covariance():
    draws = drawn("posterior(counts).coef - counts.coef")
    assert_follows(draws.sum(axis=1), stats.norm(0, np.sqrt(drawn("counts.vcov", 1).sum())))


def test_predictive_draws_match_the_prediction_interval():
    exact = "predict(fit, {'x': 9}, interval='prediction')"
    draws = drawn(f"(simulate(posterior(fit), {{'x': 9}}) - {exact}.estimate) / {exact}.se")
    assert_follows(draws, stats.t(6))


@pytest.mark.parametrize("fit", ["fit", "counts", "shares"])
def test_simulated_responses_have_the_fitted_moments(fit):
    draws, mean = drawn(f"simulate({fit})"), drawn(f"{fit}.fitted", 1)[0]
    variances = {"fit": drawn("fit.sigma", 1) ** 2, "counts": mean, "shares": mean * (1 - mean) / 8}
    assert np.abs((draws.mean(0) - mean) / np.sqrt(variances[fit] / len(draws))).max() < 4
    np.testing.assert_allclose(draws.var(0) / variances[fit], 1, rtol=0.06)


def test_predictions_keep_the_statistics_of_the_fitted_data():
    data = {"x": [0, 1, 2, 3, 4], "y": [1, 0, 3, 2, 6]}
    centred, plain = (
        numbers(on(f"predict(ols('y ~ {term}'), {{'x': [10, 20]}})", **data))
        for term in ("I((x - mean(x)) / sd(x))", "x")
    )
    np.testing.assert_allclose(centred, plain)


def test_predictions_without_data_cover_missing_responses():
    data = {"x": [0, 1, 2, 3, np.nan], "y": [1, 3, np.nan, 7.0, 0]}
    np.testing.assert_allclose(numbers(on("predict(ols('y ~ x'))", **data)), [1, 3, 5, 7, np.nan])
    np.testing.assert_allclose(numbers(on("predict(ols('y ~ 1'))", **data)), [2.75] * 5)


def test_new_text_is_matched_by_its_words():
    data = {"g": ["a", "b", "c", "c"], "y": [1, 2, 3, 5]}
    assert numbers(on("predict(ols('y ~ g'), {'g': ['c', 'b']})", **data)) == pytest.approx([4, 2])
