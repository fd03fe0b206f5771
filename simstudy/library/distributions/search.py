"""Quantiles that have no formula: the least value at which a condition starts to hold."""

from collections.abc import Callable

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints

FUZZ = 64 * np.finfo(float).eps  # so that a probability that is met but for rounding counts as met
_MOST_DOUBLINGS = 64


def least_whole(holds: Callable[[Floats], Bools], guess: Floats) -> Floats:
    """Step away from a guess until the answer is bracketed, then bisect."""
    guess = np.where(np.isfinite(guess), guess, np.nan)
    met = holds(guess)
    low, high = np.where(met, -np.inf, guess), np.where(met, guess, np.inf)
    for doubling in range(2 * _MOST_DOUBLINGS):
        unsettled = high - low > 1
        if not unsettled.any():
            break
        step = 2.0**doubling
        middle = np.where(np.isinf(high), low + step, np.floor((low + high) / 2))
        middle = np.where(np.isinf(low), high - step, middle)
        met = holds(middle)
        low, high = np.where(unsettled & ~met, middle, low), np.where(unsettled & met, middle, high)
    return high + 0 * guess


def least_number(holds: Callable[[Floats], Bools], low: Floats, high: Floats) -> Floats:
    """Bisect the floats from `low` to `high` by their rank, which finds a step exactly."""
    before = _mirrored((low + 0.0).view(np.int64)) - 1
    after = _mirrored((high + 0.0).view(np.int64))
    for _ in range(_MOST_DOUBLINGS):
        middle = (before >> 1) + (after >> 1) + (before & after & 1)
        unsettled = middle > before
        if not unsettled.any():
            break
        met = unsettled & holds(_mirrored(middle).view(np.float64))
        before, after = np.where(met, before, middle), np.where(met, middle, after)
    return np.where(low <= high, _mirrored(after).view(np.float64) + 0.0, np.nan)


def _mirrored(bits: Ints) -> Ints:
    """Turn the bits of floats into whole numbers of the same order, or back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
