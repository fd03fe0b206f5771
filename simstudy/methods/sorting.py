"""Sorting each row, and what is read from the sorted values.

A subclass of `Batch` that knows a shorter way can register it with `sorted_rows`,
`order_statistics` and `trimmed_moments`. The last two default to reading the first.
"""

from functools import singledispatch

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import kernel
from simstudy.core.lanes import WIDTH
from simstudy.methods.moments import Moments, mean_about, sums_about
from simstudy.methods.sorting_network import sort_by_network

_LONGEST_FOR_NETWORK = 400  # beyond this NumPy's sort, with fewer comparisons, is faster
_LONG_ENOUGH_ALONE = 4000  # to outweigh the interpreter if rows are selected in one by one
_VALUES_AT_ONCE = 1 << 17  # a copy of these stays in the processor's cache
_MOST_SELECTED = 4  # places in a long row that are found sooner without sorting it all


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
    sizes, few = x.sizes, places.shape[1] <= _MOST_SELECTED
    if few and _is_long(x) and len(places) == 1:
        step = max(_VALUES_AT_ONCE // x.shape[0], 1)
    elif few and type(x) is Batch and sizes.min() > _LONG_ENOUGH_ALONE:
        step = 1
    else:
        _pick(sorted_rows(x).data, sizes, places, picked)
        return picked
    for start in range(0, x.rows, step):
        rows = slice(start, start + step)
        wanted = places if len(places) == 1 else places[rows]
        ordered = _partitioned(x.data[rows, : sizes[start]], wanted[0].tolist())
        _pick(ordered, sizes[rows], wanted, picked[rows])
    return picked


@singledispatch
def trimmed_moments(x: Batch, trim: float) -> Moments:
    """The count and mean after trimming, with the sum of squares after winsorizing.

    Each end loses `floor(trim * n)` values, though never the median.
    """
    parts = np.empty((3, x.rows))
    if _is_long(x):
        cut = _cut(x.shape[0], float(trim))
        ordered = _partitioned(x.data, [cut, x.shape[0] - cut - 1])
    else:
        ordered = sorted_rows(x).data
    # Summed in the order given, so that the bits do not depend on how the ends were found.
    values = x.data if type(x) is Batch else ordered
    _fill_trimmed(values, ordered, x.sizes, float(trim), parts)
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


def _is_long(x: Batch) -> bool:
    return type(x) is Batch and x.lengths is None and x.shape[0] > _LONGEST_FOR_NETWORK


def _partitioned(values: Floats, places: list[int]) -> Floats:
    """Rows that are right at `places`, and that end in `nan` if they hold one."""
    data, last = values.copy(), values.shape[1] - 1
    starts = [0]  # of the runs between the places that are selected
    for place in sorted(set(places)):  # NumPy's SIMD selection takes one place at a time
        if starts[-1] < place < last:
            data[:, starts[-1] :].partition(place - starts[-1], axis=1)
            starts.append(place + 1)
    runs = zip(starts, [*starts[1:], last + 1], strict=True)
    found = {start: data[:, start:stop].min(axis=1) for start, stop in runs if start in places}
    if last in places or starts[-1] not in found:
        found[last] = data[:, starts[-1] :].max(axis=1)
    else:
        found[last] = found[starts[-1]]  # which shows a `nan` just as well
    for place, column in found.items():
        data[:, place] = column
    return data


@kernel
def _cut(size: int, trim: float) -> int:
    return min(int(trim * size), (size - 1) // 2)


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
def _fill_trimmed(values: Floats, ordered: Floats, sizes: Ints, trim: float, parts: Floats) -> None:
    for row in range(len(ordered)):
        size = sizes[row]
        if size == 0 or np.isnan(ordered[row, size - 1]):
            parts[0, row], parts[1, row], parts[2, row] = size, np.nan, np.nan
            continue
        cut = _cut(size, trim)
        low, high = ordered[row, cut], ordered[row, size - cut - 1]
        centre = min(max(values[row, 0], low), high) + 0.0
        deviation, squared = sums_about(values, row, size, centre, low, high)
        inner = deviation - cut * ((low - centre) + (high - centre))
        mean = mean_about(centre, inner, size - 2 * cut)
        parts[0, row], parts[1, row] = (
            size - 2 * cut,
            mean if np.isfinite(low + high) else low + high,
        )
        parts[2, row] = squared - deviation * (deviation / size)
