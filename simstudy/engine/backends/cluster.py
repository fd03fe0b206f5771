"""Running tasks on a Dask cluster."""

import asyncio
import logging
import pickle
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
from distributed import Client, KilledWorker, Security
from distributed.comm.core import connect
from distributed.utils import LoopRunner, silence_logging_cmgr
from distributed.versions import VersionMismatchWarning

from simstudy.core.errors import InputError, RunError
from simstudy.engine.backends import plugins
from simstudy.engine.backends.base import Backend, deadly_task
from simstudy.engine.backends.environment import environment
from simstudy.engine.backends.launch import Launcher, local_cluster, slurm_cluster
from simstudy.engine.backends.session import PackedStudy, TaskReply
from simstudy.engine.capacity import default_jobs
from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.engine.worker import Report

_SECONDS_TO_CONNECT = 5
_SECONDS_TO_CLOSE = 0.5
_SECONDS_BETWEEN_COUNTS = 0.5
_SECONDS_BEFORE_NOTICE = 10.0

cloudpickle.register_pickle_by_value(plugins)


@contextmanager
def on_cluster(
    prepared: Prepared, kind: str, settings: Mapping[str, Any], jobs: int | None
) -> Iterator[Backend]:
    with ExitStack() as stack:
        if kind == "slurm":
            launcher = stack.enter_context(slurm_cluster(settings, jobs))
        elif "address" in settings:
            launcher = Launcher(settings["address"])
        else:
            jobs = jobs or default_jobs(max(prepared.survey.footprints), processes=True)
            launcher = stack.enter_context(local_cluster(jobs, settings.get("dashboard_port")))
        client = stack.enter_context(_connected(launcher))
        backend = Cluster(prepared, client, launcher, settings.get("wait"))
        stack.callback(backend.request_stop)
        yield backend


@contextmanager
def _connected(launcher: Launcher) -> Iterator[Any]:
    try:
        if launcher.outlives_run:
            _greet(launcher.address)
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            client: Any = Client(
                launcher.address,
                timeout=_SECONDS_TO_CONNECT,
                security=launcher.security,
                set_as_default=False,
            )
    except OSError:
        raise RunError(
            f"no Dask scheduler answered at {launcher.address} in {_SECONDS_TO_CONNECT} s. "
            "Check the address, and that `dask scheduler` is running there"
        ) from None
    except (ValueError, TypeError) as error:
        raise InputError(f"backend.address: cannot use {launcher.address!r}: {error}") from None
    try:
        yield client
    finally:
        # The scheduler may be gone, which has been said already.
        with suppress(OSError), silence_logging_cmgr(logging.CRITICAL):
            client.close(_SECONDS_TO_CLOSE)


def _greet(address: str) -> None:
    """A client would wait for ever on a port that accepts it and says nothing."""

    async def greet() -> None:
        arguments = Security().get_connection_args("client")
        async with asyncio.timeout(_SECONDS_TO_CONNECT):
            await (await connect(address, **arguments)).close()

    runner: Any = LoopRunner()  # a notebook's own thread has an event loop already
    runner.start()
    try:
        runner.run_sync(greet)
    finally:
        runner.stop()


class Cluster(Backend):
    """Dask itself moves the tasks of a lost worker to another."""

    def __init__(
        self, prepared: Prepared, client: Any, launcher: Launcher, patience: float | None
    ) -> None:
        self.workers = 1  # so that a task is waiting when the first worker comes
        self._prepared = prepared
        self._client = client
        self._launcher = launcher
        self._patience = patience
        self._ended = threading.Event()
        self._paused: list[str] = []
        self._said_paused: set[str] = set()
        self._failure: RunError | None = None
        self._seen_at = time.monotonic()  # when there last was a worker
        name = f"simstudy-{uuid.uuid4().hex}"
        packed = pickle.dumps(PackedStudy.of(prepared, shared_disk=False), pickle.HIGHEST_PROTOCOL)
        expected = environment(prepared.code.versions().get("python", ()))
        if launcher.outlives_run:
            client.register_plugin(plugins.CleanupPlugin(name, client.id), name)
        client.register_plugin(plugins.StudyPlugin(packed, expected), name)
        self._task = plugins.task_for(name)
        self._executor = client.get_executor(pure=False)
        threading.Thread(target=self._keep_count, daemon=True).start()

    def submit(self, spans: Sequence[Span]) -> Future[Any]:
        if self._client.status != "running":
            raise self._scheduler_lost()
        future: Future[Any] = self._executor.submit(self._task, pickle.dumps(spans))
        return future

    def report(self, finished: Future[Any], spans: Sequence[Span]) -> Report:
        try:
            reply = finished.result()
        except KilledWorker as error:
            raise deadly_task(self._prepared.design, spans, error.allowed_failures + 1) from None
        except (CancelledError, OSError):
            raise self._scheduler_lost() from None
        if isinstance(reply, str):
            raise RunError(reply)
        answer: TaskReply = pickle.loads(reply)
        return answer.open(self._prepared)

    def monitor(self, seconds_left: float) -> None:
        if self._failure is not None:
            raise self._failure
        if self._patience is not None and time.monotonic() - self._seen_at > self._patience:
            if paused := self._paused:
                raise RunError(f"no worker has run for {self._patience:g} s. {_why_paused(paused)}")
            raise RunError(
                f"the scheduler at {self._launcher.address} has had no workers for "
                f"{self._patience:g} s. Start some, or raise backend.wait. If they died during "
                "this run, a task most likely needs more memory than they have"
            )

    def request_stop(self) -> None:
        self._ended.set()

    def _keep_count(self) -> None:
        """Follow workers as they come and go, apart from the run, since asking can block."""
        noticed = 0.0
        try:
            while not self._ended.is_set():
                threads, paused = self._client.run_on_scheduler(plugins.count_workers)
                self._note_paused(paused)
                self.workers = max(1, threads)
                self._launcher.maintain(threads > 0 or bool(paused))
                if threads:
                    self._seen_at = time.monotonic()
                elif noticed < self._seen_at < time.monotonic() - _SECONDS_BEFORE_NOTICE:
                    noticed = self._seen_at
                    print(f"Waiting for workers at {self._launcher.address}", file=sys.stderr)
                self._ended.wait(_SECONDS_BETWEEN_COUNTS)
        except RunError as error:
            self._failure = error
        except Exception:
            self._failure = self._scheduler_lost()

    def _note_paused(self, paused: list[str]) -> None:
        if unsaid := sorted(set(paused) - self._said_paused):
            self._said_paused.update(unsaid)
            print(_why_paused(unsaid), file=sys.stderr)
        self._paused = paused

    def _scheduler_lost(self) -> RunError:
        return RunError(f"the connection to the scheduler at {self._launcher.address} was lost")


def _why_paused(addresses: Sequence[str]) -> str:
    return (
        f"Dask has paused {', '.join(addresses)} for lack of memory. "
        "Start the workers with a higher --memory-limit"
    )
