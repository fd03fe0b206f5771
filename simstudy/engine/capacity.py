"""How many jobs this machine has room for."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from simstudy.engine.pace import VALUES_IN_BATCH

_BYTES_FOR_VALUE = 8 * 4  # a value, and the temporary copies that methods make of it
_BYTES_FOR_PROCESS = 250_000_000
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    """The cores within this process's affinity and a container's limits."""
    import joblib

    return int(joblib.cpu_count())


def default_jobs(footprint: int = 1, processes: bool = False) -> int:
    """`n_jobs` of an enclosing `joblib.parallel_config`, or a job a core if memory holds them."""
    from joblib.parallel import effective_n_jobs, get_active_backend

    if (configured := get_active_backend()[1]) is not None:
        return int(effective_n_jobs(configured))
    return max(1, min(cores(), jobs_in_memory(footprint, processes)))


def jobs_in_memory(footprint: int, processes: bool) -> int:
    """How many jobs fit, if a replicate has `footprint` values and perhaps each job a process."""
    for_batch = max(footprint, VALUES_IN_BATCH) * _BYTES_FOR_VALUE
    return free_memory() // (for_batch + (_BYTES_FOR_PROCESS if processes else 0))


def free_memory() -> int:
    """The bytes that the machine has to spare, within the limits of a container or a job."""
    import psutil

    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(limit - used for limit in _memory_limits())])


def _memory_limits() -> Iterator[int]:
    """The limits in bytes of this process's cgroup (version 1 or 2) and of those above it."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (inner := Path(group.lstrip("/")), *inner.parents):
                with suppress(OSError, ValueError):  # no such file, or the word `max`
                    yield int((_GROUPS / controllers / folder / name).read_text())
