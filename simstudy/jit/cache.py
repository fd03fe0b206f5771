"""Machine code on disk. An entry is one file, named by all that made it and checked when read.

So neither damage, nor two writers at once, nor another kind of processor can mismatch an entry.
"""

import contextlib
import hashlib
import os
import platform
import sys
from functools import cache
from pathlib import Path
from uuid import uuid4

import llvmlite
import numba
import numpy as np
import platformdirs
from llvmlite import binding

_CHECKSUM_BYTES = 16


def cache_root() -> Path:
    """The folder for what is kept between runs only to save time."""
    configured = numba.config.CACHE_DIR
    return Path(configured) if configured else platformdirs.user_cache_path("simstudy")


def entry_path(*key: str) -> Path:
    """Where the code that `key` describes is kept, as this compiler makes it for this processor."""
    return cache_root() / "kernels" / _checksum(repr((_compiler(), key)).encode()).hex()


def read_entry(path: Path) -> bytes | None:
    """The content, or `None` if the entry is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(path.name.encode() + content) else None


def write_entry(path: Path, content: bytes) -> None:
    """Store it if possible. A full or read-only disk costs only the next run's time."""
    draft = path.with_name(f"{uuid4().hex}.draft")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(path.name.encode() + content) + content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@cache
def announce_compiling() -> None:
    print("Compiling for this machine. Each function needs that only once.", file=sys.stderr)


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECKSUM_BYTES]


@cache
def _compiler() -> tuple[object, ...]:
    """All that decides the machine code, apart from the function itself."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("NUMBA_")}
    settings.pop("NUMBA_CACHE_DIR", None)
    settings.pop("NUMBA_NUM_THREADS", None)  # joblib sets it for its workers
    return (
        (sys.version, sys.platform, platform.machine()),
        (numba.__version__, llvmlite.__version__, np.__version__),
        (binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()),
        (numba.config.CPU_NAME, numba.config.CPU_FEATURES, sorted(settings.items())),
        _own_source(),
    )


def _own_source() -> bytes:
    """This package defines operations for kernels in ways that a fingerprint cannot follow."""
    files = sorted(Path(__file__).parent.rglob("[!.]*.py"))
    return _checksum(b"".join(file.read_bytes() for file in files))
