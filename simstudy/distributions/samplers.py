"""Kernels that fill each row of a batch from its own stream.

A parameter has one row or one for each, and one column or one for each value. Parameters that
make no sense give nan, since rows that have failed are drawn too.
"""

from collections.abc import Callable
from types import FunctionType
from typing import TypeAlias, cast

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.core.kernel import inlined, kernel
from simstudy.distributions.size import Sampler
from simstudy.streams.bits import State, Word, next_word, state_of
from simstudy.streams.variates import (
    likely,
    next_below,
    next_exponential,
    next_gamma,
    next_gamma_parts,
    next_half,
    next_normal,
    next_open_uniform,
    next_uniform,
    normal_candidate,
)

Drawn: TypeAlias = tuple[float, State]
Variate: TypeAlias = Callable[[State, float, float], Drawn]

PADDING = 1.0  # stray bits could be slow denormals

_variate = cast(Variate, None)  # each copy of `_fill` has its own


@inlined
def at(parameter: Floats, row: int, place: int) -> float:
    return parameter[min(row, len(parameter) - 1), min(place, parameter.shape[1] - 1)]  # type: ignore[no-any-return]


@inlined
def pad(out: Floats, row: int, count: int) -> None:
    for place in range(count, out.shape[1]):
        out[row, place] = PADDING


def _fill(states: Words, counts: Ints, first: Floats, second: Floats, out: Floats) -> None:
    for row in range(len(out)):
        state = state_of(states, row)
        if first.shape[1] == 1 and second.shape[1] == 1:
            one, other = at(first, row, 0), at(second, row, 0)
            for place in range(counts[row]):
                out[row, place], state = _variate(state, one, other)
        else:
            for place in range(counts[row]):
                one, other = at(first, row, place), at(second, row, place)
                out[row, place], state = _variate(state, one, other)
        pad(out, row, counts[row])


def sampler(variate: Variate) -> Sampler:
    """Turn the draw of one value into a kernel that fills a batch.

    The loop is copied with other globals, since Numba cannot cache a closure over a kernel. The
    cache follows this file and what it imports, so use the decorator here only.
    """
    fill = FunctionType(_fill.__code__, {**globals(), "_variate": inlined(variate)})
    fill.__qualname__ = f"fill_{variate.__name__}"
    return kernel(fill)


@sampler
def open_uniform(state: State, _: float, __: float) -> Drawn:
    return next_open_uniform(state)


@sampler
def uniform(state: State, low: float, high: float) -> Drawn:
    value, state = next_uniform(state)
    return low + (high - low) * value, state


def normal(states: Words, counts: Ints, means: Floats, sds: Floats, out: Floats) -> None:
    fill = _normal_by_row if means.shape[1] == sds.shape[1] == 1 else _normal_by_element
    fill(states, counts, means, sds, out)


@sampler
def _normal_by_element(state: State, mean: float, sd: float) -> Drawn:
    value, state = next_normal(state)
    return mean + sd * value, state


@kernel
def _normal_by_row(states: Words, counts: Ints, means: Floats, sds: Floats, out: Floats) -> None:
    """The commonest draw. An inner loop that holds only the usual case compiles to tighter code."""
    for row in range(len(out)):
        state, mean, sd = state_of(states, row), at(means, row, 0), at(sds, row, 0)
        place, count = np.uint64(0), np.uint64(counts[row])
        while place < count:
            while place < count:
                word, following = next_word(state)
                value, sure = normal_candidate(word)
                if not likely(sure):
                    break
                out[row, place], state = mean + sd * value, following
                place += np.uint64(1)
            if place < count:
                value, state = next_normal(state)
                out[row, place] = mean + sd * value
                place += np.uint64(1)
        pad(out, row, counts[row])


@sampler
def skew_normal(state: State, shape: float, _: float) -> Drawn:
    """A normal value, mirrored unless `shape` times it exceeds another (Azzalini 1985)."""
    value, state = next_normal(state)
    other, state = next_normal(state)
    return value * np.copysign(1.0, shape * value - other) + 0 * shape, state


