"""The fit of a generalized linear mixed model to one replicate.

Each round of the search finds the Hessian by differences of the exact gradient, and then updates
it by the symmetric rank-one formula. The first round needs differences only by the entries of
Lambda. The last round starts at the minimum.
"""

import math
from typing import NamedTuple

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import (
    add_multiple,
    assign,
    cholesky,
    dot,
    gram,
    int_vector,
    inverse_lower,
    product,
    transposed,
    vector,
    zeros,
)
from simstudy.library.models.mixed.laplace import Marginal, deviance_and_gradient, rough_hessian
from simstudy.library.models.mixed.modes import COARSE, FINE, conditional_of
from simstudy.library.models.mixed.parameters import (
    factor_of,
    fill_scales,
    first_lost,
    given_factor,
    is_singular,
    pivoted,
    standardize,
)
from simstudy.library.models.mixed.pattern import Pattern
from simstudy.library.models.mixed.responses import MixedResponses
from simstudy.library.models.mixed.structure import RandomColumns, checked_pattern
from simstudy.library.models.newton import minimizer
from simstudy.library.models.observations import DIVERGED, FITTED, SEPARATED

_ROUNDS, _STEPS = 12, 20
_FIRST_SD = 0.5
_DIFFERENCE = 1e-7
_FLAT = 1e-5  # a pivot of the Hessian, against its diagonal entry; differences resolve no less
_LARGEST_SD = 25.0  # effects that separate the responses stop short of infinity, by Laplace's error
_BOUNDLESS = 300.0  # a standard error of the linear predictor


class GeneralizedFit(NamedTuple):
    """`loglik` lacks the terms without parameters, and `factor` is Lambda."""

    status: int
    culprit: int
    singular: bool
    identified: bool
    loglik: float
    coef: Floats
    cov_factor: Floats
    factor: Floats


class _Problem(NamedTuple):
    """`last` holds the last point and its gradient, or `nan` before a round's first.

    `rounds` holds the number of the round.
    """

    model: Marginal
    rule: Floats | None
    own_scale: Floats
    last: Floats
    hessian: Floats
    rounds: Ints


class _Deviance(NamedTuple):
    value: float
    gradient: Floats
    hessian: Floats
    scale: Floats


@kernel
def fit_generalized(
    places: Ints,
    row: int,
    size: int,
    groups: Ints,
    common: Pattern,
    terms: RandomColumns,
    link: int,
    rule: Floats | None,
) -> GeneralizedFit:
    """`places` locates X, Z, the response, the weights, the offset and a guess of X beta."""
    keep_loops_plain()
    r, count, columns = len(terms.term), len(terms.pairs), copy_columns(places, row, size)
    p = len(places) - r - 4
    x, z, rest = columns[:p], columns[p : p + r], columns[p + r :]
    x_basis, z_basis = standardize(x, int_vector(p)), standardize(z, terms.term)
    lost = first_lost(x_basis, RANK_TOLERANCE)
    if lost >= 0:
        return _failure(-1 - lost, 0, p, r)
    pattern, status, culprit = checked_pattern(groups, common, size, terms, z_basis)
    if status != FITTED:
        return _failure(status, culprit, p, r)
    pairs, ones, own_scale = terms.pairs.copy(), zeros(1, size), vector(r)
    point = vector(count + p)
    for i in range(size):
        ones[0, i] = 1.0
    for k in range(count):
        if pairs[k, 0] == pairs[k, 1]:
            point[k] = own_scale[pairs[k, 0]] = _FIRST_SD
    for j in range(p):
        point[count + j] = dot(x[j], rest[3]) / size
    conditional = conditional_of(MixedResponses(link, rest[0], rest[1]), pattern)
    inverse, last = zeros(len(pattern.column), pattern.slots), zeros(2, count + p)
    model = Marginal(conditional, x, z, rest[2], ones, pairs, inverse, zeros(2 * r + 4, size))
    problem = _Problem(model, rule, own_scale, last, zeros(count + p, count + p), int_vector(1))

    point, found, converged = _search(problem, point)
    lower = cholesky(found.hessian, 2 * _FLAT)
    inverse, whitener, identified = inverse_lower(lower), zeros(p, p), True
    for k in range(count):
        identified &= lower[k, k] > 0
    for i in range(p):  # with beta last, its covariance is twice the inverse of this block's square
        for j in range(p):
            whitener[i, j] = math.sqrt(2) * inverse[count + i, count + j]
        if math.isfinite(found.value) and not 0 < whitener[i, i] < _BOUNDLESS:
            return _failure(SEPARATED, 0, p, r)
    if dot(point[:count], point[:count]) > _LARGEST_SD**2:
        return _failure(SEPARATED, 0, p, r)
    if not converged:
        return _failure(DIVERGED, 0, p, r)
    to_given, coef = transposed(inverse_lower(x_basis)), vector(p)
    for i in range(p):
        coef[i] = dot(to_given[i], point[count:])
    cov_factor, factor = (
        product(to_given, transposed(whitener)),
        given_factor(point, pairs, z_basis),
    )
    singular, loglik = is_singular(point, pairs), -found.value / 2
    return GeneralizedFit(FITTED, 0, singular, identified, loglik, coef, cov_factor, factor)


