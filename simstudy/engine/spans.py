"""Work as rectangles of scenarios and replicates, and cutting pieces off it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.store.block import Ranges

# Costs count values drawn. These say what else takes as long.
_COST_OF_RESULT = 60
COST_OF_SPAN = 100_000


@dataclass(frozen=True, eq=False)
class Span:
    """Some methods in the replicates `start` to `stop` of some scenarios of one pack."""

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
        rest = [replace(self, scenarios=self.scenarios[whole:])] * (whole < len(self.scenarios))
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

    def take_cost(self, cost: float, most_results: int) -> list[Span]:
        """Spans worth about `cost`, and at least one row."""
        taken: list[Span] = []
        while self.spans:
            following = self.spans[0]
            rows = min(int(cost // following.row_cost), most_results // len(following.methods))
            if taken and rows < following.rows:
                break
            taken.append(self.take_rows(rows))
            cost -= taken[-1].cost + COST_OF_SPAN
            most_results -= taken[-1].rows * len(following.methods)
        return taken

    def put_back(self, spans: list[Span]) -> None:
        self.spans.extendleft(reversed(spans))
        self.cost += sum(span.cost for span in spans)
