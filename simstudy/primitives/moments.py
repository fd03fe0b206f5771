"""The sum, mean and sum of squares of each row.

A subclass of `Batch` that knows a shorter way can register it with `totals` and `moments`.
"""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    clipped,
    copies,
    if_nan,
    load,
    load_first,
    load_up_to,
    multiply_add,
    total,
)
from simstudy.primitives.subset import holds_nan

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


def moments_of_present(x: Batch) -> Moments:
    """The moments of the values that are not missing. Complete rows are as in `moments`."""
    found = moments(x)
    if not holds_nan(found.mean):
        return found
    parts = np.array([found.count, found.mean, found.squares])
    _mend_moments(x.data, x.sizes, parts)
    return Moments(parts[0], parts[1], parts[2])


def means_of_present(x: Batch) -> tuple[Floats, Floats]:
    """The count and mean of the values that are not missing, for less than their moments."""
    count = np.array(x.shape if x.lengths is None else x.lengths, np.float64)
    means = totals(x) / count
    if not holds_nan(means):
        return count, means
    found = moments_of_present(x)
    return found.count, np.where(np.isnan(means), found.mean, means)


def _totals(x: Batch) -> Floats:
    sums = np.empty(x.rows)
    _fill_totals(*x.in_place(), x.sizes, sums)
    return sums


def _moments(x: Batch) -> Moments:
    parts = np.empty((3, x.rows))
    _fill_moments(*x.in_place(), x.sizes, parts)
    return Moments(parts[0], parts[1], parts[2])


@inlined
def sums_about(
    data: Floats, row: int, size: int, centre: float, low: float, high: float
) -> tuple[float, float]:
    """Sum the deviations from `centre`, and their squares, of a row clipped to two limits."""
    start = row * data.shape[1]
    plain = squared = copies(0.0)
    while size > WIDTH:
        deviations = clipped(load(data, start), low, high) - centre
        plain, squared = plain + deviations, multiply_add(deviations, deviations, squared)
        start, size = start + WIDTH, size - WIDTH
    deviations = clipped(load_first(data, start, size, centre), low, high) - centre
    return total(plain + deviations), total(multiply_add(deviations, deviations, squared))


@inlined
def _plain_sums(data: Floats, row: int, size: int, centre: float) -> tuple[float, float]:
    return sums_about(data, row, size, centre, -np.inf, np.inf)


@inlined
def mean_about(centre: float, deviation: float, size: float) -> float:
    """The mean from a sum of deviations. It is rounded once for whole numbers or equal values."""
    return (centre * size + deviation) / size if deviation else centre


@in_place_kernel
def _fill_totals(data: Floats, places: Ints, sizes: Ints, sums: Floats) -> None:
    for row in range(len(places)):
        sums[row] = _plain_sums(data, places[row], sizes[row], 0.0)[0]


@inlined
def _fill_sums_about_first(data: Floats, places: Ints, sizes: Ints, parts: Floats) -> None:
    """Each row's first value, and the sums of `sums_about` that value, bit for bit.

    A row that extends the one before, as a trial's next look does, goes on from its sums.
    """
    plain = squared = copies(0.0)
    place, done = -1, 0
    for row in range(len(places)):
        size = sizes[row]
        if places[row] != place or size <= done:
            plain = squared = copies(0.0)
            place, done = places[row], 0
        start = place * data.shape[1]
        parts[0, row] = centre = data[np.uint64(place), 0] if size else np.nan
        while size - done > WIDTH:
            deviations = load(data, start + done) - centre
            plain, squared = plain + deviations, multiply_add(deviations, deviations, squared)
            done += WIDTH
        deviations = load_first(data, start + done, size - done, centre) - centre
        parts[1, row] = total(plain + deviations)
        parts[2, row] = total(multiply_add(deviations, deviations, squared))


@in_place_kernel
def _fill_moments(data: Floats, places: Ints, sizes: Ints, parts: Floats) -> None:
    """In three loops, so that the divisions are done for several rows at once."""
    _fill_sums_about_first(data, places, sizes, parts)
    for row in range(len(places)):
        centre, deviation, squared = parts[0, row], parts[1, row], parts[2, row]
        _put_moments(parts, row, sizes[row], centre, deviation, squared)
        missing = (squared != squared) & (abs(centre) != np.inf)
        accurate = missing | (squared <= _MOST_CANCELLATION * parts[2, row])
        parts[0, row] = sizes[row] if accurate else -1
    for row in range(len(places)):
        if parts[0, row] < 0:
            centre = _plain_sums(data, places[row], sizes[row], 0.0)[0] / sizes[row]
            deviation, squared = _plain_sums(data, places[row], sizes[row], centre)
            _put_moments(parts, row, sizes[row], centre, deviation, squared)


@inlined
def _put_moments(
    parts: Floats, row: int, count: float, centre: float, deviation: float, squared: float
) -> None:
    parts[0, row] = count
    parts[1, row] = mean_about(centre, deviation, count) if abs(centre) < np.inf else centre
    parts[2, row] = squared - deviation * (deviation / count)


@inlined
def _present_sums(data: Floats, row: int, size: int, centre: float) -> tuple[float, float, float]:
    """The count, and the sums of `sums_about`, of the values that are not missing."""
    count = plain = squared = copies(0.0)
    for place in range(0, size, WIDTH):
        values = load_up_to(data, row * data.shape[1] + place, size - place, np.nan)
        deviations = if_nan(values, 0.0, values - centre)
        count, plain = count + if_nan(values, 0.0, 1.0), plain + deviations
        squared = multiply_add(deviations, deviations, squared)
    return total(count), total(plain), total(squared)


@in_place_kernel
def _mend_moments(data: Floats, sizes: Ints, parts: Floats) -> None:
    for row in range(len(data)):
        if not np.isnan(parts[1, row]):
            continue
        size, first = sizes[row], 0
        while first < size and np.isnan(data[row, first]):
            first += 1
        centre = data[row, first] if first < size else np.nan
        count, deviation, squared = _present_sums(data, row, size, centre)
        if not squared <= _MOST_CANCELLATION * (squared - deviation * (deviation / count)):
            centre = _present_sums(data, row, size, 0.0)[1] / count
            count, deviation, squared = _present_sums(data, row, size, centre)
        _put_moments(parts, row, count, centre, deviation, squared)
