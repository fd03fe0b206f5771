"""Work as rectangles of scenarios and replicates, and cutting pieces off it."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.store.block import Ranges

# The unit of cost is the time to draw one value.
_COST_OF_RESULT = 60
COST_OF_SPAN = 100_000


@dataclass(frozen=True, eq=False)
class Span:
    """Some methods in the replicates `start` to `stop` of scenarios that can share a batch.

    A row is one replicate of one scenario, and `footprint` is how many values it holds in memory.
    """

    scenarios: Ints
    methods: tuple[str, ...]
    start: int
    stop: int
    footprint: int

    @property
    def rows(self) -> int:
        return len(self.scenarios) * (self.stop - self.start)

    @property
    def row_cost(self) -> int:
        return self.footprint + _COST_OF_RESULT * len(self.methods)

    @property
    def cost(self) -> int:
        return self.rows * self.row_cost

    @property
    def ranges(self) -> Ranges:
        count = len(self.scenarios)
        starts, counts = np.full(count, self.start), np.full(count, self.stop - self.start)
        return Ranges(self.scenarios, starts, counts)

    def split(self, rows: int) -> list["Span"]:
        """A first span of at most `rows` rows, then what is left."""
        if rows >= self.rows:
            return [self]
        whole = max(1, rows // (self.stop - self.start))
        head = replace(self, scenarios=self.scenarios[:whole])
        others = self.scenarios[whole:]
        rest = [replace(self, scenarios=others)] if len(others) else []
        if head.rows <= rows:
            return [head, *rest]
        pieces = -(-head.rows // rows)  # equal pieces leave no sliver at the end
        middle = self.start + -(-head.rows // pieces)
        return [replace(head, stop=middle), replace(head, start=middle), *rest]


class Backlog:
    """The work that is left, in order."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = deque(spans)
        self.cost = sum(span.cost for span in self.spans)

    def __bool__(self) -> bool:
        return bool(self.spans)

    def take_rows(self, rows: int) -> Span:
        head, *rest = self.spans.popleft().split(max(1, rows))
        self.spans.extendleft(reversed(rest))
        self.cost -= head.cost
        return head

    def take_cost(self, cost: float, most_rows: int) -> list[Span]:
        """Spans worth about `cost`, and at least one row."""
        taken: list[Span] = []
        while self.spans:
            following = self.spans[0]
            rows = min(int(cost // following.row_cost), most_rows)
            if taken and rows < following.rows:
                break
            taken.append(self.take_rows(rows))
            cost -= taken[-1].cost + COST_OF_SPAN
            most_rows -= taken[-1].rows
        return taken

    def append(self, span: Span) -> None:
        self.spans.append(span)
        self.cost += span.cost

    def put_back(self, spans: list[Span]) -> None:
        self.spans.extendleft(reversed(spans))
        self.cost += sum(span.cost for span in spans)


class EvenBacklog:
    """The work that is left, given out so that all scenarios advance about evenly.

    The span that is furthest behind has the next turn, in which its replicates grow by a half.
    """

    def __init__(self, spans: Iterable[Span]) -> None:
        self._due = Backlog([])  # the turns that have begun
        self._later: list[tuple[int, int, Span]] = []  # a heap, by first replicate and arrival
        self._arrivals = itertools.count()
        self._later_cost = 0
        for span in spans:
            self._defer(span)

    def __bool__(self) -> bool:
        return bool(self._due or self._later)

    @property
    def cost(self) -> int:
        return self._due.cost + self._later_cost

    def take_cost(
        self, cost: float, most_rows: int, shortest_turn: Callable[[Span], int]
    ) -> list[Span]:
        """Spans worth about `cost`. `shortest_turn` gives the replicates that a turn needs."""
        while self._later and self._due.cost <= cost:
            *_, span = heapq.heappop(self._later)
            self._later_cost -= span.cost
            self._due.append(self._turn(span, max(span.start // 2, shortest_turn(span)), cost))
        return self._due.take_cost(cost, most_rows)

    def put_back(self, spans: list[Span]) -> None:
        self._due.put_back(spans)

    def _turn(self, span: Span, replicates: int, cost: float) -> Span:
        """The next replicates of as many scenarios as a task holds. The rest wait."""
        if 2 * (span.stop - span.start) <= 3 * replicates:  # leave no sliver
            return span
        count = max(1, int(cost // (replicates * span.row_cost)))
        if count < len(span.scenarios):
            self._defer(replace(span, scenarios=span.scenarios[count:]))
            span = replace(span, scenarios=span.scenarios[:count])
        self._defer(replace(span, start=span.start + replicates))
        return replace(span, stop=span.start + replicates)

    def _defer(self, span: Span) -> None:
        heapq.heappush(self._later, (span.start, next(self._arrivals), span))
        self._later_cost += span.cost
