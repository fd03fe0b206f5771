"""Random words for resamples, and several unbiased indices from each word.

Multiplying a word by a bound gives an index in the high half, and a word for the next bound in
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
def least_fair(product: Word) -> Word:
    """A word is fair if its product with the bounds, modulo 2**64, is no less than this."""
    return (np.uint64(0) - product) % product


@inlined
def next_fair(state: State, product: Word, least: Word) -> tuple[Word, State]:
    word, state = next_word(state)
    while not likely(word * product >= least):
        word, state = next_word(state)
    return word, state
