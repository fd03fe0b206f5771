"""Kernels on Numba's internals, which halve the time of compiling and of loading from the cache.

`public.py` does the same job without them.
"""

import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from simstudy.core.memory import collecting_paused
from simstudy.jit.cache import announce_compiling, entry_path, read_entry, write_entry
from simstudy.jit.fingerprint import code_fingerprint, describe_type

# Numba's `NRT_incref` or `NRT_decref` without the atomic step. The count is a block's first word.
_PLAIN_COUNT = """
declare void @NRT_MemInfo_call_dtor(i8*)

define void @{name}(i8* %block) {{
    %absent = icmp eq i8* %block, null
    br i1 %absent, label %done, label %count
count:
    %place = bitcast i8* %block to i64*
    %before = load i64, i64* %place
    %after = add i64 %before, {change}
    store i64 %after, i64* %place
    %unused = icmp eq i64 %after, 0
    br i1 %unused, label %free, label %done
free:
    tail call void @NRT_MemInfo_call_dtor(i8* %block)
    ret void
done:
    ret void
}}
"""


def dispatcher(function: Callable[..., Any], options: dict[str, object]) -> Any:
    """What `numba.njit(**options)` gives, with a cache that cannot go stale."""
    return _Kernel(function, {"nopython": True, "no_cfunc_wrapper": True, "_nrt": True} | options)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: dict[str, object]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_KernelPipeline)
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


class _KernelPipeline(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _KernelLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Counts references without atomic instructions, which saves a tenth of a small lmm study.

    Each call gives the arrays from Python counts of their own, so two threads never share one,
    unless the user's code starts Numba's threads.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()  # it knows by their names which counts it can drop
        module = self._final_module
        names = {function.name for function in module.functions}
        for atomic, change in {"NRT_incref": 1, "NRT_decref": -1}.items():
            if atomic in names and "numba_parallel_for" not in names:
                module.get_function(atomic).name = name = f"plain_{atomic}"
                plain = binding.parse_assembly(_PLAIN_COUNT.format(name=name, change=change))
                plain.triple, plain.data_layout = module.triple, module.data_layout
                module.link_in(plain)
                module.get_function(name).linkage = "internal"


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
        super().__init__(function, targetoptions=options, pipeline_class=_CalleePipeline)

    def get_call_template(self, args: Any, kws: dict[str, Any]) -> Any:
        """One signature serves all constants, and a counter that begins as one."""
        keywords = {name: types.unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(types.unliteral, args)), keywords)

    def add_overload(self, compiled: Any) -> None:
        key = compiled.fndesc  # in place of the machine code, by which Numba finds the library
        self.targetctx.insert_user_function(key, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=key)


class _CalleePipeline(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = _CalleeLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


class _CalleeLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
