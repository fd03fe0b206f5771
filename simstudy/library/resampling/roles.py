"""Which lines a resampling call computes again, and which it holds fixed."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from simstudy.core.registry import Trait
from simstudy.language.calls import Call
from simstudy.language.definitions import FunctionCall
from simstudy.language.program import Program
from simstudy.language.scope import Line, Node, walk
from simstudy.library.resampling.quoting import Labelling, Listed, Quote, Redrawn


@dataclass(frozen=True)
class VariableRoles:
    """The names that an expression needs, by what happens to them in a resample.

    Attributes
    ----------
    read
        The resampled variables that it reads, itself or through the recomputed lines.
    held
        The other names that it or those lines read.
    """

    read: frozenset[str]
    recomputed: tuple[str, ...]
    held: tuple[str, ...]

    @staticmethod
    def of(
        node: Node, lines: Mapping[str, Line], resampled: Collection[str], fixed: Collection[str]
    ) -> "VariableRoles":
        downstream = set(resampled)
        for name, line in lines.items():
            follows = not downstream.isdisjoint(line.node.names)
            if follows and name not in fixed and not keeps_its_draws(line):
                downstream.add(name)
        needed = set(node.names)
        for name in reversed(list(lines)):
            if name in needed and name in downstream and name not in resampled:
                needed |= lines[name].node.names
        recomputed = [n for n in lines if n in needed and n in downstream and n not in resampled]
        read = frozenset(needed.intersection(resampled))
        return VariableRoles(read, tuple(recomputed), tuple(sorted(needed - downstream)))


@dataclass(frozen=True)
class ResamplingCall:
    """What one resampling call does with the variables and lines that it needs."""

    function: str
    resampled: tuple[str, ...]
    recomputed: tuple[str, ...]
    fixed: tuple[str, ...]


def describe_resampling(node: Node, program: Program) -> list[ResamplingCall]:
    """Describe each resampling call under a node, outermost first.

    A call that lists no variable has found its own once it has been validated or evaluated.
    """
    lines = dict(program.variables)
    for part in walk(node):
        if isinstance(part, FunctionCall):
            lines |= part.lines
    return [_described(call, lines) for call in calls_in(node) if _resamples(call)]


def calls_in(node: Node) -> Iterator[Call]:
    return (part for part in walk(node) if isinstance(part, Call))


def keeps_its_draws(line: Line) -> bool:
    """Whether a line may hold drawn data, which no resample draws again. A method holds none."""
    return line.section != "methods" and draws_data(line.node)


def draws_data(node: Node) -> bool:
    """Whether a node draws other than to resample. An inner bootstrap is part of a statistic."""
    if not node.draws or _resamples(node):
        return False
    if isinstance(node, Call) and node.signature.streams_name and not node.function.draws_unseen:
        return True
    return any(draws_data(child) for child in node.children)


def _resamples(node: Node) -> bool:
    return isinstance(node, Call) and node.function.has(Trait.RESAMPLES)


def _described(call: Call, lines: Mapping[str, Line]) -> ResamplingCall:
    arguments = {slot.name: slot.node for slot in call.slots}
    quote = arguments.pop("expr")
    fixed = {
        name for key in ("fixed", "using") if key in arguments for name in arguments.pop(key).names
    }
    shown: list[str] = [*quote.inferred] if isinstance(quote, Quote) else []
    resampled = set(shown)
    for node in arguments.values():
        if isinstance(node, Listed):
            shown += node.variables
            resampled |= node.names
        elif isinstance(node, Redrawn):
            shown += node.draws_by_name
        elif isinstance(node, Labelling) and node.name:
            shown.append(node.name)
    roles = VariableRoles.of(quote, lines, {*resampled, *shown}, fixed)
    return ResamplingCall(
        call.function.name, tuple(dict.fromkeys(shown)), roles.recomputed, roles.held
    )
