"""Small dense linear algebra, for kernels that fit one replicate.

Arrays are C-contiguous float64. Sums run along rows, so a design is best kept with a row for each
of its columns: `gram(x)` is then X'X. Their order depends on the shapes alone.
"""

import math

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.jit.simd.lanes import (
    WIDTH,
    Lanes,
    copies,
    load,
    load_first,
    load_up_to,
    multiply_add,
    store,
    store_first,
    total,
)


@kernel
def zeros(rows: int, columns: int) -> Floats:
    return np.zeros((rows, columns))


@kernel
def vector(size: int) -> Floats:
    """A vector of zeros. Each further shape of `np.zeros` would take time to compile."""
    row: Floats = zeros(1, size)[0]
    return row


@kernel
def int_matrix(rows: int, columns: int) -> Ints:
    return np.zeros((rows, columns), np.int64)


@kernel
def int_vector(size: int) -> Ints:
    row: Ints = int_matrix(1, size)[0]
    return row


@kernel
def empty(rows: int, columns: int) -> Floats:
    return np.empty((rows, columns))


@kernel
def identity(size: int) -> Floats:
    keep_loops_plain()
    matrix = zeros(size, size)
    for i in range(size):
        matrix[i, i] = 1.0
    return matrix


@kernel
def transposed(matrix: Floats) -> Floats:
    flipped = empty(matrix.shape[1], len(matrix))
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            flipped[j, i] = matrix[i, j]
    return flipped


@kernel
def product(a: Floats, b: Floats) -> Floats:
    """A B."""
    out = zeros(len(a), b.shape[1])
    add_product(out, 1.0, a, b)
    return out


@kernel
def cross(a: Floats, b: Floats) -> Floats:
    """A B'."""
    out = zeros(len(a), len(b))
    add_cross(out, 1.0, a, b, False)
    return out


@kernel
def gram(a: Floats) -> Floats:
    """A A'."""
    out = zeros(len(a), len(a))
    add_cross(out, 1.0, a, a, True)
    return out


@kernel
def scale_columns(x: Floats, factors: Floats) -> Floats:
    """A copy of X in which column j is multiplied by `factors[j]`."""
    out = zeros(len(x), x.shape[1])
    for k in range(len(x)):
        add_elementwise(out[k], 1.0, x[k], factors)
    return out


@kernel
def weighted_gram(x: Floats, weights: Floats) -> Floats:
    """X W X'."""
    out = zeros(len(x), len(x))
    add_cross(out, 1.0, scale_columns(x, weights), x, True)
    return out


@kernel
def as_row(values: Floats) -> Floats:
    """A copy of a vector, as a matrix of one row."""
    row = zeros(1, len(values))
    add_multiple(row[0], 1.0, values)
    return row


@kernel
def cholesky(matrix: Floats, tolerance: float) -> Floats:
    """The lower triangle L with L L' = `matrix`, of which only the lower triangle is read.

    A column whose pivot is not above `tolerance` times its diagonal entry is left as zeros.
    """
    lower = zeros(len(matrix), len(matrix))
    fill_cholesky(lower, matrix, tolerance)
    return lower


@in_place_kernel
def fill_cholesky(lower: Floats, matrix: Floats, tolerance: float) -> bool:
    """Set a lower triangle to the factor of a corner of `matrix`. True if no pivot was lost."""
    keep_loops_plain()
    whole = True
    for j in range(len(lower)):
        inverse = 0.0
        for i in range(j, len(lower)):
            rest = matrix[i, j]
            for k in range(j):
                rest -= lower[np.uint64(i), np.uint64(k)] * lower[np.uint64(j), np.uint64(k)]
            if i == j and rest > max(tolerance * matrix[j, j], 0.0):
                inverse = 1 / math.sqrt(rest)
            lower[i, j] = rest * inverse
        whole &= inverse > 0
    return whole


@in_place_kernel
def log_determinant(lower: Floats) -> float:
    """log |L L'|, which is not finite if `cholesky` lost a pivot."""
    keep_loops_plain()
    logs = 0.0
    for i in range(len(lower)):
        logs += math.log(lower[i, i])
    return 2 * logs


@kernel
def solve_lower(lower: Floats, b: Floats) -> Floats:
    """The X with L X = B. Rows whose pivot was lost are zeros, as in a generalized inverse."""
    keep_loops_plain()
    x = empty(len(lower), b.shape[1])
    assign(x, b)
    for i in range(len(lower)):
        if i % 4 == 0:
            add_product(x[i : i + 4], -1.0, lower[i : i + 4], x[:i])
        for k in range(i - i % 4, i):
            add_multiple(x[i], -lower[i, k], x[k])
        multiply(x[i], 1 / lower[i, i] if lower[i, i] != 0 else 0.0)
    return x


@kernel
def inverse_lower(lower: Floats) -> Floats:
    inverse = zeros(len(lower), len(lower))
    fill_inverse(inverse, lower)
    return inverse


@in_place_kernel
def fill_inverse(inverse: Floats, lower: Floats) -> None:
    """Set one lower triangle to the inverse of another, with zeros for a pivot that was lost."""
    keep_loops_plain()
    for i in range(len(lower)):
        inverse[i, i] = 1 / lower[i, i] if lower[i, i] != 0 else 0.0
        for j in range(i):
            rest = 0.0
            for k in range(j, i):
                rest -= lower[i, k] * inverse[k, j]
            inverse[i, j] = rest * inverse[i, i]


