"""The two global generators that a user's function can draw from: NumPy's and Python's."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from simstudy.core.arrays import Words

# The legacy global generator is the subject here.
# ruff: noqa: NPY002

RESTING_STATE = np.zeros(4, np.uint64)  # seeds imports, and calls that are not known to draw


def seed_globals(state: Words) -> None:
    words = state.astype("<u8")
    np.random.seed(words.view("<u4"))
    random.seed(words.tobytes())  # bytes are hashed first, so the two twisters differ


def seed_new_generators() -> None:
    """From now on, `default_rng()` without a seed takes one from Python's global generator."""
    vars(np.random.bit_generator)["randbits"] = random.getrandbits


def global_states() -> dict[str, object]:
    """The state of each global generator, by the call that would reseed it."""
    _, key, *rest = np.random.get_state()
    return {"np.random.seed": (np.asarray(key).tobytes(), rest), "random.seed": random.getstate()}


@contextmanager
def globals_restored() -> Iterator[None]:
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
