"""When two values of a statistic differ by rounding alone."""

from collections.abc import Iterable

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch

_OF_VALUE = 1e-13
_OF_SPREAD = 1e-11
_OF_OFFSET = 1e-14
_MOST_OF_SPREAD = 1e-4
_SAMPLED = 32  # resamples that show the spread


def relative_offsets(variables: Iterable[Batch], rows: int) -> Floats:
    """How far the data lie from 0 compared with their range, which magnifies rounding errors."""
    greatest = np.zeros(rows)
    for variable in variables:
        low, high = variable.derived(extent)
        greatest = np.fmax(greatest, np.where(high > low, np.fmax(-low, high) / (high - low), 0))
    return greatest


def extent(variable: Batch) -> Floats:
    """The least and the greatest value of each row, apart from missing ones."""
    values = variable.data
    if variable.lengths is not None:
        used = np.arange(variable.shape[0]) < variable.lengths[:, np.newaxis]
        values = np.where(used.reshape(used.shape + (1,) * (variable.ndim - 1)), values, np.nan)
    axes = tuple(range(1, values.ndim))
    low = np.fmin.reduce(values, axes, initial=np.inf)
    high = np.fmax.reduce(values, axes, initial=-np.inf)
    return np.array([low, high])


def tie_tolerance(values: Floats, observed: Floats, offset: Floats) -> Floats:
    """How far a resample may lie from each observed value and be tied with it.

    It is judged from the first resamples, along the last axis of `values`.
    The size of the value is no guide where it is 0 but for rounding, so the spread counts too.
    """
    gaps = np.abs(values[..., :_SAMPLED] - observed[..., np.newaxis])
    gaps[~np.isfinite(gaps)] = 0
    spread = np.sort(gaps)[..., gaps.shape[-1] * 7 // 8]  # large, but deaf to a few wild values
    share = np.minimum(_OF_SPREAD + _OF_OFFSET * offset, _MOST_OF_SPREAD)
    size = np.where(np.isfinite(observed), np.abs(observed), 0)
    tolerance: Floats = _OF_VALUE * size + share * spread
    return tolerance
