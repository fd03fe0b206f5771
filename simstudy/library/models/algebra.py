"""Linear algebra on one replicate's small problem, for the kernels of the models.

The columns of a design are the first rows of a `work` array. Each is padded with zeros up to
`span`, a multiple of the SIMD width, so that no loop needs an ending of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    copies,
    load,
    load_first,
    multiply_add,
    store,
    total,
    work_array,
)
from simstudy.library.models.columns import column_values

RANK_TOLERANCE = 1e-7  # of a column's length; the rule of R's lm
_LEAST_PIVOT = 1e-13  # of the diagonal entry
_SQUARED_RESOLUTION = 1e-11**2  # of a step, against the solution


class Workspace(NamedTuple):
    """The arrays in which a kernel fits one replicate after another, for a design of p columns.

    Attributes
    ----------
    work
        A row for each orthonormal column, and then the model's own rows.
    lower
        The lower triangle that turns those columns into the design's.
    information, factor
        The information with the score in row p, and its Cholesky factor.
    sums
        Room for intermediate sums.
    solution, step
        The p coefficients of the orthonormal columns, and their next change.
    """

    work: Floats
    lower: Floats
    information: Floats
    factor: Floats
    sums: Floats
    solution: Floats
    step: Floats


def workspace(terms: int, further_rows: int, width: int) -> Workspace:
    matrices, vectors = np.zeros((4, terms + 3, terms + 1)), np.zeros((2, terms))
    return Workspace(work_array(terms + further_rows, width), *matrices, *vectors)


@inlined
def span_of(size: int) -> int:
    """`size` rounded up to a multiple of the SIMD width."""
    return (size + WIDTH - 1) // WIDTH * WIDTH


@inlined
def copy_in(source: Floats, start: int, size: int, work: Floats, target: int) -> None:
    """Copy `size` values from a flat position of `source` to a row of `work`, and pad them."""
    for place in range(0, size, WIDTH):
        values = load_first(source, start + place, size - place, 0.0)
        store(work, target * work.shape[1] + place, values)


@inlined
def copy_scaled(
    source: Floats, start: int, size: int, work: Floats, scale: int, target: int
) -> None:
    """As `copy_in`, and multiply by the row `scale`."""
    for place in range(0, size, WIDTH):
        values = load_first(source, start + place, size - place, 0.0)
        scales = load(work, scale * work.shape[1] + place)
        store(work, target * work.shape[1] + place, values * scales)


@in_place_kernel
def products(work: Floats, span: int, one: int, by: int, count: int, out: Floats, row: int) -> None:
    """Set `out[row, k]` to the sum of `work[one] * work[by] * work[k]`, for `k` below `count`."""
    stride, last = work.shape[1], count - 1
    for k in range(0, count, 4):  # four at a time share their loads; past the end, one repeats
        k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        sum0 = sum1 = sum2 = sum3 = copies(0.0)
        for place in range(0, span, WIDTH):
            factor = load(work, one * stride + place) * load(work, by * stride + place)
            sum0 = multiply_add(factor, load(work, k * stride + place), sum0)
            sum1 = multiply_add(factor, load(work, k1 * stride + place), sum1)
            sum2 = multiply_add(factor, load(work, k2 * stride + place), sum2)
            sum3 = multiply_add(factor, load(work, k3 * stride + place), sum3)
        out[row, k], out[row, k1] = total(sum0), total(sum1)
        out[row, k2], out[row, k3] = total(sum2), total(sum3)


@in_place_kernel
def combine(
    work: Floats, span: int, factors: Floats, count: int, base: int, scale: float, target: int
) -> None:
    """Set `work[target]` to `scale * work[base]` plus the first `count` rows times `factors`."""
    stride, last = work.shape[1], max(count - 1, 0)
    for k in range(0, last + 1, 4):
        k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        f0, f1 = factors[k] if k < count else 0.0, factors[k1] if k + 1 < count else 0.0
        f2, f3 = factors[k2] if k + 2 < count else 0.0, factors[k3] if k + 3 < count else 0.0
        for place in range(0, span, WIDTH):
            sums = scale * load(work, base * stride + place)
            sums = multiply_add(f0, load(work, k * stride + place), sums)
            sums = multiply_add(f1, load(work, k1 * stride + place), sums)
            sums = multiply_add(f2, load(work, k2 * stride + place), sums)
            sums = multiply_add(f3, load(work, k3 * stride + place), sums)
            store(work, target * stride + place, sums)
        base, scale = target, 1.0


@in_place_kernel
def orthonormalize(
    work: Floats, span: int, column: int, ones: int, lower: Floats, sums: Floats, factors: Floats
) -> float:
    """Make a column orthonormal to those before it, and give the share of its length that is left.

    `lower[column]` becomes its coordinates in the new columns. This is Gram and Schmidt's method,
    repeated where most of the column cancels: twice is enough (Giraud et al. 2005).
    """
    keep_loops_plain()
    for k in range(column + 1):
        lower[column, k] = 0.0
    whole = left = 0.0
    for repeat in range(3):
        products(work, span, column, ones, column + 1, sums, column)
        left = before = sums[column, column]
        whole = whole if repeat else before
        for k in range(column):
            lower[column, k] += sums[column, k]
            left -= sums[column, k] * sums[column, k]
        settled = left > 0.1 * before
        scale = 1 / math.sqrt(left) if settled else 1.0
        for k in range(column):
            factors[k] = -scale * sums[column, k]
        combine(work, span, factors, column, column, scale, column)
        if settled:
            break
        left = 0.0
    lower[column, column] = math.sqrt(left)
    return math.sqrt(left / whole)


@in_place_kernel
def orthonormalize_design(
    places: Ints, ready: int, row: int, size: int, room: Workspace, ones: int, scale: int
) -> int:
    """Copy a replicate's design into `room`, times the row `scale`, and orthonormalize it.

    The first `ready` columns are there already. Give 0, or `-1 - k` if column `k` is collinear.
    """
    keep_loops_plain()
    work, span = room.work, span_of(size)
    for column in range(ready, len(places)):
        copy_scaled(column_values(places, column, row, size), 0, size, work, scale, column)
        share = orthonormalize(work, span, column, ones, room.lower, room.sums, room.step)
        if not share > RANK_TOLERANCE:
            return -1 - column
    return 0


@in_place_kernel
def newton_step(
    information: Floats, factor: Floats, solution: Floats, step: Floats, settled: float
) -> tuple[float, bool]:
    """Solve for the step, and give its length and whether its square is below `settled`.

    `information` is a lower triangle with the score in the row below it, and `factor` becomes its
    Cholesky factor. A pivot that is lost in rounding is raised, and the step is then not the last.
    """
    keep_loops_plain()
    size, sound = len(step), True
    for i in range(size):
        step[i] = information[size, i]
        for j in range(i + 1):
            rest = information[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest / factor[j, j]
            else:
                least = _LEAST_PIVOT * information[i, i]
                sound &= rest > least
                factor[i, i] = math.sqrt(max(rest, least, 1e-300))
    forward_substitute(factor, size, step)
    back_substitute(factor, size, step)
    square = 0.0
    for i in range(size):
        square += step[i] * step[i]
        settled += _SQUARED_RESOLUTION * solution[i] * solution[i]
    return math.sqrt(square), sound and square < settled


@inlined
def forward_substitute(lower: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with L^-1 times it, for the leading `size` rows of a lower triangle L."""
    for i in range(size):
        rest = vector[i]
        for k in range(i):
            rest -= lower[i, k] * vector[k]
        vector[i] = rest * (1 / lower[i, i])  # this division need not wait for the sum


@inlined
def back_substitute(lower: Floats, size: int, vector: Floats) -> None:
    """As `forward_substitute`, with the transpose of L."""
    for i in range(size - 1, -1, -1):
        rest = vector[i]
        for k in range(i + 1, size):
            rest -= lower[k, i] * vector[k]
        vector[i] = rest * (1 / lower[i, i])


@in_place_kernel
def write_fit(
    lower: Floats, factor: Floats, solution: Floats, coef: Floats, cov_factor: Floats
) -> None:
    """Turn a fit in orthonormal columns into coefficients, and a factor of their covariance.

    `lower` holds the design's coordinates, and `factor` the information's Cholesky factor.
    """
    keep_loops_plain()
    size = len(coef)
    for i in range(size):
        coef[i] = solution[i]
    back_substitute(lower, size, coef)
    for j in range(size):
        for i in range(size):
            solution[i] = 1.0 if i == j else 0.0
        back_substitute(factor, j + 1, solution)
        back_substitute(lower, j + 1, solution)
        for i in range(size):
            cov_factor[i, j] = solution[i]
