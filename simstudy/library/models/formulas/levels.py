"""The levels of a categorical factor in each row, found without regard to the other rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import Trait
from simstudy.core.values import join
from simstudy.jit.kernel import in_place_kernel
from simstudy.language.calls import Call
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import Name
from simstudy.language.scope import Node, Scope
from simstudy.library.distributions.base import Distribution
from simstudy.library.models.formulas.coding import DesignLayout, code_of, label_of
from simstudy.primitives.sorting import padded
from simstudy.primitives.subset import compress

_TRIED_ROWS, _MOST_TRIED = 16, 32  # for guessing the levels of all rows


def occurring(values: Batch) -> Batch:
    """The distinct values of each row, in order. Looking for likely ones is faster than sorting."""
    if values.rows > _TRIED_ROWS:
        some = padded(values.take(np.arange(_TRIED_ROWS)), np.nan)
        if len(likely := np.unique(some[~np.isnan(some)])) <= _MOST_TRIED:
            found, strays = _look_for(values, likely)
            if not strays.any():
                levels = values.like([likely])
                return levels if found.all() else compress(levels, found, levels.sizes)
    ordered = np.sort(padded(values, np.nan), axis=1)
    first = ~np.isnan(ordered)
    first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    counts = first.sum(axis=1)
    distinct = np.full((values.rows, counts.max()), np.nan)
    distinct[np.arange(distinct.shape[1]) < counts[:, np.newaxis]] = ordered[first]
    return values.like(distinct, counts)


def check_levels(
    layout: DesignLayout, values: Mapping[str, Batch], context: Context, *, all_occur: bool
) -> None:
    """Fail the rows in which a categorical factor has a stray value, or lacks a level."""
    for name, levels in layout.codings.items():
        if isinstance(levels, tuple):
            codes = np.array([code_of(level, values[name]) for level in levels])
            found, strays = _look_for(values[name], codes)
            context.fail(strays, f"{name} has a value that is not one of its levels")
            if all_occur:
                for level, occurs in zip(levels, found.T, strict=True):
                    context.fail(
                        ~occurs, f"the level {label_of(level)} of {name} has no observations"
                    )


def _look_for(values: Batch, codes: Floats) -> tuple[Bools, Bools]:
    """Whether each row has each of some distinct codes, and whether it has any other value."""
    found, strays = np.empty((values.rows, len(codes)), bool), np.empty(values.rows, bool)
    _find_levels(values.data, values.sizes, codes, found, strays)
    return found, strays


@in_place_kernel
def _find_levels(data: Floats, sizes: Ints, codes: Floats, found: Bools, strays: Bools) -> None:
    for row in range(len(data)):
        values, size, unmatched = data[row], sizes[row], 0
        for place in range(size):
            unmatched += values[place] == values[place]
        for k in range(len(codes)):
            code, count = codes[k], 0
            for place in range(size):
                count += values[place] == code
            found[row, k], unmatched = count > 0, unmatched - count
        strays[row] = unmatched > 0


def possible(values: Batch, node: Node | None, inputs: list[Node], scope: Scope) -> Batch | None:
    """The levels that a drawn factor could take, where the study says so.

    `node` is its variable if it is no more than that, and `inputs` are those that it reads.
    """
    if values.kind is Kind.TRUTH:
        return values.like([[0, 1]])
    if values.kind is Kind.TEXT:  # but the user's text lists only the words that this batch met
        from_user = any(
            isinstance(step, Call) and step.function.has(Trait.OPAQUE)
            for step in _upstream(inputs, scope)
        )
        return None if from_user else values.like([np.arange(len(values.levels))])
    while isinstance(node, Name) and node.name in scope.setting.variables:
        node = scope.setting.variables[node.name].node
    if not isinstance(node, Call) or not node.function.has(Trait.SAMPLES):
        return None
    source = next(
        slot.node for slot in node.slots if slot.name == next(iter(node.signature.parameters))
    )
    if scope.varies(source) or not isinstance(scope, InnerScope):
        return None
    scenarios, origin = scope.parent, scope.origin
    while isinstance(scenarios, InnerScope):
        origin, scenarios = scenarios.origin[origin], scenarios.parent
    levels = _outcomes(scenarios.outcome(source).value, scenarios.rows)
    return levels and levels.take(origin)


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
