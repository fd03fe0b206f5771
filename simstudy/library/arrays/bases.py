"""Splines, polynomials and standard scores, whose knots and scales can come from other data."""

import math
from typing import Annotated, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_FORMULA_TERMS, check_size
from simstudy.core.parameters import FINITE, Numeric, Rule
from simstudy.core.registry import Trait, register
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import inlined, kernel
from simstudy.jit.simd.lanes import (
    WIDTH,
    clipped,
    copies,
    if_less,
    load,
    load_up_to,
    multiply_add,
    store,
)
from simstudy.library.models import dense
from simstudy.library.statistics.quantiles import sample_quantiles
from simstudy.primitives.moments import moments, moments_of_present
from simstudy.primitives.subset import complete

_TRAITS = Trait.SPREADS | Trait.CALIBRATED
_LEAST_SHARE = 1e-7  # of a polynomial's length that the lower degrees must leave

ColumnCount: TypeAlias = Annotated[
    int, Rule(f"from 1 to {MAX_FORMULA_TERMS:,}", lambda k: (k >= 1) & (k <= MAX_FORMULA_TERMS))
]
Knots: TypeAlias = Annotated[Numeric, FINITE]


@register("helper", "center(x)", traits=_TRAITS)
def center(x: Numeric, *, reference: Numeric | None = None) -> Batch:
    """`x` less the mean of `reference`, which is `x` by default.

    Missing values are passed over, and each column of a matrix has its own mean.
    """
    return _standardized(x, reference or x, None)


@register("helper", "scale(x)", traits=_TRAITS)
def scale(x: Numeric, *, reference: Numeric | None = None, context: Context) -> Batch:
    """As `center`, and divided by the standard deviation."""
    return _standardized(x, reference or x, context)


@register("helper", "poly(x, 2)", traits=_TRAITS)
def poly(
    x: Numeric,
    degree: ColumnCount = 1,
    *,
    raw: bool = False,
    reference: Numeric | None = None,
    context: Context,
) -> Batch:
    """A matrix of orthonormal polynomials of `x`, from degree 1, as R's `poly`.

    They are orthonormal in `reference`, which is `x` by default. `raw=True` gives plain powers.
    """
    points = _points(x, degree)
    if raw:
        return _at(x, points.data[..., np.newaxis].repeat(degree, axis=2).cumprod(axis=2))
    (known,) = complete([_points(reference or x, degree)], context)
    columns, sound = over_rows(_polynomials, points, known, Batch(moments(known).mean), degree)
    context.fail(sound.data == 0, f"a polynomial of degree {degree} needs more distinct values")
    return _at(x, columns.data)


@register("helper", "bs(x, df=5)", traits=_TRAITS)
def bs(
    x: Numeric,
    df: ColumnCount | None = None,
    knots: Knots | None = None,
    degree: ColumnCount = 3,
    *,
    boundary: Knots | None = None,
    reference: Numeric | None = None,
    context: Context,
) -> Batch:
    """A matrix of B-splines of `x`, without the first, as R's `bs`.

    Give the inner `knots`, or else `df` columns, which put `df - degree` knots at quantiles of
    `reference`. That is `x` by default, and its range is the default `boundary`. Beyond the
    boundary the outer pieces go on.
    """
    breaks = _breaks(reference or x, df, degree, knots, boundary, context)
    return _splines(x, breaks, degree, False)


@register("helper", "ns(x, df=3)", traits=_TRAITS)
def ns(
    x: Numeric,
    df: ColumnCount | None = None,
    knots: Knots | None = None,
    *,
    boundary: Knots | None = None,
    reference: Numeric | None = None,
    context: Context,
) -> Batch:
    """A matrix of natural cubic splines, which are straight beyond the boundary, as R's `ns`.

    The arguments are those of `bs`. `df` columns take `df - 1` knots.
    """
    return _splines(x, _breaks(reference or x, df, 1, knots, boundary, context), 3, True)


