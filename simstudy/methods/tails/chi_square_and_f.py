"""Upper tails of the chi-square and F distributions, which are short sums for most tests."""

import math

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.kernel import kernel
from simstudy.methods.tails.student import t_tail

_MOST_DF = 60  # beyond this SciPy's way is shorter
_MOST_EXPONENT = 700  # beyond this the first term underflows


def chi_square_tail(statistic: Floats, df: Floats) -> Floats:
    statistic, df = (np.array(each, np.float64) for each in np.broadcast_arrays(statistic, df))
    tails = _chi_square_sums(statistic, df)
    if (left := np.isnan(tails)).any():
        tails[left] = scipy.special.chdtrc(df[left], statistic[left])
    return tails


def f_tail(f: Floats, above: Floats, below: Floats) -> Floats:
    """`above` and `below` are the degrees of freedom of the numerator and the denominator."""
    f, above, below = (np.array(each, np.float64) for each in np.broadcast_arrays(f, above, below))
    tails = _f_sums(f, above, below)
    if (equal := np.isnan(tails) & (above == below) & (f > 0)).any():
        df, ratio = below[equal], f[equal]  # Cacoullos (1965) relates these to Student's t
        tails[equal] = t_tail((ratio - 1) * np.sqrt(df / ratio) / 2, df)
    if (left := np.isnan(tails)).any():
        tails[left] = scipy.special.fdtrc(above[left], below[left], f[left])
    return tails


@kernel
def _chi_square_sums(statistic: Floats, df: Floats) -> Floats:
    """Abramowitz and Stegun, 26.4.4 and 26.4.5, or `nan` where they do not serve."""
    tails = np.empty(len(df))
    for row in range(len(df)):
        half, tail = statistic[row] / 2, np.nan
        if 1 <= df[row] <= _MOST_DF and df[row] == int(df[row]) and 0 <= half < _MOST_EXPONENT:
            tail, term, order = 0.0, math.exp(-half), 1.0
            if int(df[row]) % 2:
                root = math.sqrt(half)
                tail, term, order = math.erfc(root), term * root * (2 / math.sqrt(math.pi)), 1.5
            for step in range(int(df[row]) // 2):
                tail, term = tail + term, term * half / (order + step)
            tail = min(tail, 1.0)
        tails[row] = tail
    return tails


@kernel
def _f_sums(f: Floats, above: Floats, below: Floats) -> Floats:
    """Abramowitz and Stegun, 26.6.4, for an even numerator. Otherwise `nan`."""
    tails = np.empty(len(f))
    for row in range(len(f)):
        terms, half, tail = above[row] / 2, below[row] / 2, np.nan
        if 2 <= above[row] <= _MOST_DF and terms == int(terms) and f[row] >= 0 and half > 0:
            odds = f[row] * terms / half
            exponent = half * math.log1p(odds)
            if exponent < _MOST_EXPONENT:
                tail = term = math.exp(-exponent)
                for step in range(1, int(terms)):
                    term *= (half + step - 1) / step * (odds / (1 + odds))
                    tail += term
                tail = min(tail, 1.0)
        tails[row] = tail
    return tails
