"""Habits of the runtime that would cost a run much of its time."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


@cache
def keep_freed_memory() -> None:
    """Spare each batch the page faults of memory that went back to the system after the last.

    The GNU allocator keeps twice the size of the largest array freed so far, up to 32 MiB.
    """
    import numpy as np

    np.empty(30 << 20, np.uint8)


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
