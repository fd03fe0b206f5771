"""Doing a task: evaluating its spans batch by batch."""

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.errors import Problems
from simstudy.core.memory import keep_freed_memory
from simstudy.engine.pace import Pace
from simstudy.engine.spans import Backlog, Span
from simstudy.language.scope import Scope
from simstudy.store.block import Block, Ranges
from simstudy.store.layout import Layout
from simstudy.study.design import Design
from simstudy.study.exact import OutcomeScope
from simstudy.study.forms import Form
from simstudy.study.outputs import Output, Recorder

SCOPES_KEPT = 8
_SECONDS_IN_TASK = 1.0
_REPLICATES_TO_FIND_FORM = 100


@dataclass(frozen=True)
class Report:
    """A task's results, the spans that it had no time for, and the seconds of each method.

    `outputs` is the most methods and targets that one of its batches gave.
    """

    blocks: list[Block]
    left: list[Span]
    cost: int
    seconds: float
    method_seconds: dict[str, float]
    outputs: int


class Worker:
    """Evaluates spans of one design. Several threads may use it at once."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.stop = threading.Event()
        self._layout = Layout.of(design)
        self._recorder = Recorder(design)
        self._scenario_scope = lru_cache(maxsize=SCOPES_KEPT)(self._new_scenario_scope)
        self._form = lru_cache(maxsize=max(1024, SCOPES_KEPT * len(design.applies)))(
            self._find_form
        )
        self._counted = lru_cache(maxsize=1024)(design.counted)
        self._pace = Pace(design.costly)
        keep_freed_memory()

    def perform(self, spans: Sequence[Span]) -> Report:
        """Work for about a second at most, so that a costly scenario delays nothing for long."""
        backlog, began = Backlog(spans), time.perf_counter()
        blocks: list[Block] = []
        total, most_outputs = backlog.cost, 0
        method_seconds: dict[str, float] = defaultdict(float)
        while backlog and not self.stop.is_set():
            span = backlog.take_rows(self._pace.rows(backlog.spans[0]))
            before, earlier = time.perf_counter(), len(blocks)
            scope = self.scope(span)
            for method in span.methods:
                started = time.perf_counter()
                blocks += self.blocks(scope, span, method)
                method_seconds[method] += time.perf_counter() - started
            now, outputs = time.perf_counter(), len(blocks) - earlier
            self._pace.learn(span, now - before, scope.footprint, outputs)
            most_outputs = max(most_outputs, outputs)
            if now - began > _SECONDS_IN_TASK:
                break
        seconds = time.perf_counter() - began
        left, cost = list(backlog.spans), total - backlog.cost
        return Report(blocks, left, cost, seconds, method_seconds, most_outputs)

    def scope(self, span: Span, problems: Problems | None = None) -> Scope:
        """The scope of a span's rows. With `problems` it shares nothing with earlier ones."""
        if problems is None:
            parent = self._scenario_scope(tuple(span.scenarios.tolist()))
        else:
            parent = self.design.scenario_scope(span.scenarios, problems)
        replicates = np.arange(span.start, span.stop)
        return self.design.replicate_scope(parent, int(span.scenarios[0]), replicates)

    def outputs(self, scope: Scope, method: str) -> dict[str, Output]:
        return self._recorder.outputs(scope, method)

    def blocks(self, scope: Scope, span: Span, method: str) -> list[Block]:
        form = partial(self._form, int(span.scenarios[0]), method)
        held_to = form if self.design.study.code else None
        outputs = self._recorder.outputs(scope, method, (), held_to)
        if not outputs:  # it failed throughout
            outputs = self._recorder.outputs(scope, method, form() or ("",))
        ranges, blocks = span.ranges, []
        weight = {"weight": scope.weights} if isinstance(scope, OutcomeScope) else {}
        counted = self._counted(int(span.scenarios[0]), method)
        for target, output in outputs.items():
            faults = output.faults
            columns = self.columns(output) | weight | faults.totals(counted)
            block = Block(method, target, ranges, columns, faults.errors, faults.warnings)
            blocks.append(_with_values(block, output) if output.occasional else block)
        return blocks

    def columns(self, output: Output) -> dict[str, Floats]:
        columns = {self._layout.column_of(name): values for name, values in output.fields.items()}
        beside = {"truth": output.truth, "null": output.null}
        return columns | {name: values for name, values in beside.items() if values is not None}

    def _new_scenario_scope(self, scenarios: tuple[int, ...]) -> Scope:
        scope = self.design.scenario_scope(np.array(scenarios))
        scope.setting = replace(scope.setting, stop=self.stop)
        return scope

    def _find_form(self, scenario: int, method: str) -> Form:
        """The targets and fields of the first replicates, up to one with a value for each target.

        They are evaluated one by one, so that every worker finds the same.
        """
        form: dict[str, dict[str, None]] = {}
        unanswered: dict[str, Collection[str]] = {}
        for replicate in range(min(_REPLICATES_TO_FIND_FORM, self.design.replicates[scenario])):
            span = Span(np.array([scenario]), (method,), replicate, replicate + 1, 1)
            outputs = self._recorder.outputs(self.scope(span), method, targets=())
            worked = {target: output for target, output in outputs.items() if output.succeeded}
            for target, output in worked.items():
                form.setdefault(target, {}).update(dict.fromkeys(output.fields))
            unanswered = {target: output.fields for target, output in outputs.items()} or unanswered
            if outputs and len(worked) == len(outputs):
                return form
        return unanswered | form


def _with_values(block: Block, output: Output) -> Block:
    rows = np.flatnonzero(~np.isnan(list(output.fields.values())).all(axis=0))
    scenarios = block.ranges.scenarios.repeat(block.ranges.counts)
    singles = Ranges(scenarios[rows], block.ranges.replicates()[rows], np.ones_like(rows))
    return block.take(rows, singles.joined())
