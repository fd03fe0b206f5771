import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simstudy.core.errors import InputError
from simstudy.measures.apply import influence
from simstudy.measures.registry import parse_measure
from tests.measures.helpers import (
    EVERY_MEASURE,
    cells_of,
    measured,
    numbers,
    simulated,
    wald_cells,
)

pytestmark = pytest.mark.filterwarnings("error")
R = json.loads(Path(__file__).with_name("expected.json").read_text())
nan, inf = np.nan, np.inf


@pytest.mark.parametrize("interval", ["wilson", "clopper-pearson"])
@pytest.mark.parametrize("case", R["proportions"])
def test_limits_of_proportions_match_r(case, interval):
    cells = cells_of(event=np.arange(case["count"]) < case["hits"], interval=interval)
    assert_allclose(numbers(measured("rate", cells))[2:], case[interval], rtol=1e-10)


def test_mean_and_variance_match_r():
    cells = cells_of(estimate=R["x"])
    assert_allclose(numbers(measured("mean", cells)), R["mean"], rtol=1e-12)
    assert_allclose(numbers(measured("variance", cells))[:2], R["variance"], rtol=1e-12)


@pytest.mark.parametrize("case", R["quantiles"])
def test_quantiles_match_r(case):
    value, _, *limits = numbers(measured(f"quantile({case['p']})", cells_of(estimate=R["x"])))
    assert_allclose([value, *limits], [case["value"], *case["limits"]], rtol=1e-12)


def test_the_se_of_a_median_is_its_bootstrap_sd():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=41)
    medians = np.median(rng.choice(x, (50_000, 41)), axis=1)
    assert_allclose(measured("median", cells_of(estimate=x)).mcse, medians.std(), rtol=0.02)


@pytest.mark.parametrize("varying", [False, True])
def test_values_follow_their_definitions(varying):
    cells = simulated(np.random.default_rng(0), (1, 300), failures=0.1, varying=varying)
    kept = ~cells.failed[0]
    x, se, lower, upper, p, event = (values[0, kept] for values in cells.fields.values())
    truth = cells.truth[0, kept] if varying else 1.0
    error, other = x - truth, cells.baseline.fields["estimate"][0, kept] - truth
    centre = truth + error.mean()
    expected = {
        "mean": x.mean(),
        "sd": x.std(ddof=1),
        "median": np.median(x),
        "quantile(0.9)": np.quantile(x, 0.9),
        "mean(se)": se.mean(),
        "sd(se)": se.std(ddof=1),
        "bias": error.mean(),
        "relative_bias": (error / truth).mean(),
        "median_bias": np.median(error),
        "variance": error.var(ddof=1),
        "empirical_se": error.std(ddof=1),
        "mse": (error**2).mean(),
        "rmse": (error**2).mean() ** 0.5,
        "mae": abs(error).mean(),
        "model_se": (se**2).mean() ** 0.5,
        "relative_se_error": (se**2).mean() ** 0.5 / error.std(ddof=1) - 1,
        "relative_precision": other.var() / error.var() - 1,
        "width": (upper - lower).mean(),
        "rejection": (p <= 0.05).mean(),
        "coverage": ((lower <= truth) & (truth <= upper)).mean(),
        "bias_eliminated_coverage": ((lower <= centre) & (centre <= upper)).mean(),
        "truth_below": (truth < lower).mean(),
        "truth_above": (truth > upper).mean(),
        "rate": event.mean(),
        "failure": 1 - kept.mean(),
        "rejection(0.2)": (p <= 0.2).mean(),
        "mean(estimate > truth)": (x > truth).mean(),
        "mean(se * (estimate - truth))": (se * error).mean(),
        "sd(log(se))": np.log(se).std(ddof=1),
        "quantile(upper - lower, 0.75)": np.quantile(upper - lower, 0.75),
    }
    small = se < 0.45
    conditional = {
        "bias(given=p_value <= 0.3)": (error[p <= 0.3].mean(), p <= 0.3),
        "coverage(given=estimate > truth)": ((lower <= truth)[error > 0].mean(), error > 0),
        "median(given=se < 0.45)": (np.median(x[small]), small),
        "relative_se_error(given=se < 0.45)": (
            (se[small] ** 2).mean() ** 0.5 / error[small].std(ddof=1) - 1,
            small,
        ),
    }
    assert {*expected, *conditional} == set(EVERY_MEASURE)
    for name, (value, holds) in conditional.items():
        result = measured(name, cells)
        assert_allclose(result.value, value, rtol=1e-11, err_msg=name)
        assert (result.used[0], result.failed[0]) == (holds.sum(), 300 - kept.sum())
    for name, value in expected.items():
        result, used = measured(name, cells), 300 if name == "failure" else kept.sum()
        assert_allclose(result.value, value, rtol=1e-11, err_msg=name)
        assert (result.used[0], result.failed[0]) == (used, 300 - used)


