"""One replicate's elastic net: its scaling, its penalties and their cross-validation."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import (
    add_elementwise,
    add_multiple,
    cholesky,
    dot,
    product,
    transposed,
    vector,
    weighted_gram,
    zeros,
)
from simstudy.library.models.families import BINOMIAL, GAUSSIAN
from simstudy.library.models.likelihood.deviance import Responses, fill_working, glm_responses
from simstudy.library.models.observations import DIVERGED, FITTED
from simstudy.library.models.selection.elastic_net import Net, path

#: In place of a penalty
LEAST_ERROR, ONE_SE = -1.0, -2.0
#: Further statuses
FEW_FOLDS, LOPSIDED_FOLD = 3, 4

_PENALTIES = 100
_CONSTANT = 1e-12  # a variance below this, on the scale of the whole sample, is rounding
_LEAST_PIVOT = 1e-11  # of an observation's squared length
_SUREST = math.log(1e5 - 1)  # the log odds at which glmnet cuts off a held-out prediction


class Tuned(NamedTuple):
    coef: Floats
    penalty: float
    cv_error: float
    status: int


@kernel
def tuned(
    places: Ints,
    row: int,
    y: Floats,
    weights: Floats,
    offset: Floats,
    family: int,
    link: int,
    alpha: float,
    penalty: float,
    folds: Ints,
) -> Tuned:
    """`folds` number the observations' folds from 0. The first column is the intercept."""
    keep_loops_plain()
    size, terms, gaussian = len(y), len(places), family == GAUSSIAN
    table, shares, coef = zeros(terms + 1, size), _shares(weights), vector(terms)
    x, scaled = table[:terms], table[terms]
    add_multiple(x, 1.0, copy_columns(places, row, size))
    add_multiple(scaled, 1.0, y)
    if gaussian:
        add_multiple(scaled, -1.0, offset)
        offset = vector(size)
    centres, scales = _standardize(table, terms + gaussian, shares)
    data, unit = glm_responses(scaled, shares, offset, family, link), scales[terms]
    moments = weighted_gram(table, shares) if gaussian and terms <= size else zeros(0, 0)
    net, error = _net(x, data, moments, alpha), np.nan
    if not math.isfinite(net.intercept + dot(scales, scales)):  # as if there are no events
        return Tuned(coef, np.nan, error, DIVERGED)
    slopes, top = path(net, _falling(1e300, 1.0, 1), may_end=False, precise=True).gradient, 1e-300
    for j in range(1, terms):  # the least penalty that keeps every column out
        top = max(top, abs(slopes[j]) / max(alpha, 1e-3))
    if penalty > 0:
        penalty /= unit
    else:
        grid = _falling(top, 1e-2 if size < terms - 1 else 1e-4, _PENALTIES)
        grid = grid[: len(path(_narrowed(net), grid, may_end=True, precise=False).coef)]
        best, error, status = _cross_validate(net, table, alpha, grid, folds, penalty == ONE_SE)
        if status != FITTED:
            return Tuned(coef, np.nan, error, status)
        penalty = grid[best]
    start = max(top, penalty)
    steps = 1 + math.ceil(min(2 * math.log(start / penalty), _PENALTIES))
    found = path(
        net, _falling(start * (1 + 1e-12), penalty / start, steps), may_end=False, precise=True
    )
    if not found.converged:
        return Tuned(coef, np.nan, error, DIVERGED)
    coef[0] = centres[terms]
    for j in range(terms):
        slope = found.coef[-1, j] * unit / scales[j]
        coef[j] += slope
        coef[0] -= slope * centres[j]
    return Tuned(coef, penalty * unit, error * unit**2, FITTED)


@kernel
def _shares(weights: Floats) -> Floats:
    keep_loops_plain()
    shares, total = np.zeros(len(weights)), 0.0
    for weight in weights:
        total += weight
    add_multiple(shares, 1 / total, weights)
    return shares


@kernel
def _falling(top: float, ratio: float, count: int) -> Floats:
    keep_loops_plain()
    values = np.zeros(count)
    for k in range(count):
        values[k] = top * ratio ** (k / max(len(values) - 1, 1))
    return values


@kernel
def _standardize(table: Floats, stop: int, shares: Floats) -> tuple[Floats, Floats]:
    """Centre and scale the rows from 1 up to `stop`. One that is constant becomes zeros."""
    found, squares = zeros(2, len(table)), vector(len(shares))
    for j in range(len(table)):
        centre, scale, values = 0.0, 1.0, table[j]
        if 0 < j < stop:
            centre = dot(values, shares)
            for i in range(len(values)):
                squares[i] = (values[i] - centre) ** 2
            scale = math.sqrt(dot(squares, shares))
            scale, gain = (1.0, 0.0) if scale <= 1e-12 * abs(centre) else (scale, 1 / scale)
            for i in range(len(values)):
                values[i] = (values[i] - centre) * gain
        found[0, j], found[1, j] = centre, scale
    return found[0], found[1]


