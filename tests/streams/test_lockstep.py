import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simstudy.library.distributions import samplers
from simstudy.library.distributions.integer_sampler import integers
from simstudy.streams import ziggurat
from simstudy.streams.generator import ReplicateGenerator

ZERO, ONE = np.zeros((1, 1)), np.ones((1, 1))


@pytest.mark.parametrize(
    ("sampler", "method"), [(samplers.normal, "standard_normal"), (samplers.uniform, "random")]
)
@pytest.mark.parametrize("counts", [[7], [0, 9, 2], [5, 0, 1, 8, 3], [500_000] * 7])
def test_each_row_is_numpys_whatever_its_neighbours(sampler, method, counts):
    states = np.random.default_rng(0).integers(2**64, size=(len(counts), 4), dtype=np.uint64)
    room = np.full((len(counts) + 1, max(counts) + 1), np.nan)
    sampler(states, np.array(counts), ZERO, ONE, room[:-1])
    for row, count, rng in zip(room, counts, ReplicateGenerator().at_each(states), strict=False):
        assert_array_equal(row[:count], getattr(rng, method)(count))
    assert np.isfinite(room[:-1]).all()
    assert np.isnan(room[-1]).all()


@pytest.mark.parametrize("spans", [[6], [1, 2, 6, 2**26, 2**26 + 1], [2**31 + 1, 3, 2**32, 2**40]])
@pytest.mark.parametrize("width", [1001, 1002])
def test_integers_are_numpys_where_a_row_leaves_the_others(spans, width):
    counts, spans = np.resize([1001, 0, 1000, 7, 1001], 11), np.resize(spans, 11)
    states = np.random.default_rng(0).integers(2**64, size=(11, 4), dtype=np.uint64)
    out = np.full((11, width), np.nan)
    integers(states.copy(), counts, ONE, spans[:, np.newaxis] * 1.0, out)
    generators = ReplicateGenerator().at_each(states)
    for row, count, span, rng in zip(out, counts, spans, generators, strict=True):
        assert_array_equal(row[:count], rng.integers(1, span + 1, count))
    assert np.isfinite(out).all()


def test_the_corners_of_the_ziggurat_lie_on_the_curve():
    """The bounds in `next_normals` take the heights from the widths, not from NumPy's table."""
    widths, cores = ziggurat.NORMAL_WIDTHS[1:] * 2.0**52, ziggurat.NORMAL_CORES[1:] * 2.0**-52
    assert_allclose(np.exp(-0.5 * widths**2), ziggurat.NORMAL_HEIGHTS[1:], rtol=1e-13)
    assert_allclose(np.exp(-0.5 * (widths * cores) ** 2), ziggurat.NORMAL_HEIGHTS[:-1], rtol=1e-13)
    assert_allclose(
        ziggurat.NORMAL_WIDTHS[0] * ziggurat.NORMAL_CORES[0], ziggurat.NORMAL_TAIL, 1e-13
    )
