"""A replicate's value must not depend on the batch that it is computed in."""

import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.core.builtin import builtin_functions
from simstudy.core.registry import EXAMPLE_DATA
from simstudy.core.result import as_results
from simstudy.language.standalone import evaluate

ROWS = 16
DATA = {
    "regular": {"n": "24", **EXAMPLE_DATA},
    "ragged": {"n": "draw(integers(18, 30))", **EXAMPLE_DATA},
    "missing": {
        "n": "24",
        **EXAMPLE_DATA,
        "y": "where(draw(bernoulli(0.02), n), nan, draw(normal(mean=x / 2)))",
    },
}


def rows_of(text, lines, first, rows):
    value, faults = evaluate(text, rows=rows, seed=3, lines=lines, first=first)
    if faults.failed.all():
        return list(faults.errors)
    if isinstance(value, Batch):
        found = [value.row(row).copy() for row in range(rows)]
    else:
        results = as_results(value).values()
        fields = [
            np.broadcast_to(result[name], rows) for result in results for name in result.fields
        ]
        found = list(np.transpose(fields))
    return [faults.errors[row] if faults.failed[row] else found[row] for row in range(rows)]


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("function", builtin_functions().values(), ids=lambda f: f.name)
def test_batch_size_changes_no_bit(function, data):
    text, lines = function.example, DATA[data]
    whole = rows_of(text, lines, 0, ROWS)
    with_values = [row for row in whole if not isinstance(row, str) and not np.isnan(row).all()]
    assert len(with_values) >= ROWS // 4, whole  # failures and missing values are always alike
    for size, firsts in ((1, [0, 5, 15]), (7, [0, 9])):
        for first in firsts:
            part = rows_of(text, lines, first, size)
            np.testing.assert_equal(part, whole[first : first + size])


@pytest.mark.parametrize("function", builtin_functions().values(), ids=lambda f: f.name)
def test_it_is_documented(function):
    assert function.implementation.__doc__
    assert f"{function.name}(" in function.example
