"""The quicker ways that some data take must give what the plain way does."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from simstudy.core.batch import Batch
from simstudy.language.standalone import evaluate
from simstudy.primitives.moments import moments_of_present


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def value_of(text, **values):
    return evaluate(text, values, max(each.rows for each in values.values())).value


@pytest.mark.parametrize("size", [3, 8, 9, 500])
def test_moments_skip_missing_values(rng, size):
    data = 1e6 + rng.normal(size=(40, size))
    data[:, :-2][rng.random((40, size - 2)) < 0.3] = np.nan
    data[:5, 0] = -1e9  # a poor centre
    found = moments_of_present(Batch(data))
    np.testing.assert_equal(found.count, np.sum(~np.isnan(data), axis=1))
    np.testing.assert_allclose(found.mean, np.nanmean(data, axis=1), rtol=1e-13)
    np.testing.assert_allclose(found.variance, np.nanvar(data, axis=1, ddof=1), rtol=1e-9)


def test_moments_of_nothing_a_constant_and_an_infinity():
    nan = np.nan
    found = moments_of_present(Batch([[nan, nan, nan], [nan, 0.1, 0.1], [1, nan, np.inf]]))
    np.testing.assert_equal(found.count, [0, 2, 2])
    np.testing.assert_equal(found.mean, [nan, 0.1, np.inf])
    np.testing.assert_equal(found.squares, [nan, 0, nan])


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize("p", [0, 1e-4, 0.5, 0.9999, 1])
def test_quantiles_of_long_rows(rng, p, ragged):
    data, lengths = rng.normal(size=(30, 5000)), rng.integers(4500, 5001, 30)
    data[3, 7] = np.nan
    x = Batch(data, lengths if ragged else None)
    expected = [np.quantile(x.row(row), p) for row in range(30)]
    np.testing.assert_allclose(value_of(f"quantile(x, {p})", x=x).data, expected, rtol=1e-9)


@pytest.mark.parametrize("rows_of_y", [1, 4])
def test_the_jackknife_of_a_correlation(rng, rows_of_y):
    x, y = 1e4 + rng.normal(size=(4, 30)), rng.normal(size=(rows_of_y, 30))
    x[0, 0] = 1e10
    found = value_of("jackknife(cor(x, y), rows=[x, y]).se", x=Batch(x), y=Batch(y)).data
    for row, pairs in enumerate(np.stack(np.broadcast_arrays(x, y), axis=1)):
        others = [np.corrcoef(np.delete(pairs, place, axis=1))[0, 1] for place in range(30)]
        assert found[row] == pytest.approx(np.std(others) * np.sqrt(29), rel=1e-8)


@pytest.mark.parametrize("rows_of_labels", [1, 6])
@pytest.mark.parametrize("labels", [[0, 2, 5], [-1.5, 0.5, 100, np.nan]])
def test_a_statistic_in_each_group(rng, labels, rows_of_labels):
    x, group = rng.normal(size=(6, 7)), Batch(rng.choice(labels, (rows_of_labels, 7)))
    found = value_of("per_group(median, x, group)", x=Batch(x), group=group)
    for row in range(6):
        own = group.row(row)
        expected = [np.median(x[row, own == label]) for label in np.unique(own[own == own])]
        np.testing.assert_allclose(found.row(row), expected)


@pytest.mark.parametrize("rows_of_labels", [1, 3])
def test_groups_of_very_unlike_size_take_little_memory(rng, rows_of_labels):
    labels = np.r_[np.full(5000, 7.0), np.full(40, 3.0), np.arange(5000.0), np.nan]
    x, group = rng.normal(size=(3, len(labels))), rng.permuted([labels] * rows_of_labels, axis=1)
    found = value_of("per_group(mean, x, group)", x=Batch(x), group=Batch(group))
    for row in range(3):
        expected = pd.Series(x[row]).groupby(group[row % rows_of_labels]).mean()
        np.testing.assert_allclose(found.row(row), expected)
    tracemalloc.start()
    value_of("per_group(mean, x, group)", x=Batch(x), group=Batch(group))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * x.nbytes
