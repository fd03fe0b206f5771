"""Keeping some elements of each row."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from simstudy.core.batch import Batch
from simstudy.primitives.subset import compress


def test_every_pattern_of_eight_flags():
    keep = np.unpackbits(np.arange(256, dtype=np.uint8)[:, np.newaxis], axis=1).astype(bool)
    kept = compress(Batch.shared(np.arange(8.0)), keep, np.array([8]))
    for row, flags in enumerate(keep):
        assert_array_equal(kept.row(row), np.flatnonzero(flags))


@pytest.mark.parametrize("mask_rows", [1, 20])
def test_ragged_rows_of_every_width_under_a_wider_mask(mask_rows):
    rng = np.random.default_rng(0)
    for width in range(35):
        data, sizes = rng.normal(size=(20, width)), rng.integers(0, width + 1, 20)
        keep = rng.random((mask_rows, width + 3)) < 0.6
        kept = compress(Batch(data), keep, sizes)
        for row, size in enumerate(sizes):
            assert_array_equal(kept.row(row), data[row, :size][keep[row % mask_rows, :size]])
