"""Keeping some elements of each row."""

from collections.abc import Sequence

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.kernel import kernel


def compress(values: Batch, keep: Bools, sizes: Ints) -> Batch:
    """Keep the flagged among the first `sizes` elements (or matrix rows) of each row."""
    rows = max(values.rows, len(keep))
    # Stray bits in the padding could be slow denormals.
    kept, flags = np.ones((rows, *values.shape)), np.ascontiguousarray(keep)
    fill = _compress_values if values.ndim == 1 else _compress_rows
    return values.like(kept, fill(values.data, flags, sizes, kept))


def complete(vectors: Sequence[Batch], context: Context) -> list[Batch]:
    """Drop the elements that are missing in any of some paired vectors (or matrices)."""
    sizes = common_lengths(vectors, context)
    regular = all(vector.lengths is None for vector in vectors)
    if not any(vector.derived(has_missing) for vector in vectors):
        if regular or len(vectors) == 1:
            return list(vectors)
        return [vector.like(vector.spread(len(sizes)).data, sizes) for vector in vectors]
    width = min(vector.shape[0] for vector in vectors)
    keep = np.ones((len(sizes), width), bool)
    for vector in vectors:
        missing = np.isnan(vector.data[:, :width])
        keep &= ~(missing if vector.ndim == 1 else missing.any(axis=2))
    return [compress(vector, keep, sizes) for vector in vectors]


def has_missing(values: Batch) -> bool:
    """Whether any row holds a missing value."""
    per_element = int(np.prod(values.shape[1:]))
    if values.lengths is None:
        return holds_nan(values.data)
    flat = values.data.reshape(values.rows, values.shape[0] * per_element)
    return _has_missing(flat, values.sizes * per_element)


def holds_nan(values: Floats) -> bool:
    return bool(np.isnan(values.min(initial=0)))


@kernel
def _has_missing(data: Floats, sizes: Ints) -> bool:
    missing = False
    for row in range(len(data)):
        values = data[row]
        for place in range(sizes[row]):
            missing |= values[place] != values[place]
        if missing:
            break
    return missing


@kernel
def _compress_values(data: Floats, keep: Bools, sizes: Ints, kept: Floats) -> Ints:
    lengths = np.empty(len(kept), np.int64)
    for row in range(len(kept)):
        source, flags = np.uint64(min(row, len(data) - 1)), np.uint64(min(row, len(keep) - 1))
        count = np.uint64(0)
        for place in range(np.uint64(sizes[min(row, len(sizes) - 1)])):
            value, flag = data[source, place], keep[flags, place]
            kept[row, count] = value  # no branch to mispredict
            count += np.uint64(flag)
        lengths[row] = count
    return lengths


@kernel
def _compress_rows(data: Floats, keep: Bools, sizes: Ints, kept: Floats) -> Ints:
    lengths = np.empty(len(kept), np.int64)
    for row in range(len(kept)):
        source, flags, count = min(row, len(data) - 1), min(row, len(keep) - 1), 0
        for place in range(sizes[min(row, len(sizes) - 1)]):
            for column in range(data.shape[2]):
                kept[row, count, column] = data[source, place, column]
            count += keep[flags, place]
        lengths[row] = count
    return lengths
