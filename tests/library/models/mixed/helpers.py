import numpy as np

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate
from tests.library.models.helpers import on


def columns_of(frame):
    return {
        name: np.asarray(values, None if values.dtype.kind in "biuf" else str)
        for name, values in frame.items()
    }


def call_of(case, options=""):
    """The expression that fits a case of `designs`."""
    options += "".join(
        f", {key}={name}" for key, name in [("weights", "w"), ("offset", "o")] if name in case.data
    )
    if case.family == "gaussian":
        return f'lmm("{case.formula}", reml={case.reml}{options})'
    options += f', link="{case.link}", quadrature={case.quadrature}'
    return f'glmm("{case.formula}", "{case.family}"{options})'


def fit_of(case, options=""):
    return on(call_of(case, options), **columns_of(case.data))


def with_fit(text, fit):
    """The value of an expression that reads `fit`."""
    value, faults = evaluate(text, {"fit": fit})
    assert faults.errors is None, faults.errors
    return value


def by_rows(text, **data):
    """An expression's value and faults, where lists of vectors are ragged rows."""

    def batch(rows):
        if not isinstance(rows, list):
            return Batch.shared(rows)
        lengths = np.array([len(row) for row in rows])
        return Batch(
            [np.pad(row, (0, lengths.max() - len(row)), constant_values=7) for row in rows], lengths
        )

    values = {name: batch(rows) for name, rows in data.items()}
    return evaluate(text, values, max(value.rows for value in values.values()))
