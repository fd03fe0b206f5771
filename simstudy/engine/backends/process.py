"""joblib's worker processes, and what runs in them.

A process imports this module while it is being started. The rest is imported later, so that the
next process need not wait.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

from joblib import Parallel, parallel_config
from joblib.externals.loky import get_reusable_executor

if TYPE_CHECKING:
    from simstudy.engine.backends.session import Session, TaskReply
    from simstudy.engine.prepare import Prepared
    from simstudy.engine.spans import Span

_NAME = "a worker process"
_IDLE_SECONDS = 10**6  # a process has the study loaded, and so stays until the run ends

#: joblib has one pool of processes for a whole program, so runs at the same time take turns.
pool_in_use = threading.Lock()

_pickled_study: bytes  # in a worker process


@contextmanager
def pool(prepared: "Prepared", jobs: int) -> Iterator[Any]:
    """A `Parallel` whose processes can `perform` a study's tasks, and end with the block."""
    from simstudy.engine.backends.environment import environment
    from simstudy.engine.backends.session import PackedStudy

    study = pickle.dumps((PackedStudy.of(prepared, shared_disk=True), environment()))
    with pool_in_use, parallel_config("loky", inner_max_num_threads=1, verbose=0):
        _keep_ctrl_c_from_children()
        try:
            yield Parallel(
                jobs,
                return_as="generator_unordered",
                batch_size=1,
                max_nbytes=None,
                idle_worker_timeout=_IDLE_SECONDS,
                initializer=_start,
                initargs=(os.getpid(), study),
            )
        finally:
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def perform(key: int, spans: Sequence["Span"]) -> tuple[int, "TaskReply"]:
    return key, _session().perform(spans)


def _keep_ctrl_c_from_children() -> None:
    """Processes inherit this thread's mask, which protects them until `_start` runs."""
    if sys.platform != "win32":
        from joblib.externals.loky.backend import resource_tracker as loky_tracker

        for tracker in (resource_tracker, loky_tracker):
            tracker.ensure_running()  # first, since starting one clears the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _start(parent: int, pickled_study: bytes) -> None:
    global _pickled_study
    _pickled_study = pickled_study
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C stops the run, which ends its workers
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """loky's workers would outlive a run that was killed."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent).wait()
    os._exit(1)


@cache
def _session() -> "Session":
    from simstudy.engine.backends.environment import environment, require_same
    from simstudy.engine.backends.session import Session

    packed, expected = pickle.loads(_pickled_study)
    require_same(expected, environment(), _NAME)
    return Session(packed, _NAME)
