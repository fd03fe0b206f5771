"""The logistic function in SIMD lanes, which NumPy's exponential uses on few machines."""

import math

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.kernel import in_place_kernel, inlined
from simstudy.core.lanes import (
    WIDTH,
    Lanes,
    if_less,
    load_first,
    multiply_add,
    polynomial,
    power_of_two,
    rint,
    store,
)

_LEAST_LOG = -709.0  # rounds to the exponent of 0, so that anything less gives 0
_EXP = tuple(1 / math.factorial(power) for power in range(13))


def expit(values: Floats) -> Floats:
    probabilities = np.empty(values.size + WIDTH)  # whole lanes are stored sooner
    _fill(values.ravel(), probabilities)
    return probabilities[:-WIDTH].reshape(values.shape)


@inlined
def lesser_odds(log_odds: Lanes) -> Lanes:
    """`exp(-abs(log_odds))`: the odds of the rarer outcome."""
    falling = if_less(log_odds, 0.0, log_odds, 0.0 - log_odds)
    bounded = if_less(falling, _LEAST_LOG, _LEAST_LOG, falling)
    doublings = rint(bounded * (1 / math.log(2)))
    rest = multiply_add(doublings, -math.log(2), bounded)
    return power_of_two(doublings) * polynomial(rest, _EXP)


@in_place_kernel
def _fill(values: Floats, probabilities: Floats) -> None:
    for start in range(0, len(values), WIDTH):
        log_odds = load_first(values, start, len(values) - start, 0.0)
        odds = lesser_odds(log_odds)
        probability = if_less(log_odds, 0.0, odds, 1.0) / (1.0 + odds)
        store(probabilities, start, probability)
