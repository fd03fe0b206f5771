"""Fields, keys, positions, masks and slices."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.core.limits import check_size
from simstudy.core.parameters import is_whole
from simstudy.core.repeated import prefixes
from simstudy.core.result import Result
from simstudy.core.values import VOID, Composite, Value, as_batch, is_matrix_list, noun_of
from simstudy.jit.kernel import kernel
from simstudy.language.elements import Elements, PartlyFailed, read_whole, with_errors
from simstudy.language.keys import pick
from simstudy.language.operators import numeric
from simstudy.language.signature import single_text
from simstudy.primitives.flags import Flags, flags_of
from simstudy.primitives.subset import compress


@dataclass(frozen=True, eq=False)
class Slice(Composite):
    start: Value
    stop: Value
    step: Value

    @property
    def bounds(self) -> list[Batch | None]:
        parts = (self.start, self.stop, self.step)
        return [None if part is None else numeric(part, "a slice") for part in parts]


def field(name: str, value: Value, context: Context) -> Value:
    if isinstance(value, Elements):
        return _of_each(value, lambda items, own: field(name, items, own), context)
    value = read_whole(value, context.faults)
    if isinstance(value, Composite):
        _withdraw_unrelated_warnings(value, name, context)
        return value.field(name)
    if isinstance(value, dict):
        return pick(value, name, "field", context)
    if name == "T" and (matrix := as_batch(value)).ndim == 2:
        return matrix.like(matrix.require_regular().data.swapaxes(1, 2))
    advice = f". If {name} is a function, write {name}(...)" if isinstance(value, Batch) else ""
    raise InputError(f"{noun_of(value)} has no field {name!r}{advice}")


def index(value: Value, *indices: Value, context: Context) -> Value:
    """`value[indices]`. The context numbers the value 0 and the indices from 1."""
    if isinstance(value, Elements):
        return _index_elements(value, indices, context)
    if isinstance(value, PartlyFailed):
        return _index_partly_failed(value, indices, context)
    if isinstance(value, Composite | dict):
        if len(indices) > 1 or (key := single_text(indices[0])) is None or "1" in context.varying:
            raise InputError(f'{noun_of(value)} is indexed by a name in quotes, as in fit["x"]')
        _withdraw_unrelated_warnings(value, key, context)
        return pick(value, key, "key", context) if isinstance(value, dict) else value.item(key)
    if isinstance(value, tuple) and len(indices) == 1 and _is_fixed_number(indices[0], context):
        positions = Batch.shared(np.arange(len(value)))
        return value[int(_along(positions, indices[0], False, context).data[0])]
    if isinstance(value, tuple) and not is_matrix_list(value):
        raise InputError("this list can only be indexed by a fixed position")
    batch = as_batch(value)
    if len(indices) > batch.ndim:
        raise InputError(f"{noun_of(value)} cannot take {len(indices)} index(es)")
    if len(indices) == 2:
        batch = _columns(batch, indices[1], "2" in context.varying, context)
    return _along(batch, indices[0], "1" in context.varying, context)


def _withdraw_unrelated_warnings(value: Value, name: str, context: Context) -> None:
    if isinstance(value, Result) and (openings := value.warnings_unrelated_to(name)):
        context.faults.withdraw_warnings(openings)


def _of_each(
    listed: Elements, select: Callable[[Value, Context], Value], context: Context
) -> Value:
    """A field or a key of every element. One that lacks it fails."""
    if listed.items is VOID:
        return listed
    if isinstance(listed.items, Batch):
        raise InputError("a list of vectors has no fields, and is indexed by position")
    own = Faults(listed.count)
    items, positions = select(listed.items, replace(context, faults=own)), listed.positions
    if own.errors is not None:
        places = np.nan_to_num(positions.data).astype(np.int64).clip(0, listed.count - 1)
        used = np.arange(positions.shape[0]) < positions.sizes[:, np.newaxis]
        earlier = getattr(positions, "errors", np.array(None))
        errors = np.where(earlier.astype(bool) | ~used, earlier, own.errors[places])
        positions = with_errors(positions, errors)
    return replace(listed, positions=positions).holding(items)


def _index_elements(listed: Elements, indices: tuple[Value, ...], context: Context) -> Value:
    if len(indices) > 1:
        raise InputError("a list takes one index. Write list[i][j]")
    if single_text(indices[0]) is not None:
        return _of_each(listed, lambda items, own: index(items, *indices, context=own), context)
    positions = index(listed.positions, *indices, context=context)
    if positions.ndim > 1:
        raise InputError("a list cannot be indexed by a matrix")
    missing = np.isnan(positions.data)
    if isinstance(positions, PartlyFailed):
        missing &= ~positions.errors.astype(bool)
    context.fail(positions.any_in_row(missing), "the index is missing")
    return listed.at(positions)


def _index_partly_failed(
    value: PartlyFailed, indices: tuple[Value, ...], context: Context
) -> Value:
    picked = index(value.plain, *indices, context=context)
    numbered = np.arange(value.errors.size).reshape(value.errors.shape)
    places = index(Batch(numbered, value.lengths), indices[0], context=context)
    errors = np.full(places.data.shape, None)
    known = places.data >= 0
    if places.lengths is not None:
        known[np.arange(places.shape[0]) >= places.lengths[:, np.newaxis]] = False
    errors[known] = value.errors.ravel()[places.data[known].astype(np.int64)]
    if places.ndim == 1:
        return with_errors(picked, np.broadcast_to(errors, picked.data.shape[:2]))
    if errors.any():
        PartlyFailed(places, errors.reshape(places.rows, -1)).fail_rows(context.faults)
    return picked


def _is_fixed_number(value: Value, context: Context) -> bool:
    is_number = isinstance(value, Batch) and value.ndim == 0 and value.rows == 1
    return is_number and "1" not in context.varying


def _columns(matrix: Batch, selector: Value, varies: bool, context: Context) -> Batch:
    positions = Batch.shared(np.arange(matrix.shape[1]))
    picked = _along(positions, selector, varies, context).require_regular()
    columns = np.nan_to_num(picked.data).astype(np.int64)
    context.fail(picked.any_in_row(np.isnan(picked.data)), "a column index is missing")
    if picked.rows == 1:
        return matrix.like(matrix.data.take(columns[0], axis=2), matrix.lengths)
    matrix = matrix.spread(picked.rows)
    data = np.take_along_axis(matrix.data, columns.reshape(picked.rows, 1, -1), axis=2)
    return matrix.like(data if picked.ndim else data[..., 0], matrix.lengths)


def _along(values: Batch, selector: Value, varies: bool, context: Context) -> Batch:
    """Index the first axis of each replicate's value."""
    fixed = not varies and values.lengths is None
    context = replace(context, varying=frozenset() if fixed else frozenset(["index"]))
    if isinstance(selector, Slice):
        return _sliced(values, selector, fixed, context)
    chosen = numeric(selector, "an index")
    if chosen.kind is Kind.TRUTH:
        return _masked(values, flags_of(chosen), fixed, context)
    return _picked(values, chosen, context)


