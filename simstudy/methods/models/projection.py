"""Projecting a response onto the columns of a design."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.kernel import inlined, kernel
from simstudy.methods.lanes import WIDTH, copies, greatest, if_less, load, multiply_add, store
from simstudy.methods.models.algebra import (
    copy_in,
    copy_scaled,
    load_design,
    orthonormalize,
    products,
    span_of,
    work_array,
    write_fit,
)
from simstudy.methods.models.columns import Columns
from simstudy.methods.models.sample import FITTED

_NO_MEAT = -1

# The rows of `work` after the design's columns
_RESIDUAL, _ONES, _SCALE = range(3)


@dataclass(frozen=True, eq=False)
class Projection:
    """The solution of each row's least-squares problem.

    Attributes
    ----------
    bread
        A root of the inverse of X'WX.
    length, share
        The length of the residuals, and that as a share of the response's.
    meat
        The sum of the outer products of the scores, in coordinates in which X'WX is 1.
    leverage
        The highest of any observation, where the meat is corrected for it.
    """

    coef: Floats
    bread: Floats
    length: Floats
    share: Floats
    meat: Floats
    leverage: Floats
    status: Ints


def project(
    design: Columns, y: Floats, scales: Floats, sizes: Ints, power: int | None
) -> Projection:
    """Regress `scales * y` on `scales * design`.

    The meat divides each squared residual by `(1 - leverage) ** power`. Without that it is skipped.
    """
    rows, terms = len(y), len(design)
    coef, numbers = np.full((rows, terms), np.nan), np.full((3, rows), np.nan)
    bread = np.full((rows, terms, terms), np.nan)
    meat = np.full((0 if power is None else rows, terms, terms), np.nan)
    status, fixed = np.empty(rows, np.int64), design.fixed and len(scales) == 1
    work, small = work_array(terms + _SCALE + 1, design.width), np.zeros((4, terms + 1, terms + 1))
    work[terms + _ONES], small[2] = 1, np.eye(terms + 1)
    outputs = coef, bread, meat, numbers
    _fit(
        design.places,
        fixed,
        y,
        scales,
        sizes,
        _NO_MEAT if power is None else power,
        work,
        small,
        outputs,
        status,
    )
    return Projection(coef, bread, numbers[0], numbers[1], meat, numbers[2], status)


@kernel
def _fit(
    places: Ints,
    fixed: bool,
    y: Floats,
    scales: Floats,
    sizes: Ints,
    power: int,
    work: Floats,
    small: Floats,
    outputs: tuple[Floats, Floats, Floats, Floats],
    status: Ints,
) -> None:
    coef, bread, meat, numbers = outputs
    terms, width = len(places), y.shape[1]
    lower, sums, identity, factors = small[0], small[1], small[2], small[3, 0]
    ones, scale, prepared, state = terms + _ONES, terms + _SCALE, -1, FITTED
    for row in range(len(y)):
        size, span = sizes[row], span_of(sizes[row])
        if len(scales) > 1 or size != prepared:
            copy_in(scales, min(row, len(scales) - 1) * width, size, work, scale)
        if not fixed or size != prepared:  # a fixed design is prepared only once
            state = load_design(places, row, size, work, ones, scale, lower, sums, factors)
        status[row], prepared = state, size
        if state != FITTED:
            continue
        copy_scaled(y, row * width, size, work, scale, terms)
        numbers[1, row] = orthonormalize(work, span, terms, ones, lower, sums, factors)
        numbers[0, row] = length = lower[terms, terms]
        if not math.isfinite(lower[terms, 0]):
            status[row] = -1
            continue
        write_fit(lower, identity, lower[terms], coef[row], bread[row])
        if power != _NO_MEAT:
            numbers[2, row] = _square_residuals(work, span, terms, length, power)
            for j in range(terms):
                products(work, span, j, terms, j + 1, sums, j)
                for k in range(j + 1):
                    meat[row, j, k] = meat[row, k, j] = sums[j, k]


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
