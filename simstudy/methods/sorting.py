"""Sorting each row, and what is read from the sorted values.

A subclass of `Batch` that knows a shorter way can register it with `sorted_rows`,
`order_statistics` and `trimmed_moments`. The last two default to reading the first.
"""

from functools import singledispatch

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import kernel
from simstudy.methods.moments import Moments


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
    _pick(sorted_rows(x).data, x.sizes, places, picked)
    return picked


@singledispatch
def trimmed_moments(x: Batch, trim: float) -> Moments:
    """The count and mean after trimming, with the sum of squares after winsorizing.

    Each end loses `floor(trim * n)` values, though never the median.
    """
    parts = np.empty((3, x.rows))
    _fill_trimmed(sorted_rows(x).data, x.sizes, float(trim), parts)
    return Moments(parts[0], parts[1], parts[2])


def _sorted_rows(x: Batch) -> Batch:
    data = x.data
    if x.lengths is not None:
        data = np.where(np.arange(x.shape[0]) < x.lengths[:, np.newaxis], data, np.nan)
    return x.like(np.sort(data, axis=1), x.lengths)


@kernel
def _pick(ordered: Floats, sizes: Ints, places: Ints, picked: Floats) -> None:
    for row in range(len(picked)):
        size = sizes[row]
        usable = size > 0 and not np.isnan(ordered[row, size - 1])
        for column in range(places.shape[1]):
            place = places[min(row, len(places) - 1), column]
            picked[row, column] = ordered[row, place] if usable and 0 <= place < size else np.nan


@kernel
def _fill_trimmed(ordered: Floats, sizes: Ints, trim: float, parts: Floats) -> None:
    for row in range(len(ordered)):
        size = sizes[row]
        if size == 0 or np.isnan(ordered[row, size - 1]):
            parts[0, row], parts[1, row], parts[2, row] = size, np.nan, np.nan
            continue
        cut = min(int(trim * size), (size - 1) // 2)
        centre = ordered[row, size // 2]
        total = squares = 0.0
        for place in range(cut, size - cut):
            total += ordered[row, place] - centre
            squares += (ordered[row, place] - centre) ** 2
        low, high = ordered[row, cut] - centre, ordered[row, size - cut - 1] - centre
        parts[0, row] = size - 2 * cut
        parts[1, row] = centre + total / (size - 2 * cut)
        total += cut * (low + high)
        parts[2, row] = squares + cut * (low * low + high * high) - total * total / size
