"""Moments, sorting and ranks."""

import statistics

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.core.context import Context, Faults
from simstudy.library.inference.t_tests import t_test
from simstudy.library.statistics.quantiles import median, quantile, trimmed_mean
from simstudy.library.statistics.sums_and_extremes import mean, sd
from simstudy.primitives.moments import moments, totals
from simstudy.primitives.ranks import ranks
from simstudy.primitives.sorting import order_statistics, sorted_rows

AWKWARD = st.sampled_from([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -2.5, 1e300, 5e-324])


@pytest.mark.parametrize("offset", [0, 1e6, 1e12])
@pytest.mark.parametrize("first", [0, 5, 1e4])
def test_moments_stay_accurate_far_from_zero_and_from_the_first_value(offset, first):
    values = np.r_[first, np.random.default_rng(0).normal(size=999)] + offset
    found = moments(Batch.shared(values))
    assert_allclose(found.mean, statistics.mean(values), rtol=1e-15, atol=1e-14)
    assert_allclose(found.variance, statistics.variance(values), rtol=1e-13)


def test_sorting_at_every_width():
    rng = np.random.default_rng(0)
    for width in [*range(140), 255, 257, 399, 400, 401]:
        data = rng.normal(size=(43, width))
        assert_array_equal(sorted_rows(Batch(data)).data, np.sort(data))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.lists(AWKWARD, max_size=11), min_size=6, max_size=18), AWKWARD)
def test_sorting_and_ranking_ignore_the_padding(rows, filler):
    data = [row + [filler] * (12 - len(row)) for row in rows]
    x = Batch(data, np.array([len(row) for row in rows]))
    for index, row in enumerate(rows):
        assert_array_equal(sorted_rows(x).row(index), np.sort(row))
        assert_array_equal(x.data[index, ranks(x).order[index, : len(row)]], np.sort(row))
        assert_array_equal(ranks(x).values.row(index), stats.rankdata(row, nan_policy="omit"))
        counts = np.unique(row, return_counts=True, equal_nan=False)[1]
        assert ranks(x).ties[index] == (counts**3 - counts).sum()


def test_order_statistics_outside_the_row_are_missing():
    found = order_statistics(Batch([[3, 1, 2]], np.array([2])), np.array([[-1, 0, 1, 2]]))
    assert_array_equal(found, [[np.nan, 1, 3, np.nan]])


class Virtual(Batch):
    """A batch without data of its own."""

    rows = property(lambda self: self.source.rows)
    shape = property(lambda self: self.source.shape)

    def __init__(self, source):
        self.source, self.lengths, self.kind = source, None, source.kind


totals.register(Virtual, lambda x: totals(x.source))
moments.register(Virtual, lambda x: moments(x.source))
sorted_rows.register(Virtual, lambda x: sorted_rows(x.source))


@pytest.mark.parametrize(
    "statistic",
    [
        mean,
        sd,
        median,
        lambda x: trimmed_mean(x, 0.2),
        lambda x: quantile(x, Batch([0.3]), context=Context(Faults(3))).data,
        lambda x: t_test(x, x, mu=1, context=Context(Faults(3)))["p_value"],
        lambda x: t_test(x, trim=0.2, context=Context(Faults(3)))["p_value"],
    ],
)
def test_statistics_reach_the_data_through_the_primitives_alone(statistic):
    x = Batch(np.random.default_rng(0).normal(size=(3, 500)))
    assert_allclose(statistic(Virtual(x)), statistic(x), rtol=1e-12)


@pytest.mark.parametrize("places", [[0], [0, 1, 2, 3], [249, 250], [3, 498, 499], [400, 7, 7, 8]])
def test_selection_in_long_rows(places):
    data = np.random.default_rng(0).normal(size=(5, 500))
    data[0, 0], data[1, 77], data[2, 1:], data[3] = np.nan, np.nan, np.nan, data[3].round()
    expected = np.sort(data)[:, places]
    expected[:3] = np.nan
    assert_array_equal(order_statistics(Batch(data), np.array([places])), expected)


@pytest.mark.parametrize("size", [250, 1000, 1003, 5000])
def test_selection_in_rows_of_any_pattern(size):
    rng, steps = np.random.default_rng(size), np.arange(size)
    noise = rng.normal(size=(30, size))
    patterns = [steps, -steps, np.ones(size), np.minimum(steps, size - steps)]
    patterns += [steps % period for period in range(2, 40)]
    patterns += [rng.choice([-np.inf, -0.0, 0, 1, np.inf], size), *noise, *noise.round()]
    data = np.array(patterns, float)
    lengths = np.where(np.arange(len(data)) % 2, size, rng.integers(1, size, len(data)))
    for share in (0, 0.01, 0.3, 0.5, 0.99, 1):
        first = (share * (lengths - 1)).astype(int)
        places = np.column_stack([first, np.minimum(first + 1, lengths - 1)])
        rows = zip(data, lengths, places, strict=True)
        expected = [np.sort(row[:length])[wanted] for row, length, wanted in rows]
        assert_array_equal(order_statistics(Batch(data, lengths), places), expected)


def test_one_missing_value_anywhere_in_a_long_row_is_seen():
    data = np.random.default_rng(0).normal(size=(1203, 1203))
    np.fill_diagonal(data, np.nan)
    assert np.isnan(order_statistics(Batch(data), np.array([[0, 600, 1202]]))).all()
