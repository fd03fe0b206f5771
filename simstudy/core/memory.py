"""Habits of the runtime that would cost a run much of its time."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_LARGEST_ARRAY_KEPT = 30 << 20
_MOST_BYTES_KEPT = 192 << 20


@cache
def keep_freed_memory() -> None:
    """Spare each batch and part the page faults of memory that the last gave back to the system.

    Left to itself, the GNU allocator keeps at most 64 MiB, and writing a part takes more.
    """
    import ctypes
    import platform

    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, _LARGEST_ARRAY_KEPT)
        set_option(_M_TRIM_THRESHOLD, _MOST_BYTES_KEPT)


@contextmanager
def collecting_paused() -> Iterator[None]:
    """Of threads that overlap here, only the one that paused the collector starts it again."""
    if enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector from going through all of a large library, again and again.

    OpenBLAS would start a thread for each core, and spin them, though a run uses none of them.
    """
    if is_unset := _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
    gc.disable()
    try:
        yield
    finally:
        if is_unset:
            del os.environ[_BLAS_THREADS]
        gc.freeze()
        gc.enable()
