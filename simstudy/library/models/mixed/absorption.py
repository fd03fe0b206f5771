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
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.algebra import span_of
from simstudy.library.models.dense import (
    add_cross,
    add_multiple,
    add_product,
    assign,
    assign_multiple,
    cholesky,
    cross,
    dot,
    empty,
    gram,
    log_determinant,
    solve_lower,
    transposed,
    vector,
    zeros,
)
from simstudy.library.models.gaussian_likelihood import CovarianceSums
from simstudy.library.models.mixed.pattern import Pattern, add_by_effect, add_packed_products
from simstudy.library.models.mixed.stacks import (
    add_cross_each,
    log_determinants,
    multiply_each,
    whiten_each,
)


class ReducedBlock(NamedTuple):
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
def reduced(pattern: Pattern, z: Floats, xy: Floats) -> tuple[list[ReducedBlock], Floats]:
    """The blocks, and the part of [X y]'[X y] that lies within the clusters."""
    packed, sums = zeros(len(pattern.column), pattern.slots), zeros(len(xy), len(pattern.column))
    add_packed_products(packed, pattern, z, z)
    for j in range(len(xy)):
        add_by_effect(sums[j], pattern, z, xy[j])
    blocks, within_xy = [_block(pattern, 0, packed, sums)], gram(xy)
    for b in range(1, len(pattern.blocks)):
        blocks.append(_block(pattern, b, packed, sums))
    for block in blocks:
        between_xy = block.between[len(block.between) - len(xy) :]
        add_cross(within_xy, -1.0, between_xy, between_xy, True)
    return blocks, within_xy


@kernel
def _block(pattern: Pattern, b: int, packed: Floats, sums: Floats) -> ReducedBlock:
    """From Z'Z and Z'[X y]. As Z_i'Z_i = R_i'R_i, whitening by that turns Z_i' into Q_i'."""
    keep_loops_plain()
    start, others, end = pattern.blocks[b, 0], pattern.blocks[b, 1], pattern.blocks[b, 2]
    q, d, c = pattern.q, end - others, len(sums)
    clusters = (others - start) // q
    m = span_of(clusters)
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
    return ReducedBlock(
        between, within, pattern.column[start : start + q], pattern.column[others:end]
    )


@kernel
def covariance_sums(
    blocks: list[ReducedBlock], within_xy: Floats, units: Floats, factor: Floats
) -> CovarianceSums:
    """The sums at Psi = `factor` times its transpose. `units` holds each E_k below the last."""
    keep_loops_plain()
    c, count, psi = len(within_xy), len(units) // len(factor), gram(factor)
    sums = CovarianceSums(zeros(count + 1, count + 1), zeros((count + 1) * c, (count + 1) * c))
    _add_corner(sums.products, within_xy)
    for block in blocks:
        q, (rows, width) = len(block.own_columns), block.between.shape
        t, g = empty(rows + count * c, width), zeros((count + 2) * q, width)
        sums.traces[0, 0] += _whiten(block, psi, units, t, g)
        if len(block.other_columns):
            _add_with_others(sums, block, units, factor, g, t[q:])
        else:
            _add_clusters(sums, g, t[q:])
    return sums


@in_place_kernel
def _whiten(block: ReducedBlock, psi: Floats, units: Floats, t: Floats, g: Floats) -> float:
    """With L_i L_i' = I + R_i Psi R_i', give the sum of the log-determinants, and set two stacks.

    `t` begins with L_i^-1 Q_i'[Z_i Z2 X y]. `g` begins with each whitened V_k, which is
    G_k = L_i^-1 R_i E_k R_i' L_i^-T, and has room for two more.
    """
    keep_loops_plain()
    r, q, columns = len(psi), len(block.own_columns), block.own_columns
    count, m = len(units) // r, t.shape[1] // q
    lower, half = g[count * q : (count + 1) * q], g[(count + 1) * q :]
    for a in range(q):
        for i in range(a * m, (a + 1) * m):
            lower[a, i] = 1.0
    _fill_by_level(half, psi, columns, block.between)
    add_cross_each(lower, block.between[:q], half)
    whiten_each(lower, block.between, t)
    for k in range(count):
        _fill_by_level(half, units[k * r : (k + 1) * r], columns, t)
        add_cross_each(g[k * q : (k + 1) * q], t[:q], half)
    return log_determinants(lower)


@in_place_kernel
def _add_clusters(sums: CovarianceSums, g: Floats, t: Floats) -> None:
    """Add what the clusters give by themselves. Below its c rows, `t` gets G_k t for each k."""
    keep_loops_plain()
    count = len(sums.traces) - 1
    q, c = len(g) // (count + 2), len(t) // (count + 1)
    m = t.shape[1] // q
    for k in range(count):
        g_k, trace = g[k * q : (k + 1) * q], 0.0
        multiply_each(g_k, t[:c], t[(k + 1) * c :])
        for a in range(q):
            for i in range(a * m, (a + 1) * m):
                trace += g_k[a, i]
        sums.traces[k + 1, 0] += trace
        for j in range(k + 1):
            sums.traces[k + 1, j + 1] += dot(g_k, g[j * q : (j + 1) * q])
    add_cross(sums.products, 1.0, t, t, True)


