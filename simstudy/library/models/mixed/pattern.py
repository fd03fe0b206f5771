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
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, load, load_up_to, multiply_add, store, total
from simstudy.library.models.dense import int_matrix, int_vector
from simstudy.primitives.union_find import find_root

_FULL_BLOCK = 8  # other effects; smaller blocks are joined, to spread the fixed cost of each


class Pattern(NamedTuple):
    """The effects of n observations with r random columns.

    Attributes
    ----------
    bounds
        Where each *run* of neighbouring observations with the same levels begins, and then n.
    effect, slot
        Shaped (r, runs): a run's effect for each column, and the slot of that.
    column
        Each effect's random column.
    blocks
        A row for each block: its first effect, its first other effect, and its end.
    levels
        The number of levels of each column's factor.
    main, q, slots
        The main factor's first column, its number of columns, and the width of a packed matrix.
    """

    bounds: Ints
    effect: Ints
    slot: Ints
    column: Ints
    blocks: Ints
    levels: Ints
    main: int
    q: int
    slots: int


_ROW, _TABLE = np.zeros(0, np.int64), np.zeros((0, 0), np.int64)
NO_PATTERN = Pattern(_ROW, _TABLE, _TABLE, _ROW, _TABLE, _ROW, 0, 0, 0)


@kernel
def own_pattern(groups: Ints, common: Pattern, size: int, starts: Ints) -> Pattern:
    """A replicate's pattern, which is the `common` one unless that is `NO_PATTERN`."""
    return common if len(common.bounds) else pattern_of(groups, size, starts)


@kernel
def pattern_of(groups: Ints, size: int, starts: Ints) -> Pattern:
    """`groups` has a row of codes for each factor, whose columns begin at `starts`."""
    keep_loops_plain()
    bounds = _runs(groups, size)
    level, ends = _numbered(groups, bounds)
    runs = len(bounds) - 1
    main, counts = 0, int_vector(len(groups))
    for f in range(len(groups)):
        counts[f] = (ends[f + 1] - ends[f]) * (starts[f + 1] - starts[f])
        main = f if counts[f] > counts[main] else main
    block, count = _blocks_of(level, ends, starts, main)
    blocks, place = int_matrix(count, 3), int_vector(len(block))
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
    effect, slot = int_matrix(r, runs), int_matrix(r, runs)
    column, levels = int_vector(end), int_vector(r)
    own_effect, own_slot = int_vector(len(block)), int_vector(len(block))
    for f in range(len(groups)):
        for a in range(starts[f], starts[f + 1]):
            levels[a] = ends[f + 1] - ends[f]
            for j in range(ends[f], ends[f + 1]):
                own_effect[j] = blocks[block[j], 0 if f == main else 1] + place[j] + a - starts[f]
                own_slot[j] = (0 if f == main else q + place[j]) + a - starts[f]
                column[own_effect[j]] = a
            for i in range(runs):
                own = np.uint64(level[f, i])
                effect[a, i], slot[a, i] = own_effect[own], own_slot[own]
    return Pattern(bounds, effect, slot, column, blocks, levels, starts[main], q, q + widest)


@kernel
def _runs(groups: Ints, size: int) -> Ints:
    bounds, count = int_vector(size + 1), 1
    for f in range(len(groups)):
        codes, earlier, differs = groups[f, 1:], groups[f], bounds[1:]
        for i in range(size - 1):
            differs[i] |= codes[i] ^ earlier[i]
    for i in range(1, size):
        if bounds[np.uint64(i)]:
            bounds[np.uint64(count)], count = i, count + 1
    bounds[count] = size
    return bounds[: count + 1]


@kernel
def _numbered(groups: Ints, bounds: Ints) -> tuple[Ints, Ints]:
    """Number the levels of all factors as they occur, and give where each factor's begin."""
    keep_loops_plain()
    runs = len(bounds) - 1
    level, ends = int_matrix(len(groups), runs), int_vector(len(groups) + 1)
    for f in range(len(groups)):
        highest, count = 0, ends[f]
        for i in range(runs):
            level[f, i] = groups[f, np.uint64(bounds[i])]
            highest = max(highest, level[f, i])
        seen = int_vector(highest + 1)
        for i in range(runs):
            code = np.uint64(level[f, i])
            if seen[code] == 0:
                seen[code] = count = count + 1
            level[f, i] = seen[code] - 1
        ends[f + 1] = count
    return level, ends


