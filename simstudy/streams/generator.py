"""NumPy's `Generator` on each replicate's stream. The user's interpreters import it: no Numba."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from simstudy.core.arrays import Words


class _ReplicateSeeds(ISpawnableSeedSequence):
    """Gives `rng.spawn()` children of the current replicate. A `SeedSequence` is slow to make."""

    def __init__(self) -> None:
        self.restart(np.zeros(4, np.uint64))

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
        self._bits = np.random.SFC64(cast(np.random.SeedSequence, self._seeds))
        self._generator = np.random.Generator(self._bits)

    def at_each(self, states: Words) -> Iterator[np.random.Generator]:
        words: dict[str, Words] = {}
        whole: Any = {"bit_generator": "SFC64", "state": words, "has_uint32": 0, "uinteger": 0}
        for state in states:
            words["state"] = state
            self._bits.state = whole
            self._seeds.restart(state)
            yield self._generator
