import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.primitives.ordering import ascending_order

AWKWARD = [np.nan, np.inf, 1.7e308, 1e308, 1 + 2e-16, 1.0, 1 + 5e-16, 5e-324, 0.0]


@pytest.mark.parametrize("width", [0, 1, 2, 7, 8, 64, 500, 70_000])
@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("pool", [AWKWARD, [0.0, 1.0, 2.0, np.inf, np.nan], np.arange(1e5) / 7])
def test_the_order_is_that_of_a_stable_sort(width, rows, pool):
    rng = np.random.default_rng(width)
    data = rng.choice(pool, (rows, width)) * rng.choice([-1, 1], (rows, width))
    lengths = rng.integers(0, width + 1, rows)
    padded = np.where(np.arange(width) < lengths[:, np.newaxis], data, np.nan)
    assert (ascending_order(Batch(data)) == data.argsort(kind="stable")).all()
    assert (ascending_order(Batch(data, lengths)) == padded.argsort(kind="stable")).all()
