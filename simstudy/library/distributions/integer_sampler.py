"""Whole numbers as `Generator.integers` draws them: two from a word where the range allows."""

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.jit.intrinsics import likely
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.quads import STREAMS, any_of, as_floats, column, replaced, set_column
from simstudy.library.distributions.samplers import at, longest, pad
from simstudy.streams.bits import State, Word, next_word, state_of
from simstudy.streams.variates import next_below

_LOW_HALF, _HALF = np.uint64(2**32 - 1), np.uint64(32)
_WHOLE = 0x433 << 52  # the bits of 2.0**52, whose low bits count ones


@in_place_kernel
def integers(states: Words, counts: Ints, low: Floats, high: Floats, out: Floats) -> None:
    by_element = low.shape[1] != 1 or high.shape[1] != 1
    for first in range(0, len(out), STREAMS):
        count = longest(counts, first)
        done = 0 if by_element else _in_lockstep(states, low, high, out, first, count)
        if done == out.shape[1]:
            continue
        for row in range(first, min(first + STREAMS, len(out))):
            state, spare, start, span = state_of(states, row), np.uint64(0), 0.0, np.uint64(0)
            for place in range(done, counts[row]):
                if by_element or place == done:
                    start, span = _range(at(low, row, place), at(high, row, place))
                out[row, place], state, spare = _integer(state, spare, start, span)
            pad(out, row, max(done, counts[row]))


@in_place_kernel
def _in_lockstep(
    states: Words, low: Floats, high: Floats, out: Floats, first: int, count: int
) -> int:
    """Fill four rows until some half of a word needs a closer look, and say how far that is."""
    a, b = column(states, first, 0), column(states, first, 1)
    state = a, b, column(states, first, 2), column(states, first, 3)
    starts, spans = as_floats(a), a
    for lane in range(STREAMS):
        start, span = _range(at(low, first + lane, 0), at(high, first + lane, 0))
        if span > _LOW_HALF:
            return 0
        starts, spans = replaced(starts, lane, start), replaced(spans, lane, span)
    spans = spans & _LOW_HALF  # which tells the compiler that a short product will do
    for place in range(0, count, 2):
        words, following = next_word(state)
        one, other = (words & _LOW_HALF) * spans, (words >> _HALF) * spans
        if not likely(not any_of(((one & _LOW_HALF) < spans) | ((other & _LOW_HALF) < spans))):
            for word in range(4):
                set_column(states, first, word, state[word])
            return place
        # The second goes first, since it may have no column of its own.
        set_column(out, first, place + 1, starts + (as_floats(other >> _HALF | _WHOLE) - 2.0**52))
        set_column(out, first, place, starts + (as_floats(one >> _HALF | _WHOLE) - 2.0**52))
        state = following
    return count


@inlined
def _integer(state: State, spare: Word, start: float, span: Word) -> tuple[float, State, Word]:
    if span <= np.uint64(1):
        return start, state, spare
    if span > np.uint64(2**32):
        offset, state = next_below(state, int(span))
        return float(int(start) + offset), state, spare
    while True:
        half, state, spare = _next_half(state, spare)
        product = half * span
        rest = product & _LOW_HALF
        if likely(rest >= span) or rest >= np.uint64(2**32) % span:
            return start + np.int64(product >> _HALF), state, spare


@inlined
def _range(low: float, high: float) -> tuple[float, Word]:
    start, end = np.rint(low), np.rint(high)
    if not -(2.0**53) <= start <= end <= 2.0**53:
        return np.nan, np.uint64(0)
    return start, np.uint64(np.int64(end) - np.int64(start) + 1)


@inlined
def _next_half(state: State, spare: Word) -> tuple[Word, State, Word]:
    """32 bits, as NumPy deals them. `spare` starts at 0 and holds the half not yet used."""
    if spare:
        return spare & _LOW_HALF, state, np.uint64(0)
    word, state = next_word(state)
    return word & _LOW_HALF, state, (word >> _HALF) | np.uint64(1 << 32)
