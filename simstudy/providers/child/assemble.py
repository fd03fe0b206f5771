"""From the plain returns of many replicates to one value for their batch."""

import pickle
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import MixedValues
from simstudy.core.originals import with_originals
from simstudy.core.values import Value
from simstudy.providers.child.messages import Opaque, Returned, ReturnForm
from simstudy.providers.child.returns import FLOATS, Native, Pickled, is_missing
from simstudy.providers.child.shapes import Shape

_ABSENT = ...
_FORMS = {int: ReturnForm.WHOLE, type(None): ReturnForm.NONE, type(_ABSENT): ReturnForm.ABSENT}
_NOUNS = {
    float: "a number",
    np.float64: "a number",
    int: "a number",
    bool: "a truth value",
    str: "text",
    np.ndarray: "an array",
    dict: "a dict",
    tuple: "a list of several things",
    Pickled: "an object",
}
_KINDS = {"b": Kind.TRUTH, "i": Kind.WHOLE, "u": Kind.WHOLE, "f": Kind.NUMBER}


def assemble(returns: Sequence[Any], places: Iterable[int], rows: int, shape: Shape) -> Value:
    """Join what a function gave in ascending `places`, noting its shape. Nothing gives `None`."""
    if len(returns) < rows:
        by_row = dict(zip(places, returns, strict=True))
        returns = list(map(by_row.get, range(rows)))
    return None if all(part is None for part in returns) else _joined("its return", returns, shape)


def _joined(label: str, parts: Sequence[Any], shape: Shape) -> Value:
    types = set(map(type, parts))
    if Native in types:
        return _natives(label, parts, shape)
    if types <= FLOATS or types == {int}:
        numbers = Batch(np.array(parts, float))
        if not np.isnan(numbers.data).all():
            shape.require(label, {_NOUNS[float]})
        return Returned(numbers, np.full(len(parts), ReturnForm.WHOLE)) if int in types else numbers
    given = parts
    if types - {bool, int, str, dict, np.ndarray}:
        given = [None if part is _ABSENT or is_missing(part) else part for part in parts]
    value = _without_gaps(label, given, shape)
    if isinstance(value, Opaque):
        for row in np.flatnonzero(~value.pickles.astype(bool)).tolist():
            value.pickles[row] = None if parts[row] is _ABSENT else pickle.dumps(parts[row])
    if isinstance(value, Batch) and (given is not parts or value.kind is Kind.NUMBER):
        forms = np.fromiter(map(_form, parts), np.int64, len(parts))
        return Returned(value, forms) if forms.any() else value
    return value


def _natives(label: str, parts: Sequence[Any], shape: Shape) -> Value:
    natives = [part if type(part) is Native else Native(part) for part in parts]
    value = _joined(label, [native.value for native in natives], shape)
    if isinstance(value, Batch) and value.ndim:
        value = _typed(label, value, natives, shape)
    originals = np.array([native.original for native in natives], object)
    can_keep = isinstance(value, Batch | dict) and any(originals)
    return with_originals(value, originals) if can_keep else value


def _typed(label: str, batch: Batch, natives: Sequence[Native], shape: Shape) -> Batch:
    if batch.kind is Kind.TEXT:
        orders = {native.levels for native in natives} - {()}
        return batch.recoded(_joint_order(label, orders, batch.levels)) if orders else batch
    filled = np.flatnonzero(batch.any_in_row(~np.isnan(batch.data))).tolist()
    truths = {natives[row].is_truth for row in filled}
    shape.require(f"each element of {label}", {_NOUNS[bool if t else float] for t in truths})
    is_truth = any(truths or (native.is_truth for native in natives))
    return Batch(batch.data, batch.lengths, Kind.TRUTH) if is_truth else batch


