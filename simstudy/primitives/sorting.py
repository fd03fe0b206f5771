"""Sorting each row, and what is read from the sorted values.

A subclass of `Batch` that knows a shorter way can register it with `sorted_rows`,
`order_statistics` and `trimmed_moments`. The last two default to reading the first.
"""

from functools import singledispatch

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import kernel
from simstudy.jit.simd.lanes import WIDTH
from simstudy.primitives.moments import Moments, mean_about, sums_about
from simstudy.primitives.selection import select
from simstudy.primitives.sorting_network import pick_by_network, sort_by_network

_LONGEST_FOR_NETWORK = 400  # beyond this NumPy's sort, with fewer comparisons, is faster
_SHORTEST_SELECTED = 250  # a shorter row is sorted as soon as one value is selected from it
_MOST_SELECTED = 6  # places that are found sooner without sorting it all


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
    alone = type(x) is Batch and places.shape[1] <= _MOST_SELECTED
    if alone and x.shape[0] >= _SHORTEST_SELECTED:
        select(x.data, x.sizes, places, picked)
    elif alone and x.rows >= WIDTH:
        pick_by_network(x.data, x.sizes, _longest(x), places, picked)
    else:
        _pick(sorted_rows(x).data, x.sizes, places, picked)
    return picked


@singledispatch
def trimmed_moments(x: Batch, trim: float) -> Moments:
    """The count and mean after trimming, with the sum of squares after winsorizing.

    Each end loses `floor(trim * n)` values, though never the median.
    """
    sizes = np.array(x.shape) if x.lengths is None else x.lengths
    cuts = np.minimum((trim * sizes).astype(np.int64), (sizes - 1) // 2)
    ends = order_statistics.dispatch(Batch)(x, np.column_stack([cuts, sizes - cuts - 1]))
    # Summed in the order given, so that the bits do not depend on how the ends were found.
    values, parts = x if type(x) is Batch else sorted_rows(x), np.empty((3, x.rows))
    _fill_trimmed(values.data, x.sizes, cuts, ends, parts)
    return Moments(parts[0], parts[1], parts[2])


def padded(x: Batch, filler: float) -> Floats:
    """A copy of the vectors with `filler` for their padding."""
    data = x.data.copy()
    if x.lengths is not None:
        _fill_padding(data, x.lengths, filler)
    return data


def _sorted_rows(x: Batch) -> Batch:
    longest = _longest(x)
    if longest <= _LONGEST_FOR_NETWORK and x.rows >= WIDTH:
        return x.like(sort_by_network(x.data, x.sizes, longest), x.lengths)
    ordered = padded(x, np.nan)
    ordered[:, :longest].sort(axis=1)
    return x.like(ordered, x.lengths)


def _longest(x: Batch) -> int:
    return x.shape[0] if x.lengths is None else int(x.lengths.max(initial=0))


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
def _fill_trimmed(values: Floats, sizes: Ints, cuts: Ints, ends: Floats, parts: Floats) -> None:
    for row in range(len(ends)):
        size, cut = sizes[row], cuts[min(row, len(cuts) - 1)]
        low, high = ends[row, 0], ends[row, 1]
        if np.isnan(low):
            parts[0, row], parts[1, row], parts[2, row] = size, np.nan, np.nan
            continue
        centre = min(max(values[row, 0], low), high) + 0.0
        deviation, squared = sums_about(values, row, size, centre, low, high)
        inner = deviation - cut * ((low - centre) + (high - centre))
        parts[0, row] = kept = size - 2 * cut
        parts[1, row] = mean_about(centre, inner, kept) if np.isfinite(low + high) else low + high
        parts[2, row] = squared - deviation * (deviation / size)
