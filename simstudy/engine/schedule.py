"""Handing out tasks until no work is left."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from simstudy.engine.backends import Backend
from simstudy.engine.spans import Backlog, Span
from simstudy.engine.worker import Report

_SECONDS_AIMED = 0.25
_SECONDS_WORTH_SHARING = 0.02
_RESULTS_IN_TASK = 300_000
_TASKS_FOR_EACH_WORKER = 2  # one waits while the other runs, so that writing idles no worker
_SECONDS_BETWEEN_LOOKS = 0.5


def work_through(
    spans: Iterable[Span], backend: Backend, deliver: Callable[[list[Report]], None]
) -> None:
    """Size each task by the speed of the last, and pass on reports at least twice a second."""
    backlog = Backlog(spans)
    running: set[Future[Report]] = set()
    speed = 0.0  # cost done in a second. Until it is known, tasks are single rows
    while backlog or running:
        while backlog and len(running) < _TASKS_FOR_EACH_WORKER * backend.workers:
            share = max(backlog.cost / (2 * backend.workers), speed * _SECONDS_WORTH_SHARING)
            task = backlog.take_cost(min(speed * _SECONDS_AIMED, share), _RESULTS_IN_TASK)
            running.add(backend.submit(task))
        done, running = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
        reports = [future.result() for future in done]
        for report in reports:
            backlog.put_back(report.left)
            latest = report.cost / max(report.seconds, 1e-6)
            speed = latest if report.seconds > _SECONDS_AIMED else max(speed, latest)
        deliver(reports)
