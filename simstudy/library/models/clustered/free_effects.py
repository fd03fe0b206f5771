"""Counting the degrees of freedom that absorbed factors take from one replicate.

`codes` has a row for each factor, with numbers below that factor's `slots`.
"""

from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.dense import int_vector, vector
from simstudy.primitives.union_find import find_root


class Counts(NamedTuple):
    """Of the observations that are `kept`: the free effects, and those that count beside clusters.

    The effects of a factor that is nested in the clusters count as one. `nested` says if all are.
    """

    effects: int
    beside_clusters: int
    nested: bool
    kept: Floats


@kernel
def counts_of(codes: Ints, slots: Ints, cluster: Ints, size: int) -> Counts:
    """A factor loses an effect for each part that it forms with an earlier one, whichever has most.

    For two factors that gives the exact rank (Abowd, Creecy and Kramarz 2002).
    """
    keep_loops_plain()
    kept = _without_singletons(codes, slots, size)
    nested, counted = int_vector(len(codes)), int_vector(len(codes))
    for f in range(len(codes)):
        nested[f] = _is_nested(codes[f], slots[f], cluster, kept)
    effects = inner = factors = 0
    for inside in (1, 0):
        for f in range(len(codes)):
            if nested[f] == inside:
                lost = 0
                for other in range(len(codes)):
                    if counted[other]:
                        lost = max(lost, _parts(codes, slots, f, other, kept))
                free, counted[f] = _occurring(codes[f], slots[f], kept) - lost, 1
                effects, inner, factors = effects + free, inner + inside * free, factors + inside
    return Counts(effects, effects - max(inner - 1, 0), factors == len(codes), kept)


@kernel
def _without_singletons(codes: Ints, slots: Ints, size: int) -> Floats:
    """Flags that drop each observation that is alone in a level, until none is (Correia 2015)."""
    keep_loops_plain()
    kept = vector(codes.shape[1])
    kept[:size], dropped = 1.0, True
    while dropped:
        dropped = False
        for f in range(len(codes)):
            sizes, some_alone = int_vector(slots[f]), False
            for i in range(size):
                sizes[np.uint64(codes[f, i])] += kept[i] != 0
            for level in range(slots[f]):
                some_alone |= sizes[level] == 1
            for i in range(size if some_alone else 0):
                if kept[i] and sizes[codes[f, i]] == 1:
                    kept[i], dropped = 0.0, True
    return kept


@kernel
def _is_nested(codes: Ints, slots: int, cluster: Ints, kept: Floats) -> bool:
    keep_loops_plain()
    owner = int_vector(slots)
    for i in range(len(kept)):
        if kept[i]:
            if owner[codes[i]] not in (0, cluster[i] + 1):
                return False
            owner[codes[i]] = cluster[i] + 1
    return True


@kernel
def _occurring(codes: Ints, slots: int, kept: Floats) -> int:
    """The number of a factor's levels that have an observation."""
    keep_loops_plain()
    seen, count = int_vector(slots), 0
    for i in range(len(kept)):
        if kept[i]:
            seen[np.uint64(codes[i])] = 1
    for level in range(slots):
        count += seen[level]
    return count


@kernel
def _parts(codes: Ints, slots: Ints, first: int, second: int, kept: Floats) -> int:
    """The number of sets of two factors' levels that observations connect, by union and find."""
    keep_loops_plain()
    parent, count = np.arange(slots[first] + slots[second]), 0
    for f in (first, second):
        count += _occurring(codes[f], slots[f], kept)
    for i in range(len(kept)):
        one, other = codes[first, i], slots[first] + codes[second, i]
        if kept[i] and parent[np.uint64(one)] != parent[np.uint64(other)]:
            one, other = find_root(parent, one), find_root(parent, other)
            parent[max(one, other)], count = min(one, other), count - (one != other)
    return count
