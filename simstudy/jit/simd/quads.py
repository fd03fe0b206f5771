"""Four words, floats or truths that kernels compute with at once: one for each of four streams.

Eight lanes would push a generator's state out of the registers.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

from simstudy.jit.simd.vectors import (
    INDEX,
    WORD,
    Code,
    VectorType,
    address,
    as_bits,
    operation,
    picked,
    repeated,
)

Quad: TypeAlias = Any

STREAMS = 4

_FLOATS, _WORDS = VectorType(types.float64, STREAMS), VectorType(types.uint64, STREAMS)
_PLACES = _WORDS.code(list(range(STREAMS)))


def _elements(builder: Code, quad: Code) -> list[Code]:
    return [builder.extract_element(quad, INDEX(lane)) for lane in range(STREAMS)]


def _joined(builder: Code, elements: list[Code]) -> Code:
    quad = ir.VectorType(elements[0].type, STREAMS)(None)
    for lane, element in enumerate(elements):
        quad = builder.insert_element(quad, element, INDEX(lane))
    return quad


def _addresses(builder: Code, array: Code, row: Code, place: Code) -> Iterator[Code]:
    def within(index: Code, size: Code) -> Code:
        last = builder.sub(size, size.type(1))
        return builder.select(builder.icmp_signed("<", index, last), index, last)

    rows, width = cgutils.unpack_tuple(builder, array.shape)
    for lane in range(STREAMS):
        start = builder.mul(within(builder.add(row, row.type(lane)), rows), width)
        yield builder.gep(builder.gep(array.data, [start]), [within(place, width)])


@operation(lambda array, *_: _FLOATS if array.dtype == types.float64 else _WORDS)
def column(builder: Code, array: Code, row: Code, place: Code) -> Code:
    """`array[row : row + 4, place]`. The last row and column stand for any past them."""
    return _joined(builder, [builder.load(at) for at in _addresses(builder, array, row, place)])


@operation(types.void)
def set_column(builder: Code, array: Code, row: Code, place: Code, values: Code) -> None:
    """Write where `column` reads."""
    addresses = _addresses(builder, array, row, place)
    for value, at in zip(_elements(builder, values), addresses, strict=True):
        builder.store(value, at)


@operation(types.UniTuple(_FLOATS, 2))
def look_up(builder: Code, table: Code, rows: Code) -> Code:
    """Both columns of a table of floats, at four of its rows."""
    pair = ir.VectorType(ir.DoubleType(), 2)
    starts = _elements(builder, builder.add(rows, rows))
    a, b, c, d = (builder.load(address(builder, table, at, pair), align=8) for at in starts)
    halves = picked(builder, a, c, [0, 1, 2, 3]), picked(builder, b, d, [0, 1, 2, 3])
    columns = [picked(builder, *halves, order) for order in ([0, 4, 2, 6], [1, 5, 3, 7])]
    return cgutils.pack_array(builder, columns)


def _each(builder: Code, emit: Callable[..., Code], *given: Code) -> Code:
    """Apply a step to quads, or to each place of tuples of them."""
    if isinstance(given[0].type, ir.VectorType):
        return emit(*given)
    parts = zip(*(cgutils.unpack_tuple(builder, each) for each in given), strict=True)
    return cgutils.pack_array(builder, [emit(*part) for part in parts])


@operation(lambda quads, _: types.UniTuple(quads.dtype.element, quads.count))
def elements(builder: Code, quads: Code, lane: Code) -> Code:
    """One lane of a tuple of quads."""
    return _each(builder, lambda quad: builder.extract_element(quad, lane), quads)


@operation(lambda quads, *_: quads)
def replaced(builder: Code, quads: Code, lane: Code, values: Code) -> Code:
    """A quad, or a tuple of them, with other values in one lane."""
    chosen = builder.icmp_signed("==", _PLACES, repeated(builder, lane, STREAMS))
    return _each(
        builder,
        lambda a, b: builder.select(chosen, repeated(builder, b, STREAMS), a),
        quads,
        values,
    )


@operation(lambda _, then, __: then)
def where(builder: Code, truths: Code, then: Code, otherwise: Code) -> Code:
    """Choose between quads, or tuples of them."""
    return _each(builder, lambda a, b: builder.select(truths, a, b), then, otherwise)


@operation(types.boolean)
def any_of(builder: Code, truths: Code) -> Code:
    return builder.icmp_unsigned("!=", as_bits(builder, truths), WORD(0))


@operation(_FLOATS)
def to_floats(builder: Code, truths: Code) -> Code:
    return builder.select(truths, _FLOATS.code(1), _FLOATS.code(0))


@operation(_FLOATS)
def as_floats(builder: Code, words: Code) -> Code:
    """The floats that have these bits."""
    return builder.bitcast(words, _FLOATS.code)
