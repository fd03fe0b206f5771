"""Results on their way to and from disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints, Objects

LINE = 2**31  # above any replicate, so that scenario * LINE + replicate numbers all rows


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

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def offsets(self) -> Ints:
        """Each range's first row."""
        return np.cumsum(self.counts) - self.counts

    def pick(self, which: Ints | Bools) -> "Ranges":
        return Ranges(*(column[which] for column in self))

    def replicates(self, dtype: type = np.int64) -> Ints:
        """The replicate of each row that the ranges cover."""
        numbers: Ints = np.arange(self.rows, dtype=dtype)
        numbers += (self.starts - self.offsets).astype(dtype).repeat(self.counts)
        return numbers

    def places(self) -> Ints:
        """Where each row lies when the scenarios are laid end to end."""
        return self._replace(starts=self.on_line()[0]).replicates()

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

    def on_line(self) -> tuple[Ints, Ints]:
        """Where each range begins and ends when the scenarios are laid end to end."""
        begins = self.scenarios * LINE + self.starts
        return begins, begins + self.counts

    def within(self, other: "Ranges") -> "Ranges":
        return self.pieces_within(other)[0]

    def pieces_within(self, other: "Ranges") -> tuple["Ranges", Ints]:
        """The overlaps with `other` (sorted and disjoint), and the own range that each is from."""
        return self._clipped(*other.on_line())

    def without(self, other: "Ranges") -> "Ranges":
        begins, ends = other.union().on_line()
        return self._clipped(np.r_[0, ends], np.r_[begins, np.iinfo(np.int64).max])[0]

    def _clipped(self, lows: Ints, highs: Ints) -> tuple["Ranges", Ints]:
        begins, ends = self.on_line()
        own, other = pairs_between(highs.searchsorted(begins, "right"), lows.searchsorted(ends))
        begins, ends = np.maximum(begins[own], lows[other]), np.minimum(ends[own], highs[other])
        return Ranges(begins // LINE, begins % LINE, ends - begins), own


#: For each method, some sorted and distinct ranges.
Work: TypeAlias = dict[str, Ranges]


def first_replicates(counts: Ints) -> Ranges:
    """The first `counts` replicates of each scenario."""
    scenarios = np.flatnonzero(counts)
    return Ranges(scenarios, np.zeros_like(scenarios), counts[scenarios])


def up_to(work: Work, counts: Ints) -> Work:
    firsts = first_replicates(counts)
    return {method: ranges.within(firsts) for method, ranges in work.items()}


def pairs_between(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """All pairs (i, j) with `firsts[i] <= j < stops[i]`, as two arrays."""
    spans = Ranges(np.arange(len(firsts)), firsts, np.maximum(stops - firsts, 0))
    return spans.scenarios.repeat(spans.counts), spans.replicates()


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
        return self.ranges.rows

    def take(self, rows: Ints, ranges: Ranges) -> "Block":
        """A block of the given rows, labelled as the replicates `ranges`."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        errors, warnings = (None if m is None else m[rows] for m in (self.errors, self.warnings))
        return Block(self.method, self.target, ranges, columns, errors, warnings)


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
