"""The next value of four streams at once: bit for bit what `variates.py` gives for each."""

from typing import TypeAlias

import numpy as np

from simstudy.jit.intrinsics import likely
from simstudy.jit.kernel import inlined
from simstudy.jit.simd.quads import (
    STREAMS,
    Quad,
    any_of,
    as_floats,
    elements,
    look_up,
    replaced,
    where,
)
from simstudy.streams import ziggurat
from simstudy.streams.bits import next_word
from simstudy.streams.variates import next_normal

States: TypeAlias = tuple[Quad, Quad, Quad, Quad]

# The ziggurat's layers, with either sign: the width, and the share of it wholly under the curve.
_HALF = np.column_stack([ziggurat.NORMAL_WIDTHS * 2.0**52, ziggurat.NORMAL_CORES * 2.0**-52])
_LAYERS = np.concatenate([_HALF, _HALF * [-1, 1]])
_TAIL = ziggurat.NORMAL_TAIL
_ONE = 0x3FF << 52  # the bits of 1.0. Few machines turn words into floats four at a time
_ROUNDING = 1e-9  # far more than that of the tables and of the exact test


@inlined
def next_uniforms(states: States) -> tuple[Quad, States]:
    words, states = next_word(states)
    high = as_floats(words >> 32 | _ONE + (20 << 52))  # 53 bits fit no mantissa, so take halves
    low = as_floats(words & 0xFFFFF800 | _ONE - (12 << 52))
    return high - (2.0**20 + 2.0**-12) + low, states


@inlined
def next_open_uniforms(states: States) -> tuple[Quad, States]:
    words, states = next_word(states)
    return as_floats(words >> 12 | _ONE) - (1 - 2.0**-53), states


@inlined
def next_normals(states: States) -> tuple[Quad, States]:
    """A candidate outside its layer's core is tested by bounds that need no exponential.

    From the layer's floor, the log density gains `rise` up to the candidate and `whole` up to the
    ceiling. So the curve is at `expm1(rise) / expm1(whole)` of the layer's height, which is less
    than `rise / whole` by at most `whole / 8`. What that leaves open is drawn one at a time.
    """
    values, widths, cores, unsure, after = _candidates(states)
    if likely(not any_of(unsure)):
        return values, after
    heights, tested = next_open_uniforms(after)
    others, _, _, others_unsure, retried = _candidates(tested)
    depth, top = 0.5 * values * values, 0.5 * widths * widths
    rise, whole = top - depth, top - top * cores * cores
    excess = heights * whole - rise
    over = excess >= _ROUNDING
    close = (excess >= -0.125 * whole * whole - _ROUNDING) ^ over
    left = unsure & (close | (over & others_unsure) | (depth >= 0.5 * _TAIL * _TAIL - _ROUNDING))
    values = where(unsure & over, others, values)
    after = where(unsure, where(over, retried, tested), after)
    if not likely(not any_of(left)):
        for lane in range(STREAMS):
            value, state = next_normal(elements(states, lane))
            values, after = replaced(values, lane, value), replaced(after, lane, state)
    return values, after


@inlined
def _candidates(states: States) -> tuple[Quad, Quad, Quad, Quad, States]:
    words, states = next_word(states)
    widths, cores = look_up(_LAYERS, words & 0x1FF)
    shares = as_floats(words >> 9 & 2**52 - 1 | _ONE) - 1
    return shares * widths, widths, cores, shares >= cores, states
