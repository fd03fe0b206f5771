"""The lock that the process working on a run holds. It goes when the process does."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from simstudy.core.errors import RunError
from simstudy.store.files import writing
from simstudy.store.names import LOCK_FILE

_SECONDS_FOR_LOCK = 0.02  # a process that only looks holds it for an instant


@contextmanager
def holding(folder: Path) -> Iterator[bool]:
    """Take a run's lock if nobody has it, and tell whether so."""
    lock = FileLock(folder / LOCK_FILE, _SECONDS_FOR_LOCK)
    with writing(folder), suppress(Timeout):
        lock.acquire(poll_interval=_SECONDS_FOR_LOCK / 4)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def is_held(folder: Path) -> bool:
    with suppress(RunError), holding(folder) as free:  # nobody runs in a read-only folder
        return not free
    return False
