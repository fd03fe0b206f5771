"""The exponential and the logarithm in lanes."""

import math

import numpy as np

from simstudy.jit.kernel import inlined
from simstudy.jit.simd.lanes import (
    Lanes,
    exponent,
    if_less,
    multiply_add,
    polynomial,
    power_of_two,
    rint,
)

LEAST_LOG = -708.0  # of a normal float

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # multiples of the first are exact
_EXPM1 = tuple(1 / math.factorial(power + 1) for power in range(13))
_ATANH = tuple(2 / (2 * power + 1) for power in range(10))


@inlined
def log1p(values: Lanes) -> Lanes:
    halvings = exponent((1.0 + values) * math.sqrt(2))
    unit = power_of_two(halvings)
    small = (values + (1.0 - unit)) / (values + (1.0 + unit))
    return multiply_add(halvings, math.log(2), small * polynomial(small * small, _ATANH))


@inlined
def exp_and_expm1(values: Lanes) -> tuple[Lanes, Lanes]:
    bounded = if_less(values, LEAST_LOG, LEAST_LOG, if_less(-LEAST_LOG, values, np.nan, values))
    doublings = rint(bounded * (1 / math.log(2)))
    small = bounded - doublings * _LN2_HIGH - doublings * _LN2_LOW
    unit = if_less(values, LEAST_LOG, 0.0, power_of_two(doublings))
    rest = small * polynomial(small, _EXPM1)
    return multiply_add(unit, rest, unit), multiply_add(unit, rest, unit - 1.0)
