"""The deviance of a linear model with one covariance Sigma over the visits, with its derivatives.

They are those of Jennrich and Schluchter (1986), with W for the inverse of a subject's part of
Sigma, and V_k for Sigma's derivative by its k-th parameter. Sums run over `stand_ins`.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.clustered.stand_ins import StandIns, stack
from simstudy.library.models.clustered.visits import AR1, UNSTRUCTURED
from simstudy.library.models.dense import (
    add_cross,
    add_elementwise,
    add_multiple,
    add_product,
    cholesky,
    cross,
    dot,
    identity,
    inverse_lower,
    log_determinant,
    product,
    transposed,
    vector,
    zeros,
)

LOST_PIVOT = 1e-11  # against its diagonal entry


class RepeatedPoint(NamedTuple):
    """The deviance, less a constant, at the parameters `theta`.

    Attributes
    ----------
    slopes
        Each V_k, as a row.
    inverse
        W, shaped (visits, visits, stand-ins).
    whitener
        Its first rows make X'WX the identity, and its last turns [X y] into the residuals.
    weighted
        W times those columns, shaped (visits, columns, stand-ins).
    """

    value: float
    theta: Floats
    sigma: Floats
    slopes: Floats
    inverse: Floats
    whitener: Floats
    weighted: Floats


class RepeatedDerivatives(NamedTuple):
    """Each row of `p` is the whitened P_k = [X r]' W V_k W [X r], for an exact Hessian."""

    gradient: Floats
    hessian: Floats
    p: Floats


