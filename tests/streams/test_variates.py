import numpy as np
import pytest

from simstudy.streams.variates import next_below


@pytest.mark.parametrize("bound", [2**33 + 1, 3 * 2**61])  # the second rejects a quarter of words
def test_bounded_integers_are_numpys(bound):
    bits = np.random.SFC64(1)
    state, drawn = tuple(bits.state["state"]["state"]), []
    for _ in range(200):
        value, words = next_below(state, bound)
        state = tuple(map(np.uint64, words))
        drawn.append(value)
    assert drawn == np.random.Generator(bits).integers(bound, size=200).tolist()
