"""Finding the data that a call resamples, and refusing choices that would mislead."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError, MixedValues
from simstudy.core.values import VOID, Composite, Value, noun_of
from simstudy.language import indexing
from simstudy.language.elements import Elements
from simstudy.language.nodes import Name, Operation
from simstudy.language.scope import Node, walk
from simstudy.library.resampling.quoting import Quoted
from simstudy.library.resampling.rebinding import Rebinding, given_above, value_of
from simstudy.library.resampling.roles import calls_in, keeps_its_draws


class Unavailable(Exception):
    """A variable has no value: it failed in every row, or validation does not compute it."""


def vectors_of(expr: Quoted, name: str) -> dict[str, Batch]:
    """A listed variable as vectors or matrices. A mapping `d` gives each of its own as `d.key`."""
    value = value_of(expr, name)
    if value is VOID:
        raise Unavailable
    if isinstance(value, dict) and _is_data(value):
        for key in (key for key, part in value.items() if isinstance(part, Elements)):
            raise InputError(f"{name}.{key} is a list, but only vectors and matrices have rows")
        return {f"{name}.{key}": part for key, part in value.items() if _is_vector(part)}
    if not _is_vector(value):
        raise InputError(f"{name!r} is {noun_of(value)}, but only vectors and matrices have rows")
    return {name: value}


def infer_variable(expr: Quoted, fixed: Collection[str]) -> str:
    """The one drawn vector or column that the expression needs, or else the one vector it reads."""
    lines = expr.scope.setting.variables

    def is_start(name: str) -> bool:
        return _is_source(expr, name) or (name in lines and is_subset(lines[name].node))

    sources = _reach(expr, expr.node.names, fixed, is_start)
    nearest = _reach(expr, expr.node.names, fixed, lambda name: True)
    for found in (sources, nearest):
        if len(found) == 1:
            expr.quote.inferred = (found[0],)
            return found[0]
    if not nearest:
        raise InputError("the expression reads no vector to resample. Name the data on a line")
    listed = ", ".join(sources or nearest)
    raise InputError(
        f"say how to resample: rows=[{listed}] keeps the values of a row together, "
        f"and samples=[{listed}] resamples each alone"
    )


def refuse_unused(rebinding: Rebinding) -> None:
    """Refuse an expression that would not follow the resampled variables, in whole or in part."""
    refuse_random_analysis(rebinding)
    if not rebinding.roles.read:
        listed = ", ".join(sorted(rebinding.resampled)[:10])
        raise InputError(
            f"the expression does not change with {listed}, so all resamples would be the same. "
            "A line that draws is not drawn again"
        )


def refuse_random_analysis(rebinding: Rebinding) -> None:
    """A line that draws is held as data. But a step or a result may be analysis."""
    expr, lines = rebinding.expr, rebinding.expr.scope.setting.variables

    def may_be_analysis(name: str) -> bool:
        if name not in lines or not keeps_its_draws(lines[name]):
            return False
        if lines[name].section == "steps":
            return True
        value = value_of(expr, name)
        is_result = lines[name].node.costly or isinstance(value, Composite)
        is_local = lines[name].section == "functions"  # an argument or a step
        return (is_result or is_local) and value is not VOID and not _is_data(value)

    _refuse_redrawn_data(rebinding)
    for name in _follow(expr, rebinding.roles.held, rebinding.fixed, may_be_analysis):
        if read := _follow(expr, lines[name].node.names, (), rebinding.resampled.__contains__):
            raise InputError(
                f"{name} draws, so it would not change with {', '.join(read)}. To compute it "
                f"anew each time, make it one of the `functions`. To keep it, write fixed=[{name}]"
            )


def _refuse_redrawn_data(rebinding: Rebinding) -> None:
    """That the user's code draws without `rng`, as all R does, shows only once it has run."""
    expr, lines = rebinding.expr, rebinding.expr.scope.setting.variables
    for line in (lines[name] for name in rebinding.roles.recomputed):
        unseen = [call.function for call in calls_in(line.node) if call.function.draws_unseen]
        if unseen and line.section not in ("steps", "methods"):
            is_data = _is_data(value_of(expr, line.name))
            if is_data and (drawing := next((f for f in unseen if f.has_drawn()), None)):
                raise MixedValues(  # which stops a run in which only a rare branch draws
                    f"{drawing.name} draws, so {line.name} would be drawn anew in each resample. "
                    f"If it is data, list it to be resampled, or write fixed=[{line.name}]. "
                    "If it is analysis, move it to `steps`"
                )


def unlisted(rebinding: Rebinding, resampled: Iterable[Batch]) -> list[str]:
    """The data that would silently stay as they are while their fellows are resampled."""
    expr, fixed = rebinding.expr, rebinding.fixed
    held = [name for name in rebinding.roles.held if name not in fixed]
    names = _reach(expr, held, fixed, lambda name: _is_source(expr, name))
    vectors = list(resampled)
    names += [n for n in held if any(is_aligned(value_of(expr, n), v) for v in vectors)]
    return list(dict.fromkeys(names))


