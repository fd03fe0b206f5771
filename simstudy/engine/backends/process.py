"""One worker process of this machine, which is replaced if it dies."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import resource_tracker
from typing import Any

from joblib.externals import loky

from simstudy.core.errors import RunError
from simstudy.engine.backends.base import deadly_task
from simstudy.engine.backends.environment import environment, require_same
from simstudy.engine.backends.session import Answer, Parcel, Session
from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.engine.worker import Report
from simstudy.providers.python.process import SINGLE_THREADED

_MOST_DEATHS = 5  # on one task. Fewer could all have come from outside
_SECONDS_BETWEEN_LOOKS = 0.2
_NAME = "a worker process"

_session: Session  # in a worker process


class WorkerProcess:
    """Each has an executor to itself, since a death breaks all of an executor's workers."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared = prepared
        self._lock = threading.Lock()
        self._closed = False
        self._executor: Any = None
        self.started = self._start()

    def perform(self, spans: Sequence[Span]) -> Report:
        for _ in range(_MOST_DEATHS):
            with suppress(loky.process_executor.TerminatedWorkerError):
                self.started.result()
                answer: Answer = self._executor.submit(_perform, spans).result()
                return answer.open(self._prepared.code)
            self.started = self._start()
        raise deadly_task(self._prepared.design, spans, _MOST_DEATHS)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._executor.shutdown(kill_workers=True)

    def _start(self) -> Future[None]:
        parcel = Parcel.of(self._prepared, shared_disk=True)
        with self._lock:
            if self._closed:
                raise RunError("the run was stopped")
            self._executor = loky.ProcessPoolExecutor(
                1, initializer=_end_with, initargs=(os.getpid(),), env=SINGLE_THREADED
            )
            resource_tracker.ensure_running()  # now, since starting it unblocks signals
            # The process inherits the mask, so Ctrl-C stops only the run, which then ends it.
            earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                started: Future[None] = self._executor.submit(_open, parcel, environment())
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
        return started


def _end_with(parent: int) -> None:
    """A worker would wait for ever for a run that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _open(parcel: Parcel, expected: dict[str, str | None]) -> None:
    global _session
    require_same(expected, environment(), _NAME)
    _session = Session(parcel, _NAME)


def _perform(spans: Sequence[Span]) -> Answer:
    return _session.perform(spans)