@kernel
def _net(x: Floats, data: Responses, moments: Floats, alpha: float) -> Net:
    """As in glmnet, the penalty is on coefficients in units of the training data's SDs."""
    keep_loops_plain()
    terms, shares = len(x), data.weights
    spreads = vector(terms + 1)
    for j in range(1, terms + 1):
        if len(moments):
            variance = moments[j, j] - moments[0, j] ** 2
        else:
            values, weighted = x[j] if j < terms else data.y, vector(len(shares))
            add_elementwise(weighted, 1.0, values, shares)
            variance = dot(weighted, values) - dot(values, shares) ** 2
        spreads[j] = math.sqrt(variance) if variance > _CONSTANT else 0.0
    mean = dot(data.y, shares)
    if data.family == GAUSSIAN:
        return Net(x, data, moments, spreads, alpha, (1 - alpha) / (spreads[terms] or 1.0), mean)
    rest = exposure = 0.0
    for i in range(len(shares)):
        rest += shares[i] * (1 - data.y[i] * (data.family == BINOMIAL))
        exposure += shares[i] * (math.exp(data.offset[i]) if data.offset[i] else 1.0)
    return Net(x, data, moments, spreads, alpha, 1 - alpha, math.log(mean / (rest * exposure)))


@kernel
def _narrowed(net: Net) -> Net:
    """For a wide ridge, one with a column for each observation and the same predictions.

    These depend on the scaled columns only through the observations' inner products, which a
    Cholesky factor shares (Hastie and Tibshirani 2004). Any other net stays as it is.
    """
    keep_loops_plain()
    terms, size = net.x.shape
    if net.lasso or terms <= size + 1:
        return net
    gains, x, spreads = vector(terms), zeros(size + 1, size), vector(size + 2)
    for j in range(1, terms):
        gains[j] = 1 / net.spreads[j] ** 2 if net.spreads[j] else 0.0
    lower = cholesky(weighted_gram(transposed(net.x), gains), _LEAST_PIVOT)
    add_multiple(x[0], 1.0, net.x[0])
    add_multiple(x[1:], 1.0, transposed(lower))
    for j in range(size):
        spreads[j + 1] = lower[j, j] > 0
    return Net(x, net.data, net.moments, spreads, 0.0, net.ridge, net.intercept)


@kernel
def _cross_validate(
    net: Net, table: Floats, alpha: float, grid: Floats, folds: Ints, one_se: bool
) -> tuple[int, float, int]:
    """The chosen place in the grid, its mean held-out deviance, and a status."""
    keep_loops_plain()
    slots, used, reached, data = 0, 0, len(grid), net.data
    for fold in folds:
        slots = max(slots, fold + 1)
    sums = zeros(2, len(grid))  # the means of the folds' errors, and of their squares
    for fold in range(slots):
        held, test, kept = _split(table, data, folds, fold)
        share = dot(held[0], test.weights)
        if len(test.y) in (0, len(folds)):
            continue
        moments = zeros(len(net.moments), len(net.moments))
        if len(moments):
            add_multiple(moments, 1 / (1 - share), net.moments)
            add_multiple(moments, -1 / (1 - share), weighted_gram(held, test.weights))
        train = Responses(
            data.y, _shares(kept), data.offset, data.saturated, data.family, data.link
        )
        trained = _net(net.x, train, moments, alpha)
        if not math.isfinite(trained.intercept):
            return 0, np.nan, LOPSIDED_FOLD
        trained = _narrowed(trained)
        coef = path(trained, grid, may_end=False, precise=False).coef
        tested = (
            held[:-1] if len(trained.x) == len(net.x) else _split(trained.x, data, folds, fold)[0]
        )
        linear, spare = product(coef, tested), zeros(2, len(test.y))
        used, reached = used + 1, min(reached, len(coef))
        for k in range(reached):
            for i in range(len(test.y) if data.family == BINOMIAL else 0):
                linear[k, i] = max(-_SUREST, min(linear[k, i] + test.offset[i], _SUREST))
                linear[k, i] -= test.offset[i]
            deviance = fill_working(test, linear[k], spare[0], spare[1])
            sums[0, k] += deviance
            sums[1, k] += deviance**2 / share
    if used < 2:
        return 0, np.nan, FEW_FOLDS
    best = 0
    for k in range(reached):
        best = k if sums[0, k] < sums[0, best] else best
    if reached == 0 or (best == reached - 1 and reached < len(grid)):
        return 0, np.nan, DIVERGED
    se = math.sqrt(max(sums[1, best] - sums[0, best] ** 2, 0.0) / (used - 1))
    limit, best = sums[0, best] + (se if one_se else 0.0), 0
    while sums[0, best] > limit:
        best += 1
    return best, sums[0, best], FITTED


@kernel
def _split(
    table: Floats, data: Responses, folds: Ints, fold: int
) -> tuple[Floats, Responses, Floats]:
    """A fold's part of the table, its responses, and the weights without it."""
    keep_loops_plain()
    members, kept, count = np.zeros(len(folds), np.int64), vector(len(folds)), 0
    for i in range(len(folds)):
        members[count], kept[i] = i, data.weights[i] * (folds[i] != fold)
        count += folds[i] == fold
    held, own = zeros(len(table), count), zeros(3, count)
    for j in range(len(table)):
        for m in range(count):
            held[j, m] = table[j, members[m]]
    for m in range(count):
        i = members[m]
        own[0, m], own[1, m], own[2, m] = data.weights[i], data.offset[i], data.saturated[i]
    return held, Responses(held[-1], own[0], own[1], own[2], data.family, data.link), kept
