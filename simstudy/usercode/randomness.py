"""The generators that a user's function can draw from: its `rng` and the two global ones."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from simstudy.core.arrays import Words

# The legacy global generator is the subject here.
# ruff: noqa: NPY002

RESTING_STATE = np.zeros(4, np.uint64)  # seeds imports, and calls that are not known to draw


class _ReplicateSeeds(ISpawnableSeedSequence):
    """Gives `rng.spawn()` children of the current replicate. A `SeedSequence` is slow to make."""

    def __init__(self) -> None:
        self.restart(RESTING_STATE)

    def restart(self, state: Words) -> None:
        self._state = state
        self._made: np.random.SeedSequence | None = None

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return self._sequence().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return self._sequence().spawn(n_children)

    def _sequence(self) -> np.random.SeedSequence:
        if self._made is None:
            self._made = np.random.SeedSequence(self._state.tolist())
        return self._made


class ReplicateGenerator:
    """One generator that is moved to each replicate's stream, so that a kept one moves too."""

    def __init__(self) -> None:
        self._seeds = _ReplicateSeeds()
        self._bits = np.random.SFC64(self._seeds)  # type: ignore[arg-type]
        self._generator = np.random.Generator(self._bits)

    def at_each(self, states: Words) -> Iterator[np.random.Generator]:
        words: dict[str, Words] = {}
        whole: Any = {"bit_generator": "SFC64", "state": words, "has_uint32": 0, "uinteger": 0}
        for state in states:
            words["state"] = state
            self._bits.state = whole
            self._seeds.restart(state)
            yield self._generator


def seed_globals(state: Words) -> None:
    words = state.astype("<u8")
    np.random.seed(words.view("<u4"))
    random.seed(words.tobytes())  # bytes are hashed first, so the two twisters differ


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
