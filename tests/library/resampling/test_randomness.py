"""Resamples are uniform over their outcomes, and shortcuts agree with the data that they skip."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from simstudy.core.batch import Batch
from simstudy.library.resampling import orders, subsets
from simstudy.library.resampling.blocks import ResampleBlock
from simstudy.library.resampling.rearrange import Rearranger
from simstudy.library.resampling.replacement import with_replacement
from simstudy.primitives.moments import moments, totals
from simstudy.primitives.sorting import order_statistics

SEEDS = np.random.default_rng(0).integers(2**64, size=(3, 4), dtype=np.uint64)
ROWS = np.arange(3)


def assert_uniform(outcomes, possible):
    _, counts = np.unique(outcomes, axis=0, return_counts=True)
    assert len(counts) == possible
    assert stats.chisquare(counts).pvalue > 1e-4


def drawn(size, count):
    return with_replacement(
        Batch.shared(np.arange(size)), SEEDS, ResampleBlock(ROWS, 0, count)
    ).data


def test_every_bootstrap_resample_is_as_likely():
    assert_uniform(drawn(4, 5000), 4**4)
    assert_uniform(drawn(3, 5000).reshape(-1, 6), 3**6)  # neighbours share words


@pytest.mark.parametrize("size", [127, 128, 129, 2048, 2049, 16385])
def test_every_row_is_as_likely_however_many_indices_a_word_gives(size):
    assert_uniform(drawn(size, 64).astype(int).ravel(), size)


def test_every_order_and_every_pattern_of_signs_is_as_likely():
    assert_uniform(orders.random_orders(5, SEEDS, 0, 4000), 120)
    long = orders.random_orders(70, SEEDS, 0, 2000)
    assert (np.sort(long) == np.arange(70)).all()
    assert_uniform((long * 70 + np.arange(70)).ravel(), 70 * 70)
    assert_uniform(orders.sign_picks(70, SEEDS, 0, 2000, False)[:, 61:67], 64)


@pytest.mark.parametrize(("size", "chosen"), [(2, 1), (3, 2), (10, 4), (13, 6), (64, 2), (50, 48)])
def test_every_subset_is_as_likely(size, chosen):
    words = subsets.random_subsets(size, chosen, SEEDS, ResampleBlock(ROWS, 0, 20_000))
    assert {int(word).bit_count() for word in np.unique(words)} == {chosen}
    assert_uniform(words, math.comb(size, chosen))


@pytest.mark.parametrize(("size", "chosen"), [(50, 20), (64, 32)])
def test_large_subsets_overlap_a_fixed_one_as_the_hypergeometric_says(size, chosen):
    words = subsets.random_subsets(size, chosen, SEEDS, ResampleBlock(ROWS, 0, 20_000))
    bits = (words[:, np.newaxis] >> np.arange(size, dtype=np.uint64)) & np.uint64(1)
    assert (bits.sum(axis=1) == chosen).all()
    for part in (bits[:, :6], bits[:, -6:], bits[:, ::9][:, :6]):
        expected = stats.hypergeom(size, chosen, 6).pmf(np.arange(7)) * len(words)
        assert stats.chisquare(np.bincount(part.sum(axis=1).astype(int)), expected).pvalue > 1e-4


def test_numbered_orders_are_the_distinct_permutations():
    classes, labels = np.array([[2, 1, 3]]), np.array([0, 0, 1, 2, 2, 2])
    expected = sorted(set(itertools.permutations(labels)))
    assert orders.count_arrangements(classes)[0] == len(expected)
    found = orders.numbered_orders(classes, len(expected), 1, 0, len(expected), False)
    assert list(map(tuple, labels[found])) == expected
    assert orders.count_arrangements(np.ones((1, 500), np.int64))[0] == orders.COUNTLESS


@pytest.mark.parametrize("size", [1, 2, 7, 33, 128, 300, 2049])
@pytest.mark.parametrize("odd_one", [0.5, np.inf, np.nan])
def test_bootstrap_shortcuts_agree_with_the_built_resamples(size, odd_one):
    values = np.random.default_rng(size).normal(size=(3, size)).round(1)
    values[1, 0] = odd_one
    resampled = with_replacement(Batch(values), SEEDS, ResampleBlock(ROWS, 32, 45))
    places = np.array([[0, size // 2, size // 2, size, size - 1, -1]])
    sums, ordered = totals(resampled), order_statistics(resampled, places)
    built = Batch(resampled.data)
    np.testing.assert_allclose(sums, totals(built), atol=1e-11)
    np.testing.assert_array_equal(ordered, order_statistics(built, places))


AWKWARD = {
    "plain": lambda values: values,
    "offset": lambda values: values + 1e9,
    "outliers": lambda values: np.exp(12 * values),
    "two levels": lambda values: (values > 1.5) + 0.1,
    "two clumps": lambda values: 1e6 * (values > 0) + values,
    "infinite": lambda values: np.where(values == values.max(), np.inf, values),
}


@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize(("size", "chosen"), [(40, 3), (50, 20), (64, 60)])
def test_pooling_shortcuts_agree_with_the_built_samples(size, chosen, change):
    values = change(np.random.default_rng(size).normal(size=(3, size)))
    data = {"x": Batch(values[:, :chosen]), "y": Batch(values[:, chosen:])}
    (plan,) = Rearranger(data, SEEDS, 500, np.zeros(3)).pool(ROWS, None)
    dealt = plan.scheme.resample(ResampleBlock(ROWS, 0, 500))
    for sample in dealt.values():
        found, sums = moments(sample), totals(sample)
        assert sample.footprint == 0
        built = Batch(sample.data)
        np.testing.assert_allclose(sums, totals(built), rtol=1e-12, atol=1e-12)
        with np.errstate(invalid="ignore"):
            gaps = built.data - built.data[:, :1]  # exact for close values, however large
        np.testing.assert_allclose(found.squares, moments(Batch(gaps)).squares, rtol=1e-9)
    together = np.sort(np.hstack([dealt["x"].data, dealt["y"].data]))
    np.testing.assert_array_equal(together, np.sort(values).repeat(500, axis=0))


def test_pooled_samples_come_in_a_random_order():
    data = {"x": Batch.shared(np.arange(10.0)), "y": Batch.shared(np.arange(10.0, 20))}
    (plan,) = Rearranger(data, SEEDS, 5000, np.zeros(3)).pool(ROWS, None)
    dealt = plan.scheme.resample(ResampleBlock(ROWS, 0, 5000))
    assert_uniform(np.column_stack([dealt["x"].data[:, 0], dealt["y"].data[:, 0]]), 20 * 19)


def test_arrangements_are_counted_exactly_up_to_the_countless():
    classes = [[a, b, c] for a in range(40) for b in range(40) for c in (0, 1, 3)]
    classes += [[10**6, 1, 0], [2, 65_000, 0], [10**6, 10**6, 10**6]]
    exact = [math.comb(a + b, b) * math.comb(a + b + c, c) for a, b, c in classes[:-1]]
    expected = [*(min(count, orders.COUNTLESS) for count in exact), orders.COUNTLESS]
    assert orders.count_arrangements(np.array(classes)).tolist() == expected
