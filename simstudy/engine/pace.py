"""Sizing batches to memory and to time, from how the last ones went."""

import math
from typing import NamedTuple

from simstudy.engine.spans import Span

VALUES_IN_BATCH = 2_000_000  # large enough to dwarf the interpreter, which holds the GIL
_SECONDS_AIMED = 0.1
_SECONDS_AT_MOST = 0.5
_GROWTH = 16
_FIRST_COST = 5000
_SECONDS_FOR_OUTPUT = 0.001  # about the most that a method or target costs in a batch of one row
OVERHEADS_IN_BATCH = 8


def overhead(quickest: float, outputs: int) -> float:
    """The seconds that no batch can avoid. Where they are many, a smaller batch only wastes time.

    `quickest` is the least that one has taken, and `outputs` counts the methods and targets.
    """
    return min(quickest, outputs * _SECONDS_FOR_OUTPUT)


class _Estimate(NamedTuple):
    cost: float  # of the next batch
    excess: float = 1.0  # how far random sizes have outgrown the footprint foreseen
    quickest: float = math.inf  # a bound on the seconds that any batch takes, however small


class Pace:
    """Chooses the rows of a worker's next batch from the time and memory of earlier ones.

    With `by_scenario`, each scenario starts anew from a single row. That is for the user's code
    and for resampling, whose cost cannot be foreseen.
    """

    def __init__(self, by_scenario: bool) -> None:
        self._by_scenario = by_scenario
        self._first = _Estimate(0 if by_scenario else _FIRST_COST)
        self._estimates: dict[int, _Estimate] = {}

    def rows(self, span: Span) -> int:
        cost, excess, _ = self._estimates.get(self._key(span), self._first)
        return int(min(cost / span.row_cost, VALUES_IN_BATCH / (excess * span.footprint)))

    def learn(self, span: Span, seconds: float, footprint: int, outputs: int) -> None:
        earlier = self._estimates.get(self._key(span), self._first)
        quickest = min(earlier.quickest, seconds)
        aim = min(max(_SECONDS_AIMED, 4 * quickest), _SECONDS_AT_MOST)
        aim = max(aim, OVERHEADS_IN_BATCH * overhead(quickest, outputs))
        cost = span.cost * min(aim / max(seconds, 1e-6), _GROWTH)
        if seconds < aim:
            cost = max(cost, earlier.cost)  # a small batch is all overhead, and says little
        self._estimates[self._key(span)] = _Estimate(
            cost, max(1, footprint / span.footprint), quickest
        )

    def _key(self, span: Span) -> int:
        return int(span.scenarios[0]) if self._by_scenario else -1
