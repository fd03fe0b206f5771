"""The same small matrix operation in all clusters at once.

A *stack* holds a matrix with q rows for each of m clusters. It has a row for each column of those,
in which entry `a * m + i` belongs to row a of cluster i. Empty clusters pad m to whole lanes.
"""

import math

from simstudy.core.arrays import Floats
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel
from simstudy.jit.simd.lanes import WIDTH, copies, if_less, load, multiply_add, sqrt, store

_LOST_PIVOT = 1e-13  # of its diagonal entry


@in_place_kernel
def add_cross_each(out: Floats, a: Floats, b: Floats) -> None:
    """Add A B' to each cluster's square matrix."""
    keep_loops_plain()
    q, width = out.shape
    m = width // q
    for j in range(q):
        for row in range(q):
            for i in range(0, m, WIDTH):
                sums = load(out, j * width + row * m + i)
                for k in range(len(a)):
                    start = k * width + i
                    sums = multiply_add(load(a, start + row * m), load(b, start + j * m), sums)
                store(out, j * width + row * m + i, sums)


@in_place_kernel
def multiply_each(square: Floats, a: Floats, out: Floats) -> None:
    """Set each cluster's `out` to its square matrix times its A."""
    keep_loops_plain()
    q, width = square.shape
    m = width // q
    for j in range(len(a)):
        for row in range(q):
            for i in range(0, m, WIDTH):
                sums = copies(0.0)
                for k in range(q):
                    entry = load(square, k * width + row * m + i)
                    sums = multiply_add(entry, load(a, j * width + k * m + i), sums)
                store(out, j * width + row * m + i, sums)


@in_place_kernel
def whiten_each(square: Floats, a: Floats, out: Floats) -> None:
    """Set `out` to L^-1 A, where L L' is the square matrix. That is overwritten with L.

    A row whose pivot is lost, as in a cluster with fewer observations than effects, becomes 0.
    """
    keep_loops_plain()
    q, width = square.shape
    m = width // q
    for row in range(q):
        for i in range(0, m, WIDTH):
            diagonal = pivot = load(square, row * width + row * m + i)
            for k in range(row):
                entry = load(square, k * width + row * m + i)
                pivot = pivot - entry * entry
            inverse = if_less(_LOST_PIVOT * diagonal, pivot, 1.0 / sqrt(pivot), 0.0)
            for j in range(row, q):
                rest = load(square, row * width + j * m + i)
                for k in range(row):
                    start = k * width + i
                    rest = rest - load(square, start + row * m) * load(square, start + j * m)
                store(square, row * width + j * m + i, rest * inverse)
            for j in range(len(a)):
                rest = load(a, j * width + row * m + i)
                for k in range(row):
                    entry = load(square, k * width + row * m + i)
                    rest = rest - entry * load(out, j * width + k * m + i)
                store(out, j * width + row * m + i, rest * inverse)


@in_place_kernel
def log_determinants(lower: Floats) -> float:
    """The sum of log |L L'| over the clusters, where no diagonal entry of L is below 1."""
    keep_loops_plain()
    m, logs, running = lower.shape[1] // len(lower), 0.0, 1.0
    for row in range(len(lower)):
        for i in range(row * m, (row + 1) * m):
            running *= lower[row, i]
            if running > 1e150:
                logs, running = logs + math.log(running), 1.0
    return 2 * (logs + math.log(running))
