"""Moving values between lanes: rows turned into columns, and chosen values packed together."""

from collections.abc import Iterator, Sequence
from functools import reduce

from llvmlite import ir
from numba import types
from numba.core import cgutils

from simstudy.jit.simd.lanes import FLOAT_ARRAY, LANES, WIDTH
from simstudy.jit.simd.vectors import (
    INDEX,
    WORD,
    Code,
    address,
    as_bits,
    halves,
    operation,
    picked,
    shuffled,
)

COLUMNS = WIDTH // 2

_HALF = ir.VectorType(ir.DoubleType(), COLUMNS)
_FLAGS = ir.VectorType(ir.IntType(8), WIDTH)
_FLAG_ARRAY = types.boolean[::1]


@operation(LANES, FLOAT_ARRAY, types.int64, types.int64)
def load_column(builder: Code, array: Code, start: Code, stride: Code) -> Code:
    """Read a value from each of `WIDTH` rows, `stride` apart."""
    column = LANES.code(None)
    for lane, at in enumerate(_row_addresses(builder, array, start, stride, ir.DoubleType())):
        column = builder.insert_element(column, builder.load(at), INDEX(lane))
    return column


@operation(types.UniTuple(LANES, COLUMNS), FLOAT_ARRAY, types.int64, types.int64)
def load_columns(builder: Code, array: Code, start: Code, stride: Code) -> Code:
    """Read `COLUMNS` values from each of `WIDTH` rows, `stride` apart. A row fills one lane."""
    rows = [builder.load(at, align=8) for at in _row_addresses(builder, array, start, stride)]
    sides = _transposed(builder, rows[:COLUMNS]), _transposed(builder, rows[COLUMNS:])
    columns = [picked(builder, a, b, range(WIDTH)) for a, b in zip(*sides, strict=True)]
    return cgutils.pack_array(builder, columns)


@operation(types.void, FLOAT_ARRAY, types.int64, types.int64, *[LANES] * COLUMNS)
def store_columns(builder: Code, array: Code, start: Code, stride: Code, *columns: Code) -> None:
    """Undo `load_columns`."""
    sides = zip(*(halves(builder, column) for column in columns), strict=True)
    rows = [row for half in sides for row in _transposed(builder, half)]
    for row, at in zip(rows, _row_addresses(builder, array, start, stride), strict=True):
        builder.store(row, at, align=8)


def _row_addresses(
    builder: Code, array: Code, start: Code, stride: Code, kind: Code = _HALF
) -> Iterator[Code]:
    for _ in range(WIDTH):
        yield address(builder, array, start, kind)
        start = builder.add(start, stride)


def _transposed(builder: Code, square: Sequence[Code]) -> list[Code]:
    a, b, c, d = square
    evens, odds = (
        [picked(builder, a, b, order), picked(builder, c, d, order)]
        for order in ((0, 4, 2, 6), (1, 5, 3, 7))
    )
    orders = (0, 1, 4, 5), (2, 3, 6, 7)
    return [picked(builder, x, y, order) for order in orders for x, y in (evens, odds)]


@operation(types.int64, LANES, LANES)
def less_bits(builder: Code, a: Code, b: Code) -> Code:
    """A bit for each lane in which `a < b`."""
    return as_bits(builder, builder.fcmp_ordered("<", a, b))


@operation(types.int64, _FLAG_ARRAY, types.int64)
def flag_bits(builder: Code, flags: Code, start: Code) -> Code:
    """A bit for each of `WIDTH` booleans that is true."""
    some = builder.load(address(builder, flags, start, _FLAGS), align=1)
    return as_bits(builder, builder.icmp_unsigned("!=", some, _FLAGS(None)))


@operation(types.int64, FLOAT_ARRAY, types.int64, LANES, types.int64)
def store_chosen(builder: Code, array: Code, start: Code, values: Code, bits: Code) -> Code:
    """Write the lanes whose bits are set side by side, and count them. All lanes need room."""
    moves = cgutils.global_constant(builder, builder.module.get_unique_name("moves"), _MOVES)
    end = start
    for side, half in enumerate(halves(builder, values)):
        pattern = builder.and_(builder.lshr(bits, WORD(side * COLUMNS)), WORD(2**COLUMNS - 1))
        for step, shifted in enumerate([(1, 2, 3, 3), (2, 3, 2, 3)]):
            signs = builder.load(builder.gep(moves, [INDEX(0), pattern, INDEX(step)]))
            moving = builder.icmp_signed("<", signs, signs.type(None))
            half = builder.select(moving, shuffled(builder, half, shifted), half)
        builder.store(half, address(builder, array, end, _HALF), align=8)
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


_MOVES = ir.ArrayType(ir.ArrayType(ir.VectorType(WORD, COLUMNS), 2), 2**COLUMNS)(
    [_moves(pattern) for pattern in range(2**COLUMNS)]
)


@operation(LANES, LANES)
def sum_of_others(builder: Code, lanes: Code) -> Code:
    """In each lane, the sum of all the other lanes."""
    parts = []
    for step in (1, 2, 4):  # the neighbouring lane, then pair, then half
        parts.append(shuffled(builder, lanes, [lane ^ step for lane in range(WIDTH)]))
        lanes = builder.fadd(lanes, parts[-1])
    return reduce(builder.fadd, parts)
