import numpy as np

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate


def on(text, **data):
    """An expression's value on one data set, where it must succeed."""
    value, faults = evaluate(text, {name: Batch.shared(v) for name, v in data.items()})
    assert faults.errors is None, faults.errors
    return value


def failure(text, **data):
    errors = evaluate(text, {name: Batch.shared(v) for name, v in data.items()}).faults.errors
    return "" if errors is None else errors[0]


def numbers(value, field=None):
    """The first row of a value, or of its field, as a flat array."""
    if field is not None:
        value = value[field] if isinstance(value, dict) else value.field(field)
    return np.ravel(value.row(0))
