"""The covariance Psi of one level's effects of each factor, as Lambda Lambda'.

Psi has a row for each random column, and is 0 between columns of different terms. Its free entries
are listed in `pairs`. The search runs over the same entries of Lambda, without bounds. A variance
of 0 or a correlation of 1 is then an ordinary minimum, at which a diagonal entry of Lambda is 0.
"""

import math

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.dense import (
    add_multiple,
    dot,
    int_vector,
    inverse_lower,
    multiply,
    product,
    transposed,
    vector,
    zeros,
)

SINGULAR = 1e-4  # a diagonal entry of Lambda, for standardized columns; the limit of lme4


@kernel
def standardize(columns: Floats, term: Ints) -> Floats:
    """Make the columns of each term orthogonal, with mean squares of 1. They are rows here.

    Returns the lower triangle that turns the new columns into the old.
    """
    keep_loops_plain()
    basis, size = zeros(len(columns), len(columns)), columns.shape[1]
    for a in range(len(columns)):
        column = columns[a]
        for b in range(a):
            if term[a] == term[b]:
                basis[a, b] = dot(column, columns[b]) / size
                add_multiple(column, -basis[a, b], columns[b])
        basis[a, a] = math.sqrt(dot(column, column) / size)
        multiply(column, 1 / basis[a, a])
    return basis


@in_place_kernel
def first_lost(basis: Floats, tolerance: float) -> int:
    """The first column that adds no more than this share of its length to those before, or -1."""
    for a in range(len(basis)):
        if not basis[a, a] > tolerance * math.sqrt(dot(basis[a], basis[a])):
            return a
    return -1


@kernel
def factor_of(theta: Floats, pairs: Ints, size: int) -> Floats:
    """Lambda, from its free entries."""
    keep_loops_plain()
    factor = zeros(size, size)
    for k in range(len(pairs)):
        factor[pairs[k, 0], pairs[k, 1]] = theta[k]
    return factor


@kernel
def pivoted(psi: Floats, pairs: Ints, floor: float, own_scale: Floats) -> tuple[Floats, bool]:
    """The free entries of Psi's Cholesky factor, with the largest variances first.

    Any zeros then come last, where they cannot trap the search. Each pair is turned to that order,
    and the truth value says if any was. Diagonal entries are at least `floor` times `own_scale`.
    `psi` is overwritten.
    """
    keep_loops_plain()
    size = len(psi)
    factor, rank = zeros(size, size), int_vector(size)
    for step in range(1, size + 1):
        b = -1
        for a in range(size):
            if rank[a] == 0 and (b < 0 or psi[a, a] > psi[b, b]):
                b = a
        factor[b, b] = math.sqrt(max(psi[b, b], (floor * own_scale[b]) ** 2))
        rank[b] = step
        for a in range(size):
            if rank[a] == 0:
                most = math.sqrt(max(psi[a, a], 0.0))
                factor[a, b] = min(max(psi[a, b] / factor[b, b], -most), most)
        for a in range(size):
            for j in range(size):
                psi[a, j] -= factor[a, b] * factor[j, b]
    theta, turned = vector(len(pairs)), False
    for k in range(len(pairs)):
        if rank[pairs[k, 0]] < rank[pairs[k, 1]]:
            pairs[k, 0], pairs[k, 1], turned = pairs[k, 1], pairs[k, 0], True
        theta[k] = factor[pairs[k, 0], pairs[k, 1]]
    return theta, turned


@in_place_kernel
def is_singular(theta: Floats, pairs: Ints) -> bool:
    singular = False
    for k in range(len(pairs)):
        singular |= pairs[k, 0] == pairs[k, 1] and abs(theta[k]) < SINGULAR
    return singular


@kernel
def given_factor(theta: Floats, pairs: Ints, basis: Floats) -> Floats:
    """Lambda for the columns before `standardize`, with exact zeros where the fit is singular."""
    keep_loops_plain()
    factor = factor_of(theta, pairs, len(basis))
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        if abs(factor[b, b]) < SINGULAR and abs(factor[a, b]) < SINGULAR:
            factor[a, b] = 0.0
    return product(transposed(inverse_lower(basis)), factor)


@in_place_kernel
def fill_scales(factor: Floats, pairs: Ints, own_scale: Floats, scale: Floats) -> None:
    """A sensible step for each entry of Lambda: its row's SD, or `own_scale` if that is small."""
    keep_loops_plain()
    for k in range(len(pairs)):
        a = pairs[k, 0]
        scale[k] = math.sqrt(dot(factor[a], factor[a]) + own_scale[a] ** 2)
