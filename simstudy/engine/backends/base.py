"""What the schedule needs from a backend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from simstudy.core.errors import RunError
from simstudy.engine.spans import Span
from simstudy.engine.worker import Report
from simstudy.study.design import Design


class Backend(ABC):
    """Runs tasks. No method may block, or a run could not stop in time."""

    #: How many tasks can run at once just now.
    workers: int

    @abstractmethod
    def submit(self, spans: Sequence[Span]) -> Future[Any]: ...

    @abstractmethod
    def report(self, finished: Future[Any], spans: Sequence[Span]) -> Report: ...

    @abstractmethod
    def monitor(self, seconds_left: float) -> None:
        """Adjust to how the run goes, or raise `RunError` if it cannot go on."""

    @abstractmethod
    def request_stop(self) -> None:
        """Ask running tasks to hand in what they have."""


def deadly_task(design: Design, spans: Sequence[Span], deaths: int) -> RunError:
    span = spans[0]
    place = design.study.scenarios.describe(int(span.scenarios[0]))
    return RunError(
        f"{deaths} workers died one after another on the task that begins at replicate "
        f"{span.start}{place and f' of {place}'}. Most likely it needs more memory than a worker "
        "has: use fewer jobs, or give each more memory"
    )
