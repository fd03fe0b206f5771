"""The sum, mean and sum of squares of each row.

A subclass of `Batch` that knows a shorter way can register it with `totals` and `moments`.
"""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import inlined, kernel
from simstudy.methods.lanes import WIDTH, copies, load, load_first, multiply_add, total

# Sums about the first value lose this factor at most to cancellation, or are taken again.
_MOST_CANCELLATION = 32.0


@dataclass(frozen=True, eq=False)
class Moments:
    """One entry for each row. A row that is empty or has a missing value has the mean `nan`.

    Attributes
    ----------
    squares
        The sum of squared deviations from the mean, exactly 0 for a constant row.
    """

    count: Floats
    mean: Floats
    squares: Floats

    @property
    def variance(self) -> Floats:
        """With the divisor n - 1, so `nan` for fewer than two values."""
        return self.squares / (self.count - 1)


@singledispatch
def totals(x: Batch) -> Floats:
    """The sum of each row's vector."""
    return x.derived(_totals)


@singledispatch
def moments(x: Batch) -> Moments:
    """The moments of each row's vector."""
    return x.derived(_moments)


def _totals(x: Batch) -> Floats:
    sums = np.empty(x.rows)
    _fill_totals(x.data, x.sizes, sums)
    return sums


def _moments(x: Batch) -> Moments:
    parts = np.empty((3, x.rows))
    _fill_moments(x.data, x.sizes, parts)
    return Moments(parts[0], parts[1], parts[2])


@inlined
def sums_about(data: Floats, start: int, size: int, centre: float) -> tuple[float, float]:
    """Sum the deviations from `centre`, and their squares, of a stretch of the flat data."""
    plain = squared = copies(0.0)
    while size > WIDTH:
        deviations = load(data, start) - centre
        plain, squared = plain + deviations, multiply_add(deviations, deviations, squared)
        start, size = start + WIDTH, size - WIDTH
    deviations = load_first(data, start, size, centre) - centre
    return total(plain + deviations), total(multiply_add(deviations, deviations, squared))


@inlined
def mean_about(centre: float, deviation: float, size: int) -> float:
    """The mean from a sum of deviations. It is rounded once for whole numbers or equal values."""
    return (centre * size + deviation) / size if deviation else centre


@kernel
def _fill_totals(data: Floats, sizes: Ints, sums: Floats) -> None:
    for row in range(len(data)):
        sums[row] = sums_about(data, row * data.shape[1], sizes[row], 0.0)[0]


@kernel
def _fill_moments(data: Floats, sizes: Ints, parts: Floats) -> None:
    for row in range(len(data)):
        start, size = row * data.shape[1], sizes[row]
        centre = data[row, 0] if size else np.nan
        deviation, squared = sums_about(data, start, size, centre)
        squares = squared - deviation * (deviation / size)
        if not squared <= _MOST_CANCELLATION * squares:
            centre = sums_about(data, start, size, 0.0)[0] / size
            deviation, squared = sums_about(data, start, size, centre)
            squares = squared - deviation * (deviation / size)
        parts[0, row] = size
        parts[1, row] = mean_about(centre, deviation, size) if np.isfinite(centre) else centre
        parts[2, row] = squares
