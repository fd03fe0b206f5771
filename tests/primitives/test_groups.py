import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.primitives.groups import groups_of

ROWS = [
    [1999, 2003, 1999, 2000, 2005, 2003, 2005],  # whole and close together
    [-2, 0, -0.0, 3, -2, 1, 1],
    [100, 5000, 100, 70, 70, 5000, 90],  # too far apart for a table
    [100, 100.5, 101, 100.5, 100, 102, 101],
    [100, np.nan, 101, 103, np.nan, 100, 101],
    [100, np.inf, 101, 103, -np.inf, 100, 101],
]


@pytest.mark.parametrize("size", [1, 4, 7])
def test_large_labels_are_numbered_in_their_order_without_gaps(size):
    groups = groups_of(Batch(ROWS, np.full(len(ROWS), size)))
    for row, codes, slots in zip(np.array(ROWS)[:, :size], groups.codes, groups.slots, strict=True):
        levels = np.unique(row[~np.isnan(row)])
        expected = np.where(np.isnan(row), -1, np.searchsorted(levels, row))
        assert codes[:size].tolist() == expected.tolist()
        assert slots == len(levels)
