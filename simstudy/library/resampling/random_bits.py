"""Random bits for resamples, and several unbiased indices from each 64 of them.

Multiplying the bits by a bound gives an index in the high half, and bits for the next bound in
the low half. That is one draw below the product of the bounds, written in mixed radix, so one
test of that product removes all bias (Brackett-Rozinsky and Lemire 2025).
"""

import numpy as np

from simstudy.core.arrays import Words
from simstudy.jit.intrinsics import likely
from simstudy.jit.kernel import inlined
from simstudy.streams.bits import State, Word, next_word, philox


@inlined
def resample_state(seeds: Words, row: int, number: int) -> State:
    """The stream of a replicate's numbered resample, or run of resamples."""
    counter = np.uint64(number), seeds[row, 2], seeds[row, 3], np.uint64(0)
    return philox(seeds[row, 0], seeds[row, 1], counter)


@inlined
def rejection_threshold(product: Word) -> Word:
    """Bits are drawn again if their product with the bounds, modulo 2**64, is below this."""
    return (np.uint64(0) - product) % product


@inlined
def next_accepted(state: State, product: Word, threshold: Word) -> tuple[Word, State]:
    """The next 64 bits that give unbiased indices, and the state after them."""
    bits, state = next_word(state)
    while not likely(bits * product >= threshold):
        bits, state = next_word(state)
    return bits, state