def _standardized(x: Batch, reference: Batch, scaling: Context | None) -> Batch:
    if not reference.ndim or (
        (reference.ndim == 2 or x.ndim == 2) and x.shape[-1:] != reference.shape[1:]
    ):
        raise InputError(f"{x.noun} cannot be measured against {reference.noun} of this shape")
    count = math.prod(reference.shape[1:])
    columns = np.moveaxis(reference.data, 1, -1).reshape(reference.rows * count, -1)
    found = moments_of_present(Batch(columns, reference.sizes.repeat(count)))
    shape = (reference.rows, *[1] * (x.ndim - reference.ndim + 1), *reference.shape[1:])
    scores = x.data - found.mean.reshape(shape)
    if scaling is not None:
        sd = np.sqrt(found.variance)
        scaling.fail(~(sd.reshape(-1, count).min(axis=1) > 0), "there is no spread to scale by")
        scores /= sd.reshape(shape)
    return Batch(scores, x.spread(len(scores)).lengths)


def _points(x: Batch, columns: int) -> Batch:
    if x.ndim > 1:
        raise InputError("a spline or polynomial is of one vector, not of a matrix")
    points = x if x.ndim else Batch(x.data[:, np.newaxis])
    check_size(points.shape[0] * columns)
    return points


def _at(x: Batch, basis: Floats) -> Batch:
    """A row of the basis for each element of `x`, or just one for a number."""
    return Batch(basis, x.spread(len(basis)).lengths) if x.ndim else Batch(basis[:, 0])


def _breaks(
    reference: Batch,
    df: int | None,
    least_df: int,
    knots: Batch | None,
    boundary: Batch | None,
    context: Context,
) -> Floats:
    """Each row's lower boundary, inner knots and upper boundary."""
    if df is not None and knots is not None:
        raise InputError("give df or knots, not both")
    if (count := (df or least_df) - least_df) < 0:
        raise InputError(f"df must be at least the degree, {least_df}, not {df}")
    rows = max(given.rows for given in (reference, knots, boundary) if given)
    reference = _points(reference, 1).spread(rows)
    if boundary is not None:
        if (boundary := boundary.require_regular()).shape != (2,):
            raise InputError("boundary must be two numbers, as in [0, 1]")
        inside = (reference.data >= boundary.data[:, :1]) & (reference.data <= boundary.data[:, 1:])
        reference = Batch(np.where(inside, reference.data, np.nan), reference.lengths)
    probabilities = np.linspace(0, 1, count + 2)[np.newaxis]
    breaks = sample_quantiles(complete([reference], context)[0], probabilities)
    if boundary is not None:
        breaks[:, [0, -1]] = boundary.data
    if knots is not None:
        given = knots.require_regular().spread(len(breaks)).data.reshape(len(breaks), -1)
        breaks = np.column_stack([breaks[:, 0], np.sort(given), breaks[:, 1]])
    apart = (breaks[:, 0] < breaks[:, 1]) & (breaks[:, -2] < breaks[:, -1])
    context.fail(~apart, "a spline's knots must lie strictly within its boundary")
    context.fail(np.asarray(np.isinf(breaks).any(axis=1)), "the data hold an infinite value")
    return breaks


def _splines(x: Batch, breaks: Floats, degree: int, natural: bool) -> Batch:
    points = _points(x, breaks.shape[1] + degree)
    knots = np.pad(breaks, [(0, 0), (degree, degree)], "edge")
    return _at(x, over_rows(_spline_basis, points, PerRow(knots), degree, natural).data)


@kernel
def _polynomials(x: Floats, reference: Floats, mean: float, degree: int) -> tuple[Floats, bool]:
    """By the three-term recurrence (Forsythe 1957), run on both vectors end to end."""
    known, size = len(reference), len(reference) + len(x)
    columns, work = np.empty((len(x), degree)), np.zeros((3, size))
    points, before, latest = work[0], work[1], work[2]
    for i in range(known):
        points[i] = reference[i] - mean
    for i in range(len(x)):
        points[known + i] = x[i] - mean
    latest[:] = 1 / math.sqrt(max(known, 1))
    length, sound = 0.0, known > degree
    for column in range(degree):
        for i in range(size):
            before[i] = points[i] * latest[i] - length * before[i]
        middle = dense.dot(before[:known], latest[:known])
        dense.add_multiple(before, -middle, latest)
        earlier, length = length, math.sqrt(dense.dot(before[:known], before[:known]))
        sound &= length > _LEAST_SHARE * math.hypot(middle, earlier)
        before, latest, inverse = latest, before, 1 / length
        for i in range(size):
            latest[i] *= inverse
        for i in range(len(x)):
            columns[i, column] = latest[known + i]
    return columns, sound


