"""Eight floats that kernels compute with at once, in whatever SIMD registers the machine has.

The compiler vectorises only long, simple loops, and treats a loop's last few steps differently.
Lanes also serve short rows and long formulas, and every value takes the same steps.

They have `+ - * /`, and a plain number in their place stands for eight copies. Arrays must be
C-contiguous float64, and are addressed as if flat, without checks.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDTH = 8

Lanes: TypeAlias = Any
Code: TypeAlias = Any  # an LLVM value or builder, or a Numba type

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)
_MANTISSA_BITS = 52
_WHOLE = 2.0**_MANTISSA_BITS  # a whole number added to this stands in the low bits of the sum
_EXPONENT_BIAS = 1023


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS)
)


def _operation(returns: Code, *kinds: Code) -> Callable[[Callable[..., Code]], Any]:
    """Make `emit(builder, *arguments)`, which writes LLVM code, a function for kernels."""

    def decorate(emit: Callable[..., Code]) -> Any:
        def typed(_: Code, *given: Code) -> Code:
            def generate(context: Code, builder: Code, signature: Code, packed: Code) -> Code:
                values = cgutils.unpack_tuple(builder, packed[0])
                arguments = zip(values, given, kinds, strict=True)
                return emit(builder, *(_convert(context, builder, *each) for each in arguments))

            return returns(types.StarArgTuple.from_types(given)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return extending.intrinsic(typed)

    return decorate


def _convert(context: Code, builder: Code, value: Code, given: Code, wanted: Code) -> Code:
    if wanted is types.Array:
        if given.layout != "C" or given.dtype != types.float64:
            raise TypeError(f"lanes need a C-contiguous array of float64, not {given}")
        return context.make_array(given)(context, builder, value).data
    if wanted is types.UniTuple:
        return [_copies(builder, part) for part in cgutils.unpack_tuple(builder, value)]
    if wanted is _LANES and given != _LANES:
        return _copies(builder, context.cast(builder, value, given, types.float64))
    return context.cast(builder, value, given, wanted)


def _copies(builder: Code, value: Code) -> Code:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INDEX(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _shuffled(builder: Code, values: Code, order: list[int]) -> Code:
    return builder.shuffle_vector(values, values, ir.VectorType(_INDEX, len(order))(order))


def _call(builder: Code, name: str, *arguments: Code, void: bool = False) -> Code:
    kind = ir.FunctionType(ir.VoidType() if void else _FLOATS, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments)


def _first(builder: Code, count: Code) -> Code:
    return builder.icmp_signed("<", _WORDS(list(range(WIDTH))), _copies(builder, count))


def _address(builder: Code, array: Code, start: Code) -> Code:
    return builder.bitcast(builder.gep(array, [start]), _FLOATS.as_pointer())


def _define_operator(function: Callable[[Any, Any], Any], instruction: str) -> None:
    def generate(context: Code, builder: Code, signature: Code, values: Code) -> Code:
        given = zip(values, signature.args, strict=True)
        operands = (_convert(context, builder, *each, _LANES) for each in given)
        return getattr(builder, instruction)(*operands)

    extending.type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for operands in ((_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)):
        extending.lower_builtin(function, *operands)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@_operation(_LANES, _LANES)
def copies(builder: Code, number: Code) -> Code:
    """The number in every lane."""
    return number


@_operation(_LANES, types.Array, types.int64)
def load(builder: Code, array: Code, start: Code) -> Code:
    return builder.load(_address(builder, array, start), align=8)


@_operation(_LANES, types.Array, types.int64, types.int64, _LANES)
def load_first(builder: Code, array: Code, start: Code, count: Code, filler: Code) -> Code:
    """Read no more than `count` values. The other lanes get the filler."""
    address = _address(builder, array, start)
    return _call(builder, "masked.load", address, _INDEX(8), _first(builder, count), filler)


@_operation(types.void, types.Array, types.int64, _LANES)
def store(builder: Code, array: Code, start: Code, values: Code) -> None:
    builder.store(values, _address(builder, array, start), align=8)


@_operation(types.void, types.Array, types.int64, types.int64, _LANES)
def store_first(builder: Code, array: Code, start: Code, count: Code, values: Code) -> None:
    """Write no more than `count` values."""
    address = _address(builder, array, start)
    _call(builder, "masked.store", values, address, _INDEX(8), _first(builder, count), void=True)


@_operation(_LANES, types.Array, types.int64, types.int64)
def gather(builder: Code, array: Code, start: Code, stride: Code) -> Code:
    """Read values that lie `stride` apart."""
    values = _FLOATS(None)
    for lane in range(WIDTH):
        values = builder.insert_element(
            values, builder.load(builder.gep(array, [start])), _INDEX(lane)
        )
        start = builder.add(start, stride)
    return values


@_operation(types.void, types.Array, types.int64, types.int64, _LANES)
def scatter(builder: Code, array: Code, start: Code, stride: Code, values: Code) -> None:
    """Write values `stride` apart."""
    for lane in range(WIDTH):
        builder.store(builder.extract_element(values, _INDEX(lane)), builder.gep(array, [start]))
        start = builder.add(start, stride)


@_operation(types.float64, _LANES)
def total(builder: Code, values: Code) -> Code:
    """The sum of the lanes."""
    while (half := values.type.count // 2) > 0:
        halves = (list(range(start, start + half)) for start in (0, half))
        values = builder.fadd(*(_shuffled(builder, values, order) for order in halves))
    return builder.extract_element(values, _INDEX(0))


@_operation(types.float64, _LANES)
def greatest(builder: Code, values: Code) -> Code:
    """The greatest of lanes that hold no `nan`."""
    for step in (4, 2, 1):
        others = _shuffled(builder, values, [lane ^ step for lane in range(WIDTH)])
        values = builder.select(builder.fcmp_ordered("<", values, others), others, values)
    return builder.extract_element(values, _INDEX(0))


@_operation(_LANES, _LANES, _LANES, _LANES, _LANES)
def if_less(builder: Code, a: Code, b: Code, then: Code, otherwise: Code) -> Code:
    """`then if a < b else otherwise`."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_operation(_LANES, _LANES, _LANES, _LANES)
