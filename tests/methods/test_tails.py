import numpy as np
from scipy import special

from simstudy.methods.tails.chi_square_and_f import chi_square_tail, f_tail

POINTS = np.array([-1, 0, *np.geomspace(1e-9, 1e6, 150), 1399, 1401, np.inf, np.nan])
DF = np.array([0, 0.5, 1, 2, 2.5, 3, 4, 7, 30, 59, 60, 61, 999, 1e5, np.nan])


def test_the_chi_square_tail_is_scipys():
    x, df = (each.ravel() for each in np.meshgrid(POINTS, DF))
    expected = special.chdtrc(df, x)
    np.testing.assert_allclose(chi_square_tail(x, df), expected, rtol=1e-11, atol=1e-290)


def test_the_f_tail_is_scipys():
    f, above, below = (each.ravel() for each in np.meshgrid(POINTS, DF, DF))
    with np.errstate(all="ignore"):
        found = f_tail(f, above, below)
    np.testing.assert_allclose(found, special.fdtrc(above, below, f), rtol=1e-10, atol=1e-250)
