"""What a method records in a batch: its fields and its truth, for each target."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.result import NO_INTERVAL, RESULT_FIELDS, Result, as_results
from simstudy.core.values import VOID, Composite, Lazy, Value, noun_of
from simstudy.language.nested import InnerScope
from simstudy.language.scope import Node, Scope
from simstudy.measures.registry import usual_measures
from simstudy.providers.child.shapes import Shapes, held_to
from simstudy.study.design import Design, ScenarioScope
from simstudy.study.forms import Form, conformed, is_freeform


@dataclass(frozen=True, eq=False)
class Output:
    """One target's values in each row. A row that failed outright is missing in all fields.

    `null` is the value that a test with a truth holds it against, and missing where that is 0.
    An `occasional` target is outside the method's form, and is stored only where it has a value.
    """

    fields: dict[str, Floats]
    truth: Floats | None
    faults: Faults
    null: Floats | None = None
    occasional: bool = False

    @property
    def succeeded(self) -> bool:
        return any(not np.isnan(values).all() for values in self.fields.values())


class Recorder:
    """Evaluates methods, computing of their costly fields only those that the study uses."""

    def __init__(self, design: Design, every_field: bool = False) -> None:
        self.methods = design.lines.methods
        measures = design.measures or usual_measures([*RESULT_FIELDS, "event"], has_truth=True)
        self.needed = {field for measure in measures for field in measure.fields}
        self.needs_truth = any(measure.needs_truth for measure in measures)
        keeps_all = every_field or not design.measures
        self.kept = None if keeps_all else self.needed.union(design.study.keep)
        self._shapes: dict[int, Shapes] | None = {} if design.study.code else None

    def outputs(
        self,
        scope: Scope,
        name: str,
        targets: Collection[str] = ("",),
        form: Callable[[], Form] | None = None,
    ) -> dict[str, Output]:
        """A method's output by target.

        `targets` serve if no row gave a value. `form` finds what a freeform value is held to.
        """
        with held_to(self._shapes_for(scope)) as python_calls:
            outputs = self._outputs(scope, name, targets, form)
        if form and python_calls:
            form()  # it evaluates the first replicates, so every worker is held to their shapes
        return outputs

    def _shapes_for(self, scope: Scope) -> Shapes:
        parent = scope.parent if isinstance(scope, InnerScope) else None
        if self._shapes is None or not isinstance(parent, ScenarioScope):
            return {}
        return self._shapes.setdefault(parent.first, {})

    def _outputs(
        self, scope: Scope, name: str, targets: Collection[str], form: Callable[[], Form] | None
    ) -> dict[str, Output]:
        node = self.methods[name].line.node
        value, evaluated = scope.outcome(node)
        faults = scope.screened(evaluated)
        results = dict.fromkeys(targets, Result({}))
        expected: Form = {}
        freeform = is_freeform(value)
        if value is not VOID:
            try:
                results = as_results(value) or results
                if form and freeform and (expected := form()):
                    results = conformed(results, expected, faults.failed, node.key)
                self._check_truth(name, value, results)
            except InputError as error:
                scope.mistake(node.key, str(error), faults)
        outputs = {}
        for target, result in results.items():
            needed = self.needed.intersection(expected.get(target, ())) if expected else self.needed
            output = self._output(result, needed, self._truth(scope, name, target), faults.copy())
            if isinstance(value, dict) and freeform:
                _note_impossible(output.fields, output.faults)
            outputs[target] = replace(output, occasional=bool(expected) and target not in expected)
        return outputs

    def _output(
        self, result: Result, needed: set[str], truth: tuple[Floats, Faults] | None, faults: Faults
    ) -> Output:
        fields = {
            name: np.broadcast_to(result[name], faults.rows)
            for name, held in result.fields.items()
            if self.kept is None or name in self.kept or not isinstance(held, Lazy)
        }
        if faults.errors is not None:
            failed = faults.failed
            fields = {name: np.where(failed, np.nan, values) for name, values in fields.items()}
        if any(np.isnan(fields[name].min()) for name in fields.keys() & needed):
            _note_missing(fields, needed, result.no_interval, faults)
        if truth is not None and self.needs_truth:
            faults.absorb(truth[1])
            faults.fail(np.isnan(truth[0]), "the truth is missing")
        return Output(fields, truth and truth[0], faults, truth and _null(result, faults))

    def _check_truth(self, name: str, value: Value, results: Mapping[str, Result]) -> None:
        # A resampled fit is a plain mapping, but an intercept never shares a slope's truth.
        is_fit = isinstance(value, Composite) or "Intercept" in results
        if (
            is_fit
            and len(results) > 1
            and self.needs_truth
            and isinstance(self.methods[name].truth, Node)
        ):
            last = list(results)[-1]
            raise InputError(
                f"one truth cannot serve the targets {', '.join(results)}. Give the truth as a "
                f'mapping, such as {{{last}: ...}}, or pick a target with ["{last}"]'
            )

    def _truth(self, scope: Scope, name: str, target: str) -> tuple[Floats, Faults] | None:
        written = self.methods[name].truth
        node = written.get(target or name) if isinstance(written, Mapping) else written
        if node is None:
            return None
        value, evaluated = scope.outcome(node)
        faults = evaluated.copy()
        if isinstance(value, dict) and (value := value.get(target or name)) is None:
            return None
        if not isinstance(value, Batch) or value.ndim or value.kind is Kind.TEXT:
            if value is not VOID:
                scope.mistake(node.key, f"the truth must be a number, not {noun_of(value)}", faults)
            value = Batch([np.nan])
        truth = np.broadcast_to(value.data, scope.rows)
        return np.where(faults.failed, np.nan, truth) if faults else truth, faults


def _null(result: Result, faults: Faults) -> Floats | None:
    if result.null is None or "p_value" not in result or not result.null.any():
        return None
    null = np.where((result.null == 0) | faults.failed, np.nan, result.null)
    return None if np.isnan(null).all() else null


def _note_impossible(fields: Mapping[str, Floats], faults: Faults) -> None:
    """Fields that were filled by hand may have been mixed up."""
    if "p_value" in fields:
        faults.warn(np.abs(fields["p_value"] - 0.5) > 0.5 + 1e-9, "p_value is outside 0 to 1")
    if "lower" in fields and "upper" in fields:
        faults.warn(fields["lower"] > fields["upper"], "lower is above upper")


def _note_missing(
    fields: Mapping[str, Floats], needed: Collection[str], no_interval: str | None, faults: Faults
) -> None:
    missing = {name: np.isnan(values) for name, values in fields.items()}
    for name in missing.keys() & needed & {"lower", "upper", "p_value"}:
        faults.escalate(missing[name], NO_INTERVAL)
        if no_interval:
            faults.fail(missing[name], no_interval)
    faults.fail(np.logical_and.reduce(list(missing.values())), "the result is missing")
    for name in sorted(missing.keys() & needed):
        faults.fail(missing[name], f"{name} is missing")
