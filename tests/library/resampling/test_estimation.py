from typing import get_args

import numpy as np
import pytest
from scipy import stats

from simstudy.library.resampling import intervals
from simstudy.library.resampling.summaries import SOME_FAILED
from tests.library.resampling.helpers import FIRST, SECOND, SLEEP, Found, simulate

MANY = 40_000
SE_ERROR = 4 / np.sqrt(2 * MANY)  # four relative standard errors of an SD


def ideal_se(values):
    return np.std(values) / np.sqrt(len(values))


@pytest.mark.parametrize(
    ("call", "se"),
    [
        ("mean(x)", ideal_se(FIRST)),
        ("mean(x) - mean(y), rows=[x, y]", ideal_se(FIRST - SECOND)),
        ("mean(x) - mean(y), samples=[x, y]", np.hypot(ideal_se(FIRST), ideal_se(SECOND))),
        ("mean(x) - mean(y), rows=x, fixed=y", ideal_se(FIRST)),
        ("mean(extra), strata=drug", np.hypot(ideal_se(FIRST), ideal_se(SECOND)) / 2),
        ("mean(extra), strata=arange(20) < 10", np.hypot(ideal_se(FIRST), ideal_se(SECOND)) / 2),
        ("mean(extra), cluster=patient", ideal_se((FIRST + SECOND) / 2)),
        ("mean(both[:, 0] - both[:, 1]), rows=both", ideal_se(FIRST - SECOND)),
        ("gap, rows=[x, y]", ideal_se(FIRST - SECOND)),
        ("mean(d)", ideal_se(FIRST - SECOND)),
        ("mean(head)", ideal_se(FIRST)),
    ],
)
def test_the_standard_error_is_that_of_the_ideal_bootstrap(call, se):
    lines = {"d": "x - y", "gap": "mean(d)", "both": "column_stack([x, y])", "head": "extra[:10]"}
    found = Found(f"bootstrap({call}, resamples={MANY})", lines)
    assert found.se == pytest.approx(se, rel=SE_ERROR)
    assert abs(found.bias) < 4 * se / np.sqrt(MANY)
    assert (found.error, found.warning, found.failed_resamples) == (None, None, 0)


def test_the_fields_summarise_the_resampled_values():
    found = Found('bootstrap(cor(x, y), rows=[x, y], interval="percentile")')
    assert found.estimate == pytest.approx(np.corrcoef(FIRST, SECOND)[0, 1])
    assert found.limits == np.sort(found.resampled)[[49, 1949]].tolist()
    share = Found("mean(bootstrap(cor(x, y), rows=[x, y]).resampled > 0.8)").value.data.item()
    assert share == np.mean(found.resampled > 0.8)


def test_bca_of_two_samples_agrees_with_scipy_on_the_same_values():
    found = Found(f"bootstrap(var(x) - var(y), samples=[x, y], resamples={MANY})")

    def statistic(x, y, axis):
        return x.var(axis, ddof=1) - y.var(axis, ddof=1)

    earlier = stats.bootstrap((FIRST, SECOND), statistic, n_resamples=9, method="basic", rng=0)
    earlier.bootstrap_distribution = found.resampled
    theirs = stats.bootstrap((FIRST, SECOND), statistic, n_resamples=0, bootstrap_result=earlier)
    assert found.limits == pytest.approx(list(theirs.confidence_interval), abs=0.005)


def test_a_fit_has_a_result_for_each_term_and_is_fitted_again():
    whole = Found("bootstrap(fit, rows=[x, y], resamples=199)", {"fit": 'ols("y ~ x")'}).value
    by_hand = Found("bootstrap(cov(x, y) / var(x), rows=[x, y], resamples=199)")
    assert list(whole) == ["Intercept", "x"]
    np.testing.assert_allclose(whole["x"].resampled, by_hand.resampled)
    term = Found('bootstrap(ols("y ~ x"), rows=[x, y], resamples=199)["x"]')
    assert term.limits == pytest.approx(by_hand.limits)


def test_strata_keep_their_sizes_and_clusters_stay_whole():
    g, cluster = [0, 1, 0, 1, 1, 0, 1], [5, 6, 5, 7, 7, 8, 7]
    assert set(Found("bootstrap(sum(v), strata=g)", g=g, v=g).resampled) == {4}
    lengths = Found("bootstrap(length(v), cluster=c, strata=g)", g=g, v=g, c=cluster).resampled
    assert set(lengths) == {a + b for a in (2, 3, 4) for b in (2, 4, 6)}


def test_a_cluster_drawn_twice_counts_as_two():
    groups = Found("bootstrap(length(per_group(mean, extra, patient)), cluster=patient)")
    assert set(groups.resampled) == {10}


def test_cluster_labels_that_carry_meaning_stay_with_their_rows():
    found = Found("bootstrap(mean(v - patient), cluster=patient)", v=SLEEP["patient"])
    assert set(found.resampled) == {0}


