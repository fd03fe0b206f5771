"""Upper tails of the chi-square and F distributions, which are short sums for most tests.

Two more degrees of freedom add one term to the tail (Abramowitz and Stegun, 26.4.8 and 26.5.16).
So an even count starts from a power, and an odd one from the normal or Student's tail.
"""

import math

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.exponentials import exp_and_expm1, log1p
from simstudy.jit.simd.lanes import (
    WIDTH,
    Lanes,
    clipped,
    greatest,
    if_less,
    if_nan,
    load_first,
    rint,
    sqrt,
    store_first,
)
from simstudy.library.tails.student import alike, t_tail
from simstudy.library.tails.t_kernels import both_tails, erfcx, load_df

_MOST_DF = 200  # beyond this SciPy's way is shorter
_MOST_EXPONENT = 600  # beyond this the first term may underflow


def chi_square_tail(statistic: Floats, df: Floats) -> Floats:
    statistic, df = alike(statistic, df)
    tails = np.empty(len(df))
    fill_chi_square_tails(statistic, df, tails)
    if (left := np.isnan(tails)).any():
        tails[left] = scipy.special.chdtrc(df[left], statistic[left])
    return tails


def f_tail(f: Floats, above: Floats, below: Floats) -> Floats:
    """`above` and `below` are the degrees of freedom of the numerator and the denominator."""
    f, above, below = alike(f, above, below)
    tails = np.empty(len(f))
    fill_f_tails(f, above, below, tails)
    if not (left := np.isnan(tails)).any():
        return tails
    if (equal := left & (above == below) & (f > 0)).any():
        df, ratio = below[equal], f[equal]  # Cacoullos (1965) relates these to Student's t
        tails[equal] = t_tail((ratio - 1) * np.sqrt(df / ratio) / 2, df)
    if (left := np.isnan(tails)).any():
        tails[left] = scipy.special.fdtrc(above[left], below[left], f[left])
    return tails


@in_place_kernel
def fill_chi_square_tails(statistic: Floats, df: Floats, tails: Floats) -> None:
    """Write `nan` where the sum does not serve."""
    for start in range(0, len(df), WIDTH):
        count = len(df) - start
        half = 0.5 * load_first(statistic, start, count, 1.0)
        first, last = _orders(load_first(df, start, count, 2.0))
        power, root = _decay(half), sqrt(half)
        tail = power * if_less(first, 1.0, if_less(0.0, half, erfcx(root), 1.0), 1.0)
        term = power * if_less(first, 1.0, root * (2 / math.sqrt(math.pi)), half)
        store_first(tails, start, count, _summed(tail, term, first, last, half, 0.0 * half))


@in_place_kernel
def fill_f_tails(f: Floats, above: Floats, below: Floats, tails: Floats) -> None:
    """Write `nan` where the sum does not serve."""
    for start in range(0, len(f), WIDTH):
        count = len(f) - start
        first, last = _orders(load_first(above, start, count, 2.0))
        half = 0.5 * load_df(below, start)
        odds = load_first(f, start, count, 1.0) * last / half
        share, tail = odds / (1.0 + odds), _decay(half * log1p(if_less(odds, 0.0, np.nan, odds)))
        term = tail * (share * half)
        if greatest(1.0 - first):
            student, slope = both_tails(odds, half)
            tail = if_less(first, 1.0, if_nan(tail, tail, student), tail)
            term = if_less(first, 1.0, 2.0 * share * slope, term)
        store_first(tails, start, count, _summed(tail, term, first, last, share * half, share))


@inlined
def _orders(df: Lanes) -> tuple[Lanes, Lanes]:
    """Half of the df that the sum starts from, and half of `df`, or `nan` if no sum gets there."""
    gap = df - clipped(rint(df), 1.0, _MOST_DF)
    last = if_less(0.0, gap * gap, np.nan, 0.5 * df)
    odd = last - rint(last)
    return if_less(0.0, odd * odd, 0.5, 1.0), last


@inlined
def _decay(exponent: Lanes) -> Lanes:
    served = if_less(exponent, 0.0, np.nan, if_less(exponent, _MOST_EXPONENT, exponent, np.nan))
    return exp_and_expm1(0.0 - served)[0]


@inlined
def _summed(tail: Lanes, term: Lanes, order: Lanes, last: Lanes, base: Lanes, rise: Lanes) -> Lanes:
    """Add a term for each order before the last."""
    for _ in range(int(greatest(if_nan(last, 0.0, last - order)))):
        tail = if_less(order, last, tail + term, tail)
        term *= (base + rise * order) / (order + 1.0)
        order += 1.0
    return if_nan(last, last, clipped(tail, 0.0, 1.0))
