import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.result import RESULT_FIELDS, Result
from simstudy.language.standalone import evaluate

FROM_R = json.loads(Path(__file__).with_name("statistics_expected.json").read_text())
DATA = {name: Batch.shared(values) for name, values in FROM_R["data"].items()}
NAN, INF = np.nan, np.inf

PEERS = {
    "mean(x)": lambda x, y: x.mean(),
    "sd(x)": lambda x, y: x.std(ddof=1),
    "min(x)": lambda x, y: x.min(),
    "max(x)": lambda x, y: x.max(),
    "any(x > 2)": lambda x, y: (x > 2).any(),
    "all(y)": lambda x, y: y.all(),
    "median(x)": lambda x, y: np.median(x),
    "quantile(y, 0.31)": lambda x, y: np.quantile(y, 0.31),
    "iqr(x)": lambda x, y: stats.iqr(x),
    "mad(x)": lambda x, y: 1.4826 * stats.median_abs_deviation(x),
    "trimmed_mean(x, 0.15)": lambda x, y: stats.trim_mean(x, 0.15),
    "skewness(x)": lambda x, y: stats.skew(x),
    "kurtosis(x + 1000)": lambda x, y: stats.kurtosis(x),
    "cor(x, y)": lambda x, y: np.corrcoef(x, y)[0, 1],
    "cor(x, y, method='spearman')": lambda x, y: stats.spearmanr(x, y).statistic,
    "cor(y, round(x), method='kendall')": lambda x, y: stats.kendalltau(y, x.round()).statistic,
    "t_test(x, y).p_value": lambda x, y: stats.ttest_ind(x, y, equal_var=False).pvalue,
    "t_test(x, y[2:], trim=0.2).p_value": lambda x, y: (
        stats.ttest_ind(x, y[2:], equal_var=False, trim=0.2).pvalue
    ),
    "t_test(x, y[2:], trim=0.1, equal_var=True).upper": lambda x, y: (
        stats.ttest_ind(x, y[2:], trim=0.1).confidence_interval().high
    ),
}


def value_of(text, rows=1, **values):
    return evaluate(text, values, rows).value


@pytest.mark.parametrize("text", FROM_R["expected"])
def test_agrees_with_r(text):
    value, faults = evaluate(text, DATA)
    found = [value[name] for name in RESULT_FIELDS] if isinstance(value, Result) else value.data
    assert not faults
    assert_allclose(np.ravel(found), FROM_R["expected"][text], rtol=1e-12)


@pytest.mark.parametrize("width", [30, 700])
@pytest.mark.parametrize("text", PEERS)
def test_ragged_rows_agree_with_scipy_and_with_themselves_alone(text, width):
    rng = np.random.default_rng(width)
    x = rng.normal(size=(11, width))
    y = np.round(x + 3 * rng.normal(size=x.shape))
    lengths = rng.integers(9, width, len(x))
    for row, size in enumerate(lengths):
        x[row, size:], y[row, size:] = NAN, -INF
    rows = [(a[:size], b[:size]) for a, b, size in zip(x, y, lengths, strict=True)]
    together = value_of(text, len(x), x=Batch(x, lengths), y=Batch(y, lengths)).data
    alone = [value_of(text, x=Batch.shared(a), y=Batch.shared(b)).data[0] for a, b in rows]
    assert_array_equal(together, alone)
    assert_allclose(together, [PEERS[text](a, b) for a, b in rows], rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("mean(x)", [], NAN),
        ("sum(x)", [], 0),
        ("var(x)", [], NAN),
        ("median(x)", [], NAN),
        ("mad(x)", [], NAN),
        ("trimmed_mean(x, 0.1)", [], NAN),
        ("skewness(x)", [], NAN),
        ("cov(x, x)", [], NAN),
        ("cor(x, x, method='kendall')", [], NAN),
        ("any(x)", [], 0),
        ("all(x)", [], 1),
        ("mean(x)", [INF, 1], INF),
        ("var(x)", [INF, 1], NAN),
        ("median(x)", [1, INF, INF, INF], INF),
        ("quantile(x, 0.5)", [-INF, 2, INF], 2),
        ("trimmed_mean(x, 0.25)", [-INF, 1, 2, INF], 1.5),
        ("trimmed_mean(x, 0.25)", [0, 1, INF, INF], INF),
        ("max(x)", [-INF, -INF], -INF),
        ("var(x)", [0.1] * 37, 0),
        ("skewness(x)", [0.1] * 37, NAN),
        ("cor(x, arange(37))", [0.1] * 37, NAN),
        ("cor(x, -x)", [0.1, 0.7, 0.3], -1),
        ("cor(x, x)", [1e100, 3e100, 2e100], pytest.approx(1)),
        ("median(x)", [*range(999), NAN], NAN),
        ("max(min(x), 3, 2)", [1, 5], 3),
        ("quantile(uniform(0, 8), x[0])", [0.25], 2),
    ],
)
def test_edge_cases(text, values, expected):
    found = value_of(text, x=Batch.shared(np.array(values, float))).data[0]
    assert np.isnan(found) if expected is NAN else found == expected


def test_extreme_of_nothing_warns():
    value, faults = evaluate("min(x)", {"x": Batch([[1, 2], [3, 4]], np.array([2, 0]))}, 2)
    assert value.data.tolist() == [1, INF]
    assert faults.warnings.astype(bool).tolist() == [False, True]


def test_a_matrix_counts_whole_but_its_length_is_its_rows():
    z = Batch(np.arange(12).reshape(2, 3, 2), np.array([3, 2]), Kind.WHOLE)
    expected = {"mean": [2.5, 7.5], "sum": [15, 30], "min": [0, 6], "max": [5, 9], "length": [3, 2]}
    assert {name: value_of(f"{name}(z)", 2, z=z).data.tolist() for name in expected} == expected
    assert value_of("sum(z > 3)", 2, z=z).kind is Kind.WHOLE


def test_quantile_takes_a_probability_for_each_row():
    found = value_of("quantile([0, 10], p)", 3, p=Batch([0.1, NAN, 1]))
    assert_allclose(found.data, [1, NAN, 10])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("quantile(x, 95)", "between 0 and 1"),
        ("quantile(3, 0.5)", "a vector or a distribution"),
        ("trimmed_mean(x, 20)", "between 0 and 0.5"),
        ("cor(x, short)", "do not match"),
        ("max(x, 0)", "maximum"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, DATA)
