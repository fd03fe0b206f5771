"""Which variables need new labels when a cluster is drawn twice.

The two copies must count as two clusters, and so must the groups within them. But whatever is
computed from a label, such as the arm of its cluster, must stay as it was.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.language.calls import Call
from simstudy.language.definitions import FunctionCall
from simstudy.language.nodes import Conditional, Elementwise, Name, Selection
from simstudy.language.scope import Node, walk
from simstudy.library.models.formulas.frame import FormulaNode
from simstudy.library.resampling.quoting import Labelling
from simstudy.library.resampling.rebinding import Rebinding
from simstudy.library.resampling.samples import Samples
from simstudy.library.resampling.variables import is_aligned, is_subset

_GROUPING_ARGUMENTS = ("cluster", "subject", "group", "strata")


class LabelUses:
    """What a resampled expression does with its variables as labels.

    `cluster` is the variable that labels the clusters, if they were given by name.
    """

    def __init__(self, rebinding: Rebinding, cluster: str | None) -> None:
        self.rebinding, self.cluster = rebinding, cluster
        self.parts = [part for root in rebinding.nodes for part in walk(root)]
        lines = rebinding.expr.scope.setting.variables
        self.lines = {name: lines[name].node for name in rebinding.roles.recomputed}
        for part in self.parts:
            if isinstance(part, FunctionCall):
                self.lines |= {name: line.node for name, line in part.lines.items()}
        self.groupings = [node for part in self.parts for node in _groupings(part)]

    @cached_property
    def grouped(self) -> set[str]:
        """The resampled variables, and the lines computed from them, that label some groups."""
        return {name for node in self.groupings for name in self._labelled_by(node)}

    @cached_property
    def computed_with(self) -> set[str]:
        """The variables whose values carry meaning."""
        operands = (node for part in self.parts for node in self._operands(part))
        return {name for node in operands for name in self._labelled_by(node)}

    def lines_to_carry(self, rows: Batch) -> list[str]:
        """The lines that go with their rows instead of being computed from new labels."""
        labels = self.grouped | {self.cluster}
        carried: list[str] = []
        for name in self.rebinding.roles.recomputed if self.groupings else ():
            node = self.lines[name]
            is_wanted = name in self.grouped or self._inputs([node]) <= labels
            if (
                is_wanted
                and self._is_by_row(node)
                and node.names.isdisjoint(self.rebinding.fixed)
                and is_aligned(self.rebinding.value_of(name), rows)
            ):
                carried.append(name)
        return carried

    def relabels_cluster(self) -> bool:
        """Whether the clusters' own variable gets new labels. Not if its values carry meaning."""
        if self.cluster in self.computed_with and self.cluster in self._inputs(self.groupings):
            raise InputError(_needs_new_labels(self.cluster))
        return self.cluster not in self.computed_with

    def with_inner_groups(self, samples: Samples, context: Context) -> Samples:
        """The samples with the other labels of groups, which may lie within the clusters."""
        names = self.grouped.intersection(samples.data) - {self.cluster}
        names = {name for name in names if samples.data[name].ndim == 1}
        for name in sorted(names & self.computed_with):
            context.reject(samples.is_nested(name), _needs_new_labels(name))
        return replace(samples, inner_groups=frozenset(names - self.computed_with))

    def _variable(self, node: Node) -> str | None:
        """The resampled variable or recomputed line that a node reads as it is."""
        name = node.name if isinstance(node, Name) else None
        if node.entry is not None and isinstance(owner := node.children[0], Name):
            name = f"{owner.name}.{node.entry}"
        if name in self.rebinding.resampled or name in self.lines:
            return name
        if node.entry is not None and not isinstance(node, Selection) and len(node.children) > 1:
            return self._variable(node.children[1])  # a name that a formula's data lack
        return None

    def _labelled_by(self, node: Node) -> Iterator[str]:
        """The variables whose values a node gives unchanged, all or some of them."""
        if name := self._variable(node):
            yield name
            if name in self.lines:
                yield from self._labelled_by(self.lines[name])
        elif is_subset(node):
            yield from self._labelled_by(node.children[0])

    def _inputs(self, nodes: Iterable[Node]) -> set[str]:
        """The resampled variables on which some nodes depend."""
        found, pending, seen = set(), list(nodes), set()
        while pending:
            name = self._variable(node := pending.pop())
            if name is None:
                pending += node.children
            elif name not in self.lines:
                found.add(name)
            elif name not in seen:
                seen.add(name)
                pending.append(self.lines[name])
        return found

    def _is_by_row(self, node: Node) -> bool:
        """Whether each element depends on the resampled data through its own row alone."""
        if name := self._variable(node):
            return name not in self.lines or self._is_by_row(self.lines[name])
        if is_subset(node):
            return not self._inputs(node.children[:1]) and all(map(self._is_by_row, node.children))
        if _is_elementwise(node):
            return all(map(self._is_by_row, node.children))
        return not self._inputs([node])

    def _operands(self, part: Node) -> Iterator[Node]:
        """The children with whose values a node computes."""
        if _is_elementwise(part):
            yield from part.children
        elif is_subset(part):
            yield from part.children[1:]
        elif isinstance(part, FormulaNode):
            for formula in part.formulas.values():
                for text, factor in formula.factors.items():
                    read = [formula.inputs[name] for name in factor.names & formula.inputs.keys()]
                    is_term = text == formula.response or text in formula.coded
                    if not isinstance(factor, Name):
                        yield from read
                    elif is_term:
                        is_marked = text in formula.categorical
                        yield from (n for n in read if not self._is_cluster_factor(n, is_marked))

    def _is_cluster_factor(self, node: Node, is_marked: bool) -> bool:
        """Whether a term has an effect for each cluster, which new labels suit."""
        if self.cluster is None or self.cluster not in self._labelled_by(node):
            return False
        return is_marked or self.rebinding.value_of(self.cluster).kind is Kind.TEXT


def _needs_new_labels(name: str | None) -> str:
    return (
        f"the expression both groups by {name} and computes with its values, but a cluster "
        "that is drawn twice needs a new label. Name what is computed, and list it in rows="
    )


def _groupings(part: Node) -> Iterator[Node]:
    """The children by whose labels a node groups the observations."""
    if isinstance(part, Call):
        for slot in (slot for slot in part.slots if slot.name in _GROUPING_ARGUMENTS):
            yield from slot.node.children if isinstance(slot.node, Labelling) else [slot.node]
    elif isinstance(part, FormulaNode):
        for formula in part.formulas.values():
            read = {name for group in formula.groups for name in formula.factors[group].names}
            yield from (node for name, node in formula.inputs.items() if name in read)


def _is_elementwise(node: Node) -> bool:
    return isinstance(node, Elementwise | Conditional) or (
        isinstance(node, Call) and node.function.elementwise
    )
