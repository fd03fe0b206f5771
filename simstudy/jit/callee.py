"""Kernels as other kernels call them.

Numba optimises every function and turns it into machine code, and does both again in each caller
that it is linked into. Leaving that to the outermost kernel halves the wait of a first run.
This leans on Numba's internals, which the tests of the kernels pin.
"""

from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class Callee(CPUDispatcher):  # type: ignore[misc]
    """A function that is compiled only as far as LLVM's code, so Python cannot call it."""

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
