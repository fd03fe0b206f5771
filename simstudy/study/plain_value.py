"""One replicate's value in plain Python and NumPy, for people to look at."""

import numpy as np

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.result import Result
from simstudy.core.values import VOID, Composite, Value


def plain_value(value: Value) -> Value:
    """The first row of a value. What has no numbers to show gives its description."""
    if isinstance(value, Batch):
        array = _plain_array(value)
        return array if array.ndim else array.item()
    if isinstance(value, Result):
        return {name: float(value[name][0]) for name in value.fields}
    if isinstance(value, Composite):
        try:
            return plain_value(dict(value.targets()))
        except InputError:
            return value.noun
    if isinstance(value, dict):
        return {key: plain_value(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return [plain_value(part) for part in value]
    return None if value is VOID else value


def _plain_array(batch: Batch) -> np.ndarray[tuple[int, ...], np.dtype[np.generic]]:
    values = batch.row(0)
    if batch.kind is Kind.TEXT:
        words = np.array([*batch.levels, None], object)
        return np.asarray(words[np.nan_to_num(values, nan=-1).astype(np.int64)], object)
    exact = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    if batch.kind is Kind.NUMBER or not exact:
        return values
    return values.astype(bool if batch.kind is Kind.TRUTH else np.int64)