@in_place_kernel
def dot(a: Floats, b: Floats) -> float:
    """The sum of the products of two arrays of one shape."""
    keep_loops_plain()
    sums = copies(0.0)
    whole, left = a.size - a.size % WIDTH, a.size % WIDTH
    for k in range(0, whole, WIDTH):
        sums = multiply_add(load(a, k), load(b, k), sums)
    if left:
        sums = multiply_add(load_first(a, whole, left, 0.0), load_first(b, whole, left, 0.0), sums)
    return float(total(sums))


@in_place_kernel
def clear(out: Floats) -> None:
    keep_loops_plain()
    whole = out.size - out.size % WIDTH
    for k in range(0, whole, WIDTH):
        store(out, k, copies(0.0))
    if whole < out.size:
        store_first(out, whole, out.size - whole, copies(0.0))


@inlined
def assign(out: Floats, a: Floats) -> None:
    assign_multiple(out, 1.0, a)


@inlined
def multiply(out: Floats, scale: float) -> None:
    assign_multiple(out, scale, out)


@in_place_kernel
def assign_multiple(out: Floats, scale: float, a: Floats) -> None:
    """Set an array to `scale` times another of its shape."""
    keep_loops_plain()
    whole = a.size - a.size % WIDTH
    for k in range(0, whole, WIDTH):
        store(out, k, scale * load(a, k))
    if whole < a.size:
        left = a.size - whole
        store_first(out, whole, left, scale * load_first(a, whole, left, 0.0))


@in_place_kernel
def add_multiple(out: Floats, scale: float, a: Floats) -> None:
    """Add `scale` times an array to another of its shape."""
    keep_loops_plain()
    whole = a.size - a.size % WIDTH
    for k in range(0, whole, WIDTH):
        store(out, k, multiply_add(scale, load(a, k), load(out, k)))
    if whole < a.size:
        _add_up_to(out, whole, a.size - whole, scale * load_first(a, whole, a.size - whole, 0.0))


@in_place_kernel
def add_elementwise(out: Floats, scale: float, a: Floats, b: Floats) -> None:
    """Add `scale` times the products of two arrays' elements."""
    keep_loops_plain()
    whole, left = a.size - a.size % WIDTH, a.size % WIDTH
    for k in range(0, whole, WIDTH):
        store(out, k, multiply_add(scale * load(a, k), load(b, k), load(out, k)))
    if left:
        products = load_first(a, whole, left, 0.0) * load_first(b, whole, left, 0.0)
        _add_up_to(out, whole, left, scale * products)


@in_place_kernel
def add_product(out: Floats, scale: float, a: Floats, b: Floats) -> None:
    """Add `scale` times A B, for as many columns of A as B has rows, four rows at a time."""
    width, last = b.shape[1], len(a) - 1
    for i in range(0, len(a), 4):
        a0, a1, a2, a3 = a[i], a[min(i + 1, last)], a[min(i + 2, last)], a[min(i + 3, last)]
        for j in range(0, width, WIDTH):
            s0 = s1 = s2 = s3 = copies(0.0)
            for k in range(len(b)):
                values = load_up_to(b, k * width + j, width - j, 0.0)
                s0, s1 = multiply_add(a0[k], values, s0), multiply_add(a1[k], values, s1)
                s2, s3 = multiply_add(a2[k], values, s2), multiply_add(a3[k], values, s3)
            for row in range(i, min(i + 4, len(a))):
                _add_up_to(out, row * width + j, width - j, scale * s0)
                s0, s1, s2 = s1, s2, s3


@in_place_kernel
def add_cross(out: Floats, scale: float, a: Floats, b: Floats, symmetric: bool) -> None:
    """Add `scale` times A B', two by two. A `symmetric` sum is found below the diagonal only."""
    keep_loops_plain()
    width = a.shape[1]
    whole = width - width % WIDTH
    for i in range(0, len(a), 2):
        below = min(i + 1, len(a) - 1)
        a0, a1, top, bottom = a[i], a[below], out[i], out[below]
        for j in range(0, i + 1 if symmetric else len(b), 2):
            left, right = np.uint64(j), np.uint64(min(j + 1, len(b) - 1))
            b0, b1, sums = b[left], b[right], (copies(0.0), copies(0.0), copies(0.0), copies(0.0))
            for k in range(0, whole, WIDTH):
                sums = _add_four(sums, a0, a1, b0, b1, k, WIDTH)
            if whole < width:
                sums = _add_four(sums, a0, a1, b0, b1, whole, width - whole)
            upper = top[left] + scale * total(sums[0]), top[right] + scale * total(sums[1])
            lower = bottom[left] + scale * total(sums[2]), bottom[right] + scale * total(sums[3])
            top[left], top[right] = upper
            bottom[left], bottom[right] = lower
    for i in range(len(a) if symmetric else 0):
        for j in range(i):
            out[j, i] = out[i, j]


@inlined
def _add_four(
    sums: tuple[Lanes, ...], a0: Floats, a1: Floats, b0: Floats, b1: Floats, k: int, count: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    x0, x1 = load_up_to(a0, k, count, 0.0), load_up_to(a1, k, count, 0.0)
    y0, y1 = load_up_to(b0, k, count, 0.0), load_up_to(b1, k, count, 0.0)
    return (
        multiply_add(x0, y0, sums[0]),
        multiply_add(x0, y1, sums[1]),
        multiply_add(x1, y0, sums[2]),
        multiply_add(x1, y1, sums[3]),
    )


@inlined
def store_up_to(array: Floats, start: int, count: int, values: Lanes) -> None:
    if count >= WIDTH:
        store(array, start, values)
    else:
        store_first(array, start, count, values)


@inlined
def _add_up_to(array: Floats, start: int, count: int, values: Lanes) -> None:
    store_up_to(array, start, count, load_up_to(array, start, count, 0.0) + values)
