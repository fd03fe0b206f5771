"""Computing spans on a backend, and passing on the results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Protocol

from simstudy.engine.backends.base import Backend
from simstudy.engine.prepare import Prepared
from simstudy.engine.progress import Meter
from simstudy.engine.schedule import TaskSizer, work_through
from simstudy.engine.spans import Span
from simstudy.engine.stopping import stops_deferred
from simstudy.engine.worker import Report
from simstudy.store.block import Block


class Sink(Protocol):
    def add(self, blocks: Iterable[Block]) -> None: ...
    def flush(self) -> None: ...


class Computation:
    """Opens its backend when there first is work, and keeps it for more until it is closed.

    The seconds that each method takes are added to `method_seconds`.
    """

    def __init__(
        self,
        prepared: Prepared,
        backend: AbstractContextManager[Backend],
        sink: Sink,
        meter: Meter,
        method_seconds: Counter[str],
    ) -> None:
        self._unopened = backend
        self._backend: Backend | None = None
        self._stack = ExitStack()
        self._sizer = TaskSizer(prepared)
        self._sink = sink
        self._meter = meter
        self._method_seconds = method_seconds

    def compute(self, spans: Sequence[Span]) -> None:
        """Finished work always reaches the sink."""
        if not spans:
            return
        self._backend = self._backend or self._stack.enter_context(self._unopened)
        with stops_deferred():
            try:
                work_through(spans, self._backend, self._deliver, self._sizer, self._meter)
            finally:
                self._sink.flush()

    def close(self) -> None:
        self._stack.close()

    def _deliver(self, reports: list[Report]) -> None:
        for report in reports:
            self._method_seconds.update(report.method_seconds)
        self._sink.add(block for report in reports for block in report.blocks)
        self._meter.advance(sum(report.cost for report in reports))
