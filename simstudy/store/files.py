"""Writing a file so that a reader sees all of it or none."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simstudy.core.errors import RunError

TEMPORARY_FILES = ".*.tmp"  # pandas skips names with a dot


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
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.write_bytes(content)


def write_json(path: Path, content: object) -> None:
    write_file(path, json_text(content).encode())


def json_text(content: object) -> str:
    """JSON has no `Infinity`, which a level may be, but readers take 1e999 for it."""
    text = json.dumps(content, indent=2)
    return re.sub(r'("(?:[^"\\]|\\.)*")|Infinity', lambda found: found[1] or "1e999", text)
