"""From the values of expressions to what a user's function receives."""

import pickle
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.originals import originals_of, with_originals
from simstudy.core.result import Result
from simstudy.core.values import VOID, Composite, Value, force, noun_of, take
from simstudy.language.elements import Elements
from simstudy.providers.child.messages import Opaque, Returned, ReturnForm, Rng
from simstudy.providers.child.returns import LARGEST_WHOLE
from simstudy.tables.spelling import is_number

_COPIED_AT_ONCE = 2048  # values: rows are handed out as parts of a copy that fits the cache
_LEFT_OUT = object()


def portable(value: Value) -> Value:
    """The value in a form that can be sent: without caches, lazy parts or compiled code."""
    value = force(value)
    return with_originals(_portable(value), originals_of(value))


def _portable(value: Value) -> Value:
    if isinstance(value, Returned):
        return Returned(value, value.forms)
    if isinstance(value, Batch):
        are_numbers = value.label_codes and all(map(is_number, value.levels))
        return value.as_codes() if are_numbers else value.like(value.data, value.lengths)
    if value is None or isinstance(value, str | Opaque | Rng):
        return value
    if value is VOID:
        return Batch([np.nan])
    if isinstance(value, dict):
        return {key: portable(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return tuple(map(portable, value))
    if isinstance(value, Result):
        return {name: value.field(name) for name in value.fields}
    if isinstance(value, Elements) and not _has_fields(value.items):
        return Elements(portable(value.items), value.count, portable(value.positions))
    if _has_fields(value):
        return portable(dict(value.targets()))
    raise InputError(
        f"{noun_of(value)} cannot be passed to one of your functions. Pass numbers instead, "
        "such as a sample from draw(...) or a field like .mean"
    )


def _has_fields(value: Value) -> bool:
    if isinstance(value, Elements):
        return _has_fields(value.items)
    has_targets = isinstance(value, Composite) and type(value).targets is not Composite.targets
    return isinstance(value, dict | Result) or (has_targets and not isinstance(value, Opaque))


def each_row(value: Value, rows: Ints, absent: object = np.nan) -> Iterator[Any]:
    """The value in each of the rows, as an object that shares no memory with any other."""
    if isinstance(value, Returned) and (value.forms > ReturnForm.WHOLE).any():
        gaps: dict[int, object] = {
            ReturnForm.NAN: np.nan,
            ReturnForm.NONE: None,
            ReturnForm.ABSENT: absent,
        }
        forms = np.broadcast_to(take(value.forms, rows), len(rows))
        return map(gaps.get, forms.tolist(), _batch_rows(value, rows))
    if isinstance(value, Batch):
        return _batch_rows(value, rows)
    if isinstance(value, Opaque):
        if value.language != "Python":
            raise InputError(f"{value.described} cannot be passed to a Python function")
        pickles = np.broadcast_to(take(value.pickles, rows), len(rows))
        return (absent if pickled is None else _restore(pickled) for pickled in pickles)
    if isinstance(value, dict):
        parts = together([each_row(part, rows, _LEFT_OUT) for part in value.values()], len(rows))
        pairs = (zip(value, row, strict=True) for row in parts)
        return ({key: part for key, part in row if part is not _LEFT_OUT} for row in pairs)
    if isinstance(value, Elements):
        items, sizes = value.end_to_end(rows)
        found = each_row(items, np.arange(max(1, sizes.sum())))
        return (list(islice(found, size)) for size in sizes.tolist())
    if isinstance(value, tuple):
        return map(list, together([each_row(part, rows) for part in value], len(rows)))
    return repeat(value, len(rows))


def together(columns: Sequence[Iterator[Any]], rows: int) -> Iterator[tuple[Any, ...]]:
    return zip(*columns, strict=True) if columns else repeat((), rows)


def all_rows(value: Value, rows: Ints, varying: bool) -> Any:
    """The value for a vectorized function, in rows that agree in every one of `group_keys`."""
    if isinstance(value, dict):
        return {key: all_rows(part, rows, varying) for key, part in value.items()}
    if isinstance(value, tuple):
        return [all_rows(part, rows, varying) for part in value]
    if isinstance(value, Elements) or (isinstance(value, Opaque) and varying):
        return list(each_row(value, rows))
    if not isinstance(value, Batch) or (value.ndim == 0 and not varying):
        return next(each_row(value, rows[:1]))
    picked = value.take(rows).spread(len(rows))
    return typed_copy(picked, picked.regular().data, bool(exact_rows(picked)[0]))


def group_keys(value: Value, varying: bool) -> Iterator[NDArray[Any]]:
    """What rows must agree in to share a vectorized call: lengths, types and constants."""
    if isinstance(value, dict | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from group_keys(part, varying)
    elif isinstance(value, Opaque) and not varying and len(value.pickles) > 1:
        yield np.array([hash(pickled) for pickled in value.pickles])
    elif isinstance(value, Batch) and value.rows > 1:
        yield exact_rows(value)
        if value.lengths is not None:
            yield value.lengths
        if value.ndim == 0 and not varying:
            yield value.data.view(np.int64)


def _batch_rows(batch: Batch, rows: Ints) -> Iterator[Any]:
    if batch.rows == 1:
        only = _typed_row(batch, 0, bool(exact_rows(batch)[0]))
        copies = repeat(only, len(rows))
        return map(np.ndarray.copy, copies) if batch.ndim else copies
    if len(rows) < batch.rows:
        batch = batch.take(rows)
    exact = exact_rows(batch)
    if exact.any() != exact.all() or (batch.kind is Kind.TEXT and batch.ndim):
        return map(_typed_row, repeat(batch), range(batch.rows), exact.tolist())
    data = (
        typed_copy(batch, batch.data, True) if exact[0] or batch.kind is Kind.TEXT else batch.data
    )
    if batch.ndim == 0:
        scalars: list[Any] = data.tolist()
        return iter(scalars)
    if batch.lengths is None:
        step = 1 + _COPIED_AT_ONCE // max(1, data[0].size)
        return chain.from_iterable(data[at : at + step].copy() for at in range(0, len(data), step))
    return (row[:size].copy() for row, size in zip(data, batch.lengths.tolist(), strict=True))


def exact_rows(batch: Batch) -> Bools:
    """The rows that arrive as integers, truth values or text, for nothing in them is missing.

    Arithmetic on whole numbers counts as whole, though `2 ** -1` is not.
    """
    if isinstance(batch, Returned) and batch.kind is Kind.NUMBER:
        return np.equal(batch.forms, ReturnForm.WHOLE)
    if batch.kind is Kind.NUMBER:
        return np.zeros(batch.rows, bool)
    whole = (np.abs(batch.data) < float(LARGEST_WHOLE)) & (batch.data == np.rint(batch.data))
    return ~batch.any_in_row(~whole)


def _typed_row(batch: Batch, row: int, exact: bool) -> Any:
    if batch.ndim:
        return typed_copy(batch, batch.row(row), exact)
    return typed_copy(batch, batch.data[row : row + 1], exact).item()


def typed_copy(batch: Batch, data: Floats, exact: bool) -> NDArray[Any]:
    """A copy of some of the batch's data, in the type that they stand for."""
    if batch.kind is Kind.TEXT:
        known = (data >= 0) & (data < len(batch.levels))
        words = np.array([*batch.levels, None], object)[np.where(known, data, -1).astype(np.int64)]
        return words.astype(str) if known.all() else words
    if not exact:
        return data.copy()
    with np.errstate(invalid="ignore"):  # padding may hold anything
        return data.astype(bool if batch.kind is Kind.TRUTH else np.int64)


def _restore(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except Exception as error:
        raise InputError(f"an object cannot be passed on, as unpickling fails: {error}") from None
