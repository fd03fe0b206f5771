import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from simstudy.library.tails.student import t_quantile, t_tail

# From about 4.5e15 degrees of freedom SciPy takes the normal, which is not yet exact far out.
DF = np.r_[1:41, np.geomspace(0.05, 1e15, 120), np.inf][:, np.newaxis]


def test_tail_agrees_with_scipy():
    sizes = np.r_[np.geomspace(1e-6, 1e100, 200), np.linspace(0, 40, 401)]
    t = np.r_[sizes, -sizes]
    df = DF[1:]  # for 1 degree of freedom SciPy is off by 3e-11 near 0: see the closed form
    assert_allclose(t_tail(t, df), special.stdtr(df, -t), rtol=1e-12, atol=1e-305)


def test_tail_agrees_with_closed_forms():
    t = np.geomspace(1e-12, 1e140, 500)
    assert_allclose(t_tail(t, 1), np.arctan(1 / t) / np.pi, rtol=1e-13)
    assert_allclose(t_tail(t, 2), 1 / (t**2 + 2 + t * np.sqrt(t**2 + 2)), rtol=2e-13)


def test_quantile_agrees_with_scipy():
    p = np.r_[np.geomspace(1e-30, 0.01, 60), np.linspace(0.01, 0.99, 100), 1 - 1e-9]
    assert_allclose(t_quantile(p, DF), special.stdtrit(DF, p), rtol=1e-12)


def test_ends_and_missing_values():
    assert_array_equal(t_tail(np.array([0, np.inf, -np.inf, np.nan]), 3), [0.5, 0, 1, np.nan])
    assert_array_equal(t_quantile(np.array([0, 0.5, 1, np.nan]), 3), [-np.inf, 0, np.inf, np.nan])
    for function in (t_tail, t_quantile):
        assert np.isnan(function(0.9, np.array([0, -1, np.nan]))).all()
        assert function(0.9, np.empty(0)).shape == (0,)


@pytest.mark.parametrize("function", [t_tail, t_quantile])
def test_a_value_is_the_same_in_any_company(function):
    df = np.r_[np.geomspace(0.1, 1e4, 20), np.nan]
    assert_array_equal(function(0.975, df), [function(0.975, each)[0] for each in df])
    assert_array_equal(function(0.975, np.full(9, df[12])), function(0.975, df)[12])