@pytest.mark.parametrize("name", EVERY_MEASURE)
@pytest.mark.parametrize("shape", [(700, 203), (9, 20_011)])
def test_a_cell_is_the_same_alone_or_in_company(name, shape):
    rng = np.random.default_rng(0)
    estimate, se, truth = rng.normal(1, size=shape), rng.random(shape), np.ones(shape)
    estimate[1::2][rng.random(estimate[1::2].shape) < 0.05] = nan
    truth[::3] = rng.uniform(1, 2, truth[::3].shape)
    estimate[4] = 0.1
    cells = wald_cells(*map(np.asfortranarray, (estimate, se, truth)), other=estimate + se)
    together, terms = measured(name, cells), influence(parse_measure(name), cells)
    for cell in (0, 1, 2, 3, 4, shape[0] - 1):
        alone = wald_cells(estimate[cell], se[cell], truth[cell], estimate[cell] + se[cell])
        assert_array_equal(numbers(measured(name, alone)), numbers(together, cell))
        assert_array_equal(influence(parse_measure(name), alone)[0], terms[cell])


@pytest.mark.parametrize("name", EVERY_MEASURE)
def test_the_input_is_left_as_it_was(name):
    cells = simulated(np.random.default_rng(0), (2, 30), failures=0.1)
    for values in (*cells.fields.values(), *cells.baseline.fields.values()):
        values.flags.writeable = False
    assert measured(name, cells).used.all()


@pytest.mark.parametrize("name", [name for name in EVERY_MEASURE if name != "failure"])
@pytest.mark.parametrize("values", [[], [nan, nan], [nan, 2.0], [2.0]])
def test_too_few_replicates_give_no_se(name, values):
    cells = wald_cells(np.array(values), np.array(values))
    result = measured(name, cells)
    assert result.used[0] == values.count(2.0) or "given" in name
    assert np.isnan(result.mcse[0])
    assert result.used[0] or np.isnan(numbers(result)).all()
    assert np.isnan(influence(parse_measure(name), cells)).all()


def test_two_replicates_give_a_spread_but_not_its_error():
    cells = cells_of(estimate=[1, 3])
    assert_array_equal(numbers(measured("variance", cells)), [2, nan, nan, nan])
    assert numbers(measured("mean", cells))[:2] == [2, 1]


def test_constant_estimates_have_no_spread():
    estimate = np.array([nan, *[0.1] * 77])
    cells = wald_cells(estimate, estimate, truth=0.1)
    for name in ("variance", "empirical_se", "bias", "mse", "rmse", "mae", "median_bias"):
        assert numbers(measured(name, cells)) == [0, 0, 0, 0]
    assert numbers(measured("mean", cells)) == [0.1, 0, 0.1, 0.1]
    for name in ("relative_precision", "relative_se_error"):
        assert np.isnan(numbers(measured(name, cells))).all()


def test_a_large_offset_does_not_disturb_the_spread():
    assert measured("variance", cells_of(estimate=1e12 + np.arange(5))).value == 2.5


