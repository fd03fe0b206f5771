"""Lining up batches element by element, as NumPy would in one replicate."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.limits import check_size


def align(
    batches: Sequence[Batch], context: Context, read: Callable[[Batch], Any] = attrgetter("data")
) -> tuple[list[Floats], Ints | None]:
    """Give arrays that broadcast against each other, and their lengths if any is ragged.

    A row whose vectors differ in length fails.
    """
    ndim = max(batch.ndim for batch in batches)
    if ndim == 2:  # a vector runs along the columns, which are never ragged
        batches = [batch.require_regular() if batch.ndim == 1 else batch for batch in batches]
    arrays = [
        read(batch).reshape(batch.rows, *(1,) * (ndim - batch.ndim), *batch.shape)
        for batch in batches
    ]
    lengths = None
    if any(batch.lengths is not None for batch in batches):
        lengths = common_lengths([batch for batch in batches if batch.ndim == ndim], context)
        width = min(batch.shape[0] for batch in batches if batch.ndim == ndim)
        arrays = [array[:, :width] for array in arrays]
        if len(lengths) < (rows := max(map(len, arrays))):
            lengths = lengths.repeat(rows)
    if len({array.shape[1:] for array in arrays} - {(1,) * ndim}) > 1:
        _check_shapes(arrays, batches)
    return arrays, lengths


def common_lengths(batches: Sequence[Batch], context: Context) -> Ints:
    """The length that paired vectors share in each row. Where they do not, the row fails."""
    if all(batch.lengths is None for batch in batches):
        if len({batch.shape[0] for batch in batches}) > 1:
            raise InputError(_mismatch(batches))
        return np.full(max(batch.rows for batch in batches), batches[0].shape[0])
    lengths = batches[0].sizes
    for batch in batches[1:]:
        context.fail(batch.sizes != lengths, "the vectors differ in length")
        lengths = np.minimum(lengths, batch.sizes)
    rows = max(batch.rows for batch in batches)
    return lengths if len(lengths) == rows else lengths.repeat(rows)


def elementwise(
    function: Callable[..., ArrayLike], *batches: Batch, context: Context, kind: Kind = Kind.NUMBER
) -> Batch:
    """Apply a NumPy-style function to the aligned values of the batches."""
    arrays, lengths = align(batches, context)
    return Batch(function(*arrays), lengths, kind)


def _check_shapes(arrays: Sequence[Floats], batches: Sequence[Batch]) -> None:
    try:
        shape = np.broadcast_shapes(*(array.shape[1:] for array in arrays))
    except ValueError:
        raise InputError(_mismatch(batches)) from None
    check_size(np.prod(shape, dtype=float))


def _mismatch(batches: Sequence[Batch]) -> str:
    sizes = [" by ".join(map(str, batch.shape)) for batch in batches if batch.ndim]
    return f"the sizes {' and '.join(sizes)} do not match"
