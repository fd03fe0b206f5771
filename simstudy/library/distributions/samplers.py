"""Kernels that fill each row of a batch from its own stream.

A parameter has one row or one for each, and one column or one for each value. Parameters that
make no sense give nan, since rows that have failed are drawn too.
"""

from collections.abc import Callable
from types import FunctionType
from typing import TypeAlias, cast

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.jit.intrinsics import likely
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.quads import STREAMS, Quad, column, set_column, to_floats, where
from simstudy.library.distributions.size import Sampler
from simstudy.streams.bits import State, state_of
from simstudy.streams.lockstep import States, next_normals, next_open_uniforms, next_uniforms
from simstudy.streams.variates import (
    next_exponential,
    next_gamma,
    next_gamma_parts,
    next_normal,
    next_open_uniform,
)

FourDrawn: TypeAlias = tuple[Quad, States]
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


@inlined
def longest(counts: Ints, row: int) -> int:
    """The greatest count of the rows in lockstep."""
    count = 0
    for lane in range(STREAMS):
        count = max(count, counts[np.uint64(min(row + lane, len(counts) - 1))])
    return count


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


def _fill_in_lockstep(
    states: Words, counts: Ints, first: Floats, second: Floats, out: Floats
) -> None:
    """Four rows at a time, all to the length of the longest."""
    if not out.size:  # then a parameter may be empty too
        return
    by_element = first.shape[1] > 1 or second.shape[1] > 1
    for row in range(0, len(out), STREAMS):
        count = longest(counts, row)
        a, b = column(states, row, 0), column(states, row, 1)
        state = a, b, column(states, row, 2), column(states, row, 3)
        one, other = column(first, row, 0), column(second, row, 0)
        for place in range(count):
            if not likely(not by_element):
                one, other = column(first, row, place), column(second, row, place)
            values, state = _variate(state, one, other)
            set_column(out, row, place, values)
        if count < out.shape[1]:
            for each in range(row, min(row + STREAMS, len(out))):
                pad(out, each, count)


def _around(loop: Sampler) -> Callable[[Variate], Sampler]:
    """A decorator that turns the draw of one value into a kernel that fills a batch.

    The loop is copied with other globals, since Numba cannot cache a closure over a kernel. The
    cache follows this file and what it imports, so use the decorator here only.
    """

    def decorate(variate: Variate) -> Sampler:
        fill = FunctionType(loop.__code__, {**globals(), "_variate": inlined(variate)})
        fill.__qualname__ = f"fill_{variate.__name__}"
        return in_place_kernel(fill)

    return decorate


sampler, lockstep_sampler = _around(_fill), _around(_fill_in_lockstep)


@lockstep_sampler
def open_uniform(states: States, _: Quad, __: Quad) -> FourDrawn:
    return next_open_uniforms(states)


@lockstep_sampler
def uniform(states: States, low: Quad, high: Quad) -> FourDrawn:
    values, states = next_uniforms(states)
    return low + (high - low) * values, states


@lockstep_sampler
def bernoulli(states: States, prob: Quad, _: Quad) -> FourDrawn:
    values, states = next_uniforms(states)
    return to_floats(values < prob) + 0 * prob, states  # missing if the probability is


@lockstep_sampler
def normal(states: States, mean: Quad, sd: Quad) -> FourDrawn:
    values, states = next_normals(states)
    return mean + sd * values, states


@lockstep_sampler
def skew_normal(states: States, shape: Quad, _: Quad) -> FourDrawn:
    """A normal value, mirrored unless `shape` times it exceeds another (Azzalini 1985)."""
    one, states = next_normals(states)
    other, states = next_normals(states)
    return where(shape * one < other, -1 * one, one) + 0 * shape, states


@lockstep_sampler
def cauchy(states: States, location: Quad, scale: Quad) -> FourDrawn:
    one, states = next_normals(states)
    other, states = next_normals(states)
    return location + scale * (one / other), states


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
def gamma(state: State, shape: float, rate: float) -> Drawn:
    value, state = next_gamma(state, shape)
    return value * (1 / rate), state


@sampler
def log_gamma(state: State, shape: float, _: float) -> Drawn:
    factor, decay, state = next_gamma_parts(state, shape)
    return np.log(factor) - decay, state


@inlined
def _mean_square(state: State, df: float) -> Drawn:
    if df == np.inf:
        return 1.0, state
    value, state = next_gamma(state, df / 2)
    return value * (2 / df), state


@sampler
def mean_square(state: State, df: float, _: float) -> Drawn:
    return _mean_square(state, df)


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
