import tracemalloc

import numpy as np
import pytest

from simstudy.measures import moments
from simstudy.measures.apply import apply_measure
from simstudy.measures.cells import Cells
from simstudy.measures.registry import parse_measure
from tests.measures.helpers import EVERY_MEASURE, cells_of, measured, numbers, simulated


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


@pytest.mark.parametrize("name", EVERY_MEASURE)
@pytest.mark.parametrize("varying", [False, True])
def test_tiles_change_no_more_than_the_rounding(name, varying, monkeypatch):
    cells = simulated(np.random.default_rng(0), (3, 50), failures=0.3, varying=varying)
    cells.fields["estimate"][0, :7] = np.nan
    cells.fields["upper"][1, 20:30] = np.inf
    whole = measured(name, cells)
    monkeypatch.setattr(moments, "_TILE", 7)
    for field, values in vars(measured(name, cells)).items():
        np.testing.assert_allclose(values, getattr(whole, field), rtol=1e-11, err_msg=field)


def test_a_constant_has_no_spread_over_many_tiles(monkeypatch):
    monkeypatch.setattr(moments, "_TILE", 7)
    cells = cells_of(estimate=np.full(50, 0.1))
    assert numbers(measured("mean", cells)) == [0.1, 0, 0.1, 0.1]
    assert numbers(measured("sd", cells)) == [0, 0, 0, 0]


@pytest.mark.parametrize("name", ["relative_bias", "rmse", "relative_se_error", "coverage"])
def test_a_long_cell_is_never_copied(name):
    estimate = np.random.default_rng(0).normal(size=(1, 3_000_000))
    estimate[0, 0] = np.nan
    cells = cells_of(1.0, estimate=estimate, se=estimate, lower=estimate, upper=estimate)
    measured(name, cells)
    tracemalloc.start()
    measured(name, cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < estimate.nbytes
