"""NumPy's Philox and SFC64 generators, in a form that kernels can keep in registers."""

from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Words
from simstudy.jit.intrinsics import wide_product
from simstudy.jit.kernel import in_place_kernel, inlined

Word: TypeAlias = np.uint64
State: TypeAlias = tuple[Word, Word, Word, Word]

_PHILOX_MULTIPLIERS = (np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157))
_PHILOX_KEY_STEPS = (np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B))


@inlined
def philox(key0: Word, key1: Word, counter: State) -> State:
    """What `Philox(key=key, counter=counter).random_raw(4)` gives (Salmon et al. 2011)."""
    c0, c1, c2, c3 = counter
    c0 += np.uint64(1)  # NumPy steps the counter before it uses it
    for _ in range(10):
        high0, low0 = wide_product(_PHILOX_MULTIPLIERS[0], c0)
        high1, low1 = wide_product(_PHILOX_MULTIPLIERS[1], c2)
        c0, c1, c2, c3 = high1 ^ c1 ^ key0, low1, high0 ^ c3 ^ key1, low0
        key0 += _PHILOX_KEY_STEPS[0]
        key1 += _PHILOX_KEY_STEPS[1]
    return c0, c1, c2, c3


@inlined
def state_of(words: Words, row: int) -> State:
    return words[row, 0], words[row, 1], words[row, 2], words[row, 3]


@inlined
def next_word(state: State) -> tuple[Word, State]:
    """One step of SFC64: its output, and the state after it."""
    a, b, c, count = state
    word = a + b + count
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    following = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + word
    return word, (following[0], following[1], following[2], count + np.uint64(1))


@in_place_kernel
def fill_first_states(keys: Words, counters: Words, states: Words) -> None:
    """The SFC64 state that each row starts from. One key may stand for all rows."""
    shared, zero = len(keys) == 1, np.uint64(0)
    key0, key1 = (keys[0, 0], keys[0, 1]) if shared else (zero, zero)
    for row in range(len(counters)):
        counter = state_of(counters, row)
        if shared and counter[1] | counter[2] | counter[3] == 0:  # usual, and a quarter less work
            state = philox(key0, key1, (counter[0], zero, zero, zero))
        else:
            key = min(row, len(keys) - 1)
            state = philox(keys[key, 0], keys[key, 1], counter)
        states[row, 0], states[row, 1], states[row, 2], states[row, 3] = state
