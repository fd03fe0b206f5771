import numpy as np
import pytest

from simstudy.measures.apply import apply_measure
from simstudy.measures.cells import Cells
from simstudy.measures.registry import parse_measure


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
