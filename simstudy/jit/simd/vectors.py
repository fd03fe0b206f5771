"""LLVM's vectors as types for Numba, and the means to write steps on them.

A vector has the operators of its elements, and a plain number stands for a vector of its copies.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

Code: TypeAlias = Any  # an LLVM value or builder, or a Numba type

INDEX, WORD = ir.IntType(32), ir.IntType(64)
_ELEMENTS = {types.float64: ir.DoubleType(), types.uint64: WORD, types.boolean: ir.IntType(1)}


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Code, width: int) -> None:
        super().__init__(f"Vector({element}, {width})")
        self.element, self.width = element, width
        self.code = ir.VectorType(_ELEMENTS[element], width)


extending.register_model(VectorType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, kind.code)
)


def operation(returns: Code, *kinds: Code) -> Callable[[Callable[..., Code]], Any]:
    """Make `emit(builder, *arguments)`, which writes LLVM code, a function for kernels.

    `returns` is a type, or a function from the arguments' types to one. The arguments are
    converted to `kinds`, if these are given. Arrays must be C-contiguous.
    """

    def decorate(emit: Callable[..., Code]) -> Any:
        def typed(_: Code, *given: Code) -> Code:
            def generate(context: Code, builder: Code, signature: Code, packed: Code) -> Code:
                values = cgutils.unpack_tuple(builder, packed[0])
                arguments = zip(values, given, kinds or given, strict=True)
                return emit(builder, *(_convert(context, builder, *each) for each in arguments))

            result = returns if isinstance(returns, types.Type) else returns(*given)
            return result(types.StarArgTuple.from_types(given)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return extending.intrinsic(typed)

    return decorate


def _convert(context: Code, builder: Code, value: Code, given: Code, wanted: Code) -> Code:
    if isinstance(wanted, types.Array):
        if given.layout != "C" or given.dtype != wanted.dtype:
            raise TypeError(f"expected a C-contiguous array of {wanted.dtype}, not {given}")
        return context.make_array(given)(context, builder, value)
    if wanted is types.UniTuple:  # of any length
        return cgutils.unpack_tuple(builder, value)
    if isinstance(wanted, VectorType) and given != wanted:
        return repeated(builder, context.cast(builder, value, given, wanted.element), wanted.width)
    return context.cast(builder, value, given, wanted)


def address(builder: Code, array: Code, start: Code, kind: Code) -> Code:
    """A pointer to a value of `kind`, at a place in the array taken as flat."""
    return builder.bitcast(builder.gep(array.data, [start]), kind.as_pointer())


def repeated(builder: Code, value: Code, width: int) -> Code:
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, INDEX(0))
    return shuffled(builder, first, [0] * width)


def picked(builder: Code, a: Code, b: Code, order: Sequence[int]) -> Code:
    """Elements of two vectors, numbered through both."""
    return builder.shuffle_vector(a, b, ir.VectorType(INDEX, len(order))(list(order)))


def shuffled(builder: Code, values: Code, order: Sequence[int]) -> Code:
    return picked(builder, values, values, order)


def halves(builder: Code, values: Code) -> list[Code]:
    half = values.type.count // 2
    return [shuffled(builder, values, range(start, start + half)) for start in (0, half)]


def as_bits(builder: Code, truths: Code) -> Code:
    """A word with a bit for each truth."""
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), WORD)


def _define_operator(name: str, emit: Callable[..., Code], compares: bool = False) -> None:
    def shared(*given: Code) -> Code:
        return next((kind for kind in given if isinstance(kind, VectorType)), None)

    def typer(a: Code, b: Code) -> Code:
        kind = shared(a, b)
        return VectorType(types.boolean, kind.width) if kind and compares else kind

    def generate(context: Code, builder: Code, signature: Code, values: Code) -> Code:
        kind, given = shared(*signature.args), zip(values, signature.args, strict=True)
        operands = (_convert(context, builder, value, own, kind) for value, own in given)
        return emit(builder, kind.element == types.float64, *operands)

    function = getattr(operator, name)
    extending.type_callable(function)(lambda _: typer)
    for kinds in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        extending.lower_builtin(function, *kinds)(generate)


def _arithmetic(instruction: str) -> Callable[..., Code]:
    return lambda builder, floats, a, b: getattr(builder, "f" * floats + instruction)(a, b)


def _comparison(symbol: str) -> Callable[..., Code]:
    def emit(builder: Code, floats: bool, a: Code, b: Code) -> Code:
        return (builder.fcmp_ordered if floats else builder.icmp_unsigned)(symbol, a, b)

    return emit


for _name, _instruction in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"}.items():
    _define_operator(_name, _arithmetic(_instruction))
    _define_operator(f"i{_name}", _arithmetic(_instruction))
for _name in ("and_", "or_", "xor"):
    _define_operator(_name, _arithmetic(_name))
_define_operator("lshift", _arithmetic("shl"))
_define_operator("rshift", _arithmetic("lshr"))
_define_operator("lt", _comparison("<"), compares=True)
_define_operator("ge", _comparison(">="), compares=True)