@kernel
def _spline_basis(x: Floats, knots: Floats, degree: int, natural: bool) -> Floats:
    """`knots` repeats each boundary `degree` more times."""
    keep_loops_plain()
    count, low, high = len(knots) - degree - 1, knots[0], knots[-1]
    if not natural:
        return _by_point(_b_splines(x, knots, degree, -np.inf, np.inf)[1:])
    values = _b_splines(x, knots, degree, low, high)
    for i in range(len(x)):  # only the two outer splines have a slope at a boundary
        if x[i] < low:
            values[1, i] += 3 * (x[i] - low) / (knots[4] - low)
        elif x[i] > high:
            rise = 3 * (x[i] - high) / (high - knots[count - 1])
            values[count - 1, i] += rise
            values[count - 2, i] -= rise
    axes = dense.zeros(count - 1, count)  # two mirrors, then the combinations without curvature
    _curvature_mirrors(knots, axes)
    for row in range(2, count - 1):
        axes[row, row + 1] = 1.0
        _reflect(axes, 1, row)
        _reflect(axes, 0, row)
    return _by_point(dense.product(axes[2:], values))


@kernel
def _b_splines(x: Floats, knots: Floats, degree: int, low: float, high: float) -> Floats:
    """By de Boor's (1972) recurrence, at `x` clipped to two limits: a row for each spline."""
    keep_loops_plain()
    count, size = len(knots) - degree - 1, len(x)
    values, gains = dense.empty(count, size), dense.zeros(degree + 1, len(knots))
    for order in range(1, degree + 1):
        for j in range(len(knots) - order):
            span = knots[j + order] - knots[j]
            gains[order, j] = 1 / span if span > 0 else 0.0
    work = dense.zeros(len(knots), WIDTH)
    for at in range(0, size, WIDTH):
        points, reached = clipped(load_up_to(x, at, size - at, 0.0), low, high), copies(1.0)
        for j in range(count):  # the outer pieces go on beyond the boundary
            beyond = if_less(points, knots[j + 1], 0.0, 1.0) if j < count - 1 else copies(0.0)
            beyond = copies(1.0) if j < degree else beyond
            store(work, j * WIDTH, reached - beyond)
            reached = beyond
        for order in range(1, degree + 1):
            for j in range(degree - order, count):
                rising = (points - knots[j]) * gains[order, j] * load(work, j * WIDTH)
                falling = (knots[j + order + 1] - points) * gains[order, j + 1]
                store(work, j * WIDTH, multiply_add(falling, load(work, (j + 1) * WIDTH), rising))
        for j in range(count):
            dense.store_up_to(values, j * size + at, size - at, load(work, j * WIDTH))
    return values


@kernel
def _by_point(values: Floats) -> Floats:
    keep_loops_plain()
    columns = dense.empty(values.shape[1], len(values))
    for i in range(values.shape[1]):
        for j in range(len(values)):
            columns[i, j] = values[j, i]
    return columns


@kernel
def _curvature_mirrors(knots: Floats, values: Floats) -> None:
    """Put two of Householder's unit vectors in the first rows, leaving out the first spline.

    They turn the splines' second derivatives at the boundaries onto the next two axes. The other
    axes are then splines without curvature there.
    """
    last = values.shape[1] - 1
    near, far = knots[4] - knots[0], knots[5] - knots[0]
    values[0, 1], values[0, 2] = -1 - near / far, near / far
    near, far = knots[-1] - knots[last], knots[-1] - knots[last - 1]
    values[1, last], values[1, last - 1], values[1, last - 2] = 1.0, -1 - near / far, near / far
    for mirror in range(2):
        axis, squares = mirror + 1, 0.0
        if mirror:
            _reflect(values, 0, 1)
            values[1, 1] = 0.0
        for j in range(last + 1):
            squares += values[mirror, j] ** 2
        length = math.sqrt(squares)
        size = math.sqrt(2 * length * (length + abs(values[mirror, axis])))
        values[mirror, axis] += math.copysign(length, values[mirror, axis])
        for j in range(last + 1):
            values[mirror, j] /= size


@inlined
def _reflect(values: Floats, mirror: int, row: int) -> None:
    along = 0.0
    for j in range(values.shape[1]):
        along += values[mirror, j] * values[row, j]
    for j in range(values.shape[1]):
        values[row, j] -= 2 * along * values[mirror, j]
