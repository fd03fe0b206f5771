"""Sorting each row, and what is read from the sorted values.

A subclass of `Batch` that knows a shorter way can register it with `sorted_rows`,
`order_statistics` and `trimmed_moments`. The last two default to reading the first.
"""

from functools import singledispatch

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import kernel
from simstudy.methods.lanes import WIDTH
from simstudy.methods.moments import Moments, mean_about, sums_about
from simstudy.methods.sorting_network import sort_by_network

_LONGEST_FOR_NETWORK = 400  # beyond this NumPy's sort, with fewer comparisons, is faster


@singledispatch
def sorted_rows(x: Batch) -> Batch:
    """Each row's vector in ascending order, with its missing values last."""
    return x.derived(_sorted_rows)


@singledispatch
def order_statistics(x: Batch, places: Ints) -> Floats:
    """The values at some places, counted from 0, of each sorted row.

    `places` has a row for each row of `x`, or one for all. A row that is empty or has a missing
    value gives `nan`, and so does a place outside the row.
    """
    picked = np.empty((x.rows, places.shape[1]))
    _pick(_ordered_at(x, places), x.sizes, places, picked)
    return picked


@singledispatch
def trimmed_moments(x: Batch, trim: float) -> Moments:
    """The count and mean after trimming, with the sum of squares after winsorizing.

    Each end loses `floor(trim * n)` values, though never the median.
    """
    parts = np.empty((3, x.rows))
    _fill_trimmed(sorted_rows(x).data, x.sizes, float(trim), parts)
    return Moments(parts[0], parts[1], parts[2])


def padded(x: Batch, filler: float) -> Floats:
    """A copy of the vectors with `filler` for their padding."""
    data = x.data.copy()
    if x.lengths is not None:
        _fill_padding(data, x.lengths, filler)
    return data


def _sorted_rows(x: Batch) -> Batch:
    longest = x.shape[0] if x.lengths is None else int(x.lengths.max(initial=0))
    if longest <= _LONGEST_FOR_NETWORK and x.rows >= WIDTH:
        return x.like(sort_by_network(x.data, x.sizes, longest), x.lengths)
    ordered = padded(x, np.nan)
    ordered[:, :longest].sort(axis=1)
    return x.like(ordered, x.lengths)


def _ordered_at(x: Batch, places: Ints) -> Floats:
    """Rows that are right at `places`, and that end in `nan` if they hold one."""
    plain = type(x) is Batch and x.lengths is None
    if plain and x.shape[0] > _LONGEST_FOR_NETWORK and places.shape == (1, 2):
        low, high = places[0]
        if 0 < low <= high <= low + 1 < x.shape[0] - 1:  # one quantile needs no full sort
            parted = np.partition(x.data, high, axis=1)
            parted[:, high - 1] = parted[:, :high].max(axis=1)
            parted[:, -1] = parted[:, high:].max(axis=1)
            return parted
    return sorted_rows(x).data


@kernel
def _fill_padding(data: Floats, sizes: Ints, filler: float) -> None:
    for row in range(len(data)):
        for place in range(sizes[row], data.shape[1]):
            data[row, place] = filler


@kernel
def _pick(ordered: Floats, sizes: Ints, places: Ints, picked: Floats) -> None:
    for row in range(len(picked)):
        size = sizes[row]
        usable = size > 0 and not np.isnan(ordered[row, size - 1])
        for column in range(places.shape[1]):
            place = places[min(row, len(places) - 1), column]
            value = ordered[row, place] if usable and 0 <= place < size else np.nan
            picked[row, column] = value + 0.0  # the sorts differ in where they put -0.0


@kernel
def _fill_trimmed(ordered: Floats, sizes: Ints, trim: float, parts: Floats) -> None:
    for row in range(len(ordered)):
        size = sizes[row]
        if size == 0 or np.isnan(ordered[row, size - 1]):
            parts[0, row], parts[1, row], parts[2, row] = size, np.nan, np.nan
            continue
        cut = min(int(trim * size), (size - 1) // 2)
        kept, middle = size - 2 * cut, ordered[row, size // 2]
        centre = middle + 0.0 if np.isfinite(middle) else 0.0
        deviation, squared = sums_about(ordered, row * ordered.shape[1] + cut, kept, centre)
        parts[0, row], parts[1, row] = kept, mean_about(centre, deviation, kept)
        low, high = ordered[row, cut] - centre, ordered[row, size - cut - 1] - centre
        deviation += cut * (low + high)
        parts[2, row] = squared + cut * (low * low + high * high) - deviation * (deviation / size)