@kernel
def _add_with_others(
    sums: CovarianceSums, block: ReducedBlock, units: Floats, factor: Floats, g: Floats, t: Floats
) -> None:
    """Add a block that has other effects. `t` begins at their columns.

    With V1 for the clusters alone, and L L' = I + Lambda'Z2'V1^-1 Z2 Lambda,
    V^-1 = V1^-1/2 (I - U U') V1^-1/2, where U = V1^-1/2 Z2 Lambda L^-T.
    """
    keep_loops_plain()
    columns, flipped = block.other_columns, transposed(factor)
    (d, end), r, count = block.within.shape, len(factor), len(sums.traces) - 1
    c, s = end - d, zeros(end, span_of(end))
    for j in range(d):
        for i in range(j, end):
            s[i, j] = block.within[j, i]
    add_cross(s, 1.0, t[:end], t[:end], True)
    scaled = _by_level(flipped, columns, s)
    omega = _by_level(flipped, columns, transposed(scaled))
    for j in range(d):
        omega[j, j] += 1
    lower = cholesky(omega, 0.0)
    sums.traces[0, 0] += log_determinant(lower)
    u = solve_lower(lower, _by_level(flipped, columns, t))
    along_u = transposed(solve_lower(lower, scaled))[:end]
    # From here on, `t` has lost its part along U, and the first d rows of `s` are Z2'V^-1 [Z2 X y].
    add_product(t, -1.0, along_u, u)
    add_cross(s, -1.0, along_u, along_u, True)
    _add_clusters(sums, g, t[d:])

    # V_k V^-1 [X y] is the clusters' G_k t or else Z2 w_k, with w_k = E_k Z2'V^-1 [X y].
    on_u, on_z, w = cross(t[d:], u), cross(t[d:], t[:d]), zeros((count + 1) * c, d)
    m, unaccounted = empty(d, d), gram(t[d:end])
    for i in range(c):
        for j in range(c):
            unaccounted[i, j] = s[d + i, d + j] - unaccounted[i, j]
        for j in range(d):
            on_u[i, j], on_z[i, j] = 0.0, s[d + i, j]
    for j in range(d):
        assign(m[j], s[j, :d])
    for k in range(count):
        turned = _by_level(units[k * r : (k + 1) * r], columns, transposed(on_z[:c]))
        add_multiple(w[(k + 1) * c : (k + 2) * c], 1.0, transposed(turned))
    add_product(on_z, 0.5, w, m)
    _add_corner(sums.products, unaccounted)
    add_cross(sums.products, -1.0, on_u, on_u, True)
    add_cross(sums.products, 1.0, w, on_z, False)
    add_cross(sums.products, 1.0, on_z, w, False)
    _add_other_traces(sums.traces, columns, units, g, u, t[:d], m)


@kernel
def _add_other_traces(
    traces: Floats, columns: Ints, units: Floats, g: Floats, u: Floats, z: Floats, m: Floats
) -> None:
    """`z` is what is left of V1^-1/2 Z2 beside U, and M = Z2'V^-1 Z2."""
    keep_loops_plain()
    count, d, r = len(traces) - 1, len(m), units.shape[1]
    q, is_own = len(g) // (count + 2), vector(count)
    squares = zeros(count * d, d)  # U'G_k U for a parameter of the clusters, or else E_k M
    g_u, other = empty(d, u.shape[1]), empty(d, u.shape[1])
    for k in range(count):
        is_own[k] = dot(g[k * q : (k + 1) * q], g[k * q : (k + 1) * q])
    for k in range(count):
        g_k, square = g[k * q : (k + 1) * q], squares[k * d : (k + 1) * d]
        if is_own[k]:
            multiply_each(g_k, u, g_u)
            add_cross(square, 1.0, g_u, u, True)
            for j in range(k + 1):
                if is_own[j]:
                    multiply_each(g[j * q : (j + 1) * q], u, other)
                    traces[k + 1, j + 1] += dot(square, squares[j * d :]) - 2 * dot(g_u, other)
            multiply_each(g_k, z, g_u)
            for j in range(count):
                if not is_own[j]:
                    _fill_by_level(other, units[j * r : (j + 1) * r], columns, z)
                    traces[max(j, k) + 1, min(j, k) + 1] += dot(g_u, other)
        else:
            _fill_by_level(square, units[k * r : (k + 1) * r], columns, m)
            turned = transposed(square)
            for j in range(k + 1):
                if not is_own[j]:
                    traces[k + 1, j + 1] += dot(turned, squares[j * d :])
        for j in range(d):
            traces[k + 1, 0] += -square[j, j] if is_own[k] else square[j, j]


@kernel
def _by_level(matrix: Floats, columns: Ints, rows: Floats) -> Floats:
    out = empty(len(columns), rows.shape[1])
    _fill_by_level(out, matrix, columns, rows)
    return out


@in_place_kernel
def _fill_by_level(out: Floats, matrix: Floats, columns: Ints, rows: Floats) -> None:
    """Multiply the rows of each level's effects by that factor's part of an r by r matrix."""
    keep_loops_plain()
    for j in range(len(columns)):
        a, own = columns[j], out[j]
        assign_multiple(own, matrix[a, a], rows[j])
        for b in range(len(matrix)):
            if b != a and matrix[a, b] != 0:
                add_multiple(own, matrix[a, b], rows[j - a + b])


@in_place_kernel
def _add_corner(out: Floats, square: Floats) -> None:
    keep_loops_plain()
    for i in range(len(square)):
        add_multiple(out[i], 1.0, square[i])
