"""Functions that make, join and rearrange vectors, under NumPy's names."""

from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_VALUES, check_size
from simstudy.core.parameters import COUNT, FINITE, WHOLE, Labels, Number, Numeric, Vector, is_whole
from simstudy.core.registry import register
from simstudy.core.values import as_batch
from simstudy.jit.kernel import kernel
from simstudy.language.elements import Elements
from simstudy.library.arrays.elementwise import counted_kind
from simstudy.primitives.ranks import ranks
from simstudy.primitives.sorting import sorted_rows
from simstudy.primitives.subset import compress

Count = Annotated[Number, COUNT]
Finite = Annotated[Numeric, FINITE]
Whole = Annotated[Numeric, WHOLE]


@register("helper", "arange(n)")
def arange(
    start: Finite, stop: Finite | None = None, step: Finite | None = None, *, context: Context
) -> Batch:
    """Numbers from `start` in steps of `step` (1), up to but without `stop`.

    `arange(n)` is 0, 1, ..., n - 1. A value that is `stop` but for rounding is left out.
    """
    if stop is None:
        start, stop = Batch.shared(0), start
    start, stop, step = same_kind([start, stop, Batch.shared(1) if step is None else step])
    if start.ndim or stop.ndim or step.ndim:
        raise InputError("start, stop and step must be single numbers")
    context.reject(step.data == 0, "step must not be 0")
    steps = (stop.data - start.data) / step.data
    counts = np.where(is_whole(steps), steps, np.ceil(steps))
    sizes = _sizes(np.maximum(counts, 0), bool(context.varying), context)
    data = start.spread(len(sizes)).data[:, np.newaxis] + step.data[:, np.newaxis] * np.arange(
        sizes.max()
    )
    return Batch(data, _lengths(sizes, bool(context.varying)), counted_kind(start))


@register("helper", "range(n)")
def range_(
    start: Whole, stop: Whole | None = None, step: Whole | None = None, *, context: Context
) -> Batch:
    """As `arange`, for whole numbers: `[... for i in range(k)]` has `k` elements."""
    return arange(start, stop, step, context=context)


@register("helper", "linspace(0, 1, n)")
def linspace(start: Number, stop: Number, num: Count, *, context: Context) -> Batch:
    """`num` evenly spaced numbers from `start` to `stop`, both included."""
    varies = "num" in context.varying
    sizes = _sizes(num, varies, context)
    step = (stop - start) / np.maximum(sizes - 1, 1)
    data = start[:, np.newaxis] + step[:, np.newaxis] * np.arange(sizes.max())
    ended = np.flatnonzero(sizes > 1)
    data[ended, sizes[ended] - 1] = stop[ended]
    return Batch(data, _lengths(sizes, varies))


@register("helper", "zeros(n)")
def zeros(n: Count, *, context: Context) -> Batch:
    """A vector of `n` zeros."""
    return _filled(0.0, n, context)


@register("helper", "ones(n)")
def ones(n: Count, *, context: Context) -> Batch:
    """A vector of `n` ones."""
    return _filled(1.0, n, context)


def _filled(value: float, counts: Floats, context: Context) -> Batch:
    sizes = _sizes(counts, bool(context.varying), context)
    return Batch(np.full((len(sizes), sizes.max()), value), _lengths(sizes, bool(context.varying)))


@register("helper", "repeat(x, 2)")
def repeat(x: Batch, repeats: Annotated[Numeric, COUNT], *, context: Context) -> Batch:
    """Repeat each element: `repeat([0, 1], 2)` is 0, 0, 1, 1.

    `repeats` is one count, or a count for each element, as in `repeat(["a", "b"], [n1, n2])`.
    """
    x, varies = _as_vector(x, "x"), "repeats" in context.varying or x.lengths is not None
    if not varies and repeats.data.shape == (1,):
        return x.like(x.data.repeat(_copies(x, repeats.data), axis=1))
    if repeats.ndim == 0:
        sizes = x.sizes
        counts = np.rint(repeats.data)[:, np.newaxis]
        totals = sizes * counts[:, 0]
    else:
        sizes = common_lengths([x, _as_vector(repeats, "repeats")], context)
        counts = np.rint(repeats.data)
        totals = np.sum(np.where(np.arange(repeats.shape[0]) < sizes[:, np.newaxis], counts, 0), 1)
        varies |= repeats.lengths is not None
    totals = _sizes(totals, varies, context)
    rows = max(x.rows, len(totals))
    repeated = np.ones((rows, totals.max()))
    _repeat(x.data, sizes, counts, totals, repeated)
    return x.like(repeated, _lengths(np.resize(totals, rows), varies))