@kernel
def _blocks_of(level: Ints, ends: Ints, starts: Ints, main: int) -> tuple[Ints, int]:
    """Each level's block, by union and find, and the number of blocks."""
    keep_loops_plain()
    count = ends[len(level)]
    parent, others, block = int_vector(count), int_vector(count), int_vector(count)
    for j in range(count):
        parent[j] = j
    for f in range(len(level)):
        for i in range(level.shape[1] if f != main else 0):
            one, other = parent[np.uint64(level[main, i])], parent[np.uint64(level[f, i])]
            if one != other:
                one, other = find_root(parent, level[main, i]), find_root(parent, level[f, i])
                parent[max(one, other)] = min(one, other)
    for f in range(len(level)):
        for j in range(ends[f], ends[f + 1] if f != main else 0):
            others[find_root(parent, j)] += starts[f + 1] - starts[f]
    last = filled = 0
    for j in range(count):
        if parent[j] == j:
            if filled >= _FULL_BLOCK:
                last, filled = last + 1, 0
            block[j], filled = last, filled + others[j]
        block[j] = block[find_root(parent, j)]
    return block, last + 1


@in_place_kernel
def add_packed_products(packed: Floats, pattern: Pattern, z: Floats, weighted: Floats) -> None:
    """Add Z'WZ to a packed matrix, given the random columns without and with their weights."""
    for a in range(len(z)):
        for b in range(len(z)):
            if pattern.slot[a, 0] <= pattern.slot[b, 0]:
                effect, slot, x, y = pattern.effect[a], pattern.slot[b], z[a], weighted[b]
                pending = 0.0
                for run in range(np.uint64(len(effect))):
                    pending += _run_product(pattern.bounds, run, x, y)
                    if a != b or _is_last(effect, run):
                        packed[np.uint64(effect[run]), np.uint64(slot[run])] += pending
                        pending = 0.0


@in_place_kernel
def add_by_effect(sums: Floats, pattern: Pattern, z: Floats, values: Floats) -> None:
    """Add Z' times a vector, which has a value for each observation."""
    for a in range(len(z)):
        effect, column, pending = pattern.effect[a], z[a], 0.0
        for run in range(np.uint64(len(effect))):
            pending += _run_product(pattern.bounds, run, column, values)
            if _is_last(effect, run):
                sums[np.uint64(effect[run])] += pending
                pending = 0.0


@inlined
def _is_last(effect: Ints, run: int) -> bool:
    """Whether the next run has another effect. Until then, a sum is best kept out of memory."""
    following = np.uint64(run) + np.uint64(1)
    return bool(following == np.uint64(len(effect)) or effect[following] != effect[run])


@in_place_kernel
def add_effects(out: Floats, bounds: Ints, effect: Ints, column: Floats, values: Floats) -> None:
    """Add a column of Z times a vector, which has a value for each effect."""
    keep_loops_plain()
    for run in range(len(effect)):
        add_to_run(out, bounds, run, column, values[np.uint64(effect[run])])


@inlined
def add_to_run(out: Floats, bounds: Ints, run: int, column: Floats, value: float) -> None:
    i, end = bounds[run], bounds[run + 1]
    while i + WIDTH <= end:
        store(out, i, multiply_add(value, load(column, i), load(out, i)))
        i += WIDTH
    while i < end:
        out[np.uint64(i)] += value * column[np.uint64(i)]
        i += 1


@inlined
def _run_product(bounds: Ints, run: int, x: Floats, y: Floats) -> float:
    if len(bounds) > len(x):  # as in crossed designs, every observation is a run
        return float(x[run] * y[run])
    start, end, sums = bounds[run], bounds[1:][run], copies(0.0)
    for i in range(start, end, WIDTH):
        sums = multiply_add(load_up_to(x, i, end - i, 0.0), load_up_to(y, i, end - i, 0.0), sums)
    return float(total(sums))
