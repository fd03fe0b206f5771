"""Taking the effects of several factors out of a replicate's columns.

The *main* factor, which has the most levels, goes by subtracting its means. The other factors'
effects then solve a small system, directly where most pairs of levels occur, as in a panel, and
else by conjugate gradients.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.columns import column_values
from simstudy.library.models.dense import (
    add_cross,
    add_elementwise,
    add_multiple,
    cholesky,
    cross,
    dot,
    int_matrix,
    inverse_lower,
    product,
    scale_columns,
    vector,
    zeros,
)

_SOLVED = 1e-12**2  # the squares that the other factors could still explain, as a share of all
_SPARE_STEPS = 1000
_SPARSEST, _MOST_DENSE = 8, 200  # cells of the table for each observation, and its other levels
_LOST = 1e-11  # a pivot, against its diagonal entry
_PERFECT = 1e-13  # of the response's length


class FactorCodes(NamedTuple):
    """Each array has all rows on its first axis, or one row that stands for all.

    A row's `codes` have a row for each factor, with numbers below that factor's `slots`.
    """

    codes: Ints
    slots: Ints
    weights: Floats
    sizes: Ints


class _Plan(NamedTuple):
    """What depends on the labels and weights alone. The other factors' levels share one numbering.

    Attributes
    ----------
    main, others
        Each observation's levels, as rows. `main_factor` is the place of the main one.
    main_shares, other_shares
        1 over each level's total of the `weights`, whose mean is 1.
    table, whitener
        The total weight of each other level in each main one, and the inverse of the Cholesky
        factor of the other effects' normal equations. Both are empty if the table would be sparse.
    """

    main_factor: int
    main: Ints
    others: Ints
    weights: Floats
    main_shares: Floats
    other_shares: Floats
    table: Floats
    whitener: Floats


@kernel
def demean(
    labels: FactorCodes, shared: bool, rows: Ints, places: Ints, targets: Ints
) -> tuple[Floats, Floats]:
    """Write the residuals of so many `rows` of each column.

    Returns their sums of squares, and the least of those that is more than rounding.

    `shared` labels are planned for once. The first column is the response. Residuals that are lost
    beside their column become 0, and without convergence they are `nan`.
    """
    keep_loops_plain()
    plan, count = _plan(labels, 0), max(rows)
    squares, least = zeros(len(places), count), zeros(len(places), count)
    for row in range(count):
        if row and not shared:
            plan = _plan(labels, row)
        for j in range(len(places)):
            if row < rows[j]:
                column = column_values(places, j, row, len(plan.weights))
                x = column_values(targets, j, row, len(plan.weights))
                _solve(plan, column, x)
                tolerance = RANK_TOLERANCE if j else _PERFECT
                squares[j, row], least[j, row] = dot(x, x), tolerance**2 * dot(column, column)
                if squares[j, row] < least[j, row] < math.inf:
                    x[:] = squares[j, row] = 0.0
    return squares, least


@kernel
def effects_in(labels: FactorCodes, row: int, column: Floats) -> Floats:
    """For each observation, the least-squares effect of its level of each factor."""
    keep_loops_plain()
    plan = _plan(labels, row)
    x, found = vector(len(plan.weights)), zeros(len(column), len(plan.others) + 1)
    effects, main = _solve(plan, column[: len(x)], x), plan.main_factor
    for i in range(len(x)):
        found[i, main] = column[i] - x[i]
        for f in range(len(plan.others)):
            found[i, f + (f >= main)] = effects[0, plan.others[f, i]]
            found[i, main] -= effects[0, plan.others[f, i]]
    return found


@kernel
def _plan(labels: FactorCodes, row: int) -> _Plan:
    keep_loops_plain()
    codes = labels.codes[min(row, len(labels.codes) - 1)]
    slots = labels.slots[min(row, len(labels.slots) - 1)]
    given = labels.weights[min(row, len(labels.weights) - 1)]
    size, factor, count = labels.sizes[min(row, len(labels.sizes) - 1)], 0, 0
    for f in range(len(codes)):
        factor = f if slots[f] > slots[factor] else factor
    main, others = int_matrix(1, size), int_matrix(len(codes) - 1, size)
    for f in range(len(codes)):
        levels, first = (main[0], 0) if f == factor else (others[f - (f > factor)], count)
        for i in range(size):
            levels[i] = first + codes[f, i]
        count += 0 if f == factor else slots[f]
    weights, ones = vector(size), vector(size)
    ones[:] = 1.0
    add_multiple(weights, size / dot(given[:size], ones), given[:size])
    main_shares = _reciprocals(_totals(main, slots[factor], weights, ones))
    other_shares = _reciprocals(_totals(others, count, weights, ones))
    dense = count * slots[factor] <= _SPARSEST * size and count <= _MOST_DENSE
    table, whitener = zeros(0, 0), zeros(0, 0)
    if dense:
        table, whitener = _normal_equations(main[0], others, weights, main_shares, count)
    return _Plan(factor, main, others, weights, main_shares, other_shares, table, whitener)


@kernel
def _normal_equations(
    main: Ints, others: Ints, weights: Floats, main_shares: Floats, count: int
) -> tuple[Floats, Floats]:
    keep_loops_plain()
    table, products = zeros(count, main_shares.shape[1]), zeros(count, count)
    for f in range(len(others)):
        for i in range(len(main)):
            table[others[f, i], main[i]] += weights[i]
            for earlier in range(f + 1):
                products[others[f, i], others[earlier, i]] += weights[i]
    add_cross(products, -1.0, scale_columns(table, main_shares[0]), table, True)
    return table, inverse_lower(cholesky(products, _LOST))


@kernel
def _solve(plan: _Plan, column: Floats, x: Floats) -> Floats:
    """Fill `x` with the residuals, and give the other factors' effects as a row."""
    if not len(plan.others):
        _subtract(column, _means(plan, column), plan.main, x)
        return zeros(1, 0)
    if not len(plan.table):
        return _iterate(plan, column, x)
    means, gradient = zeros(1, plan.table.shape[1]), zeros(1, len(plan.table))
    _add_totals(means[0], gradient[0], plan.main[0], plan.others[0], plan.weights, column)
    add_multiple(gradient, 1.0, _totals(plan.others[1:], len(plan.table), plan.weights, column))
    means = scale_columns(means, plan.main_shares[0])
    add_cross(gradient, -1.0, means, plan.table, False)
    effects = product(cross(gradient, plan.whitener), plan.whitener)
    add_elementwise(means, -1.0, product(effects, plan.table), plan.main_shares)
    _subtract_both(column, means[0], effects[0], plan.main[0], plan.others[0], x)
    _subtract(x, effects, plan.others[1:], x)
    return effects


