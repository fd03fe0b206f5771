"""Picking a key from a mapping, which the user's Python may leave out in some replicates."""

from collections.abc import Mapping

import numpy as np

from simstudy.core.arrays import Bools
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError, unknown
from simstudy.core.values import VOID, Composite, Value, row_groups


def pick(mapping: Mapping[str, Value], key: str, what: str, context: Context) -> Value:
    """A row that lacks the key fails with the same words, whichever rows share its batch."""
    lacking = _lacking(mapping[key], context.rows) if key in mapping else True
    if not (failing := lacking & ~context.faults.failed).any():
        return mapping.get(key, VOID)
    absent = {name: _lacking(part, context.rows) for name, part in mapping.items()}
    for rows in row_groups([failing, *absent.values()]):
        if failing[rows[0]]:
            message = unknown(what, key, sorted(n for n in absent if not absent[n][rows[0]]))
            if len(rows) == context.rows:
                raise InputError(message)
            context.fail(np.isin(np.arange(context.rows), rows), message)
    return mapping.get(key, VOID)


def _lacking(part: Value, rows: int) -> Bools:
    if isinstance(part, Batch | Composite):
        return np.broadcast_to(part.absent(), rows)
    if isinstance(part, dict) and part:
        return np.asarray(np.all([_lacking(inner, rows) for inner in part.values()], axis=0))
    return np.zeros(rows, bool)
