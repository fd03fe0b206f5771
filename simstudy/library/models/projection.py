"""Projecting a response onto the columns of a design."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    copies,
    greatest,
    if_less,
    load,
    multiply_add,
    store,
    work_array,
)
from simstudy.library.distributions.multivariate import upper_roots
from simstudy.library.models.algebra import (
    copy_in,
    copy_scaled,
    load_design,
    orthonormalize,
    products,
    span_of,
    write_fit,
)
from simstudy.library.models.columns import Columns
from simstudy.library.models.normal_equations import CLASSIC, MOST_TERMS, solve_normal_equations
from simstudy.library.models.observations import FITTED
from simstudy.primitives.matrices import row_products, transposed

# The rows of `work` after the design's columns
_RESIDUAL, _ONES, _SCALE = range(3)


@dataclass(frozen=True, eq=False)
class Projection:
    """The solution of each row's least-squares problem.

    Attributes
    ----------
    cov_factor
        A factor of the inverse of X'WX, of the classic covariance or of the sandwich, as asked.
    length, share
        The length of the residuals, and that as a share of the response's.
    leverage
        The highest of any observation, where the meat is corrected for it.
    """

    coef: Floats
    cov_factor: Floats
    length: Floats
    share: Floats
    leverage: Floats
    status: Ints


def project(
    design: Columns, y: Floats, scales: Floats | None, sizes: Ints, power: int
) -> Projection:
    """Regress `scales * y` on `scales * design`.

    The meat divides each squared residual by `(1 - leverage) ** power`. `BREAD` and `CLASSIC`
    ask for none.
    """
    rows, terms = len(y), len(design)
    coef, cov_factor = np.empty((rows, terms)), np.empty((rows, terms, terms))
    numbers, status, solved = np.empty((3, rows)), np.full(rows, FITTED), np.zeros(rows, bool)
    outputs = coef, cov_factor, numbers
    if terms <= MOST_TERMS:
        columns, factors = (*design.checked(), y), () if scales is None else (scales,)
        solved = solve_normal_equations(columns, factors, sizes, power, outputs)
    if not solved.all():
        scales = np.ones((1, design.width)) if scales is None else scales
        _orthogonalize(design, y, scales, sizes, power, outputs, solved, status)
    return Projection(coef, cov_factor, numbers[0], numbers[1], numbers[2], status)


def _orthogonalize(
    design: Columns,
    y: Floats,
    scales: Floats,
    sizes: Ints,
    power: int,
    outputs: tuple[Floats, Floats, Floats],
    solved: Bools,
    status: Ints,
) -> None:
    """Fill in the other rows by a slower method, which also finds what is wrong with them."""
    (coef, cov_factor, numbers), rows, terms = outputs, np.flatnonzero(~solved), len(design)
    coef[rows] = cov_factor[rows] = numbers[:, rows] = np.nan
    meat = np.full((0 if power < 0 else len(rows), terms, terms), np.nan)
    work, small = work_array(terms + _SCALE + 1, design.width), np.zeros((4, terms + 1, terms + 1))
    work[terms + _ONES], small[2] = 1, np.eye(terms + 1)
    shared, filled = design.shared if len(scales) == 1 else 0, (coef, cov_factor, meat, numbers)
    _fit(design.places, shared, y, scales, sizes, rows, power, work, small, filled, status)
    if power >= 0:
        cov_factor[rows] = sandwich_factor(cov_factor[rows], meat)
    elif power == CLASSIC:
        cov_factor[rows] *= residual_sd(numbers[0, rows], sizes[rows] - terms)[
            :, np.newaxis, np.newaxis
        ]


def residual_sd(length: Floats, df: Ints) -> Floats:
    return length / np.sqrt(np.where(df > 0, df, np.nan))


def sandwich_factor(bread: Floats, meat: Floats) -> Floats:
    """`meat` sums the outer products of the scores, in coordinates in which X'WX is 1."""
    return row_products(bread, transposed(upper_roots(Batch(meat))))


@in_place_kernel
def _fit(
    places: Ints,
    shared: int,
    y: Floats,
    scales: Floats,
    sizes: Ints,
    rows: Ints,
    power: int,
    work: Floats,
    small: Floats,
    outputs: tuple[Floats, Floats, Floats, Floats],
    status: Ints,
) -> None:
    coef, bread, meat, numbers = outputs
    terms, width = len(places), y.shape[1]
    lower, sums, identity, factors = small[0], small[1], small[2], small[3, 0]
    ones, scale, prepared = terms + _ONES, terms + _SCALE, -1
    for turn in range(len(rows)):
        row = rows[turn]
        size, span = sizes[row], span_of(sizes[row])
        if len(scales) > 1 or size != prepared:
            copy_in(scales, min(row, len(scales) - 1) * width, size, work, scale)
        ready = shared if size == prepared else 0
        status[row] = load_design(places, ready, row, size, work, ones, scale, lower, sums, factors)
        prepared = size if status[row] == FITTED else -1
        if status[row] != FITTED:
            continue
        copy_scaled(y, row * width, size, work, scale, terms)
        numbers[1, row] = orthonormalize(work, span, terms, ones, lower, sums, factors)
        numbers[0, row] = length = lower[terms, terms]
        if not math.isfinite(lower[terms, 0]):
            status[row] = -1
            continue
        write_fit(lower, identity, lower[terms], coef[row], bread[row])
        if power >= 0:
            numbers[2, row] = _square_residuals(work, span, terms, length, power)
            for j in range(terms):
                products(work, span, j, terms, j + 1, sums, j)
                for k in range(j + 1):
                    meat[turn, j, k] = meat[turn, k, j] = sums[j, k]


@inlined
def _square_residuals(work: Floats, span: int, terms: int, length: float, power: int) -> float:
    """Turn the normalized residuals into their weights in the meat. Give the highest leverage."""
    stride, highest = work.shape[1], copies(0.0)
    for place in range(0, span, WIDTH):
        residual, leverage = length * load(work, terms * stride + place), copies(0.0)
        for j in range(terms if power else 0):
            values = load(work, j * stride + place)
            leverage = multiply_add(values, values, leverage)
        highest, rest = if_less(highest, leverage, leverage, highest), 1.0 - leverage
        square = residual * residual / (rest * rest if power == 2 else rest)
        store(work, terms * stride + place, square)
    return float(greatest(highest))