@in_place_kernel
def _add_totals(
    by_main: Floats, by_other: Floats, main: Ints, other: Ints, weights: Floats, x: Floats
) -> None:
    """`_totals` for two factors, in the time that one takes."""
    level, run = 0, 0.0
    for i in range(len(x)):
        if main[i] != level:
            by_main[np.uint64(level)] += run
            level, run = main[i], 0.0
        weighted = weights[i] * x[i]
        run += weighted
        by_other[np.uint64(other[i])] += weighted
    by_main[level] += run


@in_place_kernel
def _subtract_both(
    column: Floats, by_main: Floats, by_other: Floats, main: Ints, other: Ints, x: Floats
) -> None:
    keep_loops_plain()
    for i in range(len(x)):
        x[i] = column[i] - by_main[np.uint64(main[i])] - by_other[np.uint64(other[i])]


@kernel
def _iterate(plan: _Plan, column: Floats, x: Floats) -> Floats:
    """Hestenes and Stiefel's conjugate gradients, scaled by the levels' weights."""
    keep_loops_plain()
    count, move = plan.other_shares.shape[1], np.empty(len(x))
    _subtract(column, _means(plan, column), plan.main, x)
    least, before = _SOLVED * dot(x, x), math.inf
    _subtract(x, _means(plan, x), plan.main, x)  # what rounding left would keep it from ending
    effects, direction = zeros(1, count), zeros(1, count)
    gradient = _totals(plan.others, count, plan.weights, x)
    for _ in range(2 * count + _SPARE_STEPS):
        scaled = scale_columns(gradient, plan.other_shares[0])
        left = dot(gradient, scaled)
        if not left > least:
            return effects
        add_multiple(scaled, left / before, direction)
        direction, move[:] = scaled, 0.0
        _subtract(move, direction, plan.others, move)
        _subtract(move, _means(plan, move), plan.main, move)
        change = _totals(plan.others, count, plan.weights, move)
        step, before = -left / dot(direction, change), left
        add_multiple(effects, step, direction)
        add_multiple(gradient, step, change)
        add_multiple(x, step, move)
    x[:] = np.nan
    return effects


@kernel
def _means(plan: _Plan, x: Floats) -> Floats:
    count = plan.main_shares.shape[1]
    return scale_columns(_totals(plan.main, count, plan.weights, x), plan.main_shares[0])


@kernel
def _totals(levels: Ints, count: int, weights: Floats, x: Floats) -> Floats:
    """Weighted sums by level, as a row. Neighbours often share one, so runs are summed first."""
    totals = zeros(1, count)
    for f in range(len(levels) if len(x) else 0):
        level, run = levels[f, 0], 0.0
        for i in range(len(x)):
            if levels[f, i] != level:
                totals[0, np.uint64(level)] += run
                level, run = levels[f, i], 0.0
            run += weights[i] * x[i]
        totals[0, level] += run
    return totals


@in_place_kernel
def _subtract(column: Floats, effects: Floats, levels: Ints, x: Floats) -> None:
    """Set `x` to a column less its effects. For several factors, `x` must be the column."""
    for f in range(len(levels)):
        for i in range(len(x)):
            x[i] = column[i] - effects[0, np.uint64(levels[f, i])]


@kernel
def _reciprocals(totals: Floats) -> Floats:
    keep_loops_plain()
    for j in range(totals.shape[1]):
        totals[0, j] = 1 / totals[0, j] if totals[0, j] else 0.0
    return totals
