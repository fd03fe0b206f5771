"""The tail and quantile of Student's t, by a fixed number of steps for any argument.

With a = df / 2 and x = 1 / (1 + t**2 / df), both tails hold the incomplete beta ratio I_x(a, 1/2).
Its recurrence gives that as a few positive terms plus I_x(a + 8, 1/2), for which the expansion in
1 / a of DiDonato and Morris (1992, ACM TOMS 18, section 9) is accurate to rounding. Where the
expansion weakens, far out, the factor x**8 makes it negligible.
"""

import math

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import inlined, kernel
from simstudy.jit.simd.exponentials import LEAST_LOG, exp_and_expm1, log1p
from simstudy.jit.simd.lanes import (
    WIDTH,
    Lanes,
    clipped,
    copies,
    if_less,
    if_nan,
    load_first,
    multiply_add,
    polynomial,
    sqrt,
    store_first,
    total,
)

_SHIFT = 8
_NORMAL_DF = 1e25  # as good as infinite, and its eighth power is finite
_HALLEY_STEPS = 3
_SETTLED = 1e-5  # the error after a step is about the cube of the step
_NEAR_MEDIAN = 0.98  # beyond this, the two tails say too little about a small quantile

# (sinh(w / 2) / (w / 2)) ** -0.5 in powers of w**2
_SINH = (
    1.0, -1 / 48, 1 / 2560, -61 / 7741440, 1261 / 7431782400, -79 / 20761804800,
    66643 / 761775532277760, -16820653 / 8227175748599808000,
)  # fmt: skip
# B(a, 1/2) * sqrt(b / pi) in powers of 1 / b**2, where b = a - 1/4
_BETA = tuple(term * math.gamma(2 * n + 0.5) / math.gamma(0.5) for n, term in enumerate(_SINH))
# (z + 3) * exp(z**2) * erfc(z) in powers of (z - 3) / (z + 3), through 22 Chebyshev points
_ERFCX = (
    1.0740069070883396, -0.8833944531698832, 0.5902283571041115, -0.3104672619006675,
    0.1195277612868928, -0.026827234620471114, -0.0012124166205845952, 0.003034061938959912,
    -0.0005483097499605397, -0.00027677735244260426, 0.00010756179369087047,
    3.0395885562610692e-05, -1.74716113106912e-05, -4.742707453845791e-06, 2.767777810094168e-06,
    9.869878793822319e-07, -4.116735857661041e-07, -2.196446535548764e-07, 4.991865156114238e-08,
    4.058994397377335e-08, -3.540176717834472e-09, -4.232896256131332e-09,
)  # fmt: skip


@kernel
def fill_tails(t: Floats, df: Floats, tails: Floats) -> bool:
    """Write the upper tails. True if some are left `nan`, since t**2 overflows or is missing."""
    left = copies(0.0)
    for start in range(0, len(t), WIDTH):
        count = len(t) - start
        values, freedom = load_first(t, start, count, 1.0), load_df(df, start)
        half = both_tails(values * values / freedom, freedom * 0.5)[0] * 0.5
        store_first(tails, start, count, if_less(values, 0.0, 1.0 - half, half))
        left += if_nan(half, 1.0, 0.0)
    return bool(total(left))


@kernel
def fill_quantiles(p: Floats, normal: Floats, df: Floats, quantiles: Floats) -> bool:
    """Write quantiles, given the normal ones. True if some did not settle and are left `nan`.

    This is Halley's method for the log of the tails against -log(x), which is nearly a line.
    """
    left = copies(0.0)
    for start in range(0, len(p), WIDTH):
        count = len(p) - start
        below, z = load_first(p, start, count, 0.975), load_first(normal, start, count, 2.0)
        freedom = load_df(df, start)
        wanted = 2.0 * if_less(below, 0.5, below, 1.0 - below)
        ratio = change = exp_and_expm1(z * z / (freedom - 0.5))[1]
        for _ in range(_HALLEY_STEPS):
            tails, density = both_tails(ratio, freedom * 0.5)
            gap, slope = log1p(tails / wanted - 1.0), density / tails
            bend = slope - 0.5 * (freedom + 1.0 / ratio)
            change = (1.0 + ratio) * exp_and_expm1(gap / (slope + 0.5 * gap * bend))[1]
            ratio += change
        change = if_less(wanted, _NEAR_MEDIAN, change / ratio, np.nan)
        size = if_less(change * change, _SETTLED**2, sqrt(ratio * freedom), np.nan)
        store_first(quantiles, start, count, if_less(below, 0.5, 0.0 - size, size))
        left += if_nan(size, 1.0, 0.0)
    return bool(total(left))


@kernel
def fill_normal_tails(z: Floats, tails: Floats) -> None:
    """Write the upper tails of the normal distribution, at a fraction of the cost of Student's."""
    for start in range(0, len(z), WIDTH):
        values = load_first(z, start, len(z) - start, 1.0)
        size = clipped(if_less(values, 0.0, 0.0 - values, values), 0.0, -LEAST_LOG)
        half = 0.5 * exp_and_expm1(-0.5 * size * size)[0] * erfcx(size * math.sqrt(0.5))
        half = if_less(0.0, size, half, 0.5 + size)
        store_first(tails, start, len(z) - start, if_less(values, 0.0, 1.0 - half, half))


@inlined
def erfcx(z: Lanes) -> Lanes:
    """`exp(z**2) * erfc(z)`, for z of 0 or more."""
    scale = 1.0 / (z + 3.0)
    return polynomial((z - 3.0) * scale, _ERFCX) * scale


@inlined
def load_df(df: Floats, start: int) -> Lanes:
    """Degrees of freedom as `both_tails` can take them, and `nan` unless positive."""
    values = load_first(df, start, len(df) - start, 10.0)
    return if_less(0.0, values, if_less(values, _NORMAL_DF, values, _NORMAL_DF), np.nan)


@inlined
def both_tails(ratio: Lanes, a: Lanes) -> tuple[Lanes, Lanes]:
    """I_x(a, 1/2) at x = 1 / (1 + ratio), and its derivative by log(x)."""
    x, w = 1.0 / (1.0 + ratio), log1p(ratio)
    b = a + (_SHIFT - 0.25)
    inverse, z, root = 1.0 / b, sqrt(b * w), sqrt(ratio * x)

    # The terms that lead from a to a + _SHIFT, over one denominator.
    terms = copies(0.0)
    power = numerator = denominator = copies(1.0)
    for step in range(_SHIFT):
        terms = multiply_add(power, denominator, terms) * (a + (step + 1.0))
        numerator, denominator = numerator * (a + (step + 1.0)), denominator * (a + (step + 0.5))
        power *= x

    # The expansion: incomplete gamma functions of order 1/2, 3/2, ..., each from the last.
    expansion = gamma = erfcx(z)
    edge = z * inverse * (1 / math.sqrt(math.pi))
    for order in range(2 * len(_SINH) - 2):
        gamma, edge = multiply_add(gamma, inverse * (order + 0.5), edge), edge * w
        if order % 2:
            expansion = multiply_add(gamma, _SINH[(order + 1) // 2], expansion)

    common = exp_and_expm1(0.0 - a * w)[0] / polynomial(inverse * inverse, _BETA)
    per_term = sqrt(b * (1 / math.pi)) / (denominator * (a + _SHIFT))
    tails = common * (terms * per_term * root + expansion * power * sqrt(sqrt(1.0 + ratio)))
    return if_less(0.0, ratio, tails, 1.0 + ratio), common * (numerator * per_term) * a / root
