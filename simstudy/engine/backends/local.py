"""Running tasks on this machine, through `joblib.Parallel`."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from simstudy.engine.backends.base import Backend, deadly_task
from simstudy.engine.capacity import cores, default_jobs, jobs_in_memory
from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.engine.stopping import WORKER_THREAD
from simstudy.engine.worker import Report

_MOST_DEATHS = 5  # on one task. Fewer could all have come from outside
_DEATHS_BEFORE_ISOLATION = 2
_SECONDS_TO_CLOSE = 0.3
_SECONDS_ALONE = 0.1
_MOST_COST_ALONE = 30_000_000  # which the cheapest methods get through in that time
_SECONDS_TO_JUDGE = 1.5
_SECONDS_WORTH_PROCESSES = 4.0  # well over what starting them costs
_LEAST_CORES_USED = 0.8  # with less, the threads wait for something other than the GIL
_LEAST_SPEEDUP = 1.4


@dataclass(eq=False)
class _Task:
    spans: Sequence[Span]
    future: Future[Any] = field(default_factory=Future)
    deaths: int = 0


class Local(Backend):
    """`kind` is `threads`, `processes`, or `auto` for threads until processes would clearly pay.

    `Parallel` blocks its caller until a task ends, but a run must save its work and stop on time
    even while a call hangs. So it is called from a thread, which takes the tasks from `_waiting`.
    That thread begins a small study by itself, which may be done before joblib could be imported.
    """

    def __init__(self, prepared: Prepared, kind: str, jobs: int | None) -> None:
        self._prepared = prepared
        self._kind = kind
        self._footprint = max(prepared.survey.footprints)
        self._alone_until: float | None = None
        self.workers, self._in_processes, self._may_switch = 1, False, False
        if jobs or kind != "auto" or not _seems_brief(prepared):
            self._share(jobs)
        else:
            self._alone_until = time.monotonic() + _SECONDS_ALONE
        self._usage: tuple[float, float] | None = None
        self._waiting: deque[_Task] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._failure: Exception | None = None
        self._pool: Any = None
        # A daemon, or the interpreter would wait at exit for a long call to return.
        self._thread = threading.Thread(target=self._run, name=WORKER_THREAD, daemon=True)
        self._thread.start()

    def submit(self, spans: Sequence[Span]) -> Future[Any]:
        task = _Task(spans)
        with self._changed:
            self._waiting.append(task)
            self._changed.notify()
        return task.future

    def report(self, finished: Future[Any], spans: Sequence[Span]) -> Report:
        reply = finished.result()
        return reply if isinstance(reply, Report) else reply.open(self._prepared)

    def monitor(self, seconds_left: float) -> None:
        if self._failure is not None:
            raise self._failure
        if self._alone_until is not None and time.monotonic() > self._alone_until:
            self._share(None)
        if self._may_switch and self._processes_would_pay(seconds_left):
            with self._changed:
                self._may_switch, self._in_processes = False, True
                self._changed.notify_all()

    def request_stop(self) -> None:
        self._prepared.worker.stop.set()

    def close(self) -> None:
        self.request_stop()
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if (pool := self._pool) is not None:
            pool.timeout = 0  # joblib then kills the processes. It has no `cancel`
        self._thread.join(_SECONDS_TO_CLOSE if pool is None else None)

    def _share(self, jobs: int | None) -> None:
        """Call it in the caller's thread, since `joblib.parallel_config` holds only there."""
        has_processes = self._kind == "processes" or bool(self._prepared.design.study.code)
        self.workers = jobs or default_jobs(self._footprint, has_processes)
        # With one job, joblib starts no process.
        self._in_processes = self._kind == "processes" and self.workers > 1
        self._may_switch = self._kind == "auto" and self.workers > 1
        self._alone_until = None

    def _run(self) -> None:
        try:
            while self._alone_until is not None and not self._closed:
                self._perform_next()
            while not self._closed:
                if self._in_processes:
                    self._run_in_processes()
                else:
                    self._run_in_threads()
        except Exception as error:
            self._failure = error

    def _run_in_threads(self) -> None:
        from joblib import Parallel, delayed

        threads = Parallel(self.workers, "threading", "generator_unordered", verbose=0)
        calls = (delayed(self._perform_next)() for _ in iter(self._threads_are_over, True))
        deque(threads(calls), maxlen=0)

    def _threads_are_over(self) -> bool:
        return self._closed or self._in_processes

    def _perform_next(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._threads_are_over())
            if self._threads_are_over():
                return
            task = self._waiting.popleft()
        try:
            task.future.set_result(self._prepared.worker.perform(task.spans))
        except BaseException as error:  # raised, it would discard the other threads' work
            task.future.set_exception(error)

    def _run_in_processes(self) -> None:
        from simstudy.engine.backends import process

        try:
            with process.pool(self._prepared, self.workers) as self._pool:
                while self._await_task():
                    self._perform_waiting()
        except Exception:
            if self._kind != "auto":
                raise
            self._in_processes = False  # nobody asked for them, and threads were working
        finally:
            self._pool = None

    def _await_task(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
        return not self._closed

    def _perform_waiting(self) -> None:
        """Pass tasks to the processes until none waits. Those that a death loses wait again."""
        from joblib.externals.loky import BrokenProcessPool

        sent: dict[int, _Task] = {}
        try:
            for key, reply in self._pool(self._calls(sent)):
                sent.pop(key).future.set_result(reply)
        except BrokenProcessPool:
            for task in sent.values():
                task.deaths += 1
                if task.deaths == _MOST_DEATHS:
                    raise deadly_task(self._prepared.design, task.spans, task.deaths) from None
        finally:
            self._waiting.extendleft(reversed(sent.values()))

    def _calls(self, sent: dict[int, _Task]) -> Iterator[Any]:
        """One death ends all the processes, so a suspect task runs alone to show its guilt."""
        from joblib import delayed

        from simstudy.engine.backends import process

        with suppress(IndexError):
            while not self._closed:
                alone = self._waiting[0].deaths >= _DEATHS_BEFORE_ISOLATION
                if alone and sent:
                    return
                task = self._waiting.popleft()
                sent[id(task)] = task
                yield delayed(process.perform)(id(task), task.spans)
                if alone:
                    return

    def _processes_would_pay(self, seconds_left: float) -> bool:
        """Whether the threads lose much time to the GIL, which joblib cannot tell by itself."""
        from simstudy.engine.backends import process

        usage = time.monotonic(), time.process_time()
        before = self._usage = self._usage or usage
        seconds, busy = (now - then for now, then in zip(usage, before, strict=True))
        if seconds < _SECONDS_TO_JUDGE:
            return False
        self._usage = usage
        if busy / seconds < _LEAST_CORES_USED:
            return False
        speedup = min(self.workers, cores()) * seconds / busy
        saved = seconds_left * (1 - 1 / speedup)
        return (
            speedup >= _LEAST_SPEEDUP
            and saved >= _SECONDS_WORTH_PROCESSES
            and not process.pool_in_use.locked()
            and jobs_in_memory(self._footprint, processes=True) >= self.workers
        )


def _seems_brief(prepared: Prepared) -> bool:
    if prepared.design.costly or prepared.design.study.code:
        return False
    return sum(span.cost for span in prepared.spans()) <= _MOST_COST_ALONE
