"""Workers on this machine: threads, each of which may pass its tasks on to a process."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TYPE_CHECKING

from simstudy.engine.backends.base import Backend
from simstudy.engine.backends.contention import Contention
from simstudy.engine.capacity import affinity, default_jobs, jobs_in_memory
from simstudy.engine.pace import VALUES_IN_BATCH
from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.engine.stopping import WORKER_THREAD, held
from simstudy.engine.worker import Report

if TYPE_CHECKING:
    from simstudy.engine.backends.process import WorkerProcess

_FIRST_JOBS = 2
_SECONDS_BEFORE_MORE_JOBS = 0.05
_SECONDS_BEFORE_FEWER_JOBS = 3.0


class Local(Backend):
    """Kernels release the GIL and the user's Python has its own processes, so threads mostly do.

    `kind` is `threads`, `processes`, or `auto` for threads until processes would clearly pay.
    """

    def __init__(self, prepared: Prepared, kind: str, jobs: int | None) -> None:
        self.workers = 0
        self._prepared = prepared
        self._kind = kind
        self._tasks: SimpleQueue[tuple[Future[Report], Sequence[Span]] | None] = SimpleQueue()
        self._threads = 0
        self._processes: list[WorkerProcess] = []
        self._contention = Contention() if kind == "auto" else None
        self._footprint = max(prepared.survey.footprints)
        self._count_at: float | None = None
        self._jobs = jobs

    def start(self) -> None:
        apart = self._kind == "processes"
        if self._jobs or apart or self._has_python or self._is_large:
            jobs = self._jobs or default_jobs(self._footprint, apart or self._has_python)
        else:  # a small run is over before finding a container's limits would have paid
            jobs = min(_FIRST_JOBS, affinity())
            wait = _SECONDS_BEFORE_MORE_JOBS if affinity() > jobs else _SECONDS_BEFORE_FEWER_JOBS
            self._count_at = time.monotonic() + wait
        if apart:
            self._start_processes(jobs)
        self._resize(jobs)

    def submit(self, spans: Sequence[Span]) -> Future[Report]:
        future: Future[Report] = Future()
        self._tasks.put((future, spans))
        return future

    def report(self, finished: Future[Report], spans: Sequence[Span]) -> Report:
        return finished.result()

    def tend(self, cost_left: int) -> None:
        if self._count_at is not None and time.monotonic() > self._count_at:
            self._count_at = None
            self._resize(default_jobs(self._footprint))
        if self._contention and self._contention.calls_for_processes(self.workers, cost_left):
            self._contention = self._count_at = None
            if jobs_in_memory(self._footprint, processes=True) >= self.workers:
                self._start_processes(self.workers)

    def wind_down(self) -> None:
        self._prepared.worker.stop.set()

    def close(self) -> None:
        self.wind_down()
        self.workers = 0
        for _ in range(self._threads):
            self._tasks.put(None)
        # Side by side, since each takes a while to find and kill its descendants.
        closers = [threading.Thread(target=process.close) for process in self._processes]
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join()

    @property
    def _has_python(self) -> bool:
        return bool(self._prepared.design.study.python)

    @property
    def _is_large(self) -> bool:
        return self._footprint > VALUES_IN_BATCH

    def _resize(self, jobs: int) -> None:
        self.workers = jobs
        for place in range(self._threads, jobs):
            # A daemon, or the interpreter would wait at exit for a long call to return.
            threading.Thread(None, self._serve, WORKER_THREAD, [place], daemon=True).start()
            self._threads += 1

    def _start_processes(self, count: int) -> None:
        from simstudy.engine.backends.process import WorkerProcess

        for _ in range(count):
            with held():  # or a stop could lose hold of a process that has just started
                self._processes.append(WorkerProcess(self._prepared))

    def _serve(self, place: int) -> None:
        while place < self.workers and (task := self._tasks.get()):
            future, spans = task
            try:
                future.set_result(self._perform(place, spans))
            except BaseException as error:
                future.set_exception(error)

    def _perform(self, place: int, spans: Sequence[Span]) -> Report:
        worker = self._prepared.worker
        if place < len(self._processes) and not worker.stop.is_set():
            process = self._processes[place]
            # Unless it was asked for, a process takes over only once it has started well.
            ready = process.started.done() and not process.started.exception()
            if ready or self._kind == "processes":
                return process.perform(spans)
        return worker.perform(spans)
