"""The sums that a linear mixed model's likelihood needs, by absorbing the random effects.

The responses have the covariance sigma^2 V, with V = I + Z Psi Z'. Its derivative by an entry of
Psi is V_k = Z E_k Z'. In cluster i, Z_i = Q_i R_i with orthonormal Q_i. What lies outside the
span of Q_i is untouched by the cluster's effects, and is summed once. Inside it, the covariance
is the small matrix I + R_i Psi R_i'. So a step of the search never visits the observations.

The other factors' effects are then absorbed by Woodbury's identity, a block at a time.
All matrices are kept transposed, with a row for each column. See `pattern` and `stacks`.
"""

from typing import NamedTuple

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.jit.simd.lanes import WIDTH
from simstudy.library.models.dense import (
    add_cross,
    add_multiple,
    add_product,
    cholesky,
    cross,
    dot,
    gram,
    log_determinant,
    solve_lower,
    transposed,
    zeros,
)
from simstudy.library.models.gaussian_likelihood import CovarianceSums
from simstudy.library.models.mixed.pattern import Pattern, packed_products, sums_by_effect
from simstudy.library.models.mixed.stacks import (
    add_cross_each,
    log_determinants,
    multiply_each,
    whiten_each,
)


class Block(NamedTuple):
    """The data of a block whose other effects have the d columns Z2.

    Attributes
    ----------
    between
        The stack of Q_i'[Z_i Z2 X y].
    within
        Z2'[Z2 X y], less the part in `between`.
    own_columns, other_columns
        The random column of each effect of a cluster, and of each other effect.
    """

    between: Floats
    within: Floats
    own_columns: Ints
    other_columns: Ints


@kernel
def reduced(pattern: Pattern, z: Floats, xy: Floats) -> tuple[list[Block], Floats]:
    """The blocks, and the part of [X y]'[X y] that lies within the clusters."""
    keep_loops_plain()
    packed, sums = packed_products(pattern, z, z), sums_by_effect(pattern, z, xy)
    blocks, within_xy = [_block(pattern, 0, packed, sums)], gram(xy)
    for b in range(1, len(pattern.blocks)):
        blocks.append(_block(pattern, b, packed, sums))
    for block in blocks:
        between_xy = block.between[len(block.between) - len(xy) :]
        add_cross(within_xy, -1.0, between_xy, between_xy, True)
    return blocks, within_xy


@kernel
def _block(pattern: Pattern, b: int, packed: Floats, sums: Floats) -> Block:
    """From Z'Z and Z'[X y]. As Z_i'Z_i = R_i'R_i, whitening by that turns Z_i' into Q_i'."""
    keep_loops_plain()
    start, others, end = pattern.blocks[b, 0], pattern.blocks[b, 1], pattern.blocks[b, 2]
    q, d, c = pattern.q, end - others, len(sums)
    clusters = (others - start) // q
    m = (clusters + WIDTH - 1) // WIDTH * WIDTH
    square, between, within = zeros(q, q * m), zeros(q + d + c, q * m), zeros(d, d + c)
    for i in range(clusters):
        for a in range(q):
            effect, place = start + i * q + a, a * m + i
            for j in range(a, q + d):
                between[j, place] = packed[effect, j]
            for j in range(a, q):
                square[a, j * m + i] = between[a, j * m + i] = packed[effect, j]
            for j in range(c):
                between[q + d + j, place] = sums[j, effect]
    for i in range(d):
        for j in range(i, d):
            within[i, j] = within[j, i] = packed[others + i, q + j]
        for j in range(c):
            within[i, d + j] = sums[j, others + i]
    whiten_each(square, between, between)
    add_cross(within, -1.0, between[q : q + d], between[q:], False)
    return Block(between, within, pattern.column[start : start + q], pattern.column[others:end])


