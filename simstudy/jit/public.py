"""Kernels on Numba's public interface alone, for releases whose internals are not tested."""

import atexit
import io
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Callable
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any

import numba
from numba.extending import typeof_impl

from simstudy.jit.cache import announce_compiling, entry_path, read_entry, write_entry
from simstudy.jit.fingerprint import code_fingerprint

_configuring = threading.Lock()


def dispatcher(function: Callable[..., Any], options: dict[str, object]) -> Any:
    """What `numba.njit(**options)` gives, with a cache that cannot go stale."""
    return _Kernel(function, {name: value for name, value in options.items() if name != "_nrt"})


class _Kernel:
    """Numba's cache is neither atomic nor checked, so it works in a folder of this process's own.

    That folder is filled from one entry of the shared cache, and stored there when it has grown.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        update_wrapper(self, function)
        self.py_func, self.targetoptions = function, options
        self.callee = numba.njit(**options)(function)
        self._cached: Any = None
        self._stored = 0  # how many of the signatures compiled here

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with _configuring:
            self._cached = self._cached or self._open_cache()
        try:
            return self._cached(*arguments, **keywords)
        finally:
            if len(self._cached.stats.cache_misses) > self._stored:
                self._store_cache()

    def _open_cache(self) -> Any:
        self._entry = entry_path(code_fingerprint(self), self.py_func.__code__.co_filename)
        self._folder = _scratch() / self._entry.name
        if archive := read_entry(self._entry):
            zipfile.ZipFile(io.BytesIO(archive)).extractall(self._folder)
        else:
            announce_compiling()
        configured, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._folder)
        try:
            return numba.njit(cache=True, **self.targetoptions)(self.py_func)
        finally:
            numba.config.CACHE_DIR = configured

    def _store_cache(self) -> None:
        with _configuring:
            self._stored, archive = len(self._cached.stats.cache_misses), io.BytesIO()
            with zipfile.ZipFile(archive, "w") as zipped:
                for file in self._folder.rglob("*.nb[ic]"):
                    zipped.write(file, file.relative_to(self._folder))
            write_entry(self._entry, archive.getvalue())


typeof_impl.register(_Kernel)(lambda kernel, context: numba.typeof(kernel.callee))


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="simstudy-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
