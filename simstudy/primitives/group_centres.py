"""The distances of values from the centres of their groups."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.kernel import inlined, kernel
from simstudy.primitives.groups import MOST_DIRECT_LABELS

_FEW = 8  # values that are sooner sorted than selected from


@kernel
def absolute_deviations(
    data: Floats, sizes: Ints, codes: Ints, slots: Ints, from_median: bool
) -> Floats:
    """How far each value lies from its group's median or mean. An incomplete case is missing."""
    deviations, dealt = np.empty_like(data), np.empty(data.shape[1])
    ends = np.empty(data.shape[1] + MOST_DIRECT_LABELS + 1, np.int64)
    centres = np.empty(len(ends))
    for row in range(len(data)):
        values, numbers = data[row], codes[min(row, len(codes) - 1)]
        count, start = slots[min(row, len(slots) - 1)], 0
        _deal(values, numbers, sizes[row], count, dealt, ends)
        for group in range(count):
            if ends[group] > start:
                stop = ends[group]
                centre = _median(dealt, start, stop) if from_median else _mean(dealt, start, stop)
                centres[group + 1], start = centre, stop
        centres[0] = np.nan
        for place in range(sizes[row]):
            distance = abs(values[place] - centres[np.uint64(numbers[place] + 1)])
            deviations[row, place] = np.inf if np.isinf(values[place]) else distance
    return deviations


@inlined
def _deal(values: Floats, numbers: Ints, size: int, count: int, dealt: Floats, ends: Ints) -> None:
    """Lay the complete cases out group by group, and note where each group ends."""
    for group in range(count + 1):
        ends[group] = 0
    for place in range(size):
        if numbers[place] >= 0:
            ends[np.uint64(numbers[place] + 1)] += values[place] == values[place]
    for group in range(count):
        ends[group + 1] += ends[group]
    for place in range(size):
        if numbers[place] >= 0 and values[place] == values[place]:
            slot = np.uint64(numbers[place])
            dealt[np.uint64(ends[slot])] = values[place]
            ends[slot] += 1


@inlined
def _mean(values: Floats, start: int, stop: int) -> float:
    total = 0.0
    for place in range(start, stop):
        total += values[place] - values[start]
    return float(values[start] + total / (stop - start))


@inlined
def _median(values: Floats, start: int, stop: int) -> float:
    """Hoare's selection, with pivots scattered so that no ordinary pattern is slow."""
    middle, low, high, scatter = (start + stop) // 2, start, stop, 0
    while high - low > _FEW:
        scatter = (scatter * 25173 + 13849) & 0xFFFF
        pivot = values[low + (scatter * (high - low) >> 16)]
        cut = _partition(values, low, high, pivot, False)
        if cut == low:
            cut = _partition(values, low, high, pivot, True)
            if cut > middle:
                low = high
                break
        low, high = (low, cut) if middle < cut else (cut, high)
    for place in range(low, high):  # an insertion sort with no branch to guess wrongly
        carried = values[np.uint64(place)]
        for earlier in range(np.uint64(low), np.uint64(place)):
            held = values[earlier]
            values[earlier], carried = min(held, carried), max(held, carried)
        values[np.uint64(place)] = carried
    if (stop - start) % 2:
        return float(values[middle])
    below = values[start]
    for place in range(start, middle):
        below = max(below, values[np.uint64(place)])
    return float(below / 2 + values[middle] / 2)


@inlined
def _partition(values: Floats, low: int, high: int, pivot: float, or_equal: bool) -> int:
    cut = low
    for place in range(low, high):
        value = values[np.uint64(place)]
        values[np.uint64(place)], values[np.uint64(cut)] = values[np.uint64(cut)], value
        cut += value <= pivot if or_equal else value < pivot
    return cut
