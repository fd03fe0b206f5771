"""The lock that the process working on a run holds. It goes when the process does."""

import errno
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from simstudy.core.errors import RunError
from simstudy.core.run_files import HEARTBEAT_FILE, LOCK_FILE
from simstudy.store.files import writing

_SECONDS_FOR_LOCK = 0.02  # a process that only looks holds it for an instant
_SECONDS_BETWEEN_BEATS = 0.5
_MISSED_BEATS = 10  # after which the holder counts as dead
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)


@contextmanager
def holding(folder: Path) -> Iterator[bool]:
    """Take a run's lock if nobody has it, and tell whether so."""
    # filelock's own substitute would stay locked for ever after a job on another node was killed.
    lock = FileLock(folder / LOCK_FILE, _SECONDS_FOR_LOCK, fallback_to_soft=False)
    with ExitStack() as stack:
        with writing(folder):
            try:
                stack.enter_context(lock.acquire(poll_interval=_SECONDS_FOR_LOCK / 4))
                taken = True
            except Timeout:
                taken = False
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                if taken := _claim(folder / HEARTBEAT_FILE):
                    stack.enter_context(_beating(folder / HEARTBEAT_FILE))
        yield taken


def is_held(folder: Path) -> bool:
    with suppress(RunError), holding(folder) as free:  # nobody runs in a read-only folder
        return not free
    return False


def _claim(heartbeat: Path) -> bool:
    """On a network disk without locks: create the file, or take it over if it stays unchanged."""
    try:
        heartbeat.touch(exist_ok=False)
    except FileExistsError:
        try:
            first = heartbeat.read_bytes()
            for _ in range(_MISSED_BEATS):
                time.sleep(_SECONDS_BETWEEN_BEATS)
                if heartbeat.read_bytes() != first:
                    return False
        except FileNotFoundError:
            return _claim(heartbeat)
    return True


@contextmanager
def _beating(heartbeat: Path) -> Iterator[None]:
    over = threading.Event()

    def beat() -> None:
        while True:
            with suppress(OSError):  # a full disk is reported by the next write of results
                heartbeat.write_text(os.urandom(8).hex(), "ascii")
            if over.wait(_SECONDS_BETWEEN_BEATS):
                return

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        with suppress(OSError):
            heartbeat.unlink()
