"""Compiling with Numba, with a disk cache that cannot go stale."""

import contextlib
import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

from simstudy.core.bundled import PACKAGE

Compilable = TypeVar("Compilable", bound=Callable[..., Any])

_OWN_IMPORT = re.compile(rb"^from simstudy\.([\w.]+) import", re.MULTILINE)


def kernel(function: Compilable) -> Compilable:
    """Compile a function on first use. It releases the GIL, and divides by zero as NumPy does.

    A kernel that takes or closes over another misses the cache in every process, so call
    other kernels as globals, imported by `from simstudy.package.module import name`.
    """
    return _compiled(function)


def reordering_kernel(function: Compilable) -> Compilable:
    """A kernel whose sums may be regrouped into SIMD lanes. It still honours nan and inf.

    The grouping depends on the length of the loop alone, so a loop over one replicate's own
    values gives the same bits in any batch. A loop across replicates does not.
    """
    return _compiled(function, fastmath={"reassoc", "contract"})


def inlined(function: Compilable) -> Compilable:
    """A small step that is pasted into the kernels that call it."""
    return cast(Compilable, numba.njit(function, error_model="numpy", forceinline=True))


def cache_root() -> Path:
    """The folder for what is kept between runs only to save time."""
    configured = numba.config.CACHE_DIR
    return Path(configured) if configured else platformdirs.user_cache_path("simstudy")


def _compiled(function: Compilable, **options: object) -> Compilable:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
    configured = numba.config.CACHE_DIR
    digest = _sources_digest(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(cache_root() / digest)
    with contextlib.suppress(RuntimeError):  # nowhere is writable: compile in every process
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = configured
    return cast(Compilable, dispatcher)


@cache
def _sources_digest(file: Path) -> str:
    """Hash a file and all that it imports, since Numba itself overlooks a changed callee."""
    source = file.read_bytes()
    digest = hashlib.blake2b(source, digest_size=8)
    for module in _OWN_IMPORT.findall(source):
        imported = PACKAGE.joinpath(*module.decode().split(".")).with_suffix(".py")
        if imported.is_file():
            digest.update(_sources_digest(imported).encode())
    return digest.hexdigest()
