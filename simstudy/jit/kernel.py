"""Compiling with Numba, with a disk cache that cannot go stale."""

import contextlib
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from simstudy.core.bundled import PACKAGE
from simstudy.core.memory import collecting_paused
from simstudy.jit.callee import Callee

Compilable = TypeVar("Compilable", bound=Callable[..., Any])

_OWN_IMPORT = re.compile(rb"^from simstudy\.([\w.]+) import", re.MULTILINE)


def kernel(function: Compilable) -> Compilable:
    """Compile a function on first use. It releases the GIL, and divides by zero as NumPy does.

    A kernel that takes or closes over another misses the cache in every process, so call
    other kernels as globals, imported by `from simstudy.package.module import name`.
    """
    return _compiled(function)


def in_place_kernel(function: Compilable) -> Compilable:
    """A kernel that makes no array and returns none. No callee may return a new one or a slice.

    It counts no references, so it compiles sooner, and passes arrays to other kernels for free.
    """
    return _compiled(function, _nrt=False)


def reordering_kernel(function: Compilable) -> Compilable:
    """A kernel whose sums may be regrouped into SIMD lanes. It still honours nan and inf.

    The grouping depends on the length of the loop alone, so a loop over one replicate's own
    values gives the same bits in any batch. A loop across replicates does not.
    """
    return _compiled(function, fastmath={"reassoc", "contract"})


def inlined(function: Compilable) -> Compilable:
    """A small step that is pasted into the kernels that call it."""
    return cast(Compilable, _Kernel(function, forceinline=True))


def cache_root() -> Path:
    """The folder for what is kept between runs only to save time."""
    configured = numba.config.CACHE_DIR
    return Path(configured) if configured else platformdirs.user_cache_path("simstudy")


def _compiled(function: Compilable, **options: object) -> Compilable:
    dispatcher = _Kernel(function, nogil=True, **options)
    dispatcher._cache = _DiskCache(function)
    return cast(Compilable, dispatcher)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """What `numba.njit` gives, except that other kernels see a `Callee` in its place."""

    def __init__(self, function: Callable[..., Any], **options: object) -> None:
        options = {"fastmath": False, "_nrt": True} | options  # not those of the first caller
        options |= {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        super().__init__(function, targetoptions=options)

    def _compile_for_args(self, *arguments: object) -> Any:
        with collecting_paused():  # the compiler makes millions of objects
            return super()._compile_for_args(*arguments)

    @cached_property
    def _callee(self) -> Callee:
        return Callee(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> object:
        return self._callee._numba_type_


class _DiskCache:
    """Numba's cache, opened on first use and read without setting up the compiler.

    That saves every run a third of a second. It leans on Numba's internals, which a test pins.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._digest = _sources_digest(Path(function.__code__.co_filename))  # as just imported

    @cached_property
    def _files(self) -> Any:
        configured = numba.config.CACHE_DIR  # Numba's compiler lock is held here
        numba.config.CACHE_DIR = str(cache_root() / self._digest)
        try:
            return FunctionCache(self._function)
        except RuntimeError:  # nowhere is writable: compile in every process
            return None
        finally:
            numba.config.CACHE_DIR = configured

    def load_overload(self, signature: object, context: object) -> object:
        rtsys.initialize(context)
        loaded = self._files and self._files._load_overload(signature, context)
        if loaded is None:
            _announce_compiling()
        return loaded

    def save_overload(self, signature: object, compiled: object) -> None:
        if self._files is not None:
            with contextlib.suppress(OSError):  # a full disk costs only the next run's time
                self._files.save_overload(signature, compiled)


@cache
def _announce_compiling() -> None:
    print("Compiling for this machine. Each function needs that only once.", file=sys.stderr)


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
