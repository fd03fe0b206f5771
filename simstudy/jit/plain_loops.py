"""Keeping LLVM from unrolling and vectorising the loops of a kernel.

Where those run over a few terms, or are in lanes already, that would only slow the compiling and
the loops' starts. A kernel opts out by calling `keep_loops_plain()`.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _optimize_for_size(_: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.void(), generate


keep_loops_plain = intrinsic(_optimize_for_size)
