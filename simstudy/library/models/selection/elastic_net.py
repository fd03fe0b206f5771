"""The elastic net along falling penalties, by coordinate descent (Friedman et al. 2010).

Descent works on a quadratic model of the deviance in the columns that have entered so far. Only the
gradient must be exact, so the curvature is kept until the steps stop shrinking fast.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, load, load_up_to, multiply_add, store, total
from simstudy.library.models.algebra import span_of
from simstudy.library.models.dense import (
    add_elementwise,
    add_multiple,
    dot,
    store_up_to,
    vector,
    weighted_gram,
    zeros,
)
from simstudy.library.models.families import GAUSSIAN, POISSON
from simstudy.library.models.likelihood.deviance import Responses, fill_working

_MOST_STEPS, _MOST_SWEEPS = 200, 1_000_000
# The squares of a last move, in the predictor's unit. glmnet's is 1e-7.
_ON_THE_WAY, _AT_THE_END = 1e-9, 1e-20


class Net(NamedTuple):
    """The first row of `x` is the intercept's, and the weights add up to 1."""

    x: Floats
    data: Responses
    moments: Floats  # of x and then y, to stand in for Gaussian data. Else it is empty
    spreads: Floats  # each column's SD, or 0 to leave it out
    lasso: float  # the shares of the penalty
    ridge: float
    intercept: float  # to start from


class Path(NamedTuple):
    coef: Floats  # a row for each penalty that was reached
    gradient: Floats  # at the last
    converged: bool


class _Entered(NamedTuple):
    """The columns that descent works on, in the order of their entry."""

    columns: Ints
    rows: Floats  # of x, or of the moments
    curvature: Floats
    coef: Floats  # a single row
    gradient: Floats
    spreads: Floats


@kernel
def path(net: Net, penalties: Floats, may_end: bool, precise: bool) -> Path:
    """With `may_end` it stops once the fit no longer improves. `precise` refines the last fit."""
    keep_loops_plain()
    terms, source = len(net.x), net.moments if len(net.moments) else net.x
    span, gaussian = span_of(terms), net.data.family == GAUSSIAN
    vectors, working = zeros(4, span), zeros(4, net.x.shape[1])
    columns, places = np.zeros(terms, np.int64), np.zeros(terms, np.int64)  # places count from 1
    rows, curvature = np.empty((terms, source.shape[1])), np.empty((terms, span))
    own = _Entered(columns, rows, curvature, zeros(1, span), vectors[0], vectors[1])
    coef, before, weights = own.coef[0], vectors[2], working[3]
    found, gradient = zeros(len(penalties), terms), vectors[3]
    add_multiple(weights, 1.0, net.data.weights)
    size = _enter(net, own, columns[0], columns[0], weights)  # the intercept
    coef[0], places[0], deviances, deviance = net.intercept, 1, vector(len(penalties)), 0.0
    for k in range(len(penalties)):
        if k > 1:  # a Gaussian lasso is linear in the penalty, until a column enters or leaves
            newer, older = penalties[k] / penalties[k - 1], penalties[k - 1] / penalties[k - 2]
            pace = (
                older * (1 - newer) / (1 - older) if gaussian else math.log(newer) / math.log(older)
            )
            for a in range(size):
                coef[a] += pace * (coef[a] - found[k - 2, columns[a]]) * (coef[a] != 0)
        lasso, ridge = net.lasso * penalties[k], net.ridge * penalties[k]
        tolerance = _AT_THE_END if precise and k == len(penalties) - 1 else _ON_THE_WAY
        move, last_move = math.inf, 0.0 if k == 0 else math.inf
        for step in range(_MOST_STEPS):
            gradient, deviance = _gradient(net, own, size, working, may_end)
            if not gaussian and (move > 0.01 * last_move or step == 3):
                _renew_curvature(own, size, working[2], weights)
            for j in range(terms):
                if not places[j] and abs(gradient[j]) > lasso * net.spreads[j] and net.spreads[j]:
                    places[j] = size = _enter(net, own, size, j, weights)
            for a in range(size):
                own.gradient[a], before[a] = gradient[columns[a]], coef[a]
            settled = tolerance * curvature[0, 0]
            if not _descend(own, size, lasso, ridge, settled):
                return Path(found[:k], gradient, False)
            last_move, move, longest = move, 0.0, 1.0
            for a in range(size):
                change = coef[a] - before[a]
                deviance -= change * (gradient[columns[a]] + own.gradient[a])
                move, longest = max(move, curvature[a, a] * change**2), max(longest, abs(change))
            for a in range(size if longest > 1 and not gaussian else 0):
                coef[a] = before[a] + (coef[a] - before[a]) / longest
            if move < 100 * settled:
                break
        else:
            return Path(found[:k], gradient, False)
        for a in range(size):
            found[k, columns[a]] = coef[a]
        deviances[k] = deviance
        if may_end and k >= 4 and _has_levelled(deviances, k, net.data.family):
            return Path(found[: k + 1], gradient, True)
    return Path(found, gradient, True)


@in_place_kernel
def _has_levelled(deviances: Floats, k: int, family: int) -> bool:
    """Whether glmnet's path would end at the kth penalty. Each family has its own rule."""
    null, now = deviances[0], deviances[k]
    gain, least = deviances[k - 1] - now, 1e-5 * (null - now if family == GAUSSIAN else null)
    if family == POISSON:
        gain, least = deviances[k - 4] - now, 1e-4 * (null - now)
    return bool(gain < least or now < 1e-3 * null)


