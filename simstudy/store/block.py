"""Results on their way to and from disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints, Objects


class Ranges(NamedTuple):
    """Runs of consecutive replicates: each one's scenario, first replicate and length."""

    scenarios: Ints
    starts: Ints
    counts: Ints

    @staticmethod
    def chained(several: Sequence["Ranges"]) -> "Ranges":
        empty = np.zeros(0, np.int64)
        return Ranges(*(np.concatenate([empty, *(r[i] for r in several)]) for i in range(3)))

    @property
    def stops(self) -> Ints:
        return self.starts + self.counts

    def pick(self, which: Ints | Bools) -> "Ranges":
        return Ranges(*(column[which] for column in self))

    def replicates(self) -> Ints:
        """The replicate of each row that the ranges cover."""
        offsets = np.cumsum(self.counts) - self.counts
        numbers = np.arange(self.counts.sum())
        numbers += (self.starts - offsets).repeat(self.counts)
        return numbers

    def joined(self) -> "Ranges":
        """The same rows in the same order, with ranges that follow on made one."""
        opens = np.ones(len(self.starts), bool)
        opens[1:] = (self.scenarios[1:] != self.scenarios[:-1]) | (
            self.starts[1:] != self.stops[:-1]
        )
        firsts = np.flatnonzero(opens)
        counts = np.add.reduceat(self.counts, firsts) if len(firsts) else self.counts
        return Ranges(self.scenarios[firsts], self.starts[firsts], counts)

    def union(self) -> "Ranges":
        """Each covered replicate once, by scenario and replicate."""
        if not len(self.starts):
            return self
        stride = self.stops.max() + 1
        order = np.argsort(self.scenarios * stride + self.starts, kind="stable")
        starts = (self.scenarios * stride + self.starts)[order]
        reach = np.maximum.accumulate(starts + self.counts[order])
        firsts = np.flatnonzero(np.r_[True, starts[1:] > reach[:-1]])
        counts = reach[np.r_[firsts[1:] - 1, -1]] - starts[firsts]
        return Ranges(starts[firsts] // stride, starts[firsts] % stride, counts)


@dataclass(frozen=True, eq=False)
class Block:
    """One method's and target's rows for some ranges, in their order.

    `columns` holds result fields under their column names, and the truth.
    """

    method: str
    target: str
    ranges: Ranges
    columns: dict[str, Floats]
    errors: Objects | None = None
    warnings: Objects | None = None

    @property
    def rows(self) -> int:
        return int(self.ranges.counts.sum())


def combine(blocks: Sequence[Block]) -> list[Block]:
    """Make one block for each method and target."""
    groups: dict[tuple[str, str], list[Block]] = {}
    for block in blocks:
        groups.setdefault((block.method, block.target), []).append(block)
    return [_concatenate(group) for group in groups.values()]


def _concatenate(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    blocks = sorted(blocks, key=lambda block: (block.ranges.scenarios[0], block.ranges.starts[0]))
    sizes = [block.rows for block in blocks]

    def column(parts: Sequence[Floats | Objects | None], blank: float | None) -> Any:
        if all(part is None for part in parts):
            return None
        pairs = zip(parts, sizes, strict=True)
        return np.concatenate([np.full(n, blank) if part is None else part for part, n in pairs])

    names = dict.fromkeys(name for block in blocks for name in block.columns)
    return Block(
        blocks[0].method,
        blocks[0].target,
        Ranges.chained([block.ranges for block in blocks]).joined(),
        {name: column([block.columns.get(name) for block in blocks], np.nan) for name in names},
        column([block.errors for block in blocks], None),
        column([block.warnings for block in blocks], None),
    )