def test_an_inner_bootstrap_stands_in_for_a_missing_standard_error():
    studentized = 'interval="studentized", resamples=999'
    own = Found(f"bootstrap(wald(mean(extra), sd(extra) * sqrt(19) / 20), {studentized})")
    inner = Found(f"bootstrap(mean(extra), {studentized}, inner_resamples=1000)")
    lines = {"se": "bootstrap(mean(extra), resamples=1000).se"}
    written = Found(f"bootstrap(wald(mean(extra), se), {studentized})", lines)
    percentile = Found('bootstrap(mean(extra), interval="percentile", resamples=999)')
    for found in (inner, written):  # its standard errors are about 2% off
        assert found.limits == pytest.approx(own.limits, abs=0.08)
    assert abs(percentile.upper - own.upper) > 0.08


def test_the_studentized_parametric_bootstrap_of_normal_data_is_students_interval():
    redraw = '{"x": draw(normal(mean(x), sd(x)), length(x))}'
    found = Found(f'parametric_bootstrap(t_test(x), {redraw}, {MANY}, "studentized")')
    error = 4 * np.sqrt(0.025 * 0.975 / MANY) / stats.t(9).pdf(2.262) * stats.sem(FIRST)
    assert found.limits == pytest.approx(Found("t_test(x)").limits, abs=error)
    assert found.se == pytest.approx(stats.sem(FIRST), rel=SE_ERROR)


def test_the_jackknife_of_means_gives_the_usual_standard_errors():
    assert Found("jackknife(mean(x))").limits == pytest.approx(Found("t_test(x)").limits)
    welch = Found("t_test(x, y)").se
    assert Found("jackknife(mean(x) - mean(y), samples=[x, y])").se == pytest.approx(welch)
    clustered = Found("jackknife(mean(extra), cluster=patient)")
    assert (clustered.se, clustered.df) == pytest.approx((stats.sem((FIRST + SECOND) / 2), 9))


def test_the_jackknife_finds_the_bias_of_the_plug_in_variance():
    found = Found("jackknife(mean((x - mean(x)) ** 2))")
    assert found.estimate - found.bias == pytest.approx(np.var(FIRST, ddof=1))
    assert found.resampled == pytest.approx([np.var(np.delete(FIRST, i)) for i in range(10)])


@pytest.mark.parametrize("statistic", ["mean(x)", "median(x)", "var(x)", "cor(x, y)"])
def test_the_jackknife_agrees_with_its_definition_despite_an_outlier(statistic):
    x = np.r_[FIRST[:9], 1e12]
    left = [Found(statistic, x=np.delete(x, i), y=np.delete(SECOND, i)) for i in range(10)]
    found = Found(f"jackknife({statistic}, rows=[x, y])", x=x)
    assert found.resampled == pytest.approx([each.value.data.item() for each in left], rel=1e-12)


