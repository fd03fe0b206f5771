import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simstudy.measures.apply import apply_measure
from simstudy.measures.cells import Cells
from simstudy.measures.registry import parse_measure
from tests.measures.helpers import EVERY_MEASURE, cells_of, measured, numbers, simulated, wald_cells


@pytest.mark.parametrize(
    "text", ["median", "quantile(0.0001)", "quantile(0.9)", "quantile(0.9999)", "sd", "mean"]
)
def test_a_gap_in_one_cell_changes_no_bit_of_another(text):
    estimates = np.random.default_rng(0).normal(size=(2, 5000))
    estimates[1, 3] = np.nan

    def first_of(values):
        level = np.full(len(values), 0.05)
        cells = Cells({"estimate": values}, None, np.isnan(values), level, 1 - level)
        return [part[0] for part in vars(apply_measure(parse_measure(text), cells)).values()]

    np.testing.assert_equal(first_of(estimates[:1]), first_of(estimates))


@pytest.mark.parametrize("name", [name for name in EVERY_MEASURE if name != "failure"])
@pytest.mark.parametrize("varying", [False, True])
def test_leaving_out_is_as_if_the_replicates_were_never_there(name, varying):
    cells = simulated(np.random.default_rng(0), (1, 9001), failures=0.3, varying=varying)
    kept = ~cells.failed[0]
    estimate, se, other = (
        values[0, kept]
        for values in (*map(cells.field, ("estimate", "se")), cells.baseline.field("estimate"))
    )
    fewer = wald_cells(estimate, se, cells.truth[0, kept] if varying else 1.0, other)
    assert_allclose(numbers(measured(name, cells)), numbers(measured(name, fewer)), rtol=1e-11)


@pytest.mark.parametrize("name", EVERY_MEASURE)
def test_a_truth_gives_the_same_bits_whether_shared_or_repeated(name):
    rng = np.random.default_rng(0)
    estimate, se, truth = rng.normal(size=(3, 77)), rng.random((3, 77)), rng.random((3, 1))
    shared, repeated = (wald_cells(estimate, se, each) for each in (truth, truth.repeat(77, 1)))
    np.testing.assert_equal(vars(measured(name, shared)), vars(measured(name, repeated)))


@pytest.mark.parametrize("constant", [0.1, 1 / 3, -7e150])
def test_a_long_constant_has_no_spread(constant):
    cells = cells_of(estimate=np.full(3_000_001, constant))
    assert numbers(measured("mean", cells)) == [constant, 0, constant, constant]
    assert numbers(measured("sd", cells)) == [0, 0, 0, 0]


def test_a_long_sum_stays_accurate():
    cells = cells_of(estimate=np.tile([0.1, 0.7, 0.1], 1_000_000))
    assert_allclose(measured("mean", cells).value, 0.3, rtol=1e-13)
    assert_allclose(measured("variance", cells).value, 0.08 / (1 - 1 / 3e6), rtol=1e-13)


@pytest.mark.parametrize("name", ["relative_bias", "rmse", "relative_se_error", "coverage"])
def test_a_long_cell_is_copied_only_a_few_times(name):
    estimate = np.random.default_rng(0).normal(size=(1, 3_000_000))
    estimate[0, 0] = np.nan
    cells = cells_of(1.0, estimate=estimate, se=estimate, lower=estimate, upper=estimate)
    measured(name, cells)
    tracemalloc.start()
    measured(name, cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4.5 * estimate.nbytes
