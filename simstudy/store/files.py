"""Writing a file so that a reader sees all of it or none."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simstudy.core.errors import RunError

TEMPORARY_FILES = ".*.tmp"  # pandas skips names with a dot
_SHARING_ERRORS = (5, 32)  # Windows' codes for a file that is open elsewhere
_SECONDS_TO_RETRY = 10.0


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Word the failure of a write, such as a full disk."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise RunError(f"cannot write {path}: {reason}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path that takes the place of `path` once written."""
    temporary = path.with_name(TEMPORARY_FILES.replace("*", os.urandom(12).hex()))
    try:
        with writing(path):
            yield temporary
            _retry_while_open(lambda: temporary.replace(path))
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_file(path: Path) -> None:
    with writing(path.parent):
        _retry_while_open(path.unlink)


def _retry_while_open(change: Callable[[], object]) -> None:
    """Windows lets no file be replaced or removed while a reader or a virus scanner has it open."""
    end = time.monotonic() + _SECONDS_TO_RETRY
    while True:
        try:
            change()
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _SHARING_ERRORS or time.monotonic() > end:
                raise
        time.sleep(0.02)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(content)


def read_for_copy(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RunError(f"cannot copy {path}: {error.strerror}") from error


def write_json(path: Path, content: object) -> None:
    write_file(path, json_text(content).encode())


def json_text(content: object) -> str:
    """JSON has no `Infinity`, which a level may be, but readers take 1e999 for it."""
    text = json.dumps(content, indent=2)
    return re.sub(r'("(?:[^"\\]|\\.)*")|Infinity', lambda found: found[1] or "1e999", text)
