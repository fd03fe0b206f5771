"""Taking the effects of several factors out of one replicate's columns.

The *main* factor, which has the most levels, goes by subtracting its means. The other factors'
effects then solve a small system, by conjugate gradients: in one step if the design is balanced.
`codes` has a row for each factor, with numbers below that factor's `slots`.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.clustered.clusters import members
from simstudy.library.models.dense import add_multiple, dot, zeros
from simstudy.library.models.mixed.pattern import _root, integer_rows, integers

_SOLVED = 1e-12**2  # the squares that the other factors could still explain, as a share of all
_SPARE_STEPS = 1000


class Plan(NamedTuple):
    """What depends on the labels and weights alone. Observations are in the main factor's `order`.

    Attributes
    ----------
    starts
        Where each level of the main factor begins, and then the end.
    others
        For each observation, its levels of the other factors, numbered through all of them.
    main_shares, other_shares
        1 over each level's total weight.
    """

    main: int
    order: Ints
    starts: Ints
    others: Ints
    weights: Floats
    main_shares: Floats
    other_shares: Floats


@kernel
def plan_of(codes: Ints, slots: Ints, weights: Floats, size: int) -> Plan:
    keep_loops_plain()
    main, labels, total = 0, zeros(1, size)[0], 0
    for f in range(len(codes)):
        main = f if slots[f] > slots[main] else main
    for i in range(size):
        labels[i] = codes[main, i]
    order, starts = members(labels, np.arange(size))
    others, own = integer_rows(size, len(codes) - 1), zeros(1, size)[0]
    for f in range(len(codes)):
        if f != main:
            for k in range(size):
                others[k, f - (f > main)] = total + codes[f, order[k]]
            total += slots[f]
    main_shares, other_shares = zeros(1, len(starts) - 1)[0], zeros(1, total)[0]
    for g in range(len(main_shares)):
        for k in range(starts[g], starts[g + 1]):
            own[k] = weights[order[k]]
            main_shares[g] += own[k]
            for f in range(others.shape[1]):
                other_shares[others[k, f]] += own[k]
    for shares in (main_shares, other_shares):
        for g in range(len(shares)):
            shares[g] = 1 / shares[g] if shares[g] else 0.0
    return Plan(main, order, starts, others, own, main_shares, other_shares)


@kernel
def demeaned(column: Floats, tolerance: float, *parts: Floats) -> Floats:
    """The residuals of a column, given the fields of a `Plan`. They are `nan` without convergence.

    They are 0 if they are no longer than `tolerance` times the column.
    """
    keep_loops_plain()
    plan, found = Plan(*parts), zeros(1, len(column))[0]
    order, x = plan.order, _solved(plan, column)[0]
    if not dot(x, x) < tolerance * tolerance * dot(column[: len(x)], column[: len(x)]) < math.inf:
        for k in range(len(x)):
            found[np.uint64(order[k])] = x[k]
    return found


@kernel
def effects_in(column: Floats, *parts: Floats) -> Floats:
    """For each observation, the least-squares effect of its level of each factor."""
    keep_loops_plain()
    plan = Plan(*parts)
    (x, effects), found = _solved(plan, column), zeros(len(column), plan.others.shape[1] + 1)
    for k, i in enumerate(plan.order):
        found[i, plan.main] = column[i] - x[k]
        for f in range(plan.others.shape[1]):
            found[i, f + (f >= plan.main)] = effects[plan.others[k, f]]
            found[i, plan.main] -= effects[plan.others[k, f]]
    return found


@kernel
def _solved(plan: Plan, column: Floats) -> tuple[Floats, Floats]:
    """The residuals in the plan's order, and the other factors' effects."""
    keep_loops_plain()
    x, move = np.empty(len(plan.order)), np.empty(len(plan.order))
    work = zeros(4, len(plan.other_shares))
    effects, gradient, direction, change = work[0], work[1], work[2], work[3]
    least, before = _SOLVED * _load(plan, column, x), math.inf
    _center(plan, x, gradient)
    for _ in range(2 * len(effects) + _SPARE_STEPS):
        left = 0.0
        for j in range(len(effects)):
            left += gradient[j] * gradient[j] * plan.other_shares[j]
        if not left > least:
            return x, effects
        for j in range(len(effects)):
            direction[j] = gradient[j] * plan.other_shares[j] + left / before * direction[j]
            change[j] = 0.0
        _look_up(plan.others, direction, move)
        _center(plan, move, change)
        step, before = left / dot(direction, change), left
        add_multiple(effects, step, direction)
        add_multiple(gradient, -step, change)
        add_multiple(x, -step, move)
    x[:] = np.nan
    return x, effects


@in_place_kernel
def _load(plan: Plan, column: Floats, x: Floats) -> float:
    """Sort a column, less each level's first value to keep its digits. Give its squares."""
    keep_loops_plain()
    order, starts, weights, squares = plan.order, plan.starts, plan.weights, 0.0
    for g in range(len(starts) - 1):
        first, own = column[order[starts[g]]], 0.0
        for k in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
            x[k] = value = column[np.uint64(order[k])] - first
            own += weights[k] * value * value
        squares += own
    return squares


