"""Which random effects each observation has, and where Z'Z is not zero.

The grouping factor with the most effects is the *main* one, and its levels are *clusters*. Their
effects meet only those of the same cluster and the *other* factors' effects. Clusters that other
effects link form a *block*. Crossed factors give one block, and nested ones many small blocks.

Effects are numbered block by block: first cluster by cluster, then the others. A *packed* matrix
has a row for each effect, with the entries from the diagonal on. With q effects in a cluster, its
first q *slots* stand for the effect's own cluster, and the rest for its block's other effects.
"""

from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.dense import zeros

_FULL_BLOCK = 8  # other effects; smaller blocks are joined, to spread the fixed cost of each


class Pattern(NamedTuple):
    """The effects of n observations with r random columns.

    Attributes
    ----------
    effect, slot
        Shaped (r, n): an observation's effect for each column, and the slot of that.
    column
        Each effect's random column.
    blocks
        A row for each block: its first effect, its first other effect, and its end.
    levels
        The number of levels of each column's factor.
    main, q, slots
        The main factor's first column, its number of columns, and the width of a packed matrix.
    """

    effect: Ints
    slot: Ints
    column: Ints
    blocks: Ints
    levels: Ints
    main: int
    q: int
    slots: int


@kernel
def integers(size: int) -> Ints:
    return np.zeros(size, np.int64)


@kernel
def integer_rows(rows: int, columns: int) -> Ints:
    return np.zeros((rows, columns), np.int64)


@kernel
def pattern_of(groups: Ints, size: int, starts: Ints) -> Pattern:
    """`groups` has a row of codes for each factor, whose columns begin at `starts`."""
    keep_loops_plain()
    level, ends = _numbered(groups, size)
    main, counts = 0, integers(len(groups))
    for f in range(len(groups)):
        counts[f] = (ends[f + 1] - ends[f]) * (starts[f + 1] - starts[f])
        main = f if counts[f] > counts[main] else main
    block, count = _blocks_of(level, ends, starts, main)
    blocks, place = integer_rows(count, 3), integers(len(block))
    for f in range(len(groups)):
        part = 1 if f == main else 2
        for j in range(ends[f], ends[f + 1]):
            place[j] = blocks[block[j], part]
            blocks[block[j], part] += starts[f + 1] - starts[f]
    end = widest = 0
    for b in range(count):
        widest = max(widest, blocks[b, 2])
        blocks[b, 0], blocks[b, 1] = end, end + blocks[b, 1]
        blocks[b, 2] = end = blocks[b, 1] + blocks[b, 2]
    q, r = starts[main + 1] - starts[main], starts[len(groups)]
    effect, slot = integer_rows(r, size), integer_rows(r, size)
    column, levels = integers(end), integers(r)
    own_effect, own_slot = integers(len(block)), integers(len(block))
    for f in range(len(groups)):
        for a in range(starts[f], starts[f + 1]):
            levels[a] = ends[f + 1] - ends[f]
            for j in range(ends[f], ends[f + 1]):
                own_effect[j] = blocks[block[j], 0 if f == main else 1] + place[j] + a - starts[f]
                own_slot[j] = (0 if f == main else q + place[j]) + a - starts[f]
                column[own_effect[j]] = a
            for i in range(size):
                own = np.uint64(level[f, i])
                effect[a, i], slot[a, i] = own_effect[own], own_slot[own]
    return Pattern(effect, slot, column, blocks, levels, starts[main], q, q + widest)


@kernel
def _numbered(groups: Ints, size: int) -> tuple[Ints, Ints]:
    """Number the levels of all factors as they occur, and give where each factor's begin."""
    keep_loops_plain()
    level, ends = integer_rows(len(groups), size), integers(len(groups) + 1)
    for f in range(len(groups)):
        highest, count = 0, ends[f]
        for i in range(size):
            highest = max(highest, groups[f, i])
        seen = integers(highest + 1)
        for i in range(size):
            code = np.uint64(groups[f, i])
            if seen[code] == 0:
                seen[code] = count = count + 1
            level[f, i] = seen[code] - 1
        ends[f + 1] = count
    return level, ends


@kernel
def _blocks_of(level: Ints, ends: Ints, starts: Ints, main: int) -> tuple[Ints, int]:
    """Each level's block, by union and find, and the number of blocks."""
    keep_loops_plain()
    total = ends[len(level)]
    parent, others, block = integers(total), integers(total), integers(total)
    for j in range(total):
        parent[j] = j
    for f in range(len(level)):
        for i in range(level.shape[1] if f != main else 0):
            one, other = _root(parent, level[main, i]), _root(parent, level[f, i])
            parent[max(one, other)] = min(one, other)
    for f in range(len(level)):
        for j in range(ends[f], ends[f + 1] if f != main else 0):
            others[_root(parent, j)] += starts[f + 1] - starts[f]
    last = filled = 0
    for j in range(total):
        if parent[j] == j:
            if filled >= _FULL_BLOCK:
                last, filled = last + 1, 0
            block[j], filled = last, filled + others[j]
        block[j] = block[_root(parent, j)]
    return block, last + 1


@in_place_kernel
def _root(parent: Ints, j: int) -> int:
    while parent[j] != j:
        parent[j] = parent[parent[j]]
        j = parent[j]
    return j


@kernel
def packed_products(pattern: Pattern, z: Floats, weighted: Floats) -> Floats:
    """Z'WZ as a packed matrix, given the random columns without and with their weights."""
    keep_loops_plain()
    packed = zeros(len(pattern.column), pattern.slots)
    for a in range(len(z)):
        for b in range(len(z)):
            if pattern.slot[a, 0] <= pattern.slot[b, 0]:
                _add_by_entry(packed, pattern.effect[a], pattern.slot[b], z[a], weighted[b])
    return packed


@kernel
def sums_by_effect(pattern: Pattern, z: Floats, values: Floats) -> Floats:
    """Z' times each row of `values`, as a row."""
    keep_loops_plain()
    sums, row = zeros(len(values), len(pattern.column)), integers(z.shape[1])
    for j in range(len(values)):
        for a in range(len(z)):
            _add_by_entry(sums[j:], row, pattern.effect[a], z[a], values[j])
    return sums


@in_place_kernel
def _add_by_entry(sums: Floats, rows: Ints, columns: Ints, x: Floats, y: Floats) -> None:
    """Add each x y to its entry. Neighbours often share one, so a run is summed before."""
    keep_loops_plain()
    row, column, run = rows[0], columns[0], 0.0
    for i in range(len(x)):
        if rows[i] != row or columns[i] != column:
            sums[np.uint64(row), np.uint64(column)] += run
            row, column, run = rows[i], columns[i], 0.0
        run += x[i] * y[i]
    sums[row, column] += run
