"""Sets of replicates to compute: a shard's share, and the spans that cover what is left."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.core.errors import InputError
from simstudy.core.values import row_groups
from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.store.block import LINE, Ranges, Work

MAX_SHARDS = 1_000_000
_REPLICATES_FOR_EVEN_SHARES = 10


@dataclass(frozen=True)
class Shard:
    """One of `count` shares of every scenario's replicates, numbered from 1."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `I/N`. Shard 0 is shard N, so that arrays may count from 0 or from 1."""
        given = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
        if not given or not 1 <= int(given[2]) <= MAX_SHARDS or int(given[1]) > int(given[2]):
            raise InputError(f"--shard must read I/N with I from 1 to N, as in 2/8, not {text!r}")
        return cls(int(given[1]) or int(given[2]), int(given[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def share(self, work: Work) -> Work:
        return {method: self._share(ranges) for method, ranges in work.items()}

    def _share(self, whole: Ranges) -> Ranges:
        """This shard's replicates. If shares are unequal, the large ones rotate by scenario."""
        uneven = whole.counts < _REPLICATES_FOR_EVEN_SHARES * self.count
        turn = (self.number - 1 + uneven * whole.scenarios) % self.count
        starts, stops = (whole.counts * end // self.count for end in (turn, turn + 1))
        return Ranges(whole.scenarios, starts, stops - starts).pick(stops > starts)


def results_in(work: Work) -> int:
    return sum(ranges.rows for ranges in work.values())


def spans_for(prepared: Prepared, work: Work) -> list[Span]:
    """Cover the work with spans. Methods that need the same replicates share one."""
    if not results_in(work):
        return []
    whole = prepared.spans()
    span_of = np.zeros(len(prepared.design.study.scenarios), np.int64)
    for place, span in enumerate(whole):
        span_of[span.scenarios] = place
    lines = {method: ranges.on_line() for method, ranges in work.items()}
    cuts = np.unique(np.concatenate([ends for line in lines.values() for ends in line]))
    begins = cuts[:-1]
    needs = np.array(
        [
            a.searchsorted(begins, "right") > b.searchsorted(begins, "right")
            for a, b in lines.values()
        ]
    )
    needed = needs.any(axis=0)
    needs, (scenarios, starts) = needs[:, needed], np.divmod(begins[needed], LINE)
    stops = cuts[1:][needed] % LINE
    return [
        replace(
            whole[span_of[scenarios[rows[0]]]],
            scenarios=scenarios[rows],
            methods=tuple(m for m, need in zip(work, needs[:, rows[0]], strict=True) if need),
            start=int(starts[rows[0]]),
            stop=int(stops[rows[0]]),
        )
        for rows in row_groups([*needs, stops, starts, span_of[scenarios]])
    ]
