"""Handing out tasks until no work is left."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

from simstudy.engine.backends.base import Backend
from simstudy.engine.pace import OVERHEADS_IN_BATCH, overhead
from simstudy.engine.prepare import Prepared
from simstudy.engine.progress import Meter
from simstudy.engine.spans import EvenBacklog, Span
from simstudy.engine.stopping import stops_deferred
from simstudy.engine.worker import SCOPES_KEPT, Report

_SECONDS_AIMED = 0.25
_SECONDS_WORTH_SHARING = 0.02
_RESULTS_IN_TASK = 300_000
_ROWS_ALWAYS_ALLOWED = 500  # however many results a row has
_TASKS_FOR_EACH_WORKER = 4  # enough of the shortest to keep it busy while a part is written
_SECONDS_IN_ROUND = 1.0  # at least, for a turn of every scenario
_SETUPS_IN_TURN = 10
_COST_OF_CHEAP_TURN = 30_000  # at least, in each scenario
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_HAND_IN = 0.3


class TaskSizer:
    """Cuts tasks to a size that suits the speed of the last ones."""

    def __init__(self, prepared: Prepared) -> None:
        # A costly row may take far longer than the last, so even the very last rows are shared.
        self._costly = prepared.design.costly
        # A scenario's parameters are evaluated anew in each turn, unless its scope is kept.
        setups = prepared.survey.setup_seconds
        self._setup_seconds = statistics.median(setups) if len(setups) > SCOPES_KEPT else 0.0
        self._speed = 0.0  # cost done in a second. Until it is known, tasks are single rows
        self._quickest = math.inf
        self._outputs = 1

    def tasks_wanted(self, workers: int) -> int:
        """How many should be under way. Single rows are a waste, so few until one is back."""
        return _TASKS_FOR_EACH_WORKER * workers if self._speed else workers

    def take(self, backlog: EvenBacklog, workers: int, replicate_cost: int) -> list[Span]:
        """The next task. `replicate_cost` is that of one replicate of every scenario."""

        def shortest_turn(span: Span) -> int:
            for_round = self._speed * workers * _SECONDS_IN_ROUND / replicate_cost
            for_setup = self._speed * _SETUPS_IN_TURN * self._setup_seconds / span.row_cost
            for_batch = 0 if self._costly else _COST_OF_CHEAP_TURN / span.row_cost
            return int(max(for_round, for_setup, for_batch, 1))

        shortest = max(2 * self._overhead, 0 if self._costly else _SECONDS_WORTH_SHARING)
        share = max(backlog.cost / (2 * workers), self._speed * shortest)
        most_rows = max(_RESULTS_IN_TASK // self._outputs, _ROWS_ALWAYS_ALLOWED)
        return backlog.take_cost(min(self._speed * self._aim, share), most_rows, shortest_turn)

    def learn(self, report: Report) -> None:
        self._quickest = min(self._quickest, report.seconds)
        self._outputs = max(self._outputs, report.outputs)
        latest = report.cost / max(report.seconds, 1e-6)
        self._speed = latest if report.seconds > self._aim else max(self._speed, latest)

    @property
    def _overhead(self) -> float:
        return overhead(self._quickest, self._outputs)

    @property
    def _aim(self) -> float:
        return max(_SECONDS_AIMED, OVERHEADS_IN_BATCH * self._overhead)


def work_through(
    spans: Sequence[Span],
    backend: Backend,
    deliver: Callable[[list[Report]], None],
    sizer: TaskSizer,
    meter: Meter,
) -> None:
    """Have the backend do all the spans, and pass on its reports several times a second.

    Whatever ends the work early, the reports that have arrived are passed on first.
    """
    backlog = EvenBacklog(spans)
    running: dict[Future[Any], list[Span]] = {}
    replicate_cost = sum(len(span.scenarios) * span.row_cost for span in spans)
    with stops_deferred() as check_for_stop:
        try:
            while backlog or running:
                check_for_stop()
                backend.monitor(meter.progress.seconds_left or 0)
                while backlog and len(running) < sizer.tasks_wanted(backend.workers):
                    task = sizer.take(backlog, backend.workers, replicate_cost)
                    running[backend.submit(task)] = task
                done = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done
                for future in done:
                    report = backend.report(future, running.pop(future))
                    backlog.put_back(report.left)
                    sizer.learn(report)
                    deliver([report])
                if not done:
                    deliver([])
        except BaseException:
            backend.request_stop()
            deliver(list(_last_reports(running, backend)))
            raise


def _last_reports(running: dict[Future[Any], list[Span]], backend: Backend) -> Iterator[Report]:
    for future in wait(running, _SECONDS_TO_HAND_IN).done:
        # Resampling raises KeyboardInterrupt when it is told to stop.
        with suppress(Exception, KeyboardInterrupt):
            yield backend.report(future, running[future])
