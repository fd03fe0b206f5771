"""Evaluating a quoted expression with some variables given other values."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.originals import as_resample_of
from simstudy.core.result import EVENT, Result, as_results, required_results
from simstudy.core.values import VOID, Value, take
from simstudy.language.elements import as_columns
from simstudy.language.labelled import unlabelled
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import Constant
from simstudy.language.scope import Node, Scope, walk
from simstudy.library.resampling.blocks import Evaluation, ResampleBlock, Statistic, Variables
from simstudy.library.resampling.quoting import Quoted, check_redrawn
from simstudy.library.resampling.roles import VariableRoles, calls_in
from simstudy.primitives.subset import has_missing

_MISSING = np.array([np.nan])
_ABOUT_LENGTHS = re.compile(r"length|long|size|rows|elements|\d+ values|index -?\d|shape|matrix")


class ResampleScope(InnerScope):
    """The resamples of a block. `given` names the variables that were resampled."""

    given: frozenset[str] = frozenset()

    def mistake(self, key: str, message: str, faults: Faults) -> None:
        """Report a mistake met only in resamples, whose usual cause is a change in length."""
        advice = (
            "Resamples differ in length from the data if there are clusters, or if rows are left "
            'out: by the jackknife and by the default interval="bca", but not by "bc"'
        )
        hint = f". {advice}" if _ABOUT_LENGTHS.search(message) else ""
        super().mistake(key, f"in a resample: {message}{hint}", faults)


@dataclass(frozen=True, eq=False)
class Rebinding:
    """An expression as a function of the variables that are resampled.

    Attributes
    ----------
    resampled
        The variables that get other values. The vectors in a mapping `d` go by `d.key`.
    redraw
        How some of them are drawn in each resample. The others are given to the statistic.
    """

    expr: Quoted
    resampled: frozenset[str]
    fixed: Collection[str] = ()
    redraw: Mapping[str, Node] = field(default_factory=dict)

    @cached_property
    def roles(self) -> VariableRoles:
        lines = self.expr.scope.setting.variables
        return VariableRoles.of(self.expr.node, lines, self.resampled, self.fixed)

    @cached_property
    def results(self) -> dict[str, Result]:
        """The expression's results in the data, by target."""
        return required_results(self.expr.observed, "the expression")

    @cached_property
    def _keep_gaps(self) -> list[str]:
        """The variables that are simulated from a fit, and not by a rule for missing values."""
        return [name for name, node in self.redraw.items() if _simulates_responses(node)]

    @property
    def nodes(self) -> list[Node]:
        """The expression and the recomputed lines."""
        lines = self.expr.scope.setting.variables
        return [self.expr.node, *(lines[name].node for name in self.roles.recomputed)]

    def value_of(self, name: str) -> Value:
        return value_of(self.expr, name)

    def observed(self, name: str) -> Floats:
        """A field of the results in the data, by target and replicate."""
        values = np.empty((len(self.results), len(self.expr.rows)))
        for place, result in enumerate(self.results.values()):
            if (found := _field(result, name)) is None:
                fields = ", ".join(f".{other}" for other in result.fields)
                raise InputError(f"the expression's result has no {name}. Pick a field: {fields}")
            values[place] = found
        return values

    def statistic(self, data: Variables) -> Statistic:
        scope = self.expr.scope
        width = sum(int(np.prod(value.shape)) for value in data.values())
        held = (self.value_of(name) for name in (*self.roles.held, *self.redraw))
        width += sum(value.footprint for value in held if isinstance(value, Batch))
        return self._statistic(scope, self.expr.rows, max(width, scope.widest))

    def also_giving(self, names: Collection[str]) -> "Rebinding":
        return replace(self, resampled=self.resampled.union(names))

    def _statistic(self, parent: Scope, rows: Ints, width: int) -> Statistic:
        own = self.resampled.union(self.roles.recomputed)
        is_whole = len(rows) == parent.rows

        def evaluate(data: Variables, block: ResampleBlock) -> Evaluation:
            origin = block.origin if is_whole else rows[block.origin]
            faults = Faults(block.size)
            values = self._values(parent, origin, block, data, faults)
            scope = ResampleScope(parent, origin, block.numbers, own, values)
            scope.given = self.resampled
            value, own_faults = scope.outcome(self.expr.node)
            faults.absorb(own_faults)
            results = {} if value is VOID else as_results(value)
            unseen = (
                width if self.redraw or any(isinstance(v, dict) for v in values.values()) else 0
            )
            return Evaluation(
                lambda name: self._read(results, name),
                faults,
                lambda: scope.footprint + unseen,
                lambda: self._statistic(scope, np.arange(block.size), width),
            )

        return Statistic(evaluate, len(rows), len(self.results), width, parent.setting.stop)

    def _values(
        self, parent: Scope, origin: Ints, block: ResampleBlock, data: Variables, faults: Faults
    ) -> dict[str, Value]:
        values = self.given_values(parent, origin, data)
        if self.redraw:
            drawing = InnerScope(parent, origin, block.numbers, frozenset())
            for name, node in self.redraw.items():
                values[name], own_faults = drawing.outcome(node)
                faults.absorb(own_faults)
                observed = parent.lookup(name).value
                check_redrawn(name, values[name], observed)
                if name in self._keep_gaps:
                    values[name] = _with_gaps_of(unlabelled(observed), origin, values[name])
        return values

    def given_values(self, parent: Scope, origin: Ints, data: Variables) -> dict[str, Value]:
        """The variables of the rows `origin` with new vectors, and mappings put together again."""
        values: dict[str, Value] = dict(data)
        for name in data.keys() & parent.setting.variables.keys():
            values[name] = as_resample_of(parent.lookup(name).value, origin, data[name])
        for name in self.resampled - values.keys() - self.redraw.keys():
            whole = as_columns(parent.lookup(name).value)
            parts = {
                key: as_resample_of(part, origin, data[f"{name}.{key}"])
                if f"{name}.{key}" in data
                else take(part, origin)
                for key, part in whole.items()
            }
            values[name] = as_resample_of(whole, origin, parts)
        return values

    def _read(self, results: Mapping[str, Result], name: str) -> Sequence[Floats]:
        found = (_field(results[key], name) if key in results else None for key in self.results)
        return [_MISSING if values is None else values for values in found]


