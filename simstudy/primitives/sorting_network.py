"""Sorting many short rows at once, one in each SIMD lane, by comparisons fixed in advance.

Runs of four values are sorted and merged in registers. Any network that sorts single values also
sorts such runs, if each of its exchanges becomes a merge.
"""

from functools import cache

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import WIDTH, Lanes, copies, if_less, if_nan, load, store, work_array
from simstudy.jit.simd.moves import COLUMNS, less_bits, load_columns, store_columns

_RUN = COLUMNS


def sort_by_network(data: Floats, sizes: Ints, longest: int) -> Floats:
    """Sort at least `WIDTH` rows. Missing values come last, and the padding is `nan`."""
    wide = _wide_enough(data)
    ordered = np.empty(wide.shape)
    _sort(wide, sizes.astype(np.float64), longest, *_workspace(longest), ordered)
    return ordered[:, : data.shape[1]]


def pick_by_network(data: Floats, sizes: Ints, longest: int, places: Ints, picked: Floats) -> None:
    """Fill `picked` as `order_statistics` describes, without writing out the sorted rows."""
    _pick(
        _wide_enough(data), sizes.astype(np.float64), longest, *_workspace(longest), places, picked
    )


def _wide_enough(data: Floats) -> Floats:
    return data if data.shape[1] >= _RUN else np.hstack([data, np.zeros((len(data), _RUN))])


def _workspace(longest: int) -> tuple[Ints, Floats]:
    return _network(-(-longest // _RUN)), work_array(1, (longest + _RUN) * WIDTH)[0]


@cache
def _network(runs: int) -> Ints:
    """The pairs of Batcher's merge exchange (Knuth, 5.2.2 M), as places in the scratch array."""
    pairs = []
    powers = [1 << bit for bit in reversed(range(max(runs - 1, 0).bit_length()))]
    for power in powers:
        merges = [(power, 0), *((higher - power, power) for higher in powers if higher > power)]
        for gap, side in merges:
            pairs += [(run, run + gap) for run in range(runs - gap) if run & power == side]
    return np.array(pairs, np.int64).reshape(-1, 2) * (_RUN * WIDTH)


@in_place_kernel
def _sort(
    data: Floats, sizes: Floats, longest: int, pairs: Ints, scratch: Floats, ordered: Floats
) -> None:
    rows, width = data.shape
    for block in range(0, rows, WIDTH):
        first = min(block, rows - WIDTH)
        present = _sort_block(data, first, load(sizes, first), longest, pairs, scratch)
        for start in range(0, width, _RUN):
            place = min(start, width - _RUN)
            a, b, c, d = _load_run(scratch, min(place, longest) * WIDTH)
            a, b = if_less(place, present, a, np.nan), if_less(place + 1, present, b, np.nan)
            c, d = if_less(place + 2, present, c, np.nan), if_less(place + 3, present, d, np.nan)
            store_columns(ordered, first * width + place, width, a, b, c, d)


@in_place_kernel
def _pick(
    data: Floats,
    sizes: Floats,
    longest: int,
    pairs: Ints,
    scratch: Floats,
    places: Ints,
    picked: Floats,
) -> None:
    for block in range(0, len(data), WIDTH):
        first = min(block, len(data) - WIDTH)
        used = load(sizes, first)
        incomplete = less_bits(_sort_block(data, first, used, longest, pairs, scratch), used)
        for lane in range(WIDTH):
            row = np.uint64(first + lane)
            size = 0 if incomplete >> lane & 1 else int(sizes[row])
            for column in range(places.shape[1]):
                place = places[min(first + lane, len(places) - 1), column]
                value = scratch[np.uint64(place * WIDTH + lane)] if 0 <= place < size else np.nan
                picked[row, column] = value + 0.0


@inlined
def _sort_block(
    data: Floats, first: int, used: Lanes, longest: int, pairs: Ints, scratch: Floats
) -> Lanes:
    """Leave some rows sorted in the lanes of `scratch`, and count their values that are present."""
    width, missing = data.shape[1], copies(0.0)
    for start in range(0, longest, _RUN):
        place = min(start, width - _RUN)  # the last run may reach back into the one before
        columns = load_columns(data, first * width + place, width)
        a, missing = _sortable(columns[0], place, start, used, missing)
        b, missing = _sortable(columns[1], place + 1, start, used, missing)
        c, missing = _sortable(columns[2], place + 2, start, used, missing)
        d, missing = _sortable(columns[3], place + 3, start, used, missing)
        _sort_run(scratch, start * WIDTH, a, b, c, d)
    for pair in range(len(pairs)):
        _merge_runs(scratch, pairs[pair, 0], pairs[pair, 1])
    return used - missing


@inlined
def _sortable(
    column: Lanes, place: int, start: int, used: Lanes, missing: Lanes
) -> tuple[Lanes, Lanes]:
    """Padding, missing values and those of an earlier run travel as infinities."""
    values = if_less(place if place >= start else np.inf, used, column, np.inf)
    return if_less(values, np.inf, values, np.inf), missing + if_nan(values, 1.0, 0.0)


@inlined
def _sort_run(scratch: Floats, start: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    (a, b), (c, d) = _in_order(a, b), _in_order(c, d)
    (a, c), (b, d) = _in_order(a, c), _in_order(b, d)
    b, c = _in_order(b, c)
    _store_run(scratch, start, a, b, c, d)


@inlined
def _merge_runs(scratch: Floats, low: int, high: int) -> None:
    a, b, c, d = _load_run(scratch, low)
    e, f, g, h = _load_run(scratch, high)
    (a, e), (c, g) = _in_order(a, e), _in_order(c, g)
    (b, f), (d, h) = _in_order(b, f), _in_order(d, h)
    (c, e), (d, f) = _in_order(c, e), _in_order(d, f)
    (b, c), (d, e), (f, g) = _in_order(b, c), _in_order(d, e), _in_order(f, g)
    _store_run(scratch, low, a, b, c, d)
    _store_run(scratch, high, e, f, g, h)


@inlined
def _in_order(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return if_less(b, a, b, a), if_less(b, a, a, b)


@inlined
def _load_run(scratch: Floats, start: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        load(scratch, start),
        load(scratch, start + WIDTH),
        load(scratch, start + 2 * WIDTH),
        load(scratch, start + 3 * WIDTH),
    )


@inlined
def _store_run(scratch: Floats, start: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    store(scratch, start, a)
    store(scratch, start + WIDTH, b)
    store(scratch, start + 2 * WIDTH, c)
    store(scratch, start + 3 * WIDTH, d)
