"""The count, mean and sum of squares of each group."""

from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    Lanes,
    copies,
    first_lane,
    if_less,
    if_nan,
    load,
    store,
    store_first,
    work_array,
)
from simstudy.jit.simd.moves import load_column
from simstudy.primitives.groups import Groups

_SLOT = 4 * WIDTH  # a group's place among the running sums

# A group's first value and its count, and the sums of the offsets from it and of their squares
_Sums: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]


def group_moments(data: Floats, sizes: Ints, groups: Groups) -> Floats:
    """The count, mean and sum of squares of the complete cases, by group, moment and row.

    The means are measured from one of the row's values, so that their differences keep their
    digits. A constant group has exactly no squares, and one that does not occur has three zeros.
    """
    slots = groups.slots.max()
    together = len(data) >= WIDTH and groups.are_shared(sizes)
    parts, sums = np.empty((slots, 3, len(data))), work_array(1, (slots + 1) * _SLOT)[0]
    _fill_moments(data, sizes, groups.codes, WIDTH if together else 1, sums, parts)
    return parts


@in_place_kernel
def _fill_moments(
    data: Floats, sizes: Ints, codes: Ints, step: int, sums: Floats, parts: Floats
) -> None:
    """Take `step` rows at once, each in a lane. The first slot of `sums` is for missing groups."""
    keep_loops_plain()
    rows, width = data.shape
    for start in range(0, rows, step):
        row = min(start, rows - step)
        for slot in range(0, (len(parts) + 1) * _SLOT, _SLOT):
            _put_sums(sums, slot, np.nan, 0.0, 0.0, 0.0)
        if step > 1:
            for place in range(sizes[row]):
                slot = (codes[0, np.uint64(place)] + 1) * _SLOT
                values = load_column(data, row * width + place, width)
                anchor, count, plain, squared = _with(values, _sums(sums, slot))
                _put_sums(sums, slot, anchor, count, plain, squared)
        else:
            for place in range(np.uint64(sizes[row])):
                slot = (codes[np.uint64(min(row, len(codes) - 1)), place] + 1) * _SLOT
                _add_alone(data[np.uint64(row), place], sums, slot)
        origin = copies(np.nan)
        for group in range(len(parts)):
            anchor, count, plain, squared = _sums(sums, (group + 1) * _SLOT)
            origin, shift = if_nan(origin, anchor, origin), plain / if_less(0.0, count, count, 1.0)
            mean = if_less(0.0, count, shift + (anchor - origin), 0.0)
            for moment, found in enumerate((count, mean, squared - shift * plain)):
                store_first(parts, (3 * group + moment) * rows + row, step, found)


@inlined
def _with(values: Lanes, before: _Sums) -> _Sums:
    anchor = if_nan(before[0], values, before[0])
    offset, count = if_nan(values, 0.0, values - anchor), before[1] + if_nan(values, 0.0, 1.0)
    return anchor, count, before[2] + offset, before[3] + offset * offset


@inlined
def _add_alone(value: float, sums: Floats, slot: int) -> None:
    """Use the first lanes only, which halves the time."""
    a, b = np.uint64(slot), np.uint64(slot + WIDTH)
    c, d = np.uint64(slot + 2 * WIDTH), np.uint64(slot + 3 * WIDTH)
    anchor, count, plain, squared = _with(value, (sums[a], sums[b], sums[c], sums[d]))
    sums[a], sums[b] = first_lane(anchor), first_lane(count)
    sums[c], sums[d] = first_lane(plain), first_lane(squared)


@inlined
def _sums(sums: Floats, slot: int) -> _Sums:
    anchor, count = load(sums, slot), load(sums, slot + WIDTH)
    return anchor, count, load(sums, slot + 2 * WIDTH), load(sums, slot + 3 * WIDTH)


@inlined
def _put_sums(
    sums: Floats, slot: int, anchor: Lanes, count: Lanes, plain: Lanes, squared: Lanes
) -> None:
    store(sums, slot, anchor)
    store(sums, slot + WIDTH, count)
    store(sums, slot + 2 * WIDTH, plain)
    store(sums, slot + 3 * WIDTH, squared)
