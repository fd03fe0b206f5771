"""One replicate's value in plain Python and NumPy, for people to look at."""

import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.result import Result
from simstudy.core.values import VOID, Composite, Value
from simstudy.language.elements import Elements
from simstudy.providers.child.arguments import each_row


def plain_value(value: Value) -> Value:
    """The first row of a value. What has no numbers to show gives its description."""
    if isinstance(value, Batch):
        return next(each_row(value, np.zeros(1, np.int64)))
    if isinstance(value, Elements):
        places = value.positions.row(0)
        return [None if np.isnan(at) else plain_value(value.at(Batch([at]))) for at in places]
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