def refuse_unlisted(rebinding: Rebinding, resampled: Iterable[Batch]) -> None:
    if names := ", ".join(unlisted(rebinding, resampled)):
        raise InputError(
            f"the expression needs {names}, which would not be resampled. "
            f"List it in rows= or samples=, or write fixed=[{names}]"
        )


def warn_of_held_sizes(rebinding: Rebinding, resampled: Sequence[Batch], context: Context) -> None:
    """`sum(x) / n` is no mean once a row is left out."""
    for name in rebinding.roles.held:
        value = value_of(rebinding.expr, name)
        is_number = isinstance(value, Batch) and value.ndim == 0 and value.kind is not Kind.TEXT
        for vector in resampled if is_number and name not in rebinding.fixed else ():
            context.warn(
                value.data == vector.sizes,
                f"{name} equals the number of rows, but stays the same when one is left out. "
                f"Use length(...), or write fixed=[{name}]",
            )


def refuse_dependent(rebinding: Rebinding, samples: Sequence[str]) -> None:
    """Refuse independent samples of which one is a part of another, or picks from it."""
    expr = rebinding.expr
    for name in samples:
        if (line := expr.scope.setting.variables.get(name)) and not keeps_its_draws(line):
            for other in _samples_under(expr, line.node, samples):
                raise InputError(_dependent(name, "is computed from", other))
    for node in (part for root in rebinding.nodes for part in walk(root) if is_subset(part)):
        values, *selectors = (_samples_under(expr, child, samples) for child in node.children)
        for name in (
            name for found in selectors for name in found if values and name not in values
        ):
            if _picks_by_row(node, expr, name, values[0]):
                raise InputError(_dependent(name, "subsets", values[0]))


def is_aligned(value: Value, vector: Batch) -> bool:
    """Whether a value has an element for each element of a vector, in every replicate."""
    if not _is_vector(value):
        return False
    return bool(np.all(value.sizes == vector.sizes))


def _picks_by_row(node: Node, expr: Quoted, selector: str, picked: str) -> bool:
    """Whether an index is a vector, unlike the bounds of a slice or a mask from a summary."""
    lines = expr.scope.setting.variables

    def keeps_rows(part: Node) -> bool:
        name = part.name if isinstance(part, Name) else ""
        if name in lines and name not in (selector, picked) and not keeps_its_draws(lines[name]):
            return keeps_rows(lines[name].node)
        is_summary = getattr(getattr(part, "function", None), "group", "") in ("statistic", "test")
        return name == selector or (not is_summary and any(map(keeps_rows, part.children)))

    return any(map(keeps_rows, node.children[1:]))


def _dependent(name: str, relation: str, other: str) -> str:
    return (
        f"samples are resampled each alone, but {name} {relation} {other}. "
        "Use rows= to keep rows together, with strata= to keep the groups' sizes"
    )


def _samples_under(expr: Quoted, node: Node, samples: Sequence[str]) -> list[str]:
    return _follow(expr, node.names, (), lambda name: name in samples)


def _reach(
    expr: Quoted, names: Iterable[str], fixed: Collection[str], wanted: Callable[[str], bool]
) -> list[str]:
    """The first wanted data on each way from some names back through lines that do not draw."""

    def is_wanted_data(name: str) -> bool:
        if not wanted(name):
            return False
        if (value := value_of(expr, name)) is VOID:
            raise Unavailable
        return _is_data(value) and name not in expr.scope.setting.factors

    return _follow(expr, names, fixed, is_wanted_data)


def _follow(
    expr: Quoted, names: Iterable[str], fixed: Collection[str], stops: Callable[[str], bool]
) -> list[str]:
    lines, found = expr.scope.setting.variables, []
    pending, seen = list(names), set(fixed)
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        if stops(name):
            found.append(name)
        elif name in lines and not keeps_its_draws(lines[name]):
            pending += lines[name].node.names
    return sorted(found)


def _is_source(expr: Quoted, name: str) -> bool:
    """Whether a variable is given, drawn, or made by the user's Python from no other data."""
    line = expr.scope.setting.variables.get(name)
    if line is None or keeps_its_draws(line) or name in given_above(expr.scope):
        return True
    return line.node.fresh and not _reach(expr, line.node.names, (), lambda name: True)


def is_subset(node: Node) -> bool:
    return isinstance(node, Operation) and node.operate is indexing.index


def _is_vector(value: Value) -> bool:
    return isinstance(value, Batch) and value.ndim > 0


def _is_data(value: Value) -> bool:
    parts = value.values() if isinstance(value, dict) else [value]
    return any(_is_vector(part) or isinstance(part, Elements) for part in parts)
