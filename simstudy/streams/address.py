"""Which stream belongs to which random call."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Ints, Words
from simstudy.streams.bits import fill_first_states

STREAM_VERSION = 1
COUNTER_WORDS = 4  # the replicate, then up to three resamples within one another


def addresses(seed: int, levels: Mapping[str, Sequence[str]], call: str) -> list[str]:
    """A call's address in each scenario, or in all if there are no factors.

    `levels` holds each factor's level in each scenario, as `level_text`.
    """
    head = f"simstudy stream {STREAM_VERSION}\nseed={seed}\n"
    lines = [[f"{name}={level}\n" for level in levels[name]] for name in sorted(levels)]
    return [head + "".join(own) + call for own in zip(*lines, strict=True)] or [head + call]


def level_text(level: object) -> str:
    """A level as JSON, in which 1 and 1.0 are the same."""
    if isinstance(level, tuple | list):
        return f"[{','.join(map(level_text, level))}]"
    return json.dumps(int(level) if isinstance(level, float) and level.is_integer() else level)


def stream_keys(texts: list[str]) -> Words:
    """Hash each address to a key of two words."""
    digests = (hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64).reshape(-1, 2)


@dataclass(frozen=True)
class Repeats:
    """Numbers rows within a series, such as the elements of a list or the attempts at drawing.

    Each number gives other keys, and 0 those of the row that is repeated. Series that nest must
    differ in name.
    """

    series: str
    numbers: Ints

    def shift(self, keys: Words) -> Words:
        if not self.numbers.any():
            return keys
        return keys + self.numbers.astype(np.uint64)[:, np.newaxis] * stream_keys([self.series])

    def take(self, rows: Ints) -> "Repeats":
        return Repeats(self.series, self.numbers[rows])


@dataclass(frozen=True)
class Streams:
    """The stream of one random call in each row of a batch.

    Attributes
    ----------
    keys
        Two words for each row, or for all rows at once.
    counters
        Four words for each row: its replicate, then its resample (from 1) at each depth.
    """

    keys: Words
    counters: Words

    @property
    def rows(self) -> int:
        return len(self.counters)

    def states(self) -> Words:
        """The four words of each row's SFC64 generator, in a new array."""
        states = np.empty_like(self.counters)
        fill_first_states(self.keys, self.counters, states)
        return states

    def take(self, rows: Ints) -> "Streams":
        return Streams(self.keys if len(self.keys) == 1 else self.keys[rows], self.counters[rows])

    def part(self, name: str) -> "Streams":
        """Independent streams for a named part of the call, such as a mixture's component."""
        offset = stream_keys([name])
        # An odd multiplier is one-to-one, and makes the order of nested parts matter.
        return Streams(self.keys * (offset | np.uint64(1)) + offset[:, ::-1], self.counters)
