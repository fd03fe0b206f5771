"""The likelihood of y ~ N(X beta, sigma^2 V), for any V that is linear in its parameters.

beta and sigma are profiled out (Harville 1977; Wolfinger, Tobias and Sall 1994). A model supplies
the `CovarianceSums` at a point, in whatever way suits its V, and gets the deviance with its
derivatives, and what Satterthwaite's and Kenward and Roger's methods need.
"""

import math
from typing import NamedTuple

from simstudy.core.arrays import Floats
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.dense import (
    add_multiple,
    cholesky,
    cross,
    gram,
    identity,
    inverse_lower,
    log_determinant,
    product,
    transposed,
    zeros,
)

LOST_INFORMATION = 1e-10  # a pivot, against its diagonal entry


class CovarianceSums(NamedTuple):
    """With K parameters, V_k for V's derivative by each, and the c columns A = [X y].

    Attributes
    ----------
    log_determinant
        log |V|, shaped (1, 1).
    traces
        tr(V^-1 V_k), shaped (1, K).
    trace_products
        tr(V^-1 V_k V^-1 V_l), in the lower triangle.
    s
        A'V^-1 A.
    p
        P_k = A'V^-1 V_k V^-1 A, in K blocks of c rows.
    q
        Q_kl = A'V^-1 V_k V^-1 V_l V^-1 A, in K by K blocks.
    """

    log_determinant: Floats
    traces: Floats
    trace_products: Floats
    s: Floats
    p: Floats
    q: Floats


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
    keep_loops_plain()
    c, count = len(sums.s), len(sums.trace_products)
    y, removed = c - 1, c - 1 if reml else 0
    nu, lower = size - removed, cholesky(sums.s, 0.0)
    value = sums.log_determinant[0, 0] + 2 * nu * math.log(lower[y, y])
    value += log_determinant(lower[:removed])
    whitener = inverse_lower(lower)
    half, whitened = cross(sums.p, whitener), zeros(count * c, c)
    phi = gram(transposed(whitener[:removed]))  # (X'V^-1 X)^-1
    gradient, traces = zeros(1, count), zeros(1, count)
    hessian, information = zeros(count, count), zeros(count, count)
    for k in range(count):
        p_k = whitened[k * c :]
        for i in range(c):
            for m in range(i + 1):
                for j in range(c):
                    p_k[i, j] += whitener[i, m] * half[k * c + m, j]
        traces[0, k] = sums.traces[0, k]
        for i in range(removed):
            traces[0, k] -= p_k[i, i]
        gradient[0, k] = traces[0, k] - nu * p_k[y, y]
        for m in range(k + 1):
            p_m, both, residual = whitened[m * c :], sums.trace_products[k, m], 0.0
            for i in range(c):
                for j in range(c):
                    q = sums.q[k * c + i, m * c + j]
                    residual += whitener[y, i] * whitener[y, j] * q
                    if i < removed and j < removed:
                        both += p_k[i, j] * p_m[i, j] - 2 * phi[i, j] * q
            for i in range(y):
                residual -= p_k[y, i] * p_m[y, i]
            hessian[k, m] = hessian[m, k] = nu * (2 * residual - p_k[y, y] * p_m[y, y]) - both
            information[k, m] = information[m, k] = both - traces[0, k] * traces[0, m] / nu
    return Profile(value, gradient, hessian, information, traces, whitener, whitened)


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
                    weighted[i, j] += w[k, m] * sums.q[k * c + i, m * c + j]
                    for h in range(p):
                        both = found.whitened[k * c + i, h] * found.whitened[m * c + h, j]
                        adjusted[i, j] -= 4 * w[k, m] * both
    add_multiple(adjusted, 4.0, cross(product(found.whitener[:p], weighted), found.whitener[:p]))
    return cholesky(adjusted, 0.0)
