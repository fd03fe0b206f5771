"""Steps of a kernel whose loops run over tuples, and so run once, while the kernel is compiled.

What is left is straight code on values in registers. Numba's own loops cannot build tuples.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partialmethod
from typing import Any

from numba import typeof, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic


@dataclass(frozen=True)
class Symbol:
    """A value that the kernel will have. Without a `builder`, only its type is being found."""

    kind: Any
    code: Any
    context: Any
    builder: Any

    def _operate(self, function: Any, other: Any) -> "Symbol":
        return call(function, self, other)

    __add__ = partialmethod(_operate, operator.add)
    __sub__ = partialmethod(_operate, operator.sub)
    __mul__ = partialmethod(_operate, operator.mul)
    __truediv__ = partialmethod(_operate, operator.truediv)

    def beside(self, value: Any) -> "Symbol":
        """A symbol in the same kernel for a constant, or for a list of symbols."""
        if isinstance(value, Symbol):
            return value
        if isinstance(value, list | tuple):
            parts = [self.beside(part) for part in value]
            kind = types.Tuple([part.kind for part in parts])
            codes = [part.code for part in parts]
            code = self.builder and self.context.make_tuple(self.builder, kind, codes)
        else:
            kind = typeof(value)
            code = self.builder and self.context.get_constant(kind, value)
        return Symbol(kind, code, self.context, self.builder)

    def unpacked(self) -> Any:
        if not isinstance(self.kind, types.BaseTuple):
            return self
        kinds, builder = list(self.kind), self.builder
        codes = cgutils.unpack_tuple(builder, self.code) if builder else [None] * len(kinds)
        pairs = zip(kinds, codes, strict=True)
        return [Symbol(*pair, self.context, builder).unpacked() for pair in pairs]


def unrolled(step: Callable[..., Any]) -> Any:
    """Let an `in_place_kernel` call a function of symbols. Its tuples arrive as lists."""

    def trace(arguments: Symbol) -> Symbol:
        return arguments.beside(step(*arguments.unpacked()))

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        return trace(Symbol(signature.args[0], packed[0], context, builder)).code

    def typed(_: Any, *given: Any) -> Any:
        kind = types.StarArgTuple.from_types(given)
        return trace(Symbol(kind, None, None, None)).kind(kind), generate

    typed.__name__ = step.__name__
    return intrinsic(typed)


def call(function: Any, *arguments: Any) -> Symbol:
    """Call what a kernel could call. At least one argument must be a symbol."""
    first = next(each for each in arguments if isinstance(each, Symbol))
    context, builder, symbols = first.context, first.builder, list(map(first.beside, arguments))
    kind, signature = _resolved(function, tuple(symbol.kind for symbol in symbols))
    if builder is None:
        return Symbol(signature.return_type, None, None, None)
    if isinstance(signature.args[0], types.StarArgTuple | types.StarArgUniTuple):
        symbols = [first.beside(symbols)]
    pairs = zip(symbols, signature.args, strict=True)
    codes = [context.cast(builder, symbol.code, symbol.kind, wanted) for symbol, wanted in pairs]
    code = context.get_function(kind, signature)(builder, codes)
    return Symbol(signature.return_type, code, context, builder)


@cache
def _resolved(function: Any, given: tuple[Any, ...]) -> tuple[Any, Any]:
    kind = cpu_target.typing_context.resolve_value_type(function)
    return kind, cpu_target.typing_context.resolve_function_type(kind, given, {})
