"""The logistic function in SIMD lanes, which NumPy's exponential uses on few machines."""

import math

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    Lanes,
    if_less,
    load_first,
    multiply_add,
    polynomial,
    power_of_two,
    rint,
    spill_array,
    store,
)

_LEAST_LOG = -709.0  # rounds to the exponent of 0, so that anything less gives 0
# Pade's approximant of the exponential is p(x) / p(-x). Its division is one that is needed anyway.
_PADE = tuple(math.comb(6, power) / math.perm(12, power) for power in range(7))
_EVEN, _ODD = _PADE[::2], _PADE[1::2]


def expit(values: Floats) -> Floats:
    probabilities = spill_array(values.shape)  # whole lanes are stored sooner
    _fill(values.ravel(), probabilities.ravel())
    return probabilities


@inlined
def chances(log_odds: Lanes) -> tuple[Lanes, Lanes]:
    """Two numbers in the ratio of the rarer outcome's probability to the likelier one's."""
    opposite = 0.0 - log_odds
    falling = if_less(log_odds, opposite, log_odds, opposite)
    bounded = if_less(falling, _LEAST_LOG, _LEAST_LOG, falling)
    doublings = rint(bounded * (1 / math.log(2)))
    rest = multiply_add(doublings, -math.log(2), bounded)
    even, odd = polynomial(rest * rest, _EVEN), rest * polynomial(rest * rest, _ODD)
    return power_of_two(doublings) * (even + odd), even - odd


@in_place_kernel
def _fill(values: Floats, probabilities: Floats) -> None:
    for start in range(0, len(values), WIDTH):
        log_odds = load_first(values, start, len(values) - start, 0.0)
        rarer, likelier = chances(log_odds)
        store(probabilities, start, if_less(log_odds, 0.0, rarer, likelier) / (rarer + likelier))


def logit(probabilities: Floats) -> Floats:
    """SciPy has this too, but takes a fifth of a small study's time to import."""
    log_odds = np.empty(probabilities.shape)
    _fill_log_odds(probabilities.ravel(), log_odds.reshape(-1))
    return log_odds


@in_place_kernel
def _fill_log_odds(probabilities: Floats, log_odds: Floats) -> None:
    for i in range(len(probabilities)):
        p = probabilities[i]
        if 0.3 <= p <= 0.65:  # where the odds are too near 1 to keep their logarithm's digits
            log_odds[i] = math.log1p(2 * (p - 0.5)) - math.log1p(-2 * (p - 0.5))
        else:
            log_odds[i] = math.log(p / (1 - p))
