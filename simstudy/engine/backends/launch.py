"""Starting a scheduler and its workers, on this machine or as Slurm jobs."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from distributed import LocalCluster, Status

from simstudy.core.errors import InputError, RunError
from simstudy.providers.child.process import SINGLE_THREADED

_LOOPBACK = "127.0.0.1"
_FAILED_STARTS = 3  # for each worker or job, with none connected meanwhile
_SECONDS_BETWEEN_QUEUE_LOOKS = 15.0
_SECONDS_FOR_SQUEUE = 60.0
_LOG_CHARACTERS = 2000
# Dask pauses a worker at 80% of its memory until that falls, which a study's would never do.
_NEVER_PAUSE = "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False"


class Launcher:
    """A cluster whose workers somebody else starts."""

    outlives_run = True

    def __init__(self, address: str, security: object = None) -> None:
        self.address = address
        self.security = security
        self._failed_starts = 0

    def maintain(self, any_connected: bool) -> None:
        """Replace the workers that have ended."""
        if any_connected:
            self._failed_starts = 0

    def _keeps_failing(self, ended: int, wanted: int) -> bool:
        self._failed_starts += ended
        return self._failed_starts > _FAILED_STARTS * (wanted + 1)


@contextmanager
def local_cluster(jobs: int, dashboard_port: int | None) -> Iterator[Launcher]:
    cluster: Any = LocalCluster(
        n_workers=0,
        host=_LOOPBACK,
        # Without an address of ours, the scheduler's HTTP server listens on every interface.
        dashboard_address=f"{_LOOPBACK}:{dashboard_port or 0}",
        scheduler_kwargs={"dashboard": dashboard_port is not None},
        silence_logs=logging.CRITICAL,
    )
    with (
        cluster,
        tempfile.TemporaryDirectory(prefix="simstudy-") as scratch,
        closing(_LocalWorkers(cluster.scheduler_address, Path(scratch))) as workers,
    ):
        if dashboard_port is not None:
            print(f"Dashboard: {cluster.dashboard_link}", file=sys.stderr)
        workers.start(jobs)
        yield workers


class _LocalWorkers(Launcher):
    """Plain commands: Dask's own way would run a user's script again in every worker."""

    outlives_run = False

    def __init__(self, address: str, scratch: Path) -> None:
        super().__init__(address)
        self._scratch = scratch
        self._log = scratch / "workers.log"
        self._lock = threading.Lock()
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self, count: int) -> None:
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", self.address]
        command += ["--host", _LOOPBACK, "--dashboard-address", f"{_LOOPBACK}:0", "--no-dashboard"]
        command += ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--death-timeout", "10"]
        with self._log.open("ab") as log:
            for _ in range(count):
                process = subprocess.Popen(
                    [*command, "--local-directory", str(self._scratch)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=os.environ | SINGLE_THREADED,
                    start_new_session=True,  # out of reach of the terminal's Ctrl-C
                )
                self._processes.append(process)

    def maintain(self, any_connected: bool) -> None:
        super().maintain(any_connected)
        with self._lock:
            wanted = len(self._processes)
            self._processes = [process for process in self._processes if process.poll() is None]
            if ended := wanted - len(self._processes):
                if self._keeps_failing(ended, wanted):
                    log = self._log.read_text(errors="replace")[-_LOG_CHARACTERS:]
                    raise RunError(f"Dask's workers keep ending as they start:\n{log}")
                self.start(ended)

    def close(self) -> None:
        with self._lock:
            for process in self._processes:
                process.kill()
            while self._processes:
                self._processes.pop().wait()


@contextmanager
def slurm_cluster(settings: Mapping[str, Any], workers: int | None) -> Iterator[Launcher]:
    from simstudy.engine.backends.jobqueue import SLURMCluster

    if shutil.which("sbatch") is None:
        raise RunError("sbatch was not found. Use the slurm backend on a machine that submits jobs")
    options = {key: value for key, value in settings.items() if key not in ("jobs", "wait")}
    options = {"processes": options.get("cores", 1), "silence_logs": logging.CRITICAL} | options
    options["scheduler_options"] = {
        "dashboard": False,
        "dashboard_address": f"{_LOOPBACK}:0",
    } | options.get("scheduler_options", {})
    extra = ["--no-dashboard", *options.get("worker_extra_args", [])]
    options |= {"worker_extra_args": extra, "security": options.get("security") or None}
    options["job_script_prologue"] = [_NEVER_PAUSE, *options.get("job_script_prologue", [])]
    jobs = -(-workers // options["processes"]) if workers else settings.get("jobs", 1)
    try:
        cluster = SLURMCluster(**options)
    except ImportError as error:
        raise InputError(f"{error}: pip install 'simstudy[dask]'") from None
    except (ValueError, TypeError, OSError, RuntimeError) as error:
        raise InputError(f"backend: {error}") from None
    try:
        launcher = _SlurmJobs(cluster, jobs, options.get("log_directory", "slurm-*.out"))
        launcher.submit()
        yield launcher
    finally:
        _close(cluster)


def _close(cluster: Any) -> None:
    for job in list(cluster.workers.values()):
        job.status = Status.closing  # the cluster insists on it, and jobs do not set it
    cluster.close()
    for name in ("_job_ca_file", "_job_cert", "_job_key"):  # else only collected garbage goes
        if key_file := getattr(cluster, name, None):
            key_file.close()


class _SlurmJobs(Launcher):
    outlives_run = False

    def __init__(self, cluster: Any, jobs: int, logs: str) -> None:
        super().__init__(cluster.scheduler_address, cluster.security)
        self._cluster = cluster
        self._jobs = jobs
        self._logs = logs
        self._looked_at = time.monotonic()

    def submit(self) -> None:
        async def scale() -> None:
            if self._cluster.status is Status.running:
                self._cluster.scale(jobs=self._jobs)
                await self._cluster  # else a refusal would only be logged

        try:
            self._cluster.sync(scale)
        except RuntimeError as error:
            reason = str(error).rpartition("stderr:")[2].strip()
            raise RunError(f"Slurm refused the job:\n{reason}") from None

    def maintain(self, any_connected: bool) -> None:
        super().maintain(any_connected)
        if time.monotonic() - self._looked_at < _SECONDS_BETWEEN_QUEUE_LOOKS:
            return
        self._looked_at = time.monotonic()
        ended = self._ended_jobs()
        if self._keeps_failing(len(ended), self._jobs):
            raise RunError(f"the Slurm jobs keep ending before a worker connects. See {self._logs}")
        if ended:
            self._cluster.sync(self._cluster.scale_down, ended)
            self.submit()

    def _ended_jobs(self) -> list[str]:
        jobs = dict(self._cluster.workers)
        # Hidden partitions are listed only with --all, and SQUEUE_ variables would filter the list.
        command = ["squeue", "--all", "--noheader", "--format=%i", f"--user={os.getuid()}"]
        unfiltered = {k: v for k, v in os.environ.items() if not k.startswith("SQUEUE_")}
        try:
            queued = subprocess.run(
                command,
                env=unfiltered,
                capture_output=True,
                text=True,
                timeout=_SECONDS_FOR_SQUEUE,
                check=True,
            ).stdout.split()
        except (subprocess.SubprocessError, OSError):  # a busy controller: ask again later
            return []
        return [name for name, job in jobs.items() if job.job_id not in queued]
