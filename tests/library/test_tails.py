import numpy as np
import pytest
from scipy import special

from simstudy.library.tails.chi_square_and_f import chi_square_tail, f_tail

POINTS = np.array([-1, 0, *np.geomspace(1e-9, 1e6, 150), 1199, 1201, 1399, 1401, np.inf, np.nan])
DF = np.array([0, 0.5, 1, 2, 2.5, 3, 4, 7, 30, 59, 60, 61, 199, 200, 201, 999, 1e5, np.nan])


def test_the_chi_square_tail_is_scipys():
    x, df = (each.ravel() for each in np.meshgrid(POINTS, DF))
    expected = special.chdtrc(df, x)
    np.testing.assert_allclose(chi_square_tail(x, df), expected, rtol=1e-11, atol=1e-290)


def test_the_f_tail_is_scipys():
    f, above, below = (each.ravel() for each in np.meshgrid(POINTS, DF, DF))
    with np.errstate(all="ignore"):
        found = f_tail(f, above, below)
    np.testing.assert_allclose(found, special.fdtrc(above, below, f), rtol=1e-10, atol=1e-250)


@pytest.mark.parametrize("below", [1e18, 1e25, 1e37, 1e300, np.inf])
def test_the_f_tail_tends_to_the_chi_square(below):
    f, above = (each.ravel() for each in np.meshgrid([0.5, 1, 2], [1.0, 2, 3, 199, 200]))
    expected = special.chdtrc(above, f * above)
    np.testing.assert_allclose(f_tail(f, above, below), expected, rtol=1e-11)


def test_a_tail_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(0)
    f, above, below = rng.exponential(2, 100), *rng.integers(1, 30, (2, 100)).astype(float)
    for tail, arguments in (f_tail, (f, above, below)), (chi_square_tail, (f, above)):
        alone = [tail(*row)[0] for row in zip(*arguments, strict=True)]
        np.testing.assert_array_equal(tail(*arguments), alone)