@kernel
def first_theta(structure: int, visits: int) -> Floats:
    """The identity, but for a first-order correlation: at 0, longer lags say nothing of it."""
    keep_loops_plain()
    theta = vector(visits * (visits + 1) // 2 if structure == UNSTRUCTURED else 2)
    for s in range(visits if structure == UNSTRUCTURED else 1):
        theta[s * (s + 3) // 2] = 1.0
    if structure == AR1:
        theta[1] = 0.3
    return theta


@kernel
def _covariance(theta: Floats, structure: int, visits: int) -> tuple[Floats, Floats]:
    """Sigma and each V_k. The parameters are its distinct entries, or for AR(1) sigma^2, rho."""
    keep_loops_plain()
    sigma, slopes = zeros(visits, visits), zeros(len(theta), visits * visits)
    for s in range(visits):
        for t in range(visits):
            lag, last = abs(s - t), max(s, t)
            if structure == AR1:
                sigma[s, t] = theta[0] * theta[1] ** lag
                slopes[0, s * visits + t] = theta[1] ** lag
                slopes[1, s * visits + t] = theta[0] * lag * theta[1] ** max(lag - 1, 0)
            else:
                k = last * (last + 3) // 2 - lag if structure == UNSTRUCTURED else min(lag, 1)
                sigma[s, t], slopes[k, s * visits + t] = theta[k], 1.0
    return sigma, slopes


@kernel
def point_at(data: StandIns, theta: Floats, structure: int, reml: bool) -> RepeatedPoint:
    """The deviance is the sum of log|W^-1| + r'W r, plus log|X'WX| under REML."""
    keep_loops_plain()
    visits, c, count = data.columns.shape
    sigma, slopes = _covariance(theta, structure, visits)
    inverse, sums, p = stack(visits, visits, count), zeros(c, c), c - 1
    value = _fill_inverses(data, sigma, zeros(visits, visits), inverse)
    plain, weighted = stack(visits, c, count), stack(visits, c, count)
    _add_times(plain, inverse, data.columns)
    for s in range(visits):
        add_cross(sums, 1.0, data.columns[s], plain[s], True)
    lower = cholesky(sums, 0.0)
    value += lower[p, p] ** 2 + log_determinant(lower[: p if reml else 0])
    whitener = inverse_lower(lower)
    for j in range(c):
        whitener[p, j] *= lower[p, p]
    for s in range(visits):
        add_product(weighted[s], 1.0, whitener, plain[s])
    value = value if math.isfinite(log_determinant(lower)) else np.nan
    return RepeatedPoint(value, theta, sigma, slopes, inverse, whitener, weighted)


@in_place_kernel
def _fill_inverses(data: StandIns, sigma: Floats, work: Floats, inverse: Floats) -> float:
    """Find each W by Gauss-Jordan. Give the sum of log|W^-1|, or `nan` if one is not definite."""
    keep_loops_plain()
    visits, logs = len(sigma), 0.0
    for g in range(len(data.subjects)):
        for s in range(visits):
            for t in range(visits):
                work[s, t] = sigma[s, t] * data.seen[g, s] * data.seen[g, t]
        for k in range(visits):
            if data.seen[g, k]:
                if not work[k, k] > LOST_PIVOT * abs(sigma[k, k]):
                    return np.nan
                logs += data.subjects[g] * math.log(work[k, k])
                pivot, work[k, k] = 1 / work[k, k], 1.0
                for t in range(visits):
                    work[k, t] *= pivot
                for s in range(visits):
                    if s != k:
                        factor, work[s, k] = work[s, k], 0.0
                        for t in range(visits):
                            work[s, t] -= factor * work[k, t]
        _spread(data, g, work, inverse)
    return logs


@in_place_kernel
def _spread(data: StandIns, pattern: int, matrix: Floats, each: Floats) -> None:
    """Give a matrix to all the stand-ins of a pattern."""
    keep_loops_plain()
    for s in range(len(matrix)):
        for t in range(len(matrix)):
            for i in range(data.starts[pattern], data.starts[pattern + 1]):
                each[s, t, np.uint64(i)] = matrix[s, t]


@in_place_kernel
def _add_times(found: Floats, matrices: Floats, columns: Floats) -> None:
    """Add each stand-in's matrix over the visits, times its columns."""
    keep_loops_plain()
    visits, c, _ = columns.shape
    for s in range(visits):
        for t in range(visits):
            for j in range(c):
                add_elementwise(found[s, j], 1.0, matrices[s, t], columns[t, j])


@kernel
def _sandwiches(left: Floats, slopes: Floats, right: Floats) -> Floats:
    """The sum over the stand-ins of A'V_k B, as a row for each k."""
    _, c, count = left.shape
    found = stack(len(slopes), c, c)
    _add_sandwiches(found, left, slopes, right, zeros(c, count))
    return found.reshape(len(slopes), c * c)


@in_place_kernel
def _add_sandwiches(
    found: Floats, left: Floats, slopes: Floats, right: Floats, work: Floats
) -> None:
    """Row by row of V_k. If Sigma is unstructured, two rows have one entry and the rest none."""
    keep_loops_plain()
    visits = len(left)
    for k in range(len(slopes)):
        for s in range(visits):
            terms, last = 0, 0
            for t in range(visits):
                if slopes[k, s * visits + t] != 0:
                    terms, last = terms + 1, t
            if terms == 1:
                add_cross(found[k], slopes[k, s * visits + last], left[s], right[last], False)
            elif terms:
                work[:] = 0.0
                for t in range(visits):
                    add_multiple(work, slopes[k, s * visits + t], right[t])
                add_cross(found[k], 1.0, left[s], work, False)


@kernel
def derivatives_at(
    data: StandIns, here: RepeatedPoint, structure: int, reml: bool, exact: bool
) -> RepeatedDerivatives:
    """With H = W (r r' + X Phi X') W, where Phi is (X'WX)^-1 under REML and else 0:

    The gradient sums tr(V_k (W - H)). The Hessian sums tr(V_k W V_l (2H - W)), less what the
    estimation of beta takes. Unless `exact`, H is taken as W, which gives Fisher's scoring.
    """
    keep_loops_plain()
    visits, c, count = here.weighted.shape
    middle, by_entry, p = stack(visits, visits, count), zeros(1, visits * visits), c - 1
    _fill_middle(data, here, 0 if reml else p, exact, middle, by_entry[0])
    hessian = cross(here.slopes, _sandwiches(here.inverse, here.slopes, middle))
    products = _sandwiches(here.weighted, here.slopes, here.weighted) if exact else zeros(0, c * c)
    if exact:
        taken = products.copy()
        for k in range(len(taken)):
            for i in range(0 if reml else p):
                taken[k, i * c : i * c + p] = 0.0
            taken[k, c * c - 1] = 0.0
        add_cross(hessian, -1.0, taken, taken, True)
        if structure == AR1:
            _add_curvature(here.theta, by_entry[0], visits, hessian)
    for k in range(len(hessian)):
        if not is_informed(data, here.slopes[k]):
            hessian[k, k] = 1.0
    return RepeatedDerivatives(cross(by_entry, here.slopes), hessian, products)


@in_place_kernel
def _fill_middle(
    data: StandIns, here: RepeatedPoint, first: int, exact: bool, middle: Floats, by_entry: Floats
) -> None:
    """2H - W for each stand-in, and the sum of W - H. H is of the columns from the `first` on."""
    keep_loops_plain()
    visits, c, _ = here.weighted.shape
    for s in range(visits):
        for t in range(s + 1):
            entry, own = dot(data.share, here.inverse[s, t]), middle[s, t]
            add_elementwise(own, -1.0 if exact else 1.0, data.share, here.inverse[s, t])
            for j in range(first, c):
                entry -= dot(here.weighted[s, j], here.weighted[t, j])
                if exact:
                    add_elementwise(own, 2.0, here.weighted[s, j], here.weighted[t, j])
            by_entry[s * visits + t] = by_entry[t * visits + s] = entry
            if t < s:
                add_multiple(middle[t, s], 1.0, own)


@in_place_kernel
def _add_curvature(theta: Floats, by_entry: Floats, visits: int, hessian: Floats) -> None:
    """The part of the Hessian's lower triangle that comes from the second derivatives of AR(1)."""
    keep_loops_plain()
    for s in range(visits):
        for t in range(s):
            lag, gradient = s - t, 2 * by_entry[s * visits + t]
            hessian[1, 0] += gradient * lag * theta[1] ** (lag - 1)
            hessian[1, 1] += gradient * theta[0] * lag * (lag - 1) * theta[1] ** max(lag - 2, 0)


@kernel
def adjustment_factor(
    data: StandIns, best: RepeatedPoint, directions: Floats, deviations: Floats
) -> Floats:
    """A factor of I + 2 sum w_kl (Q_kl - P_k P_l), the whitened Phi_A of Kenward and Roger (1997).

    w is twice the inverse Hessian, so the sum has a single index along the `directions`.
    """
    keep_loops_plain()
    visits, c, count = best.weighted.shape
    slopes = product(directions, best.slopes).reshape(len(directions), visits, visits)
    middles, inverse = stack(visits, visits, count), zeros(visits, visits)
    for g in range(len(data.subjects)):
        for s in range(visits):
            for t in range(visits):
                inverse[s, t] = best.inverse[s, t, data.starts[g]]
        middle = zeros(visits, visits)
        for k in range(len(slopes)):
            add_product(middle, 2.0, product(slopes[k], inverse), slopes[k])
        _spread(data, g, middle, middles)
    moved, adjusted = stack(visits, c, count), identity(c - 1)
    _add_times(moved, middles, best.weighted)
    for s in range(visits):
        add_cross(adjusted, 2.0, best.weighted[s][: c - 1], moved[s][: c - 1], True)
    add_product(adjusted, -2.0, transposed(deviations), deviations)
    return cholesky(adjusted, 0.0)


@in_place_kernel
def is_informed(data: StandIns, slope: Floats) -> bool:
    """Whether a parameter bears on two visits that some subject has."""
    keep_loops_plain()
    visits = len(data.together)
    for s in range(visits):
        for t in range(s + 1):
            if slope[s * visits + t] != 0 and data.together[s, t] != 0:
                return True
    return False
