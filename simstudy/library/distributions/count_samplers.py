"""Kernels that draw Poisson, binomial and negative binomial counts.

Small means are drawn by inversion and large ones by Hörmann's (1993) transformed rejection. A
Poisson count is taken as a binomial one of infinite size, with its mean in place of `prob`.
"""

import math

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.jit.kernel import inlined, kernel
from simstudy.library.distributions.samplers import Drawn, at, pad
from simstudy.streams.bits import State, state_of
from simstudy.streams.variates import next_gamma, next_open_uniform, next_uniform

_SMALL_MEAN = 16.0  # up to which a search beats rejection
_TABLED_MEAN = 400.0  # up to which a table does. P(0) is still far from underflow
_TABLE_SIZE = 700
_BUCKETS = 256
_WORTH_A_TABLE = 16  # draws


@kernel
def binomial(states: Words, counts: Ints, sizes: Floats, probs: Floats, out: Floats) -> None:
    """A table gives the same values as the search that it saves, so its use changes no bits."""
    table, guide = np.empty(_TABLE_SIZE), np.empty(_BUCKETS, np.int64)
    tabled = np.nan, np.nan
    constant = sizes.shape[1] == 1 and probs.shape[1] == 1
    searched = _TABLED_MEAN if constant else _SMALL_MEAN
    for row in range(len(out)):
        state = state_of(states, row)
        pad(out, row, counts[row])
        if constant:
            size, prob = at(sizes, row, 0), at(probs, row, 0)
            ahead = row + _WORTH_A_TABLE
            lasts = at(sizes, ahead, 0) == size and at(probs, ahead, 0) == prob
            worthwhile = lasts or counts[row] >= _WORTH_A_TABLE
            flipped, chance, mean = _rarer_outcome(size, prob)
            if (size, prob) != tabled and worthwhile and 0 <= mean < searched:
                _tabulate(np.rint(size), chance, mean, table, guide)
                tabled = size, prob
            if (size, prob) == tabled:
                start, sign = (np.rint(size), -1.0) if flipped else (0.0, 1.0)
                for place in range(counts[row]):
                    uniform, state = next_uniform(state)
                    count = guide[int(uniform * _BUCKETS)]
                    while uniform >= table[count]:
                        count += 1
                    out[row, place] = start + sign * count
                continue
        for place in range(counts[row]):
            size, prob = at(sizes, row, place), at(probs, row, place)
            out[row, place], state = _count(state, size, prob, searched)


@kernel
def negative_binomial(
    states: Words, counts: Ints, sizes: Floats, means: Floats, out: Floats
) -> None:
    """Poisson counts whose means are gamma."""
    for row in range(len(out)):
        state = state_of(states, row)
        pad(out, row, counts[row])
        for place in range(counts[row]):
            size = at(sizes, row, place)
            frailty, state = next_gamma(state, size)
            mean = frailty * at(means, row, place) / size
            out[row, place], state = _count(state, np.inf, mean, _SMALL_MEAN)


@inlined
def _rarer_outcome(size: float, prob: float) -> tuple[bool, float, float]:
    """Whether failures are the rarer outcome, then its probability and its mean count."""
    if size == np.inf:
        return False, prob, prob
    chance = 1 - prob if prob > 0.5 else prob
    return prob > 0.5, chance, np.rint(size) * chance if size >= 0 and chance >= 0 else np.nan


@inlined
def _recurrence(size: float, prob: float) -> tuple[float, float, float]:
    """P(0), and the a and b in P(k) = P(k - 1) * (a + b / k)."""
    if size == np.inf:
        return np.exp(-prob), 0.0, prob
    odds = prob / (1 - prob)
    return np.exp(size * np.log1p(-prob)), -odds, (size + 1) * odds


@inlined
def _last_count(size: float, mean: float) -> float:
    """Where a search ends. A count passes this with a probability below 1e-20."""
    return min(size, float(int(mean + 11 * math.sqrt(mean) + 16)))


@inlined
def _tabulate(size: float, prob: float, mean: float, table: Floats, guide: Ints) -> None:
    term, a, b = _recurrence(size, prob)
    total, last = term, int(_last_count(size, mean))
    for count in range(last):
        table[count] = total
        term *= a + b / (count + 1)
        total += term
    table[last] = np.inf
    count = 0
    for bucket in range(_BUCKETS):
        while bucket / _BUCKETS >= table[count]:
            count += 1
        guide[bucket] = count


@inlined
def _count(state: State, size: float, prob: float, searched: float) -> Drawn:
    flipped, chance, mean = _rarer_outcome(size, prob)
    size = np.rint(size)
    if not 0 <= mean < np.inf:
        return np.nan, state
    if mean < searched:
        count, state = _by_search(state, size, chance, mean)
    else:
        count, state = _by_rejection(state, size, chance, mean)
    return (size - count if flipped else count), state


@inlined
def _by_search(state: State, size: float, prob: float, mean: float) -> Drawn:
    uniform, state = next_uniform(state)
    term, a, b = _recurrence(size, prob)
    total, count, last = term, 0.0, _last_count(size, mean)
    going = True
    while going and count < last:
        start = count
        for step in range(1, 9):  # a few steps too many cost less than a branch guessed wrongly
            going &= uniform >= total
            count += going
            term *= a + b / (start + step)
            total += term
    return min(count, last), state


@inlined
def _by_rejection(state: State, size: float, prob: float, mean: float) -> Drawn:
    """Algorithms PTRS and BTRS, which differ in their constants and in the final test."""
    poisson = size == np.inf
    sd = np.sqrt(mean if poisson else mean * (1 - prob))
    if poisson:
        b = 0.931 + 2.53 * sd
        a, centre, sure = -0.059 + 0.02483 * b, mean + 0.43, 0.9277 - 3.6224 / (b - 2)
    else:
        b = 1.15 + 2.53 * sd
        a, centre, sure = -0.0873 + 0.0248 * b + 0.01 * prob, mean + 0.5, 0.92 - 4.2 / b
    while True:
        across, state = next_open_uniform(state)
        up, state = next_open_uniform(state)
        across -= 0.5
        margin = 0.5 - abs(across)
        count = np.floor((2 * a / margin + b) * across + centre)
        if margin >= 0.07 and up <= sure:
            return count, state
        if count < 0 or count > size:
            continue
        up /= a / (margin * margin) + b
        if poisson:
            up *= 1.1239 + 1.1328 / (b - 3.4)
            target = -_deviance(count, mean)
        else:
            up *= (2.83 + 5.1 / b) * sd
            mode, rest = np.floor((size + 1) * prob), size - mean
            target = _deviance(mode, mean) + _deviance(size - mode, rest)
            target -= _deviance(count, mean) + _deviance(size - count, rest)
        if not np.log(up) > target:
            return count, state


@kernel
def _deviance(count: float, mean: float) -> float:
    """Minus the log of a Poisson probability, by Stirling's series where terms would cancel."""
    if count < 16:
        return mean - count * math.log(mean) + math.lgamma(count + 1)
    gap, square = count - mean, 1 / (count * count)
    series = (1 / 12 - (1 / 360 - (1 / 1260 - square / 1680) * square) * square) / count
    return count * math.log1p(gap / mean) - gap + 0.5 * math.log(2 * math.pi * count) + series
