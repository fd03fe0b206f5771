"""The fit of a linear mixed model to one replicate (Bates, Maechler, Bolker and Walker 2015).

The search starts from Rao's MINQUE estimate, and takes Newton's steps in the entries of Lambda.
"""

import math
from typing import NamedTuple

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import (
    add_cross,
    add_multiple,
    cholesky,
    cross,
    dot,
    gram,
    identity,
    int_vector,
    inverse_lower,
    log_determinant,
    product,
    vector,
    zeros,
)
from simstudy.library.models.gaussian_likelihood import (
    LOST_INFORMATION,
    CovarianceSums,
    covariance_deviations,
    kenward_roger_factor,
    profile,
)
from simstudy.library.models.mixed.absorption import ReducedBlock, covariance_sums, reduced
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
from simstudy.library.models.mixed.structure import (
    PERFECT,
    UNINFORMED,
    RandomColumns,
    checked_pattern,
)
from simstudy.library.models.newton import minimizer
from simstudy.library.models.observations import DIVERGED, FITTED

_ROUNDS, _STEPS = 8, 25  # Lambda is pivoted anew for each round of steps
_FEW_LEVELS = 10
_LEAST_RESIDUAL = 1e-11  # of the sum of squares; below it, rounding errors reach the estimates
_ROUNDING = 1e-14  # of the response


class LinearFit(NamedTuple):
    """`adjusted` is Kenward and Roger's `cov_factor`, and `factor` is sigma Lambda."""

    status: int
    culprit: int
    singular: bool
    identified: bool
    sigma: float
    loglik: float
    coef: Floats
    cov_factor: Floats
    adjusted: Floats
    deviations: Floats
    factor: Floats


class _Problem(NamedTuple):
    """`own_scale` is the SD at which a column's effects are as large as their sampling error."""

    blocks: list[ReducedBlock]
    within: Floats
    pairs: Ints
    own_scale: Floats
    size: int
    reml: bool


class _Deviance(NamedTuple):
    """At a value of Lambda. `jacobian` has the derivatives of Psi by each entry in a row."""

    value: float
    gradient: Floats
    hessian: Floats
    scale: Floats
    jacobian: Floats
    sums: CovarianceSums


@kernel
def fit_linear(
    places: Ints,
    row: int,
    size: int,
    groups: Ints,
    common: Pattern,
    terms: RandomColumns,
    reml: bool,
    kenward_roger: bool,
) -> LinearFit:
    """`places` locates the columns of X, y and Z, each times the root of the weights."""
    keep_loops_plain()
    r = len(terms.term)
    p, columns = len(places) - r - 1, copy_columns(places, row, size)
    xy, z = columns[: p + 1], columns[p + 1 :]
    xy_basis, z_basis = standardize(xy, int_vector(p + 1)), standardize(z, terms.term)
    lost = first_lost(xy_basis[:p], RANK_TOLERANCE)
    if lost >= 0:
        return _failure(-1 - lost, 0, p, terms)
    if first_lost(xy_basis, _ROUNDING) >= 0:
        return _failure(PERFECT, 0, p, terms)
    pattern, status, culprit = checked_pattern(groups, common, size, terms, z_basis)
    if status != FITTED:
        return _failure(status, culprit, p, terms)
    own_scale = vector(r)
    for a in range(r):
        own_scale[a] = math.sqrt(pattern.levels[a] / size)
    blocks, within = reduced(pattern, z, xy)
    problem = _Problem(blocks, within, terms.pairs.copy(), own_scale, size, reml)

    psi, uninformed, identified = _start(problem)
    if uninformed >= 0:
        return _failure(UNINFORMED, uninformed, p, terms)
    theta, pairs, best, converged = _best_search(problem, psi, terms, pattern.levels)
    found, nu = profile(best.sums, size, reml), size - p if reml else size
    residual = 1 / found.whitener[p, p] ** 2 if found.whitener[p, p] else 0.0  # a lost pivot
    if not residual > _LEAST_RESIDUAL * size or _runs_away(theta, best.hessian):
        return _failure(PERFECT, 0, p, terms)
    if not converged:
        return _failure(DIVERGED, 0, p, terms)

    whitener = product(found.whitener, inverse_lower(xy_basis))  # for the columns as given
    sigma, coef = 1 / (whitener[p, p] * math.sqrt(nu)), vector(p)
    cov_factor, factor = zeros(p, p), zeros(r, r)
    deviance = best.sums.traces[0, 0] + nu * (1 + math.log(2 * math.pi * sigma * sigma))
    deviance -= log_determinant(whitener[: size - nu])
    for i in range(p):
        coef[i] = -whitener[p, i] / whitener[p, p]
        for j in range(p):
            cov_factor[i, j] = sigma * whitener[j, i]
    add_multiple(factor, sigma, given_factor(theta, pairs, z_basis))
    if kenward_roger:
        directions = inverse_lower(cholesky(found.information, LOST_INFORMATION))
        adjusted = product(cov_factor, kenward_roger_factor(best.sums, found, directions))
    else:
        directions = product(inverse_lower(cholesky(best.hessian, LOST_INFORMATION)), best.jacobian)
        adjusted = cov_factor
    deviations = covariance_deviations(found, directions, nu, kenward_roger)
    singular, loglik = is_singular(theta, pairs), -deviance / 2
    return LinearFit(
        FITTED,
        0,
        singular,
        identified,
        sigma,
        loglik,
        coef,
        cov_factor,
        adjusted,
        deviations,
        factor,
    )


