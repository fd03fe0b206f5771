"""Refusing an adjustment of the imputed values that would silently do nothing.

In imputed data `isnan(y)` is false everywhere. That suits a mask which leaves out missing values,
but `y + delta * isnan(y)` is then just `y`.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from simstudy.core.errors import InputError
from simstudy.language import operators
from simstudy.language.calls import Call
from simstudy.language.definitions import FunctionCall
from simstudy.language.nodes import Conditional, Elementwise, Name
from simstudy.language.scope import Node, walk
from simstudy.library.models.formulas.frame import FormulaNode
from simstudy.library.resampling.rebinding import Rebinding


class _Use(NamedTuple):
    """A node that is computed with. Within a formula, `inputs` say what its names stand for."""

    node: Node
    inputs: Mapping[str, Node]


def refuse_lost_marks(rebinding: Rebinding) -> None:
    variables = rebinding.expr.scope.setting.variables
    lines = {name: variables[name].node for name in rebinding.roles.recomputed}
    parts = [part for root in rebinding.nodes for part in walk(root)]
    for call in (part for part in parts if isinstance(part, FunctionCall)):
        lines |= {name: line.node for name, line in call.lines.items()}

    def marked(node: Node, inputs: Mapping[str, Node]) -> str | None:
        """The imputed variable of whose missing values a node tells."""
        if isinstance(node, Name) and node.name in inputs:
            return marked(inputs[node.name], {})
        if isinstance(node, Name) and node.name in lines:
            return marked(lines[node.name], {})
        if isinstance(node, Call) and node.function.name == "isnan":
            names = {n for name in node.names for n in getattr(inputs.get(name), "names", [name])}
            return min(names & rebinding.resampled, default=None)
        if isinstance(node, Elementwise) and not _is_arithmetic(node):
            return next(filter(None, (marked(child, inputs) for child in node.children)), None)
        return None

    for use in (use for part in parts for use in _uses(part, {})):
        if name := marked(*use):
            raise InputError(
                f"once {name} is imputed, isnan({name}) is false everywhere. To adjust the imputed "
                f"values, name it on a line such as `gone: isnan({name})`, and write fixed=[gone]"
            )


def _uses(part: Node, inputs: Mapping[str, Node]) -> Iterator[_Use]:
    """The operands of arithmetic, and the conditions of choices."""
    if _is_arithmetic(part):
        yield from (_Use(child, inputs) for child in part.children)
    elif isinstance(part, Conditional) or (
        isinstance(part, Call) and part.function.name == "where"
    ):
        yield _Use(part.children[0], inputs)
    elif isinstance(part, FormulaNode):
        for formula in part.formulas.values():
            for inner in (inner for root in formula.nodes for inner in walk(root)):
                yield from _uses(inner, formula.inputs)


def _is_arithmetic(node: Node) -> bool:
    operate = node.operate if isinstance(node, Elementwise) else None
    return getattr(operate, "func", None) is operators.arithmetic
