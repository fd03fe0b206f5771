"""Eight floats that kernels compute with at once, in whatever SIMD registers the machine has.

The compiler vectorises only long, simple loops, and treats a loop's last few steps differently.
Lanes also serve short rows and long formulas, and every value takes the same steps.

They have `+ - * /`, and a plain number in their place stands for eight copies. Arrays must be
C-contiguous float64, and are addressed as if flat, without checks.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import inlined
from simstudy.jit.simd.vectors import (
    INDEX,
    WORD,
    Code,
    VectorType,
    address,
    halves,
    operation,
    repeated,
    shuffled,
)

Lanes: TypeAlias = Any

WIDTH = 8
LANES = VectorType(types.float64, WIDTH)
FLOAT_ARRAY = types.float64[::1]  # of any shape

_FLOATS, _WORDS = LANES.code, ir.VectorType(WORD, WIDTH)
_MANTISSA_BITS = 52
_WHOLE = 2.0**_MANTISSA_BITS  # a whole number added to this stands in the low bits of the sum
_EXPONENT_BIAS = 1023


def work_array(rows: int, width: int) -> Floats:
    """Zeros in rows of at least `width`, each aligned to a cache line."""
    stride = WIDTH * (width // WIDTH + 1)
    flat = np.zeros(rows * stride + WIDTH)
    skipped = -(flat.ctypes.data // flat.itemsize) % WIDTH
    return flat[skipped : skipped + rows * stride].reshape(rows, stride)


def spill_array(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An empty array with room after its end, for a kernel that stores whole lanes."""
    return np.empty(math.prod(shape) + WIDTH, dtype)[:-WIDTH].reshape(shape)


def _call(builder: Code, name: str, *arguments: Code, void: bool = False) -> Code:
    kind = ir.FunctionType(ir.VoidType() if void else _FLOATS, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments)


def _first(builder: Code, count: Code) -> Code:
    return builder.icmp_signed("<", _WORDS(list(range(WIDTH))), repeated(builder, count, WIDTH))


@operation(LANES, LANES)
def copies(builder: Code, number: Code) -> Code:
    """The number in every lane."""
    return number


@operation(LANES, FLOAT_ARRAY, types.int64)
def load(builder: Code, array: Code, start: Code) -> Code:
    return builder.load(address(builder, array, start, _FLOATS), align=8)


@operation(LANES, FLOAT_ARRAY, types.int64, types.int64, LANES)
def load_first(builder: Code, array: Code, start: Code, count: Code, filler: Code) -> Code:
    """Read no more than `count` values. The other lanes get the filler."""
    place = address(builder, array, start, _FLOATS)
    return _call(builder, "masked.load", place, INDEX(8), _first(builder, count), filler)


@inlined
def load_up_to(array: Floats, start: int, count: int, filler: float) -> Lanes:
    """`load_first` for a loop over a long row, which needs no mask until its last step."""
    return load(array, start) if count >= WIDTH else load_first(array, start, count, filler)


@operation(types.void, FLOAT_ARRAY, types.int64, LANES)
def store(builder: Code, array: Code, start: Code, values: Code) -> None:
    builder.store(values, address(builder, array, start, _FLOATS), align=8)


@operation(types.void, FLOAT_ARRAY, types.int64, types.int64, LANES)
def store_first(builder: Code, array: Code, start: Code, count: Code, values: Code) -> None:
    """Write no more than `count` values."""
    place = address(builder, array, start, _FLOATS)
    _call(builder, "masked.store", values, place, INDEX(8), _first(builder, count), void=True)


@operation(types.void, types.int64[::1], types.int64, LANES)
def store_whole(builder: Code, array: Code, start: Code, values: Code) -> None:
    """Write whole numbers of 32 bits, which all machines convert at once, to an array of int64."""
    words = builder.sext(builder.fptosi(values, ir.VectorType(INDEX, WIDTH)), _WORDS)
    builder.store(words, address(builder, array, start, _WORDS), align=8)


@operation(types.float64, LANES)
def first_lane(builder: Code, values: Code) -> Code:
    """What was computed from plain numbers alone, which the compiler then does without lanes."""
    return builder.extract_element(values, INDEX(0))


@operation(types.float64, LANES)
def total(builder: Code, values: Code) -> Code:
    """The sum of the lanes."""
    while values.type.count > 1:
        values = builder.fadd(*halves(builder, values))
    return builder.extract_element(values, INDEX(0))


@operation(types.float64, LANES)
def greatest(builder: Code, values: Code) -> Code:
    """The greatest of lanes that hold no `nan`."""
    for step in (4, 2, 1):
        others = shuffled(builder, values, [lane ^ step for lane in range(WIDTH)])
        values = builder.select(builder.fcmp_ordered("<", values, others), others, values)
    return builder.extract_element(values, INDEX(0))


@operation(LANES, LANES, LANES, LANES, LANES)
def if_less(builder: Code, a: Code, b: Code, then: Code, otherwise: Code) -> Code:
    """`then if a < b else otherwise`."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@operation(LANES, LANES, LANES, LANES)
def clipped(builder: Code, values: Code, low: Code, high: Code) -> Code:
    values = builder.select(builder.fcmp_ordered("<", values, low), low, values)
    return builder.select(builder.fcmp_ordered("<", high, values), high, values)


@operation(LANES, LANES, LANES, LANES)
def if_nan(builder: Code, a: Code, then: Code, otherwise: Code) -> Code:
    return builder.select(builder.fcmp_unordered("uno", a, a), then, otherwise)


@operation(LANES, LANES, LANES, LANES)
def multiply_add(builder: Code, a: Code, b: Code, c: Code) -> Code:
    """`a * b + c`, in one step where the machine can."""
    return _call(builder, "fmuladd", a, b, c)


@operation(LANES, LANES, types.UniTuple)
def polynomial(builder: Code, x: Code, coefficients: Code) -> Code:
    """The polynomial with a tuple of float coefficients, the constant first."""
    coefficients = [repeated(builder, each, WIDTH) for each in coefficients]
    while len(coefficients) > 1:  # Estrin's scheme: its steps need not wait for one another
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        odd_one = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients = [_call(builder, "fmuladd", high, x, low) for low, high in pairs] + odd_one
        x = builder.fmul(x, x)
    return coefficients[0]


@operation(LANES, LANES)
def sqrt(builder: Code, values: Code) -> Code:
    return _call(builder, "sqrt", values)


@operation(LANES, LANES)
def rint(builder: Code, values: Code) -> Code:
    return _call(builder, "rint", values)


@operation(LANES, LANES)
def power_of_two(builder: Code, exponents: Code) -> Code:
    """For whole exponents from -1022 to 1023."""
    bits = builder.bitcast(builder.fadd(exponents, _FLOATS(_WHOLE + _EXPONENT_BIAS)), _WORDS)
    return builder.bitcast(builder.shl(bits, _WORDS(_MANTISSA_BITS)), _FLOATS)


@operation(LANES, LANES)
def exponent(builder: Code, values: Code) -> Code:
    """`floor(log2(value))` of positive values."""
    bits = builder.lshr(builder.bitcast(values, _WORDS), _WORDS(_MANTISSA_BITS))
    shifted = builder.or_(bits, builder.bitcast(_FLOATS(_WHOLE), _WORDS))
    return builder.fsub(builder.bitcast(shifted, _FLOATS), _FLOATS(_WHOLE + _EXPONENT_BIAS))
