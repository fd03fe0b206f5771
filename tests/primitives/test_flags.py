import itertools

import numpy as np
import pytest

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate

NAN = np.nan
PAIRS = np.array(list(itertools.product([0, NAN, 1], repeat=2)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a and b", [0, 0, 0, 0, NAN, NAN, 0, NAN, 1]),
        ("a or b", [0, NAN, 1, NAN, NAN, 1, 1, 1, 1]),
        ("not a", [1, 1, 1, NAN, NAN, NAN, 0, 0, 0]),
        ("a != b", [0, NAN, 1, NAN, NAN, NAN, 1, NAN, 0]),
        ("not (a < b)", [1, NAN, 0, NAN, NAN, NAN, 1, NAN, 1]),
        ("any(both > 0)", [0, NAN, 1, NAN, NAN, 1, 1, 1, 1]),
        ("all(both > 0)", [0, 0, 0, 0, NAN, NAN, 0, NAN, 1]),
        ("sum(both > 0)", [0, NAN, 1, NAN, NAN, NAN, 1, NAN, 2]),
        ("length(both[both > 0])", [0, 1, 1, 1, 2, 2, 1, 2, 2]),
        ("sum([1, 2][both > 0])", [0, NAN, 2, NAN, NAN, NAN, 1, NAN, 3]),
    ],
)
@pytest.mark.parametrize("padding", [None, NAN, 0, 1])
def test_missing_truth_values_follow_r(text, expected, padding):
    both = Batch(PAIRS)
    if padding is not None:
        both = Batch(np.column_stack([PAIRS, np.full(9, padding)]), np.full(9, 2))
    values = {"a": Batch(PAIRS[:, 0]), "b": Batch(PAIRS[:, 1]), "both": both}
    np.testing.assert_array_equal(evaluate(text, values, 9).value.data, expected)


def test_a_shared_ragged_vector_meets_a_number_of_each_row():
    values = {"x": Batch([[1, 2, NAN]], np.array([2])), "cut": Batch([0, 1, 2])}
    assert evaluate("sum(x > cut and x > 0)", values, 3).value.data.tolist() == [2, 1, 0]