@register("helper", "tile(x, 2)")
def tile(x: Batch, reps: Count, *, context: Context) -> Batch:
    """Repeat the whole vector: `tile([0, 1], 2)` is 0, 1, 0, 1."""
    x, varies = _as_vector(x, "x"), "reps" in context.varying or x.lengths is not None
    if not varies and (reps == reps[0]).all():
        return x.like(np.tile(x.data, _copies(x, reps)))
    totals = _sizes(x.sizes * np.rint(reps), varies, context)
    tiled = np.ones((len(totals), totals.max()))
    _tile(x.data, x.sizes, totals, tiled)
    return x.like(tiled, _lengths(totals, varies))


@register("helper", "concatenate([x, y])")
def concatenate(parts: Elements | list[Batch] | Batch) -> Batch:
    """Join a list of vectors and single values end to end, or the rows of matrices."""
    if isinstance(parts, Elements | Batch):
        return _end_to_end(Elements.of(parts, 1))
    if not parts:
        raise InputError("the list to join is empty")
    parts = same_kind([_as_vector(part, "a part") if part.ndim == 0 else part for part in parts])
    if len({part.shape[1:] for part in parts}) > 1:
        raise InputError("matrices can be joined only to matrices with as many columns")
    rows, per_element = max(part.rows for part in parts), int(np.prod(parts[0].shape[1:]))
    width = sum(part.shape[0] for part in parts)
    check_size(width * per_element)
    if all(part.lengths is None for part in parts):
        arrays = [np.broadcast_to(part.data, (rows, *part.shape)) for part in parts]
        return parts[0].like(np.concatenate(arrays, axis=1))
    joined, ends = np.ones((rows, width * per_element)), np.zeros(rows, np.int64)
    for part in parts:
        flat = part.data.reshape(part.rows, part.shape[0] * per_element)
        _append(flat, part.sizes * per_element, joined, ends)
    return parts[0].like(joined.reshape(rows, width, *parts[0].shape[1:]), ends // per_element)


def _end_to_end(listed: Elements) -> Batch:
    """Join the elements of a list comprehension, whose number may differ between rows."""
    positions, items = listed.positions, as_batch(listed.items).spread(listed.count)
    items = _as_vector(items, "a part") if items.ndim == 0 else items
    used = np.arange(positions.shape[0]) < positions.sizes[:, np.newaxis]
    places = np.nan_to_num(positions.data).astype(np.int64).clip(0, max(0, listed.count - 1))
    sizes = np.zeros(used.shape, np.int64)
    sizes[used] = items.sizes[places[used]]
    totals = sizes.sum(axis=1)
    check_size(totals.max() * int(np.prod(items.shape[1:])))
    joined = np.ones((positions.rows, totals.max(), *items.shape[1:]))
    present = np.arange(items.shape[0]) < sizes[used][:, np.newaxis]
    joined[np.arange(totals.max()) < totals[:, np.newaxis]] = items.data[places[used]][present]
    is_ragged = positions.lengths is not None or items.lengths is not None
    return items.like(joined, totals if is_ragged else None)


@register("helper", "column_stack([x, y])")
def column_stack(columns: list[Numeric], *, context: Context) -> Batch:
    """Put a list of vectors and matrices side by side. A single number fills its column."""
    columns = same_kind(columns) if columns else []
    shaped = [column for column in columns if column.ndim]
    if not shaped:
        raise InputError("the list of columns must hold a vector or a matrix")
    sizes = common_lengths(shaped, context)
    rows, height = max(part.rows for part in columns), min(part.shape[0] for part in shaped)
    blocks = [part.data.reshape(part.rows, *(*part.shape, 1, 1)[:2]) for part in columns]
    check_size(height * sum(block.shape[2] for block in blocks))
    arrays = [
        np.broadcast_to(block[:, : max(height, 1)], (rows, height, block.shape[2]))
        for block in blocks
    ]
    ragged = any(part.lengths is not None for part in shaped)
    return columns[0].like(np.concatenate(arrays, 2), np.resize(sizes, rows) if ragged else None)


@register("helper", "sort(x)")
def sort(x: Labels) -> Batch:
    """The elements in rising order, text by its characters' codes, and missing values last."""
    if x.kind is Kind.TEXT:
        x = x.recoded(tuple(sorted(x.levels)))
    # -0 becomes 0, since the order of the two depends on how the batch is sorted.
    return x.like(sorted_rows(x).data + 0.0, x.lengths)


@register("helper", "rank(x)")
def rank(x: Vector) -> Batch:
    """The ranks from 1. Ties share their average, and a missing value has a missing rank."""
    return ranks(x).values


@register("helper", "unique(group)")
def unique(x: Labels, *, context: Context) -> Batch:
    """The distinct elements in rising order, with at most one missing value, which comes last."""
    ordered = sort(x)
    earlier, later = ordered.data[:, :-1], ordered.data[:, 1:]
    fresh = np.ones(ordered.data.shape, bool)
    fresh[:, 1:] = (later != earlier) & ~np.isnan(earlier)
    distinct = compress(ordered, fresh, ordered.sizes)
    lengths = _lengths(distinct.sizes, bool(context.varying))
    return distinct.like(distinct.data[:, : distinct.sizes.max()], lengths)


def _as_vector(values: Batch, name: str) -> Batch:
    if values.ndim > 1:
        raise InputError(f"{name} must be a single value or a vector, not {values.noun}")
    return values.like(values.data[:, np.newaxis]) if values.ndim == 0 else values


def _copies(x: Batch, counts: Floats) -> int:
    """The number of copies that all rows ask for."""
    check_size(x.shape[0] * counts[0])
    return round(counts[0]) if x.shape[0] else 0


def _sizes(counts: Floats | Ints, varies: bool, context: Context) -> Ints:
    """Check the lengths of vectors before they are made. A row that fails gets none."""
    if not varies:
        check_size(float(np.max(counts, initial=0, where=~np.isnan(counts))))
    context.fail(np.isnan(counts), "the length is missing")
    context.fail(counts > MAX_VALUES, f"the length is past the limit of {MAX_VALUES:,}")
    usable = (counts >= 0) & (counts <= MAX_VALUES)
    if varies:  # a row that failed earlier may ask for any length
        usable = usable & ~context.faults.failed
    return np.rint(np.where(usable, counts, 0)).astype(np.int64)


def _lengths(sizes: Ints, varies: bool) -> Ints | None:
    """A length that can vary makes a batch ragged even where these rows agree in it."""
    return sizes if varies or (sizes != sizes[0]).any() else None


@kernel
def _repeat(data: Floats, sizes: Ints, counts: Floats, totals: Ints, repeated: Floats) -> None:
    for row in range(len(repeated)):
        values, times = data[min(row, len(data) - 1)], counts[min(row, len(counts) - 1)]
        total, start = totals[min(row, len(totals) - 1)], 0
        for place in range(sizes[min(row, len(sizes) - 1)] if total else 0):
            count = times[min(place, len(times) - 1)]
            stop = start + int(min(count, total - start)) if count > 0 else start
            for target in range(start, stop):
                repeated[row, np.uint64(target)] = values[place]
            start = stop


@kernel
def _tile(data: Floats, sizes: Ints, totals: Ints, tiled: Floats) -> None:
    for row in range(len(tiled)):
        source = min(row, len(data) - 1)
        for start in range(0, totals[row], max(sizes[source], 1)):
            for place in range(sizes[source]):
                tiled[row, np.uint64(start + place)] = data[source, place]


@kernel
def _append(data: Floats, sizes: Ints, joined: Floats, ends: Ints) -> None:
    for row in range(len(joined)):
        source, start = min(row, len(data) - 1), ends[row]
        for place in range(sizes[source]):
            joined[row, np.uint64(start + place)] = data[source, place]
        ends[row] += sizes[source]
