import numpy as np
import pytest
from scipy import stats

from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate
from tests.library.models.helpers import failure, numbers, on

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


def test_a_weighted_poisson_response_is_a_mean_of_counts():
    draws = drawn("simulate(glm('y ~ x', 'poisson', weights=4))")
    np.testing.assert_allclose(draws.var(0), drawn("counts.fitted", 1)[0] / 4, rtol=0.06)
    counts = "simulate(glm('y ~ 1', 'negative_binomial', weights=4))"
    assert "weights other than 0 and 1" in failure(counts, y=[0, 1, 9])


def test_a_meta_analysis_draws_studies_with_both_variances():
    draws = drawn("simulate(meta_analysis(y, x + 1, tau2=2), coef={'Intercept': 5})")
    assert_follows(((draws - 5) / np.sqrt(np.arange(8) + 3)).ravel(), stats.norm)
    pooled = "meta_analysis(y, x + 1)"
    centred = drawn(f"(simulate({pooled})[0] - {pooled}.estimate) / sqrt(1 + {pooled}.tau2)")
    assert_follows(centred, stats.norm)


def test_weibull_lifetimes_have_the_fitted_hazard():
    fit = "survival_regression('I(y + 1) ~ x', x != 2)"
    times = f"simulate({fit}, {{'x': 3}}).lifetime"
    assert_follows(drawn(f"predict({fit}, {{'x': 3}}) * {times} ** {fit}.shape"), stats.expon)


def test_without_effects_cox_draws_the_observed_times_and_events():
    # Efron (1981): lifetimes and censoring from their Kaplan-Meier curves resample the pairs.
    new = "simulate(cox('y ~ x', x % 3 != 2), {'x': 0}, coef={'x': 0})"
    signed = f"[(s.time + 1) * (2 * s.event - 1) for s in [{new}]][0]"
    values, counts = np.unique(drawn(signed), return_counts=True)
    assert values.tolist() == [-4, 1, 2, 3, 7, 9]
    assert stats.chisquare(counts, np.array([2, 1, 1, 1, 2, 1]) * 2500).pvalue > 0.001


def test_cox_lifetimes_have_proportional_hazards():
    fit = "cox('y ~ x', x % 3 != 2)"
    beyond = (drawn(f"simulate({fit}, {{'x': [3, 4]}}, coef={{'x': 0.5}}).lifetime") > 2).mean(0)
    assert np.log(beyond[1]) / np.log(beyond[0]) == pytest.approx(np.exp(0.5), rel=0.06)


def test_simulated_subjects_keep_their_censoring_and_their_gaps():
    times = drawn("simulate(cox('I(where(x == 0, nan, y)) ~ x', x != 2)).time", 500)
    assert np.isnan(times[:, 0]).all()
    assert times[:, 2].max() == 3
    assert np.isfinite(times[:, 1:]).all()


@pytest.mark.parametrize("model", ["cox", "survival_regression"])
def test_simulated_survival_depends_on_its_own_row_alone(model):
    lines = {"x": "draw(normal(), draw(integers(20, 40)))", "t": "draw(exponential(exp(x)))"}
    text = f"simulate({model}('t ~ x', x < 1)).time"
    whole, alone = (evaluate(text, rows=n, first=i, lines=lines).value for n, i in [(6, 0), (1, 4)])
    np.testing.assert_array_equal(whole.row(4), alone.row(0))


def test_a_censored_time_is_not_redrawn_without_its_event():
    with pytest.raises(InputError, match="mapping of lifetime, time, event"):
        drawn("parametric_bootstrap(cox('y ~ x'), redraw={'y': simulate(cox('y ~ x'))})['x'].se", 1)