def clipped(builder: Code, values: Code, low: Code, high: Code) -> Code:
    values = builder.select(builder.fcmp_ordered("<", values, low), low, values)
    return builder.select(builder.fcmp_ordered("<", high, values), high, values)


@_operation(_LANES, _LANES, _LANES, _LANES)
def if_nan(builder: Code, a: Code, then: Code, otherwise: Code) -> Code:
    return builder.select(builder.fcmp_unordered("uno", a, a), then, otherwise)


@_operation(_LANES, _LANES, _LANES, _LANES)
def multiply_add(builder: Code, a: Code, b: Code, c: Code) -> Code:
    """`a * b + c`, in one step where the machine can."""
    return _call(builder, "fmuladd", a, b, c)


@_operation(_LANES, _LANES, types.UniTuple)
def polynomial(builder: Code, x: Code, coefficients: Code) -> Code:
    """The polynomial with a tuple of float coefficients, the constant first."""
    while len(coefficients) > 1:  # Estrin's scheme: its steps need not wait for one another
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        odd_one = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients = [_call(builder, "fmuladd", high, x, low) for low, high in pairs] + odd_one
        x = builder.fmul(x, x)
    return coefficients[0]


@_operation(_LANES, _LANES)
def sqrt(builder: Code, values: Code) -> Code:
    return _call(builder, "sqrt", values)


@_operation(_LANES, _LANES)
def rint(builder: Code, values: Code) -> Code:
    return _call(builder, "rint", values)


@_operation(_LANES, _LANES)
def power_of_two(builder: Code, exponents: Code) -> Code:
    """For whole exponents from -1022 to 1023."""
    bits = builder.bitcast(builder.fadd(exponents, _FLOATS(_WHOLE + _EXPONENT_BIAS)), _WORDS)
    return builder.bitcast(builder.shl(bits, _WORDS(_MANTISSA_BITS)), _FLOATS)


@_operation(_LANES, _LANES)
def exponent(builder: Code, values: Code) -> Code:
    """`floor(log2(value))` of positive values."""
    bits = builder.lshr(builder.bitcast(values, _WORDS), _WORDS(_MANTISSA_BITS))
    shifted = builder.or_(bits, builder.bitcast(_FLOATS(_WHOLE), _WORDS))
    return builder.fsub(builder.bitcast(shifted, _FLOATS), _FLOATS(_WHOLE + _EXPONENT_BIAS))