@kernel
def covariance_sums(
    blocks: list[Block], within_xy: Floats, units: Floats, factor: Floats
) -> CovarianceSums:
    """The sums at Psi = `factor` times its transpose. `units` holds each E_k below the last."""
    keep_loops_plain()
    r, c = len(factor), len(within_xy)
    count, psi = len(units) // r, gram(factor)
    s, p, q_kl = zeros(c, c), zeros(count * c, c), zeros(count * c, count * c)
    sums = CovarianceSums(zeros(1, 1), zeros(1, count), zeros(count, count), s, p, q_kl)
    add_multiple(s, 1.0, within_xy)
    for block in blocks:
        q, width = len(block.own_columns), block.between.shape[1]
        # L_i L_i' = I + R_i Psi R_i', and t_i = L_i^-1 Q_i'[Z_i Z2 X y]
        lower, t = zeros(q, width), zeros(len(block.between), width)
        for a in range(q):
            for i in range(a * width // q, (a + 1) * width // q):
                lower[a, i] = 1.0
        add_cross_each(lower, block.between[:q], _by_level(psi, block.own_columns, block.between))
        whiten_each(lower, block.between, t)
        sums.log_determinant[0, 0] += log_determinants(lower)
        add_cross(s, 1.0, t[len(t) - c :], t[len(t) - c :], True)
        # G_k = L_i^-1 R_i E_k R_i' L_i^-T is V_k, whitened
        g = zeros(count * q, width)
        for k in range(count):
            unit = units[k * r : (k + 1) * r]
            add_cross_each(g[k * q : (k + 1) * q], t[:q], _by_level(unit, block.own_columns, t))
        if len(block.other_columns):
            _add_with_others(sums, block, units, factor, g, t[q:])
        else:
            _add_clusters(sums, g, t[q:])
    return sums


@kernel
def _by_level(matrix: Floats, columns: Ints, rows: Floats) -> Floats:
    """Multiply the rows of each level's effects by that factor's part of an r by r matrix."""
    keep_loops_plain()
    out = zeros(len(columns), rows.shape[1])
    for j in range(len(columns)):
        for b in range(len(matrix)):
            if matrix[columns[j], b] != 0:
                add_multiple(out[j], matrix[columns[j], b], rows[j - columns[j] + b])
    return out


@kernel
def _add_clusters(sums: CovarianceSums, g: Floats, t: Floats) -> Floats:
    """Add what the clusters give by themselves, and return G_k t for each k."""
    keep_loops_plain()
    count, c = len(sums.trace_products), len(t)
    q, y = len(g) // count, zeros(count * c, t.shape[1])
    m = t.shape[1] // q
    for k in range(count):
        g_k, trace = g[k * q : (k + 1) * q], 0.0
        multiply_each(g_k, t, y[k * c : (k + 1) * c])
        for a in range(q):
            for i in range(a * m, (a + 1) * m):
                trace += g_k[a, i]
        sums.traces[0, k] += trace
        for j in range(k + 1):
            sums.trace_products[k, j] += dot(g_k, g[j * q : (j + 1) * q])
    add_cross(sums.p, 1.0, y, t, False)
    add_cross(sums.q, 1.0, y, y, True)
    return y


@kernel
def _add_with_others(
    sums: CovarianceSums, block: Block, units: Floats, factor: Floats, g: Floats, t: Floats
) -> None:
    """Add a block that has other effects. `t` is overwritten.

    With V1 for the clusters alone, and L L' = I + Lambda'Z2'V1^-1 Z2 Lambda,
    V^-1 = V1^-1/2 (I - U U') V1^-1/2, where U = V1^-1/2 Z2 Lambda L^-T.
    """
    keep_loops_plain()
    columns, flipped = block.other_columns, transposed(factor)
    d, r, q, count = len(columns), len(factor), len(block.own_columns), len(sums.trace_products)
    c = len(t) - d
    products = cross(t[:d], t)  # Z2'V1^-1 [Z2 X y]
    add_multiple(products, 1.0, block.within)
    scaled = _by_level(flipped, columns, products)
    omega = _by_level(flipped, columns, transposed(scaled))
    for j in range(d):
        omega[j, j] += 1
    lower = cholesky(omega, 0.0)
    sums.log_determinant[0, 0] += log_determinant(lower)
    u = solve_lower(lower, _by_level(flipped, columns, t))
    along_u = transposed(solve_lower(lower, scaled))
    add_product(t, -1.0, along_u, u)
    add_cross(sums.s, -1.0, along_u[d:], along_u[d:], True)
    absorbed = transposed(products)
    add_cross(absorbed, -1.0, along_u, along_u[:d], False)
    m, along_z = absorbed[:d], transposed(absorbed[d:])  # Z2'V^-1 Z2 and Z2'V^-1 [X y]
    y = _add_clusters(sums, g, t[d:])

    w, matrices = zeros(count * c, d), zeros(count * d, d)  # E_k Z2'V^-1 [X y]; U'G_k U or E_k M
    g_u, g_z = zeros(d, t.shape[1]), zeros(d, t.shape[1])
    is_own = zeros(1, count)[0]
    for k in range(count):
        is_own[k] = dot(g[k * q : (k + 1) * q], g[k * q : (k + 1) * q])
    for k in range(count):
        g_k, unit = g[k * q : (k + 1) * q], units[k * r : (k + 1) * r]
        matrix = matrices[k * d : (k + 1) * d]
        if is_own[k]:
            multiply_each(g_k, u, g_u)
            add_cross(matrix, 1.0, g_u, u, True)
            sums.traces[0, k] -= dot(g_u, u)
            for j in range(k + 1):
                if is_own[j]:
                    multiply_each(g[j * q : (j + 1) * q], u, g_z)
                    both = dot(matrix, matrices[j * d : (j + 1) * d]) - 2 * dot(g_u, g_z)
                    sums.trace_products[k, j] += both
            multiply_each(g_k, t[:d], g_z)
            for j in range(count):
                if not is_own[j]:
                    both = dot(g_z, _by_level(units[j * r : (j + 1) * r], columns, t))
                    sums.trace_products[max(j, k), min(j, k)] += both
        else:
            add_multiple(w[k * c : (k + 1) * c], 1.0, transposed(_by_level(unit, columns, along_z)))
            add_multiple(matrix, 1.0, _by_level(unit, columns, m))
            turned = transposed(matrix)
            for j in range(d):
                sums.traces[0, k] += matrix[j, j]
            for j in range(k + 1):
                if not is_own[j]:
                    sums.trace_products[k, j] += dot(turned, matrices[j * d : (j + 1) * d])
    y_u, y_z = cross(y, u), cross(y, t[:d])
    add_product(sums.p, 1.0, w, along_z)
    add_cross(sums.q, -1.0, y_u, y_u, True)
    add_cross(sums.q, 1.0, w, y_z, False)
    add_product(y_z, 1.0, w, m)
    add_cross(sums.q, 1.0, y_z, w, False)
