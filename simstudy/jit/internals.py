"""Kernels on Numba's internals, which halve the time of compiling and of loading from the cache.

`public.py` does the same job without them.
"""

import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from simstudy.core.memory import collecting_paused
from simstudy.jit.cache import announce_compiling, entry_path, read_entry, write_entry
from simstudy.jit.fingerprint import code_fingerprint, describe_type


def dispatcher(function: Callable[..., Any], options: dict[str, object]) -> Any:
    """What `numba.njit(**options)` gives, with a cache that cannot go stale."""
    return _Kernel(function, {"nopython": True, "no_cfunc_wrapper": True, "_nrt": True} | options)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        super().__init__(function, targetoptions=options)
        self._cache = _DiskCache(self)

    def _compile_for_args(self, *arguments: object) -> Any:
        with collecting_paused():  # the compiler makes millions of objects
            return super()._compile_for_args(*arguments)

    @cached_property
    def _callee(self) -> "_Callee":
        return _Callee(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> object:
        return self._callee._numba_type_


class _DiskCache:
    """One entry for each signature, read without setting up the compiler."""

    def __init__(self, kernel: _Kernel) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        if (stored := read_entry(self._path(signature))) is None:
            announce_compiling()
            return None
        return CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # As loading does. A callee that prints a value would deadlock without its environment.
        for environment in compiled._find_referenced_environments():
            compiled.library.codegen.set_env(environment.env_name, environment)
        if not compiled.library.has_dynamic_globals:  # addresses hold only in this process
            write_entry(self._path(signature), dumps(compiled._reduce()))

    @cached_property
    def _fingerprint(self) -> str:
        return code_fingerprint(self._kernel)

    def _path(self, signature: Any) -> Path:
        return entry_path(self._fingerprint, *map(describe_type, signature))


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it: compiled only as far as LLVM's code.

    Numba optimises every function and turns it into machine code, and does both again in each
    caller that it is linked into. Leaving that to the outermost kernel halves a first run's wait.
    """

    def __init__(self, function: Any, options: dict[str, object]) -> None:
        options = options | {"no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Pipeline)

    def get_call_template(self, args: Any, kws: dict[str, Any]) -> Any:
        """One signature serves all constants, and a counter that begins as one."""
        keywords = {name: types.unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(types.unliteral, args)), keywords)

    def add_overload(self, compiled: Any) -> None:
        key = compiled.fndesc  # in place of the machine code, by which Numba finds the library
        self.targetctx.insert_user_function(key, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=key)


class _Pipeline(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = _Library(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
