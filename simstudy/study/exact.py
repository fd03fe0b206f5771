"""Exact studies, whose replicates are the outcomes of the data, each with its probability."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.counts import REJECTED
from simstudy.core.errors import InputError, Problems, RunError
from simstudy.core.limits import MAX_OUTCOME_VALUES, MAX_OUTCOMES
from simstudy.core.registry import Trait
from simstudy.core.values import VOID, Value, take
from simstudy.language.attempts import check_conditions
from simstudy.language.calls import Call
from simstudy.language.definitions import FunctionCall
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import Binder
from simstudy.language.program import PARAMETERS, Program
from simstudy.language.scope import Line, Node, Outcome, Scope, walk
from simstudy.library.distributions.outcomes import list_draw
from simstudy.library.resampling.roles import calls_in
from simstudy.study.lines import Lines

_OR_SIMULATE = "Set exact=false to simulate"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One scenario's outcomes: the value of each draw in each of them, and their probabilities.

    With `require`, these are the accepted outcomes, and `acceptance` is their total probability.
    """

    draws: Mapping[Node, Batch] = field(default_factory=dict)
    weights: Floats = field(default_factory=lambda: np.ones(1))
    acceptance: float = 1.0


class _UnlistedError(RunError):
    """Evaluation has reached a draw whose values are not listed yet."""

    def __init__(self, call: Call, dist: Value, drawn: Batch, failed: Bools) -> None:
        super().__init__(f"{call.key}: a draw was reached that the list of outcomes lacks")
        self.call, self.dist, self.drawn, self.failed = call, dist, drawn, failed


class OutcomeScope(InnerScope):
    """Some outcomes of one scenario, by their numbers."""

    def __init__(self, parent: Scope, program: Program, outcomes: Outcomes, numbers: Ints) -> None:
        origin = np.zeros(len(numbers), np.int64)
        super().__init__(parent, origin, lambda: numbers, program.per_replicate)
        self.weights = outcomes.weights[numbers]
        self._draws, self._outcomes = outcomes.draws, numbers

    def compute(self, node: Node, faults: Faults) -> Value:
        value = super().compute(node, faults)  # a real draw finds the faults, and the shape
        if value is VOID or not _is_draw(node):
            return value
        if node in self._draws:
            return self._draws[node].take(self._outcomes)
        dist = next(slot.node for slot in node.slots if slot.name == "dist")
        raise _UnlistedError(node, self.evaluate(dist, Faults(self.rows)), value, faults.failed)

    def outcome_in(self, node: Node, rows: Ints, skip: bool = False) -> Outcome:
        """Rows that are evaluated apart would really draw."""
        value, faults = self.whole_outcome(node)
        return Outcome(take(value, rows), faults.take(rows))

    def _by_length(self, node: Node, lengths: Ints) -> Outcome:
        """Rows that are evaluated apart would really draw."""
        if not node.draws:
            return super()._by_length(node, lengths)
        advice = "in an exact study, give each draw of this line a line of its own"
        self.mistake(node.key, advice, faults := Faults(self.rows))
        return Outcome(VOID, faults)


def screened(
    parent: Scope, program: Program, conditions: Sequence[Node], outcomes: Outcomes, numbers: Ints
) -> OutcomeScope:
    """Some outcomes, each with the number of rejected draws to be expected before it."""
    scope = OutcomeScope(parent, program, outcomes, numbers)
    if conditions:
        _, scope.screening = check_conditions(conditions, scope)
        scope.screening.count(None, REJECTED, np.full(scope.rows, 1 / outcomes.acceptance - 1))
    return scope


def list_outcomes(parent: Scope, program: Program, conditions: Sequence[Line]) -> Outcomes:
    """Branch on each draw as evaluation reaches it, so that one may depend on another."""
    outcomes = Outcomes()
    while True:
        scope = OutcomeScope(parent, program, outcomes, np.arange(len(outcomes.weights)))
        try:
            for line in _drawn_lines(program.variables.values()):
                scope.lookup(line.variable)
            rejected, _ = check_conditions([line.node for line in conditions], scope)
        except _UnlistedError as reached:
            try:
                outcomes = _branched(outcomes, reached)
            except InputError as error:
                raise InputError(f"{reached.call.key}: {error}. {_OR_SIMULATE}") from error
        else:
            return _without(outcomes, rejected) if rejected.any() else outcomes


def _without(outcomes: Outcomes, rejected: Bools) -> Outcomes:
    kept = np.flatnonzero(~rejected)
    if not (acceptance := float(outcomes.weights[kept].sum())):
        raise InputError("require: it holds in no outcome")
    draws = {call: values.take(kept) for call, values in outcomes.draws.items()}
    return Outcomes(draws, outcomes.weights[kept] / acceptance, acceptance)


def check_listable(lines: Lines, problems: Problems) -> None:
    """Refuse all chance but that of `draw` in the data. Parameters are drawn once, and stay."""
    labelled = [line for levels in lines.labelled.values() for line in levels.values()]
    for line in _drawn_lines([*lines.variables, *labelled, *lines.conditions]):
        for node in filter(_repeats_draws, walk(line.node)):
            message = (
                "an exact study cannot draw in a list, in root, or in a function with `require`"
            )
            problems.add(node.key, f"{message}. {_OR_SIMULATE}")
        for call in calls_in(line.node):
            own = call.signature.streams_name is not None and not call.function.draws_unseen
            if (own and not _is_draw(call)) or (call.draws and call.function.has(Trait.RESAMPLES)):
                message = (
                    f"an exact study can list the outcomes of draw, but not of {call.function.name}"
                )
                problems.add(call.key, f"{message}. {_OR_SIMULATE}")
    for node in (method.line.node for method in lines.methods.values() if method.line.node.draws):
        message = "a method of an exact study cannot draw or resample at random"
        problems.add(node.key, f"{message}. {_OR_SIMULATE}")


def _drawn_lines(lines: Iterable[Line]) -> list[Line]:
    return [line for line in lines if line.node.draws and line.section != PARAMETERS]


def _repeats_draws(node: Node) -> bool:
    is_once = isinstance(node, FunctionCall) and not node.conditions
    return isinstance(node, Binder) and node.draws and not is_once


def _is_draw(node: Node) -> TypeGuard[Call]:
    if not isinstance(node, Call):
        return False
    return node.function.has(Trait.SAMPLES) and node.function.name == "draw"


def _branched(outcomes: Outcomes, reached: _UnlistedError) -> Outcomes:
    width = sum(values.data[0].size for values in (*outcomes.draws.values(), reached.drawn))
    most = min(MAX_OUTCOMES, MAX_OUTCOME_VALUES // max(1, width))

    def check_count(count: int) -> None:
        if count > most:
            raise InputError(
                f"the data have more than {most:,} outcomes, which is too many to list. Where "
                "only a count matters, draw it from binomial(size, prob)"
            )

    origin, values, chances = list_draw(reached.dist, reached.drawn, reached.failed, check_count)
    draws = {call: earlier.take(origin) for call, earlier in outcomes.draws.items()}
    return Outcomes({**draws, reached.call: values}, outcomes.weights[origin] * chances)