@kernel
def _failure(status: int, culprit: int, p: int, terms: RandomColumns) -> LinearFit:
    r, square = len(terms.term), zeros(p, p)
    coef, deviations = vector(p), zeros((len(terms.pairs) + 1) * p, p)
    return LinearFit(
        status, culprit, False, False, 0.0, 0.0, coef, square, square, deviations, zeros(r, r)
    )


@in_place_kernel
def _runs_away(theta: Floats, hessian: Floats) -> bool:
    """Whether the deviance levels off as Lambda grows, which leaves no residual variance."""
    curvature = 0.0
    for k in range(len(theta)):
        curvature += theta[k] * dot(hessian[k], theta)
    return dot(theta, theta) > 1e4 and curvature < 1e-3


@kernel
def _start(problem: _Problem) -> tuple[Floats, int, bool]:
    """MINQUE's Psi, any column whose variance has no information, and if all of Psi has some.

    MINQUE is one step of Fisher's scoring under REML. It is repeated from a guess that is far off.
    """
    keep_loops_plain()
    pairs, r = problem.pairs, len(problem.own_scale)
    factor, nu = zeros(r, r), problem.size - len(problem.within) + 1
    psi, identified = identity(r), True
    units = _units(psi, pairs)
    add_multiple(factor, 0.4, psi)
    for attempt in range(8):
        sums = covariance_sums(problem.blocks, problem.within, units, factor)
        found = profile(sums, problem.size, True)
        lower = cholesky(found.information, LOST_INFORMATION)
        for k in range(len(pairs) if attempt == 0 else 0):
            if not found.information[k, k] > LOST_INFORMATION * sums.traces[k + 1, k + 1]:
                if pairs[k, 0] == pairs[k, 1]:
                    return psi, pairs[k, 0], False
                identified = False
            identified &= lower[k, k] > 0
        inverse = inverse_lower(lower)
        step = product(cross(found.gradient, inverse), inverse)
        shrinkage = 1 + dot(step, found.traces) / nu  # of sigma squared
        psi = gram(factor)
        for k in range(len(pairs)):
            a, b = pairs[k, 0], pairs[k, 1]
            psi[a, b] = psi[b, a] = psi[a, b] - step[0, k] / max(shrinkage, 0.02)
        if not shrinkage < 0.5:
            break
        factor = factor_of(pivoted(psi, pairs, 0.3, problem.own_scale)[0], pairs, r)
    return psi, -1, identified


@kernel
def _best_search(
    problem: _Problem, psi: Floats, terms: RandomColumns, levels: Ints
) -> tuple[Floats, Ints, _Deviance, bool]:
    """Search from `psi`, and from other starts where the deviance can have several minima.

    It can with few levels, or where uncorrelated effects of one factor stand in for each other.
    """
    keep_loops_plain()
    r, few, rivals = len(psi), False, terms.term[len(psi) - 1] + 2 > len(terms.starts)
    for a in range(r):
        few |= levels[a] <= _FEW_LEVELS
    theta, best, converged = _search(problem, psi)
    pairs, singular = problem.pairs.copy(), is_singular(theta, problem.pairs)
    large = 30 * max(dot(theta, theta), 1.0)
    for attempt in range(0 if r > 1 else 1, r + 1 if few else int(rivals and singular)):
        psi = zeros(r, r)
        for a in range(r):  # first all variances are huge, and then each alone is large
            psi[a, a] = 1e5 if attempt == 0 else large * (a + 1 == attempt and (r > 1 or singular))
        other, found, reached = _search(problem, psi)
        if reached and (found.value < best.value - 1e-7 or not converged):
            theta, pairs, best, converged = other, problem.pairs.copy(), found, True
    return theta, pairs, best, converged