def _joint_order(label: str, orders: set[tuple[str, ...]], words: Iterable[str]) -> tuple[str, ...]:
    """Levels that keep the order of each row's own, and so its reference level in a model."""
    sorter = TopologicalSorter({word: set[str]() for word in words})
    for order in sorted(orders):
        sorter.add(order[0])
        for earlier, later in pairwise(order):
            sorter.add(later, earlier)
    try:
        return tuple(sorter.static_order())
    except CycleError:
        raise MixedValues(f"{label} has its levels in other orders in other replicates") from None


def _form(part: Any) -> ReturnForm:
    if type(part) is np.ndarray:
        return ReturnForm.WHOLE if part.dtype.kind in "iu" else ReturnForm.USUAL
    if type(part) in FLOATS:
        return ReturnForm.USUAL if part == part else ReturnForm.NAN
    return _FORMS.get(type(part), ReturnForm.USUAL)


def _without_gaps(label: str, parts: Sequence[Any], shape: Shape) -> Value:
    """Join parts among which `None` is the only way to be missing."""
    types = set(map(type, parts)) - {type(None)}
    shape.require(label, {_NOUNS[each] for each in types})
    if dict in types:
        dicts = [part or {} for part in parts]
        return {
            key: _joined(f"{label}[{key!r}]", [part.get(key, _ABSENT) for part in dicts], shape)
            for key in dict.fromkeys(chain.from_iterable(dicts))
        }
    if tuple in types:
        return _tuples(label, parts, shape)
    if np.ndarray in types:
        return _arrays(label, parts, shape)
    if Pickled in types:
        pickles = np.array([part and part.content for part in parts], object)
        first = next(filter(None, parts))
        return Opaque(pickles, first.type_name, first.language)
    if str in types:
        return _text(np.array(parts, object))
    return Batch(np.array(parts, float), kind=Kind.TRUTH if bool in types else Kind.NUMBER)


def _tuples(label: str, parts: Sequence[Any], shape: Shape) -> tuple[Value, ...]:
    sizes = {len(part) for part in parts if part is not None}
    shape.require(label, {f"a list of {size} things" for size in sizes}, in_detail=True)
    return tuple(
        _joined(f"{label}[{place}]", [part and part[place] for part in parts], shape)
        for place in range(sizes.pop())
    )


def _arrays(label: str, parts: Sequence[Any], shape: Shape) -> Batch:
    """Always ragged, since the lengths in other batches may differ."""
    given = [part for part in parts if part is not None]
    filled = [part for part in given if len(part)]  # an empty array fits any form
    telling = filled or given[:1]
    forms = {(part.shape[1:], _KINDS.get(part.dtype.kind, Kind.TEXT)) for part in telling}
    if filled:
        shape.require(label, {_array_noun(*form) for form in forms}, in_detail=True)
    kinds = {kind for _, kind in forms}
    lengths = np.array([1 if part is None else len(part) for part in parts])
    size = (len(parts), lengths.max(), *telling[0].shape[1:])
    data = np.full(size, None if Kind.TEXT in kinds else np.nan)
    for row, part in enumerate(parts):
        if part is not None and len(part):
            data[row, : len(part)] = part
    kind = kinds.pop() if len(kinds) == 1 else Kind.NUMBER
    batch = _text(data) if kind is Kind.TEXT else Batch(data, kind=kind)
    return batch.like(batch.data, lengths)


def _array_noun(columns: tuple[int, ...], kind: Kind) -> str:
    shape = f"a {columns[0]}-column matrix" if columns else "a vector"
    return f"{shape} of { {Kind.TEXT: 'text', Kind.TRUTH: 'truth values'}.get(kind, 'numbers') }"


def _text(words: NDArray[np.object_]) -> Batch:
    flat = words.ravel().tolist()
    levels = tuple(sorted({word for word in flat if isinstance(word, str)}))
    code_of = {word: code for code, word in enumerate(levels)}
    codes = np.array([code_of.get(word) for word in flat], float)
    return Batch(codes.reshape(words.shape), None, Kind.TEXT, levels)
