"""Projecting a response onto the columns of a design."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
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
)
from simstudy.library.arrays.linear_algebra import upper_factors
from simstudy.library.models.algebra import (
    Workspace,
    copy_in,
    copy_scaled,
    orthonormalize,
    orthonormalize_design,
    products,
    span_of,
    workspace,
    write_fit,
)
from simstudy.library.models.columns import Columns
from simstudy.library.models.observations import FITTED
from simstudy.primitives.matrices import row_products, sum_of_squares, transposed

#: In place of a sandwich's power of leverage: the inverse of X'WX alone, or times the variance
BREAD, CLASSIC = -1, -2

_LEAST_VARIANCE = 1e-13  # of the classic one: below this, only rounding keeps it from 0

# The rows of `work` after the design's columns
_RESIDUAL, _ONES, _SCALE = range(3)


class Projection(NamedTuple):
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


class _Data(NamedTuple):
    places: Ints
    shared: int  # leading columns that are the same in all rows
    y: Floats
    scales: Floats
    sizes: Ints


def project(
    design: Columns, y: Floats, scales: Floats | None, sizes: Ints, power: int
) -> Projection:
    """Regress `scales * y` on `scales * design`.

    The meat divides each squared residual by `(1 - leverage) ** power`. `BREAD` and `CLASSIC`
    ask for none.
    """
    rows, terms = len(y), len(design)
    coef, bread = np.full((rows, terms), np.nan), np.full((rows, terms, terms), np.nan)
    length, share, leverage = np.full((3, rows), np.nan)
    found = Projection(coef, bread, length, share, leverage, np.full(rows, FITTED))
    meat = np.full((0 if power < 0 else rows, terms, terms), np.nan)
    scales = np.ones((1, design.width)) if scales is None else scales
    data = _Data(design.places, design.shared if len(scales) == 1 else 0, y, scales, sizes)
    room = workspace(terms, _SCALE + 1, design.width)
    room.work[terms + _ONES] = 1
    np.fill_diagonal(room.factor, 1)  # the information of orthonormal columns
    _fit(data, power, room, found, meat)
    if power >= 0:
        return found._replace(cov_factor=sandwich_factor(bread, meat, length**2 / sizes))
    if power == CLASSIC:
        bread *= residual_sd(length, sizes - terms)[:, np.newaxis, np.newaxis]
    return found


def residual_sd(length: Floats, df: Ints) -> Floats:
    return length / np.sqrt(np.where(df > 0, df, np.nan))


def sandwich_factor(bread: Floats, meat: Floats, dispersion: Floats) -> Floats:
    """`meat` sums the outer products of the scores, in coordinates in which X'WX is 1.

    A term gets zeros if its variance is lost beside the classic one, which has this `dispersion`.
    """
    factor = row_products(bread, transposed(upper_factors(Batch(meat))))
    classic = dispersion[:, np.newaxis] * sum_of_squares(bread, 2)
    factor[sum_of_squares(factor, 2) < _LEAST_VARIANCE * classic] = 0
    return factor


@in_place_kernel
def _fit(data: _Data, power: int, room: Workspace, found: Projection, meat: Floats) -> None:
    """Fill `found` and `meat` by orthonormalizing [X y], whose last column leaves the residuals."""
    places, y, scales, status = data.places, data.y, data.scales, found.status
    work, lower, sums = room.work, room.lower, room.sums
    terms, width = len(places), y.shape[1]
    ones, scale, prepared = terms + _ONES, terms + _SCALE, -1
    for row in range(len(y)):
        size, span = data.sizes[row], span_of(data.sizes[row])
        if len(scales) > 1 or size != prepared:
            copy_in(scales, min(row, len(scales) - 1) * width, size, work, scale)
        ready = data.shared if size == prepared else 0
        status[row] = orthonormalize_design(places, ready, row, size, room, ones, scale)
        prepared = size if status[row] == FITTED else -1
        if status[row] != FITTED:
            continue
        copy_scaled(y, row * width, size, work, scale, terms)
        found.share[row] = orthonormalize(work, span, terms, ones, lower, sums, room.step)
        found.length[row] = length = lower[terms, terms]
        if not math.isfinite(lower[terms, 0]):
            status[row] = -1
            continue
        write_fit(lower, room.factor, lower[terms], found.coef[row], found.cov_factor[row])
        if power >= 0:
            found.leverage[row] = _square_residuals(work, span, terms, length, power)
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
