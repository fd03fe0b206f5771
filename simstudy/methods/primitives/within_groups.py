"""Numbering the groups in each row, and summaries within them."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.kernel import inlined, kernel
from simstudy.methods.primitives.ranks import ranks

_FEW = 8  # values that are sooner sorted than selected from
_MOST_DIRECT_LABELS = 64


@dataclass(frozen=True, eq=False)
class Groups:
    """Each element's group, numbered in the order of the labels, or -1 where that is missing.

    Attributes
    ----------
    slots
        For each row, a bound on its numbers. Not every number below it need occur.
    """

    codes: Ints
    slots: Ints


def groups_of(labels: Batch) -> Groups:
    """Number the labels of each row, or of the one row that all share."""
    return labels.derived(_groups_of)


def _groups_of(labels: Batch) -> Groups:
    if labels.kind is Kind.TEXT:  # the order of sums must not depend on that of the levels
        labels = labels.recoded(tuple(sorted(labels.levels)))
    codes = np.empty(labels.data.shape, np.int64)
    slots = _number_directly(labels.data, labels.sizes, codes)
    if (slots < 0).any():
        _number_in_order(labels.data, labels.sizes, ranks(labels).order, codes, slots)
    return Groups(codes, slots)


@kernel
def _number_directly(labels: Floats, sizes: Ints, codes: Ints) -> Ints:
    """Small whole labels are their own numbers. A row with other labels gets -1 slots."""
    slots = np.empty(len(labels), np.int64)
    for row in range(len(labels)):
        values, numbers, highest, others = labels[row], codes[row], -1, 0
        for place in range(sizes[row]):
            label = values[place]
            small = (label >= 0) & (label < _MOST_DIRECT_LABELS) & (np.floor(label) == label)
            code = np.int32(label if small else -1.0)
            others += (label == label) & (not small)
            numbers[place] = code
        for place in range(sizes[row]):
            highest = max(highest, numbers[place])
        slots[row] = -1 if others else highest + 1
    return slots


@kernel
def _number_in_order(labels: Floats, sizes: Ints, order: Ints, codes: Ints, slots: Ints) -> None:
    for row in range(len(labels)):
        if slots[row] < 0:
            count, latest = 0, np.nan
            for step in range(sizes[row]):
                place = order[row, step]
                label = labels[row, place]
                count += (label != latest) & (label == label)
                codes[row, place], latest = count - 1 if label == label else -1, label
            slots[row] = count


@kernel
def group_moments(data: Floats, sizes: Ints, codes: Ints, slots: Ints, parts: Floats) -> None:
    """Fill `parts[row, group]` with the count, mean and sum of squares of the complete cases.

    `parts` starts as zeros. The means are measured from one of the row's values, so that their
    differences keep their digits. A constant group has exactly no squares.
    """
    anchors = np.empty(parts.shape[1])
    for row in range(len(data)):
        values, numbers, part = data[row], codes[min(row, len(codes) - 1)], parts[row]
        origin = np.nan
        for place in range(sizes[row]):
            value, group = values[place], numbers[place]
            if group >= 0 and value == value:
                slot = np.uint64(group)
                if part[slot, 0] == 0:
                    anchors[slot] = origin = value
                offset = value - anchors[slot]
                part[slot, 0] += 1
                part[slot, 1] += offset
                part[slot, 2] += offset * offset
        for group in range(slots[min(row, len(slots) - 1)]):
            if part[group, 0]:
                shift = part[group, 1] / part[group, 0]
                part[group, 2] -= shift * part[group, 1]
                part[group, 1] = shift + (anchors[group] - origin)


@kernel
def absolute_deviations(
    data: Floats, sizes: Ints, codes: Ints, slots: Ints, from_median: bool
) -> Floats:
    """How far each value lies from its group's median or mean. An incomplete case is missing."""
    deviations, dealt = np.empty_like(data), np.empty(data.shape[1])
    ends = np.empty(data.shape[1] + _MOST_DIRECT_LABELS + 1, np.int64)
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