def test_relative_bias_is_undefined_for_a_truth_of_zero():
    assert np.isnan(measured("relative_bias", cells_of(0.0, estimate=[1, 2, 3])).value)


def test_the_baseline_is_at_parity_with_itself():
    x = np.random.default_rng(0).normal(size=50)
    assert numbers(measured("relative_precision", wald_cells(x, x))) == [0, 0, 0, 0]


def test_relative_precision_uses_replicates_that_both_methods_have():
    cells = cells_of(baseline=cells_of(estimate=[0, 2, 4, nan, 9]), estimate=[0, 1, 2, 9, nan])
    result = measured("relative_precision", cells)
    assert (result.value[0], result.used[0], result.failed[0]) == (3, 3, 2)


def test_limits_count_as_inside_and_may_be_infinite():
    cells = cells_of(1.0, lower=[1, -inf, 0, 2, nan], upper=[2, inf, 1, inf, 5])
    assert measured("coverage", cells).value == 0.75
    assert measured("truth_below", cells).value == 0.25
    assert_array_equal(numbers(measured("width", cells))[:2], [inf, nan])


def test_a_missing_p_value_is_no_acceptance():
    result = measured("rejection", cells_of(p_value=[0.05, 0.0501, nan, nan]))
    assert (result.value[0], result.used[0], result.failed[0]) == (0.5, 2, 2)


def test_a_quantile_beyond_the_replicates_has_no_se():
    _, mcse, _, upper = numbers(measured("quantile(0.999)", cells_of(estimate=np.arange(100))))
    assert np.isnan(mcse)
    assert upper == inf


def test_weights_give_the_distribution_s_own_values():
    outcomes, binomial = np.arange(13.0), stats.binom(12, 0.3)
    weights = np.append(binomial.pmf(outcomes), 0)
    cells = wald_cells(np.append(outcomes, inf), np.ones(14), truth=3.0, weights=weights)
    expected = {
        "mean": binomial.mean(),
        "variance": binomial.var(),
        "mse": binomial.var() + 0.6**2,
        "median": binomial.median(),
        "quantile(0.9)": binomial.ppf(0.9),
        "coverage": binomial.pmf([2, 3, 4]).sum(),
    }
    for name, value in expected.items():
        result = measured(name, cells)
        assert_allclose(numbers(result), [value, 0, value, value], rtol=1e-12)
        assert (result.used[0], result.failed[0]) == (13, 0)
        assert not influence(parse_measure(name), cells).any()


def test_exact_values_are_conditional_on_success():
    cells = cells_of(estimate=[nan, 1, 3], weights=[0.5, 0.25, 0.25])
    values = [measured(name, cells).value[0] for name in ("mean", "median", "failure")]
    assert values == [2, 2, 0.5]


@pytest.mark.parametrize(
    ("name", "message"),
    [("bias", "truth"), ("relative_precision", "baseline"), ("mean(estimat)", "'estimate'")],
)
def test_what_is_lacking_is_named(name, message):
    with pytest.raises(InputError, match=message):
        measured(name, cells_of(estimate=[1, 2]))


@pytest.mark.parametrize("interval", ["wilson", "clopper-pearson"])
def test_the_shares_of_many_short_cells_are_those_of_each_alone(interval):
    events = np.random.default_rng(0).random((60, 5)) < 0.5
    together = measured("rate", cells_of(event=events, interval=interval))
    for cell, own in enumerate(events):
        alone = measured("rate", cells_of(event=own, interval=interval))
        assert numbers(alone) == numbers(together, cell)


@pytest.mark.parametrize("name", ["mean", "variance", "bias_eliminated_coverage"])
def test_infinities_that_cancel_are_used_and_leave_no_value(name):
    result = measured(name, cells_of(estimate=[inf, -inf, 1], lower=[0] * 3, upper=[2] * 3))
    assert np.isnan(numbers(result)).all()
    assert (result.used[0], result.failed[0]) == (3, 0)
