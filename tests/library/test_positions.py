import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.language.standalone import evaluate

LENGTHS = np.array([7, 1, 4, 6, 2])
VALUES = np.random.default_rng(1).uniform(0, 0.4, (5, 7)).round(1) + 0.003  # with ties
STATSMODELS = {"holm": "holm", "bonferroni": "b", "hochberg": "sh", "BH": "fdr_bh", "BY": "fdr_by"}
PEERS = {
    "argsort(x)": lambda x: np.argsort(x, kind="stable"),
    "argmin(x)": np.argmin,
    "argmax(x)": np.argmax,
    "cummax(x)": np.maximum.accumulate,
    "cummin(x)": np.minimum.accumulate,
    "weighted_mean(x, 1 / x)": lambda x: np.average(x, weights=1 / x),
} | {
    f'p_adjust(x, "{ours}")': lambda x, theirs=theirs: multipletests(x, method=theirs)[1]
    for ours, theirs in STATSMODELS.items()
}


@pytest.mark.parametrize("padding", [np.nan, -5, 5])
@pytest.mark.parametrize("text", PEERS)
def test_ragged_rows_agree_with_other_libraries(text, padding):
    x = Batch(np.where(np.arange(7) < LENGTHS[:, None], VALUES, padding), LENGTHS)
    found = evaluate(text, values={"x": x}, rows=5).value
    for row in range(5):
        np.testing.assert_allclose(found.row(row), PEERS[text](x.row(row)), rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("argsort([3, nan, 1])", [2, 0, 1]),
        ("argmax([3, nan, 1])", np.nan),
        ("argmin(zeros(0))", np.nan),
        ("argmax([False, True, True])", 1),
        ("cummin([3, nan, 1])", [3, np.nan, np.nan]),
        ("p_adjust([0.04, nan, 0.01])", [0.04, np.nan, 0.02]),
        ('p_adjust([0.04, nan, 0.01], "BY")', [0.06, np.nan, 0.03]),
        ('p_adjust(zeros(0), "BY")', []),
        ("weighted_mean([1, nan, 4], [2, 0, 1])", 2),
    ],
)
def test_missing_values_and_empty_vectors(text, expected):
    found = evaluate(text).value
    np.testing.assert_allclose(found.row(0), expected)


def test_weights_must_match():
    with pytest.raises(InputError, match="sizes 3 and 1"):
        evaluate("weighted_mean([1, 2, 3], [1])")


@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_the_first_extreme_is_found_among_ties_in_rows_of_any_length(name):
    values = np.random.default_rng(2).integers(-3, 4, (40, 40)).astype(float)
    values[20], values[21], values[30, 29] = np.inf, -np.inf, np.nan
    x = Batch(values, np.arange(1, 41))
    expected = [np.nan if row == 30 else getattr(np, name)(x.row(row)) for row in range(40)]
    np.testing.assert_array_equal(evaluate(f"{name}(x)", {"x": x}, 40).value.data, expected)