def value_of(expr: Quoted, name: str) -> Value:
    """A variable's value in the rows of a call."""
    value = as_columns(unlabelled(expr.scope.lookup(name).value))
    return value if len(expr.rows) == expr.scope.rows else take(value, expr.rows)


def given_above(scope: Scope) -> frozenset[str]:
    """The variables that enclosing calls have resampled."""
    if not isinstance(scope, InnerScope):
        return frozenset()
    return given_above(scope.parent) | (scope.given if isinstance(scope, ResampleScope) else set())


def _simulates_responses(node: Node) -> bool:
    called = {call.function.name for call in calls_in(node)}
    constants = (part.value for part in walk(node) if isinstance(part, Constant))
    writes_nan = any(isinstance(value, Batch) and has_missing(value) for value in constants)
    return "simulate" in called and "isnan" not in called and not writes_nan


def _with_gaps_of(observed: Value, origin: Ints, drawn: Value) -> Value:
    """Simulated responses less those that were not observed, which would add information."""
    are_vectors = all(isinstance(v, Batch) and v.ndim == 1 for v in (observed, drawn))
    if not are_vectors or not observed.derived(has_missing):
        return drawn
    observed, drawn = observed.take(origin), drawn.spread(len(origin))
    width = min(observed.shape[0], drawn.shape[0])
    gaps = np.isnan(observed.data[:, :width]) & (observed.sizes == drawn.sizes)[:, np.newaxis]
    data = drawn.data.copy()
    data[:, :width][gaps] = np.nan
    return drawn.like(data, drawn.lengths)


def _field(result: Result, name: str) -> Floats | None:
    """A bare number or truth value serves as both the estimate and the statistic."""
    if name in result:
        return result[name]
    if name != "se" and [*result.fields] in (["estimate"], [EVENT]):
        return result[next(iter(result.fields))]
    return None
