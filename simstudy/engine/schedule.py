"""Handing out tasks until no work is left."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

from simstudy.engine.backends.base import Backend
from simstudy.engine.spans import Backlog, Span
from simstudy.engine.stopping import held
from simstudy.engine.worker import Report

_SECONDS_AIMED = 0.25
_SECONDS_WORTH_SHARING = 0.02
_RESULTS_IN_TASK = 300_000
_TASKS_FOR_EACH_WORKER = 4  # enough of the shortest to keep it busy while a part is written
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_HAND_IN = 0.3


def work_through(
    spans: Iterable[Span],
    backend: Backend,
    deliver: Callable[[list[Report]], None],
    costly: bool = False,
) -> None:
    """Size each task by the speed of the last, and pass on reports several times a second.

    With `costly`, a row may take far longer than the last, so even the very last rows are shared.
    Whatever ends the work early, the reports that have arrived are passed on first.
    """
    backlog = Backlog(spans)
    running: dict[Future[Any], list[Span]] = {}
    cost_left = backlog.cost
    speed = 0.0  # cost done in a second. Until it is known, tasks are single rows
    with held() as check_for_stop:
        try:
            while backlog or running:
                check_for_stop()
                backend.monitor(cost_left)
                while backlog and len(running) < _TASKS_FOR_EACH_WORKER * backend.workers:
                    least = 0 if costly else speed * _SECONDS_WORTH_SHARING
                    share = max(backlog.cost / (2 * backend.workers), least)
                    task = backlog.take_cost(min(speed * _SECONDS_AIMED, share), _RESULTS_IN_TASK)
                    running[backend.submit(task)] = task
                done = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done
                for future in done:
                    report = backend.report(future, running.pop(future))
                    backlog.put_back(report.left)
                    cost_left -= report.cost
                    latest = report.cost / max(report.seconds, 1e-6)
                    speed = latest if report.seconds > _SECONDS_AIMED else max(speed, latest)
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
