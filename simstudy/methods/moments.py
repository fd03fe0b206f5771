"""The sum, mean and sum of squares of each row.

A subclass of `Batch` that knows a shorter way can register it with `totals` and `moments`.
"""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import reordering_kernel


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


@reordering_kernel
def _fill_totals(data: Floats, sizes: Ints, sums: Floats) -> None:
    for row in range(len(data)):
        total = 0.0
        for place in range(sizes[row]):
            total += data[row, place]
        sums[row] = total


@reordering_kernel
def _fill_moments(data: Floats, sizes: Ints, parts: Floats) -> None:
    for row in range(len(data)):
        size = sizes[row]
        centre = data[row, 0] if size else np.nan
        total = squares = 0.0
        for place in range(size):
            total += data[row, place] - centre
        centre += total / size
        for place in range(size):
            squares += (data[row, place] - centre) ** 2
        parts[0, row], parts[1, row], parts[2, row] = size, centre, squares if size else np.nan