@kernel
def _search(problem: _Problem, psi: Floats) -> tuple[Floats, _Deviance, bool]:
    """The nearest minimum. A singular one counts only if Lambda's zeros come last."""
    keep_loops_plain()
    pairs, r = problem.pairs, len(psi)
    start, rounds = pivoted(psi, pairs, 0.3, problem.own_scale)[0], 1
    while True:
        theta, found, converged = _minimize(problem, start, _STEPS)
        if rounds == _ROUNDS or (converged and not is_singular(theta, pairs)):
            return theta, found, converged
        start, turned = pivoted(gram(factor_of(theta, pairs, r)), pairs, 1e-6, problem.own_scale)
        if converged and not turned:
            return theta, found, True
        rounds += 1


@kernel
def _deviance(problem: _Problem, theta: Floats) -> _Deviance:
    keep_loops_plain()
    pairs, count = problem.pairs, len(theta)
    factor = factor_of(theta, pairs, len(problem.own_scale))
    axes, inverse = _axes(factor)
    sums = covariance_sums(problem.blocks, problem.within, _units(axes, pairs), factor)
    found, table = profile(sums, problem.size, problem.reml), zeros(3 * count + 2, count)
    _chain_rule(table, found.gradient[0], found.hessian, pairs, inverse, product(inverse, factor))
    gradient, scale, jacobian, hessian = (
        table[0],
        table[1],
        table[2 : count + 2],
        table[2 * count + 2 :],
    )
    fill_scales(factor, pairs, problem.own_scale, scale)
    return _Deviance(found.value, gradient, hessian, scale, jacobian, sums)


@in_place_kernel
def _chain_rule(
    table: Floats, slopes: Floats, curvatures: Floats, pairs: Ints, inverse: Floats, along: Floats
) -> None:
    """To the entries of Lambda from those of Psi along the `_axes`, where Lambda is `along`."""
    keep_loops_plain()
    count = len(pairs)
    jacobian, half, hessian = (
        table[2 : count + 2],
        table[count + 2 : 2 * count + 2],
        table[2 * count + 2 :],
    )
    for k in range(count):
        a, b = pairs[k, 0], pairs[k, 1]
        for m in range(count):
            i, j = pairs[m, 0], pairs[m, 1]
            jacobian[m, k] = inverse[a, i] * along[b, j] + inverse[b, i] * along[a, j]
            table[0, m] += jacobian[m, k] * slopes[k]
            for n in range(count):
                half[m, n] += jacobian[m, k] * curvatures[k, n]
                if pairs[n, 1] == j:
                    h = pairs[n, 0]
                    second = inverse[a, i] * inverse[b, h] + inverse[b, i] * inverse[a, h]
                    hessian[m, n] += slopes[k] * second
    add_cross(hessian, 1.0, half, jacobian, True)


@kernel
def _axes(factor: Floats) -> tuple[Floats, Floats]:
    """A basis that follows Lambda's large columns, and its inverse.

    In any other, the small derivatives by a huge variance would be lost among the rest.
    """
    keep_loops_plain()
    r = len(factor)
    axes, inverse = identity(r), identity(r)
    for b in range(r):
        for a in range(r if abs(factor[b, b]) > 1 else 0):
            axes[a, b] = factor[a, b] / factor[b, b]
    for _ in range(r - 1):  # the basis is triangular in some order, so these sweeps end exactly
        for a in range(r):
            for j in range(r):
                rest = 1.0 if a == j else 0.0
                for b in range(r):
                    rest -= axes[a, b] * inverse[b, j] if b != a else 0.0
                inverse[a, j] = rest
    return axes, inverse


@kernel
def _units(axes: Floats, pairs: Ints) -> Floats:
    """E_k, the derivative of Psi by each of its free entries along the axes."""
    keep_loops_plain()
    r = len(axes)
    units = zeros(len(pairs) * r, r)
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        for i in range(r):
            for j in range(r):
                both = axes[i, a] * axes[j, b] + axes[i, b] * axes[j, a]
                units[k * r + i, j] = both / 2 if a == b else both
    return units


_minimize = minimizer(_deviance)
