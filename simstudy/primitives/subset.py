"""Keeping some elements of each row."""

from collections.abc import Sequence

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.jit.simd.lanes import WIDTH, load, spill_array, store
from simstudy.jit.simd.moves import flag_bits, store_chosen

_PADDING = 1.0  # stray bits could be slow denormals


def compress(values: Batch, keep: Bools, sizes: Ints) -> Batch:
    """Keep the flagged among the first `sizes` elements (or matrix rows) of each row."""
    rows = max(values.rows, len(keep))
    flags, lengths = np.ascontiguousarray(keep), np.empty(rows, np.int64)
    if values.ndim == 1:
        kept = spill_array((rows, *values.shape))
        _compress_values(values.data, flags, sizes, kept, lengths)
    else:
        kept = np.full((rows, *values.shape), _PADDING)
        _compress_rows(values.data, flags, sizes, kept, lengths)
    return values.like(kept, lengths)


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


@in_place_kernel
def _compress_values(data: Floats, keep: Bools, sizes: Ints, kept: Floats, lengths: Ints) -> None:
    """The padding spills into the next row, so `kept` must be a `spill_array`."""
    width = data.shape[1]
    for row in range(len(kept)):
        source, flags = min(row, len(data) - 1), min(row, len(keep) - 1)
        start, first = source * width, flags * keep.shape[1]
        size, count = sizes[min(row, len(sizes) - 1)], 0
        for place in range(0, size - size % WIDTH, WIDTH):
            values, bits = load(data, start + place), flag_bits(keep, first + place)
            count += store_chosen(kept, row * width + count, values, bits)
        for place in range(size - size % WIDTH, size):
            value, flag = data[source, np.uint64(place)], keep[flags, np.uint64(place)]
            kept[row, np.uint64(count)] = value  # no branch to mispredict
            count += flag
        lengths[row] = count
        store(kept, row * width + count, _PADDING)
        for place in range(count + WIDTH, width, WIDTH):
            store(kept, row * width + place, _PADDING)


@in_place_kernel
def _compress_rows(data: Floats, keep: Bools, sizes: Ints, kept: Floats, lengths: Ints) -> None:
    for row in range(len(kept)):
        source, flags, count = min(row, len(data) - 1), min(row, len(keep) - 1), 0
        for place in range(sizes[min(row, len(sizes) - 1)]):
            for column in range(data.shape[2]):
                kept[row, count, column] = data[source, place, column]
            count += keep[flags, place]
        lengths[row] = count
