"""The fit of a linear model with one covariance Sigma over the visits, to one replicate."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.clustered.mmrm_likelihood import (
    LOST_PIVOT,
    RepeatedDerivatives,
    RepeatedPoint,
    adjustment_factor,
    derivatives_at,
    first_theta,
    is_informed,
    point_at,
)
from simstudy.library.models.clustered.stand_ins import StandIns, stand_ins
from simstudy.library.models.clustered.visits import UNSTRUCTURED
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import (
    add_multiple,
    cholesky,
    cross,
    dot,
    int_vector,
    inverse_lower,
    log_determinant,
    product,
    vector,
    zeros,
)
from simstudy.library.models.mixed.parameters import first_lost, standardize
from simstudy.library.models.observations import DIVERGED, FITTED

PERFECT, REPEATED, TOO_LARGE, SINGULAR = range(3, 7)
MOST_VISITS, MOST_UNSTRUCTURED_VISITS, MOST_CELLS = 200, 30, 10_000_000

_STEPS, _HALVINGS = 1000, 40  # five steps are usual, but a nearly singular Sigma takes hundreds
_CONVERGED = 1e-12  # of g'H^-1 g, when each parameter is within 1e-6 standard errors
_NEAR = 1e-5  # from here on, rounding errors may hide the fall of the deviance
_FLAT = 1e5  # the expected curvature of the deviance, over that observed
_ROUNDING = 1e-14  # of the response


class RepeatedFit(NamedTuple):
    """`adjusted` is Kenward and Roger's `cov_factor`. `parameters` counts those of Sigma."""

    status: int
    parameters: int
    loglik: float
    coef: Floats
    cov_factor: Floats
    adjusted: Floats
    deviations: Floats
    covariance: Floats


@kernel
def fit_repeated(
    places: Ints,
    row: int,
    subject: Floats,
    visit: Floats,
    structure: int,
    reml: bool,
    kenward_roger: bool,
) -> RepeatedFit:
    """`places` locates the columns of X and y. Subjects and visits are numbered from 0."""
    keep_loops_plain()
    p, size, visits = len(places) - 1, len(subject), 1
    for position in visit:
        visits = max(visits, int(position) + 1)
    if visits > (MOST_UNSTRUCTURED_VISITS if structure == UNSTRUCTURED else MOST_VISITS):
        return _failure(TOO_LARGE, p, 1, structure)
    columns = copy_columns(places, row, size)
    basis = standardize(columns, int_vector(p + 1))
    lost = first_lost(basis[:p], RANK_TOLERANCE)
    if lost >= 0 or first_lost(basis, _ROUNDING) >= 0:
        return _failure(-1 - lost if lost >= 0 else PERFECT, p, visits, structure)
    data, repeated = stand_ins(columns, subject, visit, visits)
    if repeated or visits * visits * len(data.share) > MOST_CELLS:
        return _failure(REPEATED if repeated else TOO_LARGE, p, visits, structure)
    status, best, found, directions = _search(data, structure, reml, size)
    if status != FITTED:
        return _failure(status, p, visits, structure)

    whitener, unit = product(best.whitener, inverse_lower(basis)), basis[p, p]
    removed, coef, cov_factor = p if reml else 0, vector(p), zeros(p, p)
    deviance = best.value + (size - removed) * math.log(2 * math.pi * unit * unit)
    deviance += log_determinant(basis[:removed])
    for i in range(p):
        coef[i] = -whitener[p, i] / whitener[p, p]
        for j in range(p):
            cov_factor[i, j] = unit * whitener[j, i]
    moved, deviations = product(directions, found.p), zeros(len(directions) * p, p)
    for k in range(len(moved)):
        for i in range(p):
            for j in range(p):
                deviations[k * p + i, j] = math.sqrt(2) * moved[k, i * (p + 1) + j]
    adjusted = cov_factor
    if kenward_roger:
        adjusted = product(cov_factor, adjustment_factor(data, best, directions, deviations))
    covariance, informed = _reported(data, best, structure, unit)
    if informed > size - removed:
        return _failure(SINGULAR, p, visits, structure)
    return RepeatedFit(
        FITTED, informed, -deviance / 2, coef, cov_factor, adjusted, deviations, covariance
    )


@kernel
def _failure(status: int, p: int, visits: int, structure: int) -> RepeatedFit:
    square, deviations = zeros(p, p), zeros(len(first_theta(structure, visits)) * p, p)
    coef = vector(p)
    return RepeatedFit(status, 0, 0.0, coef, square, square, deviations, zeros(visits, visits))


@kernel
def _reported(
    data: StandIns, best: RepeatedPoint, structure: int, unit: float
) -> tuple[Floats, int]:
    """Sigma, with `nan` where the data say nothing, and the number of parameters that they fix."""
    keep_loops_plain()
    visits, informed = len(best.sigma), 0
    covariance = zeros(visits, visits)
    add_multiple(covariance, unit * unit, best.sigma)
    for k in range(len(best.slopes)):
        known = is_informed(data, best.slopes[k])
        informed += known
        for entry in range(0 if known else visits * visits):
            if best.slopes[k, entry] != 0:
                covariance[entry // visits, entry % visits] = np.nan
    return covariance, informed


@kernel
def _search(
    data: StandIns, structure: int, reml: bool, size: int
) -> tuple[int, RepeatedPoint, RepeatedDerivatives, Floats]:
    """Fisher's scoring, and Newton's method once near, halving any step that fails.

    Neither depends on the scales or correlations of the visits, as a damped step would. Returns a
    status, the last point, its derivatives, and the inverse of the Hessian's Cholesky factor.
    """
    keep_loops_plain()
    here = point_at(data, first_theta(structure, len(data.together)), structure, reml)
    newton, before, steps = False, math.inf, 0
    while True:
        found = derivatives_at(data, here, structure, reml, newton)
        lower = cholesky(found.hessian, LOST_PIVOT)
        directions, definite = inverse_lower(lower), math.isfinite(log_determinant(lower))
        if newton and not definite and before > _CONVERGED:
            newton = False
            continue
        whitened, steps = cross(found.gradient, directions), steps + 1
        fall = dot(whitened, whitened)
        if not definite or steps > _STEPS:
            return DIVERGED if definite else SINGULAR, here, found, directions
        if newton and (fall < _CONVERGED or 0.9 * before < fall < _NEAR):
            level = _levels_off(data, here, directions, size)
            return SINGULAR if level else FITTED, here, found, directions
        step, length = product(whitened, directions)[0], 1.0
        for _ in range(_HALVINGS):
            theta = here.theta.copy()
            add_multiple(theta, -length, step)
            there = point_at(data, theta, structure, reml)
            if there.value < here.value + (_NEAR if fall < _NEAR else -0.1 * length * fall):
                break
            length /= 2
        else:
            return SINGULAR, here, found, directions
        here, before, newton = there, fall, fall < 0.02 * size + 0.5


@kernel
def _levels_off(data: StandIns, here: RepeatedPoint, directions: Floats, size: int) -> bool:
    """Whether the deviance has no minimum here, but only flattens towards a singular Sigma.

    With t for the gradient of the sum of log|W^-1|, t'H^-1 t is about `size` at a true minimum.
    """
    keep_loops_plain()
    visits = len(here.sigma)
    by_entry = zeros(1, visits * visits)
    for s in range(visits):
        for t in range(visits):
            by_entry[0, s * visits + t] = dot(data.share, here.inverse[s, t])
    whitened = cross(cross(by_entry, here.slopes), directions)
    return dot(whitened, whitened) > _FLAT * size