@pytest.mark.parametrize("size", [2, 3, 8, 9, 16, 27])
@pytest.mark.parametrize("statistic", ["sum(x)", "median(x)", "cov(x, y)"])
def test_the_jackknife_agrees_with_its_definition_in_any_size_and_with_a_gap(statistic, size):
    x, y = np.random.default_rng(size).normal(size=(2, size))
    gap = np.where(np.arange(size) == size // 2, np.nan, x)
    text = f"where(isnan({statistic}), -99, {statistic})"
    for data in (x, gap):
        left = [Found(text, x=np.delete(data, i), y=np.delete(y, i)) for i in range(size)]
        found = Found(f"jackknife({text}, rows=[x, y])", x=data, y=y)
        expected = [each.value.data.item() for each in left]
        assert found.resampled == pytest.approx(expected, rel=1e-11, abs=1e-14)


@pytest.mark.parametrize("interval", ["normal", "basic", "percentile", "bc", "bca"])
def test_constant_data_give_a_point(interval):
    found = Found(f'bootstrap(mean(x), interval="{interval}", null=0.1)', x=[0.1] * 23)
    assert found.limits == pytest.approx([0.1, 0.1], rel=1e-14)
    assert (found.se, found.p_value, found.warning) == (0, 1, intervals.CONSTANT)
    assert Found(f'bootstrap(mean(x), interval="{interval}")', x=[0.1] * 23).p_value <= 0.001


def test_constant_data_cannot_be_studentized():
    found = Found('bootstrap(mean(x), interval="studentized", resamples=99)', x=[0.1] * 9)
    assert np.isnan([*found.limits, found.p_value]).all()
    assert intervals.NO_SE in found.warning


def test_heavy_ties_give_the_binomial_quantiles():
    found = Found('bootstrap(mean(x), interval="percentile", resamples=9999)', x=[1] * 27 + [0] * 3)
    assert found.limits == pytest.approx(stats.binom(30, 0.9).ppf([0.025, 0.975]) / 30, abs=1 / 29)
    tied_median = Found("bootstrap(median(x))", x=[1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3])
    assert 1 <= tied_median.lower <= tied_median.upper <= 3


@pytest.mark.parametrize("interval", ["bc", "bca"])
def test_an_infinite_correction_leaves_the_limits_missing(interval):
    found = Found(f'bootstrap(mean(diff(sort(x)) > 0), interval="{interval}")', x=np.arange(30))
    assert np.isnan([*found.limits, found.p_value]).all()
    assert found.warning == intervals.INFINITE_CORRECTION
    assert found.se > 0


@pytest.mark.parametrize("interval", get_args(intervals.Interval)[1:])
def test_too_few_resamples_leave_the_limits_missing(interval):
    found = Found(f'bootstrap(t_test(x), interval="{interval}", resamples=38)')
    assert np.isnan(found.limits).all()
    assert found.warning == intervals.TOO_FEW
    assert Found(f'bootstrap(t_test(x), interval="{interval}", resamples=39)').lower < 0.75


def test_resamples_that_fail_are_counted_and_left_out():
    found = Found('bootstrap(mean(x) if sd(x) > 0 else nan, interval="percentile")', x=[1, 1, 2])
    assert found.failed_resamples == np.isnan(found.resampled).sum()
    assert stats.binomtest(int(found.failed_resamples), 1999, 1 / 3).pvalue > 1e-4
    assert found.limits == pytest.approx([4 / 3, 5 / 3])
    assert found.warning == SOME_FAILED


def test_a_replicate_fails_if_its_resamples_do():
    found = Found("bootstrap(1 if min(diff(sort(x))) > 0 else nan)", x=np.arange(30))
    assert found.error == "resamples failed: the value is missing"
    assert Found("jackknife(t_test(x))", x=[1, 2]).error == (
        "resamples failed: not enough observations"
    )
    assert intervals.NO_ACCELERATION in Found("bootstrap(t_test(x))", x=[1, 2]).warning


@pytest.mark.parametrize(
    ("text", "x", "error"),
    [
        ("bootstrap(mean(x))", [1, np.nan, 3], "the estimate is missing"),
        ("bootstrap(mean(x))", [1, np.inf, 3], "the estimate is infinite"),
        ("bootstrap(sum(x))", [], "not enough observations"),
        ("jackknife(mean(x))", [1], "not enough observations"),
        ("bootstrap(mean(y), strata=x)", [np.nan] + [1] * 9, "strata has missing values"),
        ("bootstrap(mean(extra), strata=drug, cluster=patient)", [], "more than one stratum"),
    ],
)
def test_data_without_an_answer_fail(text, x, error):
    assert error in Found(text, x=x).error


@pytest.mark.parametrize(
    "text",
    [
        "bootstrap(t_test(x, y, paired=True), rows=[x, y], resamples=99)",
        'bootstrap(ols("y ~ x")["x"], rows=[x, y], resamples=99)',
        'permutation_test(ols("y ~ x")["x"], shuffle=x, resamples=99)',
        "permutation_test(cor_test(x, y), shuffle=y, resamples=99)",
        "permutation_test(t_test(x, y, paired=True), flip=[x, y])",
    ],
)
def test_tests_and_models_drop_incomplete_rows_first(text):
    gaps = Found(text, x=np.r_[np.nan, FIRST, 5], y=np.r_[7, SECOND, np.nan])
    np.testing.assert_array_equal(gaps.resampled, Found(text).resampled)


def test_an_expression_that_handles_missing_values_meets_them_in_its_resamples():
    x = np.r_[FIRST, np.nan, np.nan]
    assert Found("bootstrap(mean(isnan(x)))", x=x).se > 0.05
    assert len(set(Found("bootstrap(t_test(x, y).df, rows=[x, y])", x=x, y=x[::-1]).resampled)) > 9


def test_the_studentized_interval_covers_a_normal_mean():
    text = 'bootstrap(t_test(x), interval="studentized", resamples=199)'
    found, _ = simulate(text, {"x": "draw(normal(), 25)"}, 4000)
    covered = (found["lower"] <= 0) & (found["upper"] >= 0)
    assert stats.binomtest(covered.sum(), 4000, 0.95).pvalue > 1e-3
    np.testing.assert_array_equal(covered, found["p_value"] > 0.05)


@pytest.mark.parametrize(
    ("redrawn", "observed"),
    [("simulate(fit)", 7), ("where(isnan(v), simulate(posterior(fit)), v)", 10)],
)
def test_simulated_responses_are_missing_where_the_observed_ones_are(redrawn, observed):
    v = np.where(np.arange(10) < 3, np.nan, SECOND)
    call = f'parametric_bootstrap(fit.n, {{"v": {redrawn}}}, resamples=39)'
    assert set(Found(call, {"fit": 'ols("v ~ x")'}, v=v).resampled) == {observed}
