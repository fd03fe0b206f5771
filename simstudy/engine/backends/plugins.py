"""What runs inside Dask's scheduler and workers.

It travels as code and imports simstudy late, so that the scheduler needs no simstudy, and a
worker with none or another can say so.
"""

import pickle
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from distributed import SchedulerPlugin, WorkerPlugin, get_worker


class StudyPlugin(WorkerPlugin):
    """Brings a study to every worker, however late it joins. Its first task unpacks it."""

    def __init__(self, packed: bytes, expected: dict[str, str | None]) -> None:
        self._packed = packed
        self._expected = expected

    def setup(self, worker: Any) -> None:
        self._name = f"the worker at {worker.address}"
        self._scratch = worker.local_directory
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._session: Any = None
        self._ended = False

    def teardown(self, worker: Any) -> None:
        self._ended = True
        self._stack.close()

    def perform(self, spans: bytes) -> bytes | str:
        """The pickled answer, or the message of why this worker must not take part."""
        try:
            from simstudy.core.errors import SimstudyError
            from simstudy.engine.backends.environment import environment, require_same
        except ImportError as error:
            return f"{self._name} cannot import simstudy ({error}). Install the same version there"
        with self._lock:
            try:
                if self._session is None:
                    require_same(self._expected, environment(self._expected), self._name)
                    self._session = self._unpack()
            except SimstudyError as error:
                return str(error) if self._name in str(error) else f"on {self._name}, {error}"
            finally:
                if self._ended:  # while it was unpacking
                    self._stack.close()
        return pickle.dumps(self._session.perform(pickle.loads(spans)), pickle.HIGHEST_PROTOCOL)

    def _unpack(self) -> Any:
        from simstudy.engine.backends.session import Session

        scratch = tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True)
        folder = Path(self._stack.enter_context(scratch))
        session = Session(pickle.loads(self._packed), self._name, folder)
        return self._stack.enter_context(closing(session))


class CleanupPlugin(SchedulerPlugin):
    """Takes a study off the workers when its client goes, even if that was killed."""

    def __init__(self, name: str, client: str) -> None:
        self.name = name
        self._client = client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self.name)
            scheduler.loop.add_callback(self._remove_study, scheduler)

    async def _remove_study(self, scheduler: Any) -> None:
        with suppress(ValueError, OSError):  # it never got there, or a worker has just left
            await scheduler.unregister_worker_plugin(None, self.name)


def count_workers(dask_scheduler: Any) -> tuple[int, list[str]]:
    """The threads that can take tasks, and the addresses of the workers that are paused."""
    workers = dask_scheduler.workers.values()
    threads = sum(worker.nthreads for worker in workers if worker.status.name == "running")
    return threads, [worker.address for worker in workers if worker.status.name == "paused"]


def task_for(name: str) -> Any:
    """A local function, which Dask pickles by value."""

    def simstudy(spans: bytes) -> Any:
        plugin: Any = get_worker().plugins[name]
        return plugin.perform(spans)

    return simstudy
