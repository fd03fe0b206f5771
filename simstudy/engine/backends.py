"""Where tasks run."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import joblib

from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.engine.worker import Report


@dataclass(frozen=True)
class Backend:
    workers: int
    submit: Callable[[Sequence[Span]], Future[Report]]


def default_jobs() -> int:
    """The cores that this process may use, within its affinity and its container's limits."""
    return int(joblib.cpu_count())


@contextmanager
def threads(prepared: Prepared, jobs: int) -> Iterator[Backend]:
    """Kernels release the GIL and the user's Python has its own processes, so threads suffice."""
    pool = ThreadPoolExecutor(jobs, "simstudy")
    try:
        yield Backend(jobs, lambda spans: pool.submit(prepared.worker.perform, spans))
    finally:
        prepared.worker.stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
