"""The likelihood of y ~ N(X beta, sigma^2 V), for any V that is linear in its parameters.

beta and sigma are profiled out (Harville 1977; Wolfinger, Tobias and Sall 1994). A model supplies
the `CovarianceSums` at a point, in whatever way suits its V, and gets the deviance with its
derivatives, and what Satterthwaite's and Kenward and Roger's methods need.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.library.models.dense import (
    add_multiple,
    cholesky,
    cross,
    fill_cholesky,
    fill_inverse,
    gram,
    identity,
    log_determinant,
    product,
    transposed,
    zeros,
)

LOST_INFORMATION = 1e-10  # a pivot, against its diagonal entry


class CovarianceSums(NamedTuple):
    """With the c columns A = [X y], and V_k for V's derivative by parameter k = 1 to K.

    Attributes
    ----------
    traces
        A lower triangle with log|V| at [0, 0], tr(V^-1 V_k) at [k, 0] and tr(V^-1 V_k V^-1 V_l)
        at [k, l].
    products
        Symmetric, in blocks of c by c: S = A'V^-1 A at [0, 0], P_k = A'V^-1 V_k V^-1 A at [k, 0]
        and Q_kl = A'V^-1 V_k V^-1 V_l V^-1 A at [k, l].
    """

    traces: Floats
    products: Floats


class Profile(NamedTuple):
    """The profiled deviance, less a constant, and its derivatives by the parameters of V.

    Attributes
    ----------
    traces
        tr(V^-1 V_k), or under REML the same with the projection that also removes X.
    information
        The expected `hessian`.
    whitener
        The lower triangle C with C S C' = I. Its last row makes residuals of length 1.
    whitened
        C P_k C', in K blocks of c rows.
    """

    value: float
    gradient: Floats
    hessian: Floats
    information: Floats
    traces: Floats
    whitener: Floats
    whitened: Floats


@kernel
def profile(sums: CovarianceSums, size: int, reml: bool) -> Profile:
    """The deviance log|V| + nu log(r'V^-1 r), plus log|X'V^-1 X| under REML.

    nu is the number of observations, less that of X's columns under REML.
    """
    count = len(sums.traces) - 1
    c = len(sums.products) // (count + 1)
    table, blocks = zeros(2 * count + 2, count), zeros((count + 3) * c, c)
    gradient, traces, hessian, information = (
        table[:1],
        table[1:2],
        table[2 : count + 2],
        table[count + 2 :],
    )
    whitener, whitened = blocks[:c], blocks[3 * c :]
    value = _fill_profile(sums, size, reml, table, blocks)
    return Profile(value, gradient, hessian, information, traces, whitener, whitened)


@in_place_kernel
def _fill_profile(
    sums: CovarianceSums, size: int, reml: bool, table: Floats, blocks: Floats
) -> float:
    keep_loops_plain()
    c, count = blocks.shape[1], table.shape[1]
    gradient, traces, hessian, information = table[0], table[1], table[2:], table[count + 2 :]
    whitener, lower, phi, whitened = blocks[:c], blocks[c : 2 * c], blocks[2 * c :], blocks[3 * c :]
    y, removed = c - 1, c - 1 if reml else 0
    nu = size - removed
    fill_cholesky(lower, sums.products, 0.0)
    fill_inverse(whitener, lower)
    value = sums.traces[0, 0] + log_determinant(lower[:removed]) + 2 * nu * math.log(lower[y, y])
    for i in range(removed):  # (X'V^-1 X)^-1
        for j in range(i + 1):
            for m in range(i + 1):
                phi[j, m] += whitener[i, j] * whitener[i, m]
    for k in range(count):
        p_k = whitened[k * c :]
        for a in range(c):
            given = sums.products[(k + 1) * c + a]
            for j in range(c):
                half = _short_dot(given, whitener[j], j + 1)
                for i in range(max(a, j), c):
                    p_k[np.uint64(i), j] += whitener[np.uint64(i), a] * half
        for i in range(c):
            for j in range(i):
                p_k[j, i] = p_k[i, j]
        traces[k] = sums.traces[k + 1, 0]
        for i in range(removed):
            traces[k] -= p_k[i, i]
        gradient[k] = traces[k] - nu * p_k[y, y]
        for m in range(k + 1):
            p_m, both, residual = whitened[m * c :], sums.traces[k + 1, m + 1], 0.0
            for i in range(c):
                q_km = sums.products[(k + 1) * c + i, (m + 1) * c :]
                residual += whitener[y, i] * _short_dot(q_km, whitener[y], c)
                if i < removed:
                    both += _short_dot(p_k[i], p_m[i], y) - 2 * _short_dot(q_km, phi[i], y)
            residual -= _short_dot(p_k[y], p_m[y], y)
            hessian[k, m] = hessian[m, k] = nu * (2 * residual - p_k[y, y] * p_m[y, y]) - both
            information[k, m] = information[m, k] = both - traces[k] * traces[m] / nu
    return float(value)


@inlined
def _short_dot(a: Floats, b: Floats, count: int) -> float:
    """Of the first few values. Lanes would have to wait for those that were just stored singly."""
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@kernel
def covariance_deviations(found: Profile, directions: Floats, nu: int, expected: bool) -> Floats:
    """How the whitened covariance of the coefficients moves with the estimates of V and sigma.

    Each row of `directions` moves V's parameters by 1 / sqrt(2) standard errors, independently of
    the others. The result has a block of rows for each, and one for sigma. sigma follows V as its
    estimate does, or else as the `expected` information says.
    """
    keep_loops_plain()
    c, count = len(found.whitener), len(directions)
    p = c - 1
    deviations = zeros((count + 1) * p, p)
    for k in range(directions.shape[1]):
        p_k = found.whitened[k * c :]
        shrinkage = found.traces[0, k] / nu if expected else p_k[p, p]
        for m in range(count):
            for i in range(p):
                for j in range(p):
                    slope = p_k[i, j] - (shrinkage if i == j else 0.0)
                    deviations[m * p + i, j] += math.sqrt(2) * directions[m, k] * slope
    for i in range(p):
        deviations[count * p + i, i] = math.sqrt(2 / nu)
    return deviations


@kernel
def kenward_roger_factor(sums: CovarianceSums, found: Profile, directions: Floats) -> Floats:
    """A factor of I + 2 sum W_kl (Q_kl - P_k P_l), the whitened Phi_A of Kenward and Roger (1997).

    `directions` are those of the expected information, whose inverse is W / 2.
    """
    keep_loops_plain()
    c, w = len(found.whitener), gram(transposed(directions))
    p = c - 1
    weighted, adjusted = zeros(c, c), identity(p)
    for k in range(len(w)):
        for m in range(len(w)):
            for i in range(p):
                for j in range(p):
                    weighted[i, j] += w[k, m] * sums.products[(k + 1) * c + i, (m + 1) * c + j]
                    for h in range(p):
                        both = found.whitened[k * c + i, h] * found.whitened[m * c + h, j]
                        adjusted[i, j] -= 4 * w[k, m] * both
    add_multiple(adjusted, 4.0, cross(product(found.whitener[:p], weighted), found.whitener[:p]))
    return cholesky(adjusted, 0.0)
