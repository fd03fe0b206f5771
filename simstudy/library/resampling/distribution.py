"""The bootstrap distribution of each replicate: its moments, quantiles and their inverse.

Of R values, the k-th least is the quantile at k / (R + 1), and levels between are interpolated on
the normal scale (Davison and Hinkley 1997, section 5.2).
"""

from functools import cached_property

import numpy as np
import scipy

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.jit.kernel import kernel
from simstudy.primitives.moments import Moments

_LEVEL_ROUNDING = 1e-9  # in ranks: (1 - 0.95) / 2 is not quite 1 / 40


class BootstrapDistribution:
    """The values in each row of an array, which it takes over and sorts. NaN is left out.

    Attributes
    ----------
    tolerance
        For each row, how far values may differ and still be tied.
    """

    def __init__(self, values: Floats, tolerance: Floats) -> None:
        self.count = _count_present(values)
        values.sort(axis=1)
        self.tolerance = tolerance
        self._ordered = values

    @cached_property
    def moments(self) -> Moments:
        mean, squares = _moments(self._ordered, self.count)
        ends = self._ordered[:, 0] + self._value(self.count)
        if (unbounded := ~np.isfinite(ends) & (self.count > 0)).any():
            mean[unbounded], squares[unbounded] = ends[unbounded], np.inf
        return Moments(self.count.astype(np.float64), mean, np.where(self.constant, 0, squares))

    @cached_property
    def constant(self) -> Bools:
        return self._value(self.count) - self._ordered[:, 0] <= self.tolerance

    def below(self, point: Floats) -> Ints:
        """How many values lie below the point and are not tied with it."""
        return _count_below(self._ordered, self.count, point - self.tolerance)

    def up_to(self, point: Floats) -> Ints:
        return _count_below(self._ordered, self.count, np.nextafter(point + self.tolerance, np.inf))

    def share_below(self, point: Floats) -> Floats:
        """The share of values below a point. Ties count as half, so that mirrored data agree."""
        return (self.below(point) + self.up_to(point)) / (2 * self.count)

    def reaches(self, level: Floats | float) -> Bools:
        """Whether there are enough values for a quantile."""
        rank = (self.count + 1) * level
        return (rank >= 1 - _LEVEL_ROUNDING) & (rank <= self.count + _LEVEL_ROUNDING)

    def quantile(self, level: Floats | float) -> Floats:
        """Levels out of reach give the least or the greatest value."""
        rank = np.clip((self.count + 1) * level, 1, self.count)
        whole = np.floor(np.nan_to_num(rank) + _LEVEL_ROUNDING).astype(np.int64)
        low, high = self._value(whole), self._value(whole + 1)
        if (exact := rank - whole <= _LEVEL_ROUNDING).all():
            return low
        start, end = self._scores(whole)
        between = low + (scipy.special.ndtri(level) - start) / (end - start) * (high - low)
        return np.where(exact | np.isinf(low), low, between)

    def levels(self, point: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest level whose quantile is the point: 0 or 1 outside."""
        below, up_to = self.below(point), self.up_to(point)
        low, high = self._value(below), self._value(below + 1)
        start, end = self._scores(below)
        part = np.where(np.isinf(low), 1, (point - low) / (high - low))
        between = scipy.special.ndtr(start + part * (end - start))
        least = np.where(up_to > below, (below + 1) / (self.count + 1), between)
        greatest = np.where(up_to > below, up_to / (self.count + 1), between)
        return (
            np.where(below == 0, 0, np.where(below == self.count, 1, least)),
            np.where(up_to == 0, 0, np.where(up_to == self.count, 1, greatest)),
        )

    def _value(self, rank: Ints) -> Floats:
        places = np.maximum(np.minimum(rank, self.count) - 1, 0)
        values: Floats = self._ordered[np.arange(len(places)), places]
        return values

    def _scores(self, rank: Ints) -> tuple[Floats, Floats]:
        start, end = scipy.special.ndtri(np.array([rank, rank + 1]) / (self.count + 1))
        return start, end


@kernel
def _count_present(values: Floats) -> Ints:
    counts = np.empty(len(values), np.int64)
    for row in range(len(values)):
        count = 0
        for place in range(values.shape[1]):
            count += values[row, place] == values[row, place]
        counts[row] = count
    return counts


@kernel
def _moments(ordered: Floats, counts: Ints) -> tuple[Floats, Floats]:
    means, squares = np.empty(len(ordered)), np.empty(len(ordered))
    for row in range(len(ordered)):
        median, total, total_squares = ordered[row, counts[row] // 2], 0.0, 0.0
        for place in range(counts[row]):
            total += ordered[row, place] - median
            total_squares += (ordered[row, place] - median) ** 2
        means[row] = median + total / counts[row]
        squares[row] = total_squares - total * total / counts[row]
    return means, squares


@kernel
def _count_below(ordered: Floats, counts: Ints, points: Floats) -> Ints:
    found = np.empty(len(ordered), np.int64)
    for row in range(len(ordered)):
        low, high = 0, counts[row]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if ordered[row, middle] < points[row] else (low, middle)
        found[row] = low
    return found