@kernel
def _gradient(
    net: Net, own: _Entered, size: int, working: Floats, with_deviance: bool
) -> tuple[Floats, float]:
    """The log-likelihood's gradient, and the deviance. `working[2]` becomes the information."""
    keep_loops_plain()
    sums = vector(own.rows.shape[1])
    _add_rows(sums, -1.0 if len(net.moments) else 1.0, own.coef[0], own.rows[:size])
    if not len(net.moments):
        deviance = fill_working(net.data, sums, working[1], working[2], with_deviance)
        return _times_vector(net.x, working[1]), deviance
    gradient = sums
    add_multiple(gradient, 1.0, net.moments[-1])
    deviance = gradient[-1]
    for a in range(size):
        deviance -= own.coef[0, a] * gradient[own.columns[a]]
    return gradient, deviance


@in_place_kernel
def _add_rows(out: Floats, scale: float, coef: Floats, rows: Floats) -> None:
    """Add `scale` times a combination of rows, four at a time. `coef` is padded with zeros."""
    keep_loops_plain()
    width, last = len(out), len(rows) - 1
    for i in range(0, len(rows), 4):
        r0, r1, r2, r3 = (
            rows[i],
            rows[min(i + 1, last)],
            rows[min(i + 2, last)],
            rows[min(i + 3, last)],
        )
        c0, c1, c2, c3 = (
            scale * coef[i],
            scale * coef[i + 1],
            scale * coef[i + 2],
            scale * coef[i + 3],
        )
        for at in range(0, width, WIDTH):
            left = width - at
            sums = multiply_add(c0, load_up_to(r0, at, left, 0.0), load_up_to(out, at, left, 0.0))
            sums = multiply_add(c1, load_up_to(r1, at, left, 0.0), sums)
            sums = multiply_add(c2, load_up_to(r2, at, left, 0.0), sums)
            store_up_to(out, at, left, multiply_add(c3, load_up_to(r3, at, left, 0.0), sums))


@kernel
def _times_vector(rows: Floats, values: Floats) -> Floats:
    """Each row's inner product with `values`, four at a time."""
    keep_loops_plain()
    out, width, last = vector(len(rows)), len(values), len(rows) - 1
    for i in range(0, len(rows), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        s0 = s1 = s2 = s3 = copies(0.0)
        for at in range(0, width, WIDTH):
            left, some = width - at, load_up_to(values, at, width - at, 0.0)
            s0 = multiply_add(some, load_up_to(rows, i * width + at, left, 0.0), s0)
            s1 = multiply_add(some, load_up_to(rows, i1 * width + at, left, 0.0), s1)
            s2 = multiply_add(some, load_up_to(rows, i2 * width + at, left, 0.0), s2)
            s3 = multiply_add(some, load_up_to(rows, i3 * width + at, left, 0.0), s3)
        out[i], out[i1], out[i2], out[i3] = total(s0), total(s1), total(s2), total(s3)
    return out


@kernel
def _enter(net: Net, own: _Entered, size: int, column: int, weights: Floats) -> int:
    """Add a column, and give the new number of them."""
    keep_loops_plain()
    row = net.moments[column] if len(net.moments) else net.x[column]
    for i in range(len(row)):
        own.rows[size, i] = row[i]
    own.columns[size], own.spreads[size] = column, net.spreads[column]
    if len(net.moments):
        for a in range(size + 1):
            own.curvature[size, a] = own.curvature[a, size] = row[own.columns[a]]
        return size + 1
    weighted = vector(len(row))
    add_elementwise(weighted, 1.0, row, weights)
    for a in range(size + 1):
        own.curvature[size, a] = own.curvature[a, size] = dot(weighted, own.rows[a])
    return size + 1


@kernel
def _renew_curvature(own: _Entered, size: int, information: Floats, weights: Floats) -> None:
    keep_loops_plain()
    for i in range(len(weights)):
        weights[i] = information[i]
    renewed = weighted_gram(own.rows[:size], weights)
    for a in range(size):
        for b in range(size):
            own.curvature[a, b] = renewed[a, b]


@in_place_kernel
def _descend(own: _Entered, size: int, lasso: float, ridge: float, settled: float) -> bool:
    """Minimise the penalized quadratic, one coefficient at a time. True if that converges."""
    keep_loops_plain()
    coef, gradient, curvature = own.coef, own.gradient, own.curvature
    for _ in range(_MOST_SWEEPS):
        move = 0.0
        for a in range(np.uint64(size)):
            own_curvature, spread = curvature[a, a], own.spreads[a]
            inverse = 1 / (own_curvature + ridge * spread * spread)
            pull, bound = gradient[a] + own_curvature * coef[0, a], lasso * spread
            new = (pull - max(-bound, min(pull, bound))) * inverse
            change, coef[0, a] = coef[0, a] - new, new
            if change:
                move += own_curvature * change * change
                start = np.int64(a) * curvature.shape[1]
                for at in range(0, size, WIDTH):  # what lies past `size` is never used
                    column = load(curvature, start + at)
                    store(gradient, at, multiply_add(change, column, load(gradient, at)))
        if not move > size * settled / 4:
            return math.isfinite(move)
    return False