def _masked(values: Batch, mask: Flags, fixed: bool, context: Context) -> Batch:
    if mask.ndim != 1:
        raise InputError(f"a mask must be a vector of truth values, not {mask.noun}")
    sizes = common_lengths([values, mask], context)
    if not mask.is_complete:  # as in R, a missing flag selects a missing value
        width = min(values.shape[0], mask.shape[0])
        missing = (mask.surely != mask.possibly)[:, :width]
        if values.ndim == 2:
            missing = missing[..., np.newaxis]
        values = values.like(np.where(missing, np.nan, values.data[:, :width]))
    if fixed and mask.rows == 1:
        return values.like(values.data.take(np.flatnonzero(mask.row(0)), axis=1))
    return compress(values, mask.possibly, sizes)


def _sliced(values: Batch, selector: Slice, fixed: bool, context: Context) -> Batch:
    bounds = selector.bounds
    for bound in filter(None, bounds):
        if bound.ndim:
            raise InputError(f"the bounds of a slice must be numbers, not {bound.noun}")
        if not _is_exactly_whole(bound.data):
            context.reject(~is_whole(bound.data), "the bounds of a slice must be whole numbers")
    start, stop, steps = (None if b is None else _whole(b.data) for b in bounds)
    step = 1 if steps is None else int(steps[0])
    if step == 0 or (steps is not None and (steps != step).any()):
        raise InputError("the step of a slice must be one fixed number other than 0")
    sizes = values.sizes[:1] if values.lengths is None else values.lengths
    if start is None and stop is not None and step == 1 and not (fixed and len(stop) == 1):
        counts = np.minimum(stop, sizes) if stop.min() >= 0 else _ends(start, stop, 1, sizes)[1]
        return prefixes(values, counts)
    first, last = _ends(start, stop, step, sizes)
    counts = np.maximum(0, -((first - last) // step))
    if fixed and len(counts) == 1:
        return values.like(values.data[:, first[0] :: step][:, : counts[0]])
    positions = np.broadcast_to(first, len(counts))[:, np.newaxis] + step * np.arange(counts.max())
    return _picked(values, Batch(positions, counts), context)


def _ends(start: Ints | None, stop: Ints | None, step: int, sizes: Ints) -> tuple[Ints, Ints]:
    """What `slice.indices` gives, for each row's size."""
    low, high = (np.zeros_like(sizes), sizes) if step > 0 else (-np.ones_like(sizes), sizes - 1)

    def place(bound: Ints | None, default: Ints) -> Ints:
        if bound is None:
            return default
        return np.clip(np.where(bound < 0, bound + sizes, bound), low, high)

    if step > 0:
        return place(start, low), place(stop, high)
    return place(start, high), place(stop, low)


def _is_exactly_whole(values: Floats) -> bool:
    """The usual case, which is quick to see."""
    return bool((values.astype(np.int32) == values).all())


def _whole(values: Floats) -> Ints:
    if _is_exactly_whole(values):
        return values.astype(np.int64)
    return np.asarray(np.rint(np.nan_to_num(values).clip(-1e15, 1e15)), np.int64)


def _picked(values: Batch, positions: Batch, context: Context) -> Batch:
    if positions.ndim + values.ndim > 3:
        raise InputError("a matrix cannot be indexed by a matrix")
    rows = max(values.rows, positions.rows)
    per_element, per_position = (int(np.prod(b.shape[1:])) for b in (values, positions))
    wanted = positions.data.reshape(positions.rows, positions.data.size // positions.rows)
    check_size(wanted.shape[1] * per_element)
    counts = positions.sizes * per_position if positions.ndim else np.ones(1, np.int64)
    if (common := _common_places(values, positions)) is not None:
        return values.like(values.data.take(common, axis=1))
    source = values.data.reshape(values.rows, values.shape[0], per_element)
    picked = np.empty((rows, wanted.shape[1], per_element))
    refused = _gather(source, values.sizes, wanted, counts, picked)
    if (bad := ~np.isnan(refused)).any():
        message = "an index is not a whole number within the vector"
        if not context.varying:
            size = values.shape[0]
            place = f"among 0 to {size - 1}" if size else "in the vector, which is empty"
            message = f"index {refused[bad][0]:g} is not {place}"
        context.reject(bad, message)
    lengths = None if positions.lengths is None else np.broadcast_to(positions.sizes, rows).copy()
    return values.like(picked.reshape(rows, *positions.shape, *values.shape[1:]), lengths)


def _common_places(values: Batch, positions: Batch) -> Ints | None:
    """Plain positions that all rows share, as in `effects[cluster]`, which need one check."""
    if positions.rows > 1 or values.lengths is not None or positions.lengths is not None:
        return None
    wanted = positions.data[0]
    plain = (wanted >= 0) & (wanted < values.shape[0]) & (wanted == np.rint(wanted))
    return wanted.astype(np.int64) if plain.all() else None


@kernel
def _gather(source: Floats, sizes: Ints, wanted: Floats, counts: Ints, picked: Floats) -> Floats:
    """Fill `picked`, and give a position that each row could not use, or else nan."""
    refused = np.empty(len(picked))
    for row in range(len(picked)):
        own, positions = min(row, len(source) - 1), min(row, len(wanted) - 1)
        size, count = sizes[own], counts[min(row, len(counts) - 1)]
        refused[row] = np.nan
        for place in range(picked.shape[1]):
            position = wanted[positions, place] if place < count else np.nan
            nearest = np.rint(position)
            if -size <= nearest < size and abs(position - nearest) <= 1e-9:
                at = int(nearest) + size * (nearest < 0)
                for column in range(source.shape[2]):
                    picked[row, place, column] = source[own, at, column]
            else:
                for column in range(source.shape[2]):
                    picked[row, place, column] = np.nan
                if position == position:
                    refused[row] = position
    return refused
