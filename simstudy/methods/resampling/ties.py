"""When two values of a statistic differ by rounding alone."""

from collections.abc import Iterable

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import kernel

_OF_VALUE = 1e-13
_OF_SPREAD = 1e-11
_OF_OFFSET = 1e-14
_MOST_OF_SPREAD = 1e-4
_SAMPLED = 32  # resamples that show the spread


def offsets(variables: Iterable[Batch], rows: int) -> Floats:
    """How far the data lie from 0 compared with their range, which magnifies rounding errors."""
    greatest = np.zeros(rows)
    for variable in variables:
        low, high = extent(variable)
        greatest = np.fmax(greatest, np.where(high > low, np.fmax(-low, high) / (high - low), 0))
    return greatest


def extent(variable: Batch) -> Floats:
    """The least and the greatest value of each row, apart from missing ones."""
    per_element = int(np.prod(variable.shape[1:]))
    flat = variable.data.reshape(variable.rows, variable.shape[0] * per_element)
    return _extent(flat, variable.sizes * per_element)


def tie_tolerance(values: Floats, observed: Floats, offset: Floats) -> Floats:
    """For each observed value, from its first resamples along the last axis of `values`.

    The size of the value is no guide where it is 0 but for rounding, so the spread counts too.
    """
    gaps = np.abs(values[..., :_SAMPLED] - observed[..., np.newaxis])
    gaps[~np.isfinite(gaps)] = 0
    spread = np.sort(gaps)[..., gaps.shape[-1] * 7 // 8]  # large, but deaf to a few wild values
    share = np.minimum(_OF_SPREAD + _OF_OFFSET * offset, _MOST_OF_SPREAD)
    size = np.where(np.isfinite(observed), np.abs(observed), 0)
    tolerance: Floats = _OF_VALUE * size + share * spread
    return tolerance


@kernel
def _extent(data: Floats, sizes: Ints) -> Floats:
    ends = np.empty((2, len(data)))
    for row in range(len(data)):
        low, high = np.inf, -np.inf
        for place in range(sizes[row]):
            low = data[row, place] if data[row, place] < low else low
            high = data[row, place] if data[row, place] > high else high
        ends[0, row], ends[1, row] = low, high
    return ends