@kernel
def _failure(status: int, culprit: int, p: int, r: int) -> GeneralizedFit:
    return GeneralizedFit(status, culprit, False, False, 0.0, vector(p), zeros(p, p), zeros(r, r))


@kernel
def _search(problem: _Problem, start: Floats) -> tuple[Floats, _Deviance, bool]:
    """The nearest minimum. A singular one counts only if Lambda's zeros come last."""
    keep_loops_plain()
    pairs, rounds = problem.model.pairs, 1
    while True:
        problem.last[0, 0], problem.rounds[0] = math.nan, rounds
        point, found, converged = _minimize(problem, start, _STEPS)
        for k in range(len(point)):
            converged &= rounds > 1 and abs(point[k] - start[k]) < 1e-5
        if rounds == _ROUNDS or not math.isfinite(found.value):
            return point, found, converged
        start, turned = point.copy(), False
        if is_singular(point, pairs) or (rounds > 1 and not converged):
            psi = gram(factor_of(point, pairs, len(problem.own_scale)))
            theta, turned = pivoted(psi, pairs, 1e-6, problem.own_scale)
            for k in range(len(pairs) if turned else 0):
                start[k] = theta[k]
        if converged and not turned:
            return point, found, True
        rounds += 1


@kernel
def _deviance(problem: _Problem, point: Floats) -> _Deviance:
    keep_loops_plain()
    pairs, own_scale, table = (
        problem.model.pairs,
        problem.own_scale,
        zeros(len(point) + 2, len(point)),
    )
    gradient, scale, hessian = table[0], table[1], table[2:]
    value = _evaluate(problem, point, gradient, scale)
    assign(hessian, problem.hessian)
    for k in range(len(point)):
        scale[k] = 1.0
    fill_scales(factor_of(point, pairs, len(own_scale)), pairs, own_scale, scale)
    return _Deviance(value, gradient, hessian, scale)


@kernel
def _evaluate(problem: _Problem, point: Floats, gradient: Floats, room: Floats) -> float:
    """Give the deviance, set its gradient, and bring the problem's Hessian up to date."""
    keep_loops_plain()
    model, (last, last_gradient) = problem.model, (problem.last[0], problem.last[1])
    first = math.isnan(last[0])  # later, the modes' error shrinks with the steps of the search
    value = deviance_and_gradient(model, problem.rule, point, FINE if first else COARSE, gradient)
    if not math.isfinite(value):
        return value
    if first:
        _renew_hessian(problem, point, gradient, room)
    else:
        add_multiple(last, -1.0, point)
        add_multiple(last_gradient, -1.0, gradient)
        _update(problem.hessian, last, last_gradient)
    assign(last, point)
    assign(last_gradient, gradient)
    return value


@kernel
def _renew_hessian(problem: _Problem, point: Floats, gradient: Floats, room: Floats) -> None:
    keep_loops_plain()
    model, hessian, moved = problem.model, problem.hessian, problem.last[0]
    differences = len(point) if problem.rounds[0] > 1 else len(model.pairs)
    if differences < len(point):
        by_beta = rough_hessian(model)
        for j in range(len(by_beta)):
            assign(hessian[differences + j, differences:], by_beta[j])
    for k in range(differences):
        assign(moved, point)
        moved[k] += _DIFFERENCE
        deviance_and_gradient(model, problem.rule, moved, FINE, room)
        for j in range(len(point)):
            hessian[k, j] = hessian[j, k] = (room[j] - gradient[j]) / _DIFFERENCE


@in_place_kernel
def _update(hessian: Floats, step: Floats, change: Floats) -> None:
    """Nocedal and Wright (2006), equations 6.24 and 6.26. `change` is overwritten."""
    keep_loops_plain()
    for k in range(len(step)):
        change[k] -= dot(hessian[k], step)
    along, length = dot(change, step), dot(step, step)
    if length > 1e-10 and along * along > 1e-8 * length * dot(change, change):
        for k in range(len(step)):
            add_multiple(hessian[k], change[k] / along, change)


_minimize = minimizer(_deviance)
