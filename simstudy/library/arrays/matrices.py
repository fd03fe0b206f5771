"""Making matrices, and reading their elements."""

import math

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import align
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.limits import check_size
from simstudy.core.parameters import Numeric, is_whole
from simstudy.core.registry import register


@register("helper", "flatten(column_stack([x, y]))")
def flatten(x: Batch) -> Batch:
    """The elements of a matrix as one vector, row after row. `flatten(X.T)` goes by column."""
    if x.ndim == 1:
        return x
    lengths = None if x.lengths is None else x.lengths * math.prod(x.shape[1:])
    return x.like(x.data.reshape(x.rows, math.prod(x.shape)), lengths)


@register("helper", "diag(x[:3])")
def diag(x: Numeric, *, context: Context) -> Batch:
    """The diagonal of a square matrix, or the square matrix that has a vector as its diagonal.

    `diag(ones(k))` is the identity matrix.
    """
    if x.ndim == 0:
        raise InputError("x must be a vector or a matrix. The identity matrix is diag(ones(k))")
    if x.ndim == 2:
        return x.like(square(x, "x", context).data.diagonal(axis1=1, axis2=2))
    x = x.require_regular()
    check_size(float(x.shape[0]) ** 2)
    return Batch(np.where(np.eye(x.shape[0], dtype=bool), x.data[:, np.newaxis], 0.0))


@register("helper", "outer(x, y[:3])")
def outer(x: Numeric, y: Numeric) -> Batch:
    """The matrix that has `x[i] * y[j]` in row i and column j."""
    if x.ndim != 1 or y.ndim != 1:
        raise InputError(f"x and y must be vectors, not {x.noun} and {y.noun}")
    y = y.require_regular()
    check_size(float(x.shape[0]) * y.shape[0])
    products = x.data[:, :, np.newaxis] * y.data[:, np.newaxis]
    return Batch(products, None if x.lengths is None else np.resize(x.lengths, len(products)))


@register("helper", "at(column_stack([x, y]), arange(n), hit)")
def at(matrix: Batch, rows: Numeric, columns: Numeric, *, context: Context) -> Batch:
    """The elements at pairs of positions: `matrix[rows[i], columns[i]]` for each i.

    Positions count from 0, or from the end if negative, and a missing one gives a missing value.
    `matrix[rows, columns]` would give every combination.
    """
    if matrix.ndim != 2 or rows.ndim > 1 or columns.ndim > 1:
        raise InputError("it takes a matrix, and two positions or vectors of positions")
    arrays, lengths = align([rows, columns], context)
    count = max(matrix.rows, *map(len, arrays))
    shape = count, *np.broadcast_shapes(*(array.shape[1:] for array in arrays))
    lengths = None if lengths is None else np.resize(lengths, count)
    down, across = (np.broadcast_to(array, shape) for array in arrays)
    height, width = matrix.sizes.reshape(-1, *(1,) * (len(shape) - 1)), matrix.shape[1]
    inside = _within(down, height) & _within(across, width)
    outside = Batch(down, lengths).any_in_row(~inside & ~np.isnan(down + across))
    context.reject(outside, "a position is not a whole number within the matrix")
    places = np.where(inside, _from_start(down, height) * width + _from_start(across, width), 0)
    if not matrix.footprint:
        return matrix.like(np.full(shape, np.nan), lengths)
    flat = places.astype(np.int64).reshape(count, math.prod(shape[1:]))
    picked = np.take_along_axis(flatten(matrix).data, flat, axis=1).reshape(shape)
    return matrix.like(np.where(inside, picked, np.nan), lengths)


def square(matrix: Batch, name: str, context: Context) -> Batch:
    """A square matrix without padding. Where its number of rows varies, other shapes fail."""
    message = f"{name} must be a square matrix, such as [[1, 0.5], [0.5, 1]]"
    size = matrix.shape[-1] if matrix.ndim == 2 else 0
    if not size or (matrix.lengths is None and matrix.shape[0] != size):
        raise InputError(message)
    return with_length(matrix, size, message, context)


def with_length(values: Batch, length: int, message: str, context: Context) -> Batch:
    """A ragged batch as a regular one. Rows of another length are rejected with the message."""
    if values.lengths is None:
        return values
    context.reject(values.lengths != length, message)
    data = np.full((values.rows, length, *values.shape[1:]), np.nan)
    data[:, : values.shape[0]] = values.data[:, :length]
    return Batch(data)


def _from_start(positions: Floats, size: Ints | int) -> Floats:
    nearest = np.rint(positions)
    return np.where(nearest < 0, nearest + size, nearest)


def _within(positions: Floats, size: Ints | int) -> Bools:
    nearest = np.rint(positions)
    return is_whole(positions) & (nearest >= -size) & (nearest < size)