@in_place_kernel
def _look_up(others: Ints, effects: Floats, x: Floats) -> None:
    keep_loops_plain()
    for f in range(others.shape[1]):
        for k in range(len(x)):
            x[k] = effects[np.uint64(others[k, f])] + (x[k] if f else 0.0)


@in_place_kernel
def _center(plan: Plan, x: Floats, totals: Floats) -> None:
    """Subtract the main factor's means, and add what is left to the other levels' `totals`."""
    keep_loops_plain()
    starts, weights, others = plan.starts, plan.weights, plan.others
    for g in range(len(starts) - 1):
        total = 0.0
        for k in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
            total += weights[k] * x[k]
        mean = total * plan.main_shares[g]
        for k in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
            x[k] -= mean
    for f in range(others.shape[1]):
        for k in range(len(x)):
            totals[np.uint64(others[k, f])] += weights[k] * x[k]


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
    nested, counted = integers(len(codes)), integers(len(codes))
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
                free, counted[f] = _parts(codes, slots, f, f, kept) - lost, 1
                effects, inner, factors = effects + free, inner + inside * free, factors + inside
    return Counts(effects, effects - max(inner - 1, 0), factors == len(codes), kept)


@kernel
def _without_singletons(codes: Ints, slots: Ints, size: int) -> Floats:
    """Flags that drop each observation that is alone in a level, until none is (Correia 2015)."""
    keep_loops_plain()
    kept, dropped = zeros(1, codes.shape[1])[0], True
    kept[:size] = 1.0
    while dropped:
        dropped = False
        for f in range(len(codes)):
            sizes = integers(slots[f])
            for i in range(size):
                sizes[codes[f, i]] += kept[i] != 0
            for i in range(size):
                if kept[i] and sizes[codes[f, i]] == 1:
                    kept[i], dropped = 0.0, True
    return kept


@kernel
def _is_nested(codes: Ints, slots: int, cluster: Ints, kept: Floats) -> bool:
    keep_loops_plain()
    owner = integers(slots)
    for i in range(len(kept)):
        if kept[i]:
            if owner[codes[i]] not in (0, cluster[i] + 1):
                return False
            owner[codes[i]] = cluster[i] + 1
    return True


@kernel
def _parts(codes: Ints, slots: Ints, first: int, second: int, kept: Floats) -> int:
    """The number of sets of two factors' levels that observations connect, by union and find."""
    keep_loops_plain()
    parent, seen = np.arange(slots[first] + slots[second]), integers(slots[first] + slots[second])
    count = 0
    for i in range(len(kept)):
        if kept[i]:
            one, other = codes[first, i], slots[first] + codes[second, i]
            count, seen[one], seen[other] = count + 2 - seen[one] - seen[other], 1, 1
            one, other = _root(parent, one), _root(parent, other)
            parent[max(one, other)], count = min(one, other), count - (one != other)
    return count
