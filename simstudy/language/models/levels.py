"""The levels of a categorical factor in each row, found without regard to the other rows."""

from collections.abc import Iterator

import numpy as np

from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.values import join
from simstudy.distributions.base import Distribution
from simstudy.language.calls import Call
from simstudy.language.nodes import Name
from simstudy.language.scope import InnerScope, Node, Scope
from simstudy.methods.sorting import padded


def occurring(values: Batch) -> Batch:
    """The distinct values of each row, in order."""
    ordered = np.sort(padded(values, np.nan), axis=1)
    first = ~np.isnan(ordered)
    first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    counts = first.sum(axis=1)
    distinct = np.full((values.rows, counts.max()), np.nan)
    distinct[np.arange(distinct.shape[1]) < counts[:, np.newaxis]] = ordered[first]
    return values.like(distinct, counts)


def possible(values: Batch, node: Node | None, inputs: list[Node], scope: Scope) -> Batch | None:
    """The levels that a drawn factor could take, where the study says so.

    `node` is its variable if it is no more than that, and `inputs` are those that it reads.
    """
    if values.kind is Kind.TRUTH:
        return values.like([[0, 1]])
    if values.kind is Kind.TEXT:  # but Python's text lists only the words that this batch met
        from_python = any(
            isinstance(step, Call) and step.function.group == "python"
            for step in _upstream(inputs, scope)
        )
        return None if from_python else values.like([np.arange(len(values.levels))])
    while isinstance(node, Name) and node.name in scope.setting.variables:
        node = scope.setting.variables[node.name].node
    if not isinstance(node, Call) or node.function.group != "drawing":
        return None
    source = next(
        slot.node for slot in node.slots if slot.name == next(iter(node.signature.parameters))
    )
    if scope.varies(source) or not isinstance(scope, InnerScope):
        return None
    levels = _outcomes(scope.parent.outcome(source).value, scope.parent.rows)
    return levels and levels.take(scope.origin)


def _outcomes(source: object, scenarios: int) -> Batch | None:
    """What can be drawn from a vector or a distribution in each scenario, if it can be listed."""
    if isinstance(source, Batch) and source.ndim == 1:
        return occurring(source)
    if not isinstance(source, Distribution):
        return None
    try:
        listed = [(row, source.take(row).outcomes()[0]) for row in np.arange(scenarios)[:, None]]
    except InputError:
        return None
    joined: Batch = join([(row, values.like([values.data])) for row, values in listed], scenarios)
    return joined


def _upstream(nodes: list[Node], scope: Scope) -> Iterator[Node]:
    pending, seen = list(nodes), set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            pending.extend(node.children)
            if isinstance(node, Name) and node.name in scope.setting.variables:
                pending.append(scope.setting.variables[node.name].node)
