"""Eight floats that kernels compute with at once, in whatever SIMD registers the machine has.

The compiler vectorises only long, simple loops, and treats a loop's last few steps differently.
Lanes also serve short rows and long formulas, and every value takes the same steps.

They have `+ - * /`, and a plain number in their place stands for eight copies. Arrays must be
C-contiguous float64, and are addressed as if flat, without checks.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from simstudy.core.arrays import Floats
from simstudy.core.kernel import inlined

WIDTH = 8
COLUMNS = WIDTH // 2

Lanes: TypeAlias = Any
Code: TypeAlias = Any  # an LLVM value or builder, or a Numba type

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_HALF = ir.VectorType(ir.DoubleType(), COLUMNS)
_WORD = ir.IntType(64)
_WORDS = ir.VectorType(_WORD, WIDTH)
_FLAGS = ir.VectorType(ir.IntType(8), WIDTH)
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
    if wanted in (types.Array, types.Bytes):
        dtype = types.float64 if wanted is types.Array else types.boolean
        if given.layout != "C" or given.dtype != dtype:
            raise TypeError(f"lanes need a C-contiguous array of {dtype}, not {given}")
        return context.make_array(given)(context, builder, value).data
    if wanted is types.UniTuple:
        return [_copies(builder, part) for part in cgutils.unpack_tuple(builder, value)]
    if wanted is _LANES and given != _LANES:
        return _copies(builder, context.cast(builder, value, given, types.float64))
    return context.cast(builder, value, given, wanted)


def _copies(builder: Code, value: Code) -> Code:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INDEX(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _picked(builder: Code, a: Code, b: Code, order: Sequence[int]) -> Code:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, len(order))(list(order)))


def _shuffled(builder: Code, values: Code, order: Sequence[int]) -> Code:
    return _picked(builder, values, values, order)


def _halves(builder: Code, values: Code) -> list[Code]:
    half = values.type.count // 2
    return [_shuffled(builder, values, range(start, start + half)) for start in (0, half)]


def _call(builder: Code, name: str, *arguments: Code, void: bool = False) -> Code:
    kind = ir.FunctionType(ir.VoidType() if void else _FLOATS, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments)


def _first(builder: Code, count: Code) -> Code:
    return builder.icmp_signed("<", _WORDS(list(range(WIDTH))), _copies(builder, count))


def _address(builder: Code, array: Code, start: Code, kind: Code = _FLOATS) -> Code:
    return builder.bitcast(builder.gep(array, [start]), kind.as_pointer())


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


@inlined
def load_up_to(array: Floats, start: int, count: int, filler: float) -> Lanes:
    """`load_first` for a loop over a long row, which needs no mask until its last step."""
    return load(array, start) if count >= WIDTH else load_first(array, start, count, filler)


@_operation(types.void, types.Array, types.int64, _LANES)
def store(builder: Code, array: Code, start: Code, values: Code) -> None:
    builder.store(values, _address(builder, array, start), align=8)


@_operation(types.void, types.Array, types.int64, types.int64, _LANES)
def store_first(builder: Code, array: Code, start: Code, count: Code, values: Code) -> None:
    """Write no more than `count` values."""
    address = _address(builder, array, start)
    _call(builder, "masked.store", values, address, _INDEX(8), _first(builder, count), void=True)


@_operation(types.UniTuple(_LANES, COLUMNS), types.Array, types.int64, types.int64)
def load_columns(builder: Code, array: Code, start: Code, stride: Code) -> Code:
    """Read `COLUMNS` values from each of `WIDTH` rows, `stride` apart. A row fills one lane."""
    rows = [builder.load(at, align=8) for at in _row_addresses(builder, array, start, stride)]
    halves = _transposed(builder, rows[:COLUMNS]), _transposed(builder, rows[COLUMNS:])
    columns = [_picked(builder, a, b, range(WIDTH)) for a, b in zip(*halves, strict=True)]
    return cgutils.pack_array(builder, columns)


@_operation(types.void, types.Array, types.int64, types.int64, *[_LANES] * COLUMNS)
def store_columns(builder: Code, array: Code, start: Code, stride: Code, *columns: Code) -> None:
    """Undo `load_columns`."""
    halves = zip(*(_halves(builder, column) for column in columns), strict=True)
    rows = [row for half in halves for row in _transposed(builder, half)]
    for row, address in zip(rows, _row_addresses(builder, array, start, stride), strict=True):
        builder.store(row, address, align=8)


def _row_addresses(builder: Code, array: Code, start: Code, stride: Code) -> Iterator[Code]:
    for _ in range(WIDTH):
        yield _address(builder, array, start, _HALF)
        start = builder.add(start, stride)


def _transposed(builder: Code, square: Sequence[Code]) -> list[Code]:
    a, b, c, d = square
    evens, odds = (
        [_picked(builder, a, b, order), _picked(builder, c, d, order)]
        for order in ((0, 4, 2, 6), (1, 5, 3, 7))
    )
    orders = (0, 1, 4, 5), (2, 3, 6, 7)
    return [_picked(builder, x, y, order) for order in orders for x, y in (evens, odds)]


@_operation(types.int64, _LANES, _LANES)
def less_bits(builder: Code, a: Code, b: Code) -> Code:
    """A bit for each lane in which `a < b`."""
    return _bits(builder, builder.fcmp_ordered("<", a, b))


@_operation(types.int64, types.Bytes, types.int64)
def flag_bits(builder: Code, flags: Code, start: Code) -> Code:
    """A bit for each of `WIDTH` booleans that is true."""
    some = builder.load(_address(builder, flags, start, _FLAGS), align=1)
    return _bits(builder, builder.icmp_unsigned("!=", some, _FLAGS(None)))


def _bits(builder: Code, holds: Code) -> Code:
    return builder.zext(builder.bitcast(holds, ir.IntType(WIDTH)), _WORD)


@_operation(types.int64, types.Array, types.int64, _LANES, types.int64)
def store_chosen(builder: Code, array: Code, start: Code, values: Code, bits: Code) -> Code:
    """Write the lanes whose bits are set side by side, and count them. All lanes need room."""
    moves = cgutils.global_constant(builder, builder.module.get_unique_name("moves"), _MOVES)
    end = start
    for side, half in enumerate(_halves(builder, values)):
        pattern = builder.and_(builder.lshr(bits, _WORD(side * COLUMNS)), _WORD(2**COLUMNS - 1))
        for step, shifted in enumerate([(1, 2, 3, 3), (2, 3, 2, 3)]):
            signs = builder.load(builder.gep(moves, [_INDEX(0), pattern, _INDEX(step)]))
            moving = builder.icmp_signed("<", signs, signs.type(None))
            half = builder.select(moving, _shuffled(builder, half, shifted), half)
        builder.store(half, _address(builder, array, end, _HALF), align=8)
        end = builder.add(end, builder.ctpop(pattern))
    return builder.sub(end, start)


def _moves(pattern: int) -> list[list[int]]:
    """For four flags, the lanes that take the value one on, and then those that take it two on."""
    moves = [[0] * COLUMNS, [0] * COLUMNS]
    flagged = [lane for lane in range(COLUMNS) if pattern >> lane & 1]
    for goal, lane in enumerate(flagged):
        moves[0][lane - (lane - goal) % 2] = -((lane - goal) % 2)
        moves[1][goal] = -((lane - goal) // 2)
    return moves


_MOVES = ir.ArrayType(ir.ArrayType(ir.VectorType(_WORD, COLUMNS), 2), 2**COLUMNS)(
    [_moves(pattern) for pattern in range(2**COLUMNS)]
)


@_operation(types.float64, _LANES)
def total(builder: Code, values: Code) -> Code:
    """The sum of the lanes."""
    while values.type.count > 1:
        values = builder.fadd(*_halves(builder, values))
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
