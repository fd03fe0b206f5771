"""Each Monte Carlo SE against the real spread of its measure over many independent studies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simstudy.measures.apply import influence
from simstudy.measures.registry import parse_measure
from tests.measures.helpers import EVERY_MEASURE, cells_of, measured, simulated, wald_cells

STUDIES, REPLICATES = 1500, 1000
# The SD of 1,500 values is off by 1.8%. Allow four times that, and 3% for the approximation.
TOLERANCE = 0.10


@pytest.fixture(
    scope="module",
    params=[{"skewed": False}, {"skewed": True}, {"failures": 0.2, "varying": True}],
    ids=["normal", "skewed", "failing"],
)
def studies(request):
    return simulated(np.random.default_rng(0), (STUDIES, REPLICATES), **request.param)


@pytest.mark.parametrize("name", EVERY_MEASURE)
def test_the_se_is_the_real_spread_and_the_limits_cover(studies, name):
    result = measured(name, studies)
    assert_allclose(np.sqrt(np.mean(result.mcse**2)), result.value.std(), rtol=TOLERANCE)
    centre = result.value.mean()
    covered = np.mean((result.lower <= centre) & (centre <= result.upper))
    assert covered > 0.92
    assert covered < 0.98 or centre == 0


@pytest.mark.parametrize("name", EVERY_MEASURE)
def test_influence_gives_the_same_se(studies, name):
    cells = studies.part(slice(5))
    terms = influence(parse_measure(name), cells)
    spread = terms.std(axis=1, ddof=1) / np.sqrt(REPLICATES)
    assert_allclose(spread, measured(name, cells).mcse, rtol=1 / REPLICATES)
    assert_allclose(terms.mean(axis=1), 0, atol=1e-12)
    assert name == "failure" or not terms[cells.failed].any()


@pytest.fixture(scope="module")
def paired():
    rng = np.random.default_rng(0)
    first = simulated(rng, (STUDIES, REPLICATES), failures=0.02)
    estimate = first.fields["estimate"] + rng.normal(0, 0.2, first.failed.shape)
    estimate[rng.random(estimate.shape) < 0.02] = np.nan
    se = first.fields["se"] * rng.uniform(0.8, 1.2, estimate.shape)
    return first, wald_cells(estimate, se, other=first.baseline.fields["estimate"])


@pytest.mark.parametrize("name", EVERY_MEASURE)
def test_influence_gives_the_spread_of_a_paired_difference(paired, name):
    first, second = paired
    differences = measured(name, first).value - measured(name, second).value
    terms = influence(parse_measure(name), first) - influence(parse_measure(name), second)
    claimed = np.sqrt(terms.var(axis=1, ddof=1).mean() / REPLICATES)
    assert_allclose(claimed, differences.std(), rtol=TOLERANCE)


@pytest.mark.parametrize("name", ["empirical_se", "rmse", "median"])
def test_the_se_holds_for_exponential_estimates(name):
    estimate = np.random.default_rng(0).exponential(size=(STUDIES, REPLICATES))
    result = measured(name, cells_of(1.0, estimate=estimate))
    assert_allclose(np.sqrt(np.mean(result.mcse**2)), result.value.std(), rtol=TOLERANCE)
