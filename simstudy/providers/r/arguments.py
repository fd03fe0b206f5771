"""From the values of expressions to the long vectors that `program/arguments.R` cuts into rows."""

from typing import Any

import numpy as np

from simstudy.core.arrays import Ints, Objects
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.originals import DATA_SET, Original, originals_of
from simstudy.core.values import Composite, Value, as_batch, take
from simstudy.language.elements import Elements
from simstudy.providers.child.messages import Opaque
from simstudy.providers.r.returns import original_in
from simstudy.providers.r.serialization import Strings


def laid_out(value: Value, rows: Ints) -> dict[str, Any]:
    """An argument in some rows of its batch. What all rows share is laid out once."""
    return _layout(take(value, rows), in_data_set=False)


def _layout(value: Value, in_data_set: bool) -> dict[str, Any]:
    if isinstance(value, Opaque):
        return {"form": "null", **_originals(_objects(value))}
    if value is None:
        return {"form": "null"}
    originals = originals_of(value)
    if originals is None:
        return _plain(value, in_data_set)
    if all(original and not original.resampled and original.content for original in originals):
        return {"form": "null", **_originals(originals)}
    if isinstance(value, dict) and all(o and o.content == DATA_SET.content for o in originals):
        return _list(value, is_data_set=True)
    return _plain(value, in_data_set) | _originals(originals)


def _plain(value: Value, in_data_set: bool) -> dict[str, Any]:
    if isinstance(value, dict | tuple):
        return _list(value, is_data_set=False)
    if isinstance(value, Elements):
        items, sizes = value.end_to_end(np.arange(value.positions.rows))
        return {"form": "elements", "items": _layout(items, False), "sizes": sizes}
    return _array(as_batch(value), in_data_set)


def _list(value: dict[str, Value] | tuple[Value, ...], is_data_set: bool) -> dict[str, Any]:
    if isinstance(value, tuple):
        return {"form": "list", "parts": [_layout(part, False) for part in value]}
    return {
        "form": "table" if is_data_set else "list",
        "parts": {key: _layout(part, is_data_set) for key, part in value.items()},
        "absent": {
            key: np.atleast_1d(part.absent())
            for key, part in value.items()
            if isinstance(part, Batch | Composite) and np.any(part.absent())
        },
    }


def _array(batch: Batch, in_data_set: bool) -> dict[str, Any]:
    values = batch.data
    if batch.lengths is not None:
        values = values[np.arange(batch.shape[0]) < batch.lengths[:, np.newaxis]]
    return {
        "form": "array",
        "type": _type(batch, in_data_set),
        "values": values,
        "levels": Strings(batch.levels),
        "sizes": batch.sizes if batch.ndim else None,
        "columns": batch.shape[1] if batch.ndim == 2 else None,
    }


def _type(batch: Batch, in_data_set: bool) -> str:
    """Whole numbers are doubles, as R's own `20` is: its integers overflow at 2 ** 31."""
    if batch.kind is not Kind.TEXT:
        return "truth" if batch.kind is Kind.TRUTH else "number"
    has_own_order = list(batch.levels) != sorted(batch.levels)
    return "factor" if batch.ndim == 1 and (in_data_set or has_own_order) else "text"


def _objects(value: Opaque) -> Objects:
    if value.language != "R":
        raise InputError(f"{value.described} cannot be passed to an R function")
    return np.array([pickled and original_in(pickled) for pickled in value.pickles], object)


def _originals(originals: Objects) -> dict[str, Any]:
    """Each distinct original once, since the resamples of a replicate share theirs."""
    places: dict[Original, int] = {}
    chosen = [places.setdefault(o, len(places) + 1) if o and o.content else 0 for o in originals]
    packages = {package for own in {original.packages for original in places} for package in own}
    return {
        "originals": [original.content for original in places],
        "resampled": np.array([original.resampled for original in places], bool),
        "chosen": np.array(chosen),
        "packages": Strings(sorted(packages)),
    }
