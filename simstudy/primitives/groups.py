"""Numbering the groups in each row."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.jit.simd.lanes import (
    WIDTH,
    clipped,
    copies,
    greatest,
    if_less,
    if_nan,
    load_up_to,
    rint,
    spill_array,
    store_whole,
)
from simstudy.primitives.ranks import ranks
from simstudy.primitives.sorting import padded

MOST_DIRECT_LABELS = 64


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

    def are_shared(self, sizes: Ints) -> bool:
        """Whether rows of these sizes all have the same members in the same groups."""
        return len(self.codes) == 1 and bool((sizes == sizes[0]).all())


def groups_of(labels: Batch) -> Groups:
    """Number the labels of each row, or of the one row that all share."""
    return labels.derived(_groups_of)


def in_level_order(labels: Batch) -> Batch:
    """Labels that sort as a model's levels do: a categorical column of data has its own order."""
    if labels.kind is not Kind.TEXT or list(labels.levels) == sorted(labels.levels):
        return labels
    return Batch(labels.data, labels.lengths)


def end_to_end(first: Batch, second: Batch) -> Batch:
    """Two vectors end to end, with missing values for their padding."""
    alike, rows = same_kind([first, second]), max(first.rows, second.rows)
    return alike[0].like(np.hstack([padded(part.spread(rows), np.nan) for part in alike]))


def dense_ranks(labels: Batch) -> tuple[Ints, Ints]:
    """Each label's rank among those of its row, or -1 if it is missing, and their number."""
    groups = groups_of(labels.like(padded(labels, np.nan)))
    occurs = np.zeros((labels.rows, groups.slots.max() + 1), np.int64)
    np.put_along_axis(occurs, groups.codes, 1, axis=1)
    ranks = occurs.cumsum(axis=1) - 1
    counts, ranks[:, -1] = occurs[:, :-1].sum(axis=1), -1
    return np.take_along_axis(ranks, groups.codes, axis=1), counts


def _groups_of(labels: Batch) -> Groups:
    if labels.kind is Kind.TEXT:  # the order of sums must not depend on that of the levels
        labels = labels.recoded(tuple(sorted(labels.levels)))
    codes, slots = spill_array(labels.data.shape, np.int64), np.empty(labels.rows, np.int64)
    _number_directly(labels.data, labels.sizes, codes, slots)
    if (slots < 0).any():
        _number_by_table(labels.data, labels.sizes, np.empty(labels.shape[0], int), codes, slots)
    if (slots < 0).any():
        _number_in_order(labels.data, labels.sizes, ranks(labels).order, codes, slots)
    return Groups(codes, slots)


@in_place_kernel
def _number_directly(labels: Floats, sizes: Ints, codes: Ints, slots: Ints) -> None:
    """Small whole labels are their own numbers. A row with other labels gets -1 slots."""
    for row in range(len(labels)):
        highest, start = copies(-1.0), row * labels.shape[1]
        for place in range(0, sizes[row], WIDTH):
            values = load_up_to(labels, start + place, sizes[row] - place, np.nan)
            numbers = if_nan(values, -1.0, clipped(rint(values), 0.0, MOST_DIRECT_LABELS))
            store_whole(codes, start + place, numbers)
            numbers = if_less(values, numbers, np.inf, if_less(numbers, values, np.inf, numbers))
            highest = if_less(highest, numbers, numbers, highest)
        found = greatest(highest)
        slots[row] = found + 1 if found < MOST_DIRECT_LABELS else -1


@in_place_kernel
def _number_by_table(labels: Floats, sizes: Ints, table: Ints, codes: Ints, slots: Ints) -> None:
    """As `_number_in_order`, without sorting, for whole labels whose range fits the `table`."""
    keep_loops_plain()
    for row in range(len(labels)):
        own, lowest, highest = labels[row], np.inf, -np.inf
        for i in range(sizes[row] if slots[row] < 0 else 0):
            if own[i] != np.rint(own[i]):  # a missing label too
                highest = np.inf
            if own[i] < lowest:
                lowest = own[i]
            if own[i] > highest:
                highest = own[i]
        if 0 <= highest - lowest < len(table):
            span, count = int(highest - lowest) + 1, 0
            for place in range(span):
                table[place] = 0
            for i in range(sizes[row]):
                codes[row, i] = place = int(own[i] - lowest)
                table[np.uint64(place)] = 1
            for place in range(span):
                table[place], count = count, count + table[place]
            for i in range(sizes[row]):
                codes[row, i] = table[np.uint64(codes[row, i])]
            slots[row] = count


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