@sampler
def lognormal(state: State, meanlog: float, sdlog: float) -> Drawn:
    value, state = next_normal(state)
    return np.exp(meanlog + sdlog * value), state


@sampler
def exponential(state: State, rate: float, _: float) -> Drawn:
    value, state = next_exponential(state)
    return value * (1 / rate), state


@sampler
def weibull(state: State, shape: float, scale: float) -> Drawn:
    value, state = next_exponential(state)
    return scale * value ** (1 / shape), state


@sampler
def laplace(state: State, location: float, scale: float) -> Drawn:
    one, state = next_exponential(state)
    other, state = next_exponential(state)
    return location + scale * (one - other), state


@sampler
def logistic(state: State, location: float, scale: float) -> Drawn:
    value, state = next_open_uniform(state)
    return location + scale * np.log(value / (1 - value)), state


@sampler
def cauchy(state: State, location: float, scale: float) -> Drawn:
    one, state = next_normal(state)
    other, state = next_normal(state)
    return location + scale * (one / other), state


@sampler
def gamma(state: State, shape: float, rate: float) -> Drawn:
    value, state = next_gamma(state, shape)
    return value * (1 / rate), state


@inlined
def _mean_square(state: State, df: float) -> Drawn:
    if df == np.inf:
        return 1.0, state
    value, state = next_gamma(state, df / 2)
    return value * (2 / df), state


@sampler
def student(state: State, df: float, _: float) -> Drawn:
    value, state = next_normal(state)
    square, state = _mean_square(state, df)
    return value / np.sqrt(square), state


@sampler
def fisher(state: State, df1: float, df2: float) -> Drawn:
    above, state = _mean_square(state, df1)
    below, state = _mean_square(state, df2)
    return above / below, state


@sampler
def beta(state: State, shape1: float, shape2: float) -> Drawn:
    one, decay, state = next_gamma_parts(state, shape1)
    other, other_decay, state = next_gamma_parts(state, shape2)
    if decay != other_decay:
        other *= np.exp(decay - other_decay)
    return one / (one + other), state


@sampler
def bernoulli(state: State, prob: float, _: float) -> Drawn:
    value, state = next_uniform(state)
    return (value < prob) + 0 * prob, state  # a missing probability gives a missing value


@kernel
def integers(states: Words, counts: Ints, low: Floats, high: Floats, out: Floats) -> None:
    """As `Generator.integers`, which gets two values from a word where the range allows."""
    for row in range(len(out)):
        state, spare = state_of(states, row), np.uint64(0)
        if low.shape[1] == 1 and high.shape[1] == 1:
            start, span = _range(at(low, row, 0), at(high, row, 0))
            for place in range(counts[row]):
                out[row, place], state, spare = _integer(state, spare, start, span)
        else:
            for place in range(counts[row]):
                start, span = _range(at(low, row, place), at(high, row, place))
                out[row, place], state, spare = _integer(state, spare, start, span)
        pad(out, row, counts[row])


@inlined
def _integer(state: State, spare: Word, start: float, span: Word) -> tuple[float, State, Word]:
    if span <= np.uint64(1):
        return start, state, spare
    if span > np.uint64(2**32):
        offset, state = next_below(state, int(span))
        return float(int(start) + offset), state, spare
    while True:
        half, state, spare = next_half(state, spare)
        product = half * span
        rest = product & np.uint64(2**32 - 1)
        if likely(rest >= span) or rest >= np.uint64(2**32) % span:
            return start + np.int64(product >> np.uint64(32)), state, spare


@inlined
def _range(low: float, high: float) -> tuple[float, Word]:
    start, end = np.rint(low), np.rint(high)
    if not -(2.0**53) <= start <= end <= 2.0**53:
        return np.nan, np.uint64(0)
    return start, np.uint64(np.int64(end) - np.int64(start) + 1)
