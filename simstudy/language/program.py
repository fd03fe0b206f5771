"""Lines that refer to one another: their order, and what each depends on."""

import graphlib
from collections.abc import Iterable
from dataclasses import replace

from simstudy.core.errors import Problems
from simstudy.core.limits import MAX_NESTING
from simstudy.core.values import VOID
from simstudy.language.nodes import Constant
from simstudy.language.scope import Line, Node

PARAMETERS = "parameters"  # the section whose lines are evaluated once a scenario


class Program:
    """Named lines, checked for cycles. A line with a mistake becomes void.

    Attributes
    ----------
    variables
        The lines by name, each after those that it reads.
    per_replicate
        The lines that draw or call the user's Python in each replicate, and all downstream.
    """

    def __init__(self, lines: Iterable[Line], problems: Problems) -> None:
        self.variables: dict[str, Line] = {}
        self._upstream: dict[str, frozenset[str]] = {}
        self._depths: dict[str, int] = {}
        per_replicate: set[str] = set()
        for line in _in_order({line.variable: line for line in lines}, problems):
            if mistake := self._mistake(line, per_replicate):
                problems.add(line.node.key, mistake)
                line = _voided(line)
            self.variables[line.variable] = line
            self._upstream[line.variable] = self.upstream(line.node)
            self._depths[line.variable] = self.depth(line.node)
            if line.section != PARAMETERS and (line.node.fresh or per_replicate & line.node.names):
                per_replicate.add(line.variable)
        self.per_replicate = frozenset(per_replicate)

    def upstream(self, node: Node) -> frozenset[str]:
        """Every name that a node reads, directly or through other lines."""
        return node.names.union(*(self._upstream.get(name, ()) for name in node.names))

    def _mistake(self, line: Line, per_replicate: set[str]) -> str | None:
        if self.depth(line.node) > MAX_NESTING:
            return f"with the lines that it builds on, it is nested more than {MAX_NESTING} deep"
        if line.section == PARAMETERS and (drawn := per_replicate & line.node.names):
            return (
                f"a parameter is the same in all replicates, but {min(drawn)!r} is not. "
                "Move this line to data"
            )
        return None

    def depth(self, node: Node) -> int:
        """How deep a node nests, counting the lines that it builds on."""
        if node.depth or not node.children:
            return node.depth + max((self._depths.get(n, 0) + 1 for n in node.names), default=0)
        return 1 + max(map(self.depth, node.children))


def _in_order(lines: dict[str, Line], problems: Problems) -> list[Line]:
    while True:
        graph = {name: sorted(line.node.names & lines.keys()) for name, line in lines.items()}
        try:
            return [lines[name] for name in graphlib.TopologicalSorter(graph).static_order()]
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            problems.add(
                lines[cycle[0]].node.key,
                f"it depends on itself: {' needs '.join(cycle)}. Give each step its own name",
            )
            lines[cycle[0]] = _voided(lines[cycle[0]])


def _voided(line: Line) -> Line:
    return replace(line, node=Constant(line.node.key, VOID))
