"""Comparing replicates that were computed again with those that a run stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.engine.prepare import Prepared
from simstudy.engine.work import spans_for
from simstudy.providers.child.messages import BY_CHANCE
from simstudy.store.block import LINE, Block, Ranges, combine
from simstudy.store.reusable import StoredResults


@dataclass
class Agreement:
    """A method's rows that were compared, and where (scenario, replicate) the first differed."""

    compared: int = 0
    inexact: int = 0
    different: int = 0
    example: tuple[int, int] | None = None


@dataclass
class Recheck:
    """Takes blocks as a `PartWriter` does. Only the fields that both sides have count if `lax`."""

    results: StoredResults
    lax: bool = False
    methods: dict[str, Agreement] = field(default_factory=dict)

    def add(self, blocks: Iterable[Block]) -> None:
        combined = combine(list(blocks))
        for method in dict.fromkeys(block.method for block in combined):
            self._compare(method, [block for block in combined if block.method == method])

    def flush(self) -> None:
        """Nothing is held back."""

    def _compare(self, method: str, computed: Sequence[Block]) -> None:
        ranges = Ranges.chained([block.ranges for block in computed]).union()
        stored = combine(self.results.blocks(method, ranges))
        places = Ranges.chained([block.ranges for block in stored]).union().places()
        (then, failed_then, _), (now, failed_now, odd_now) = (
            _aligned(blocks, places) for blocks in (stored, computed)
        )
        different = np.zeros(len(places), bool) if self.lax else failed_then != failed_now
        inexact, missing = different.copy(), np.full(len(places), np.nan)
        for key in now.keys() if self.lax else then.keys() | now.keys():
            a, b = then.get(key, missing), now.get(key, missing)
            inexact |= (a != b) & ~(np.isnan(a) & np.isnan(b))
            different |= ~np.isclose(a, b, rtol=1e-9, atol=1e-12, equal_nan=True)
        counted = ~odd_now  # a stored timeout counts, since this run got past it
        agreement = self.methods.setdefault(method, Agreement())
        agreement.compared += int(counted.sum())
        agreement.inexact += int((inexact & counted).sum())
        agreement.different += int((different & counted).sum())
        if len(found := places[different & counted]):
            first = divmod(int(found[0]), LINE)
            agreement.example = min(agreement.example or first, first)


def sample(ranges: Ranges, most_ranges: int, replicates: int) -> Ranges:
    """About so many replicates, and at least two from each range that is picked.

    Each call picks others, so that repeated checks cover more.
    """
    random = np.random.default_rng()
    picked = ranges.pick(np.sort(random.permutation(len(ranges.starts))[:most_ranges]))
    counts = np.minimum(picked.counts, max(2, replicates // max(1, len(picked.starts))))
    starts = picked.starts + random.integers(0, picked.counts - counts + 1)
    return Ranges(picked.scenarios, starts, counts)


def has_all_fields(prepared: Prepared, results: StoredResults, method: str, among: Ranges) -> bool:
    """Whether a stored replicate of every scenario has all that would be stored now."""
    firsts = among._replace(counts=np.ones_like(among.counts))
    worker, recheck = prepared.worker, Recheck(results, lax=True)
    for span in spans_for(prepared, {method: firsts}):
        recheck.add(worker.blocks(worker.scope(span), span, method))
        if any(agreement.inexact for agreement in recheck.methods.values()):
            return False
    return True


def _aligned(
    blocks: Sequence[Block], places: Ints
) -> tuple[dict[tuple[str, str], Floats], Bools, Bools]:
    """At some sorted places: each target's columns, what failed, and what failed by chance."""
    columns, failed, by_chance = {}, np.zeros(len(places), bool), np.zeros(len(places), bool)
    for block in blocks:
        _, rows, own = np.intersect1d(places, block.ranges.places(), True, return_indices=True)
        for name, values in block.columns.items():
            columns[block.target, name] = np.full(len(places), np.nan)
            columns[block.target, name][rows] = values[own]
        if block.errors is not None:
            errors = block.errors[own]
            given = errors.astype(bool)
            failed[rows] |= given
            by_chance[rows[given]] |= np.array(
                [bool(BY_CHANCE.search(e)) for e in errors[given]], bool
            )
    return columns, failed, by_chance
