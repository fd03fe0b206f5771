"""Four words, floats or truths that kernels compute with at once: one for each of four streams.

They have the operators of their elements, and a plain number stands for four copies. The eight
lanes of `core/lanes.py` would push a generator's state out of the registers.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from simstudy.core.lanes import Code

STREAMS = 4

Quad: TypeAlias = Any

_INDEX = ir.IntType(32)


class _QuadType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Code, code: Code) -> None:
        super().__init__(f"Quad({element})")
        self.element, self.code = element, ir.VectorType(code, STREAMS)


extending.register_model(_QuadType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, kind.code)
)
_FLOATS = _QuadType(types.float64, ir.DoubleType())
_WORDS = _QuadType(types.uint64, ir.IntType(64))
_TRUTHS = _QuadType(types.boolean, ir.IntType(1))
_PLACES = _WORDS.code(list(range(STREAMS)))


def _copies(builder: Code, value: Code) -> Code:
    first = builder.insert_element(ir.VectorType(value.type, STREAMS)(None), value, _INDEX(0))
    return _picked(builder, first, first, [0] * STREAMS)


def _picked(builder: Code, a: Code, b: Code, order: list[int]) -> Code:
    return builder.shuffle_vector(a, b, ir.VectorType(_INDEX, STREAMS)(order))


def _elements(builder: Code, quad: Code) -> list[Code]:
    return [builder.extract_element(quad, _INDEX(lane)) for lane in range(STREAMS)]


def _joined(builder: Code, elements: list[Code]) -> Code:
    quad = ir.VectorType(elements[0].type, STREAMS)(None)
    for lane, element in enumerate(elements):
        quad = builder.insert_element(quad, element, _INDEX(lane))
    return quad


def _define_operator(name: str, emit: Callable[..., Code], returns: Code = None) -> None:
    def shared(*given: Code) -> Code:
        return next((kind for kind in given if isinstance(kind, _QuadType)), None)

    def generate(context: Code, builder: Code, signature: Code, values: Code) -> Code:
        kind = shared(*signature.args)
        operands = (
            v if own == kind else _copies(builder, context.cast(builder, v, own, kind.element))
            for v, own in zip(values, signature.args, strict=True)
        )
        return emit(builder, kind, *operands)

    function = getattr(operator, name)
    extending.type_callable(function)(
        lambda _: lambda a, b: shared(a, b) and (returns or shared(a, b))
    )
    for kinds in ((_QuadType, _QuadType), (_QuadType, types.Number), (types.Number, _QuadType)):
        extending.lower_builtin(function, *kinds)(generate)


def _arithmetic(instruction: str) -> Callable[..., Code]:
    return lambda builder, kind, a, b: getattr(builder, "f" * (kind == _FLOATS) + instruction)(a, b)


def _comparison(symbol: str) -> Callable[..., Code]:
    def emit(builder: Code, kind: Code, a: Code, b: Code) -> Code:
        return (builder.fcmp_ordered if kind == _FLOATS else builder.icmp_unsigned)(symbol, a, b)

    return emit


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define_operator(_name, _arithmetic(_name))
for _name, _instruction in {"truediv": "div", "lshift": "shl", "rshift": "lshr"}.items():
    _define_operator(_name, _arithmetic(_instruction))
_define_operator("lt", _comparison("<"), _TRUTHS)
_define_operator("ge", _comparison(">="), _TRUTHS)


def _operation(returns: Code) -> Callable[[Callable[..., Code]], Any]:
    """Make `emit(builder, *arguments)` a function for kernels.

    `returns` is a type, or a function from the arguments' types to one.
    """

    def decorate(emit: Callable[..., Code]) -> Any:
        def typed(_: Code, *given: Code) -> Code:
            def generate(context: Code, builder: Code, signature: Code, packed: Code) -> Code:
                arguments = (
                    context.make_array(kind)(context, builder, value)
                    if isinstance(kind, types.Array)
                    else value
                    for value, kind in zip(
                        cgutils.unpack_tuple(builder, packed[0]), given, strict=True
                    )
                )
                return emit(builder, *arguments)

            if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in given):
                raise TypeError("quads need C-contiguous arrays")
            result = returns if isinstance(returns, types.Type) else returns(*given)
            return result(types.StarArgTuple.from_types(given)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return extending.intrinsic(typed)

    return decorate


def _addresses(builder: Code, array: Code, row: Code, place: Code) -> Iterator[Code]:
    def within(index: Code, size: Code) -> Code:
        last = builder.sub(size, size.type(1))
        return builder.select(builder.icmp_signed("<", index, last), index, last)

    rows, width = cgutils.unpack_tuple(builder, array.shape)
    for lane in range(STREAMS):
        start = builder.mul(within(builder.add(row, row.type(lane)), rows), width)
        yield builder.gep(builder.gep(array.data, [start]), [within(place, width)])


@_operation(lambda array, *_: _FLOATS if array.dtype == types.float64 else _WORDS)
def column(builder: Code, array: Code, row: Code, place: Code) -> Code:
    """`array[row : row + 4, place]`. The last row and column stand for any past them."""
    return _joined(builder, [builder.load(at) for at in _addresses(builder, array, row, place)])


@_operation(types.void)
def set_column(builder: Code, array: Code, row: Code, place: Code, values: Code) -> None:
    """Write where `column` reads."""
    addresses = _addresses(builder, array, row, place)
    for value, address in zip(_elements(builder, values), addresses, strict=True):
        builder.store(value, address)


@_operation(types.UniTuple(_FLOATS, 2))
def look_up(builder: Code, table: Code, rows: Code) -> Code:
    """Both columns of a table of floats, at four of its rows."""
    pair = ir.VectorType(ir.DoubleType(), 2).as_pointer()
    starts = _elements(builder, builder.add(rows, rows))
    a, b, c, d = (
        builder.load(builder.bitcast(builder.gep(table.data, [at]), pair), align=8) for at in starts
    )
    halves = _picked(builder, a, c, [0, 1, 2, 3]), _picked(builder, b, d, [0, 1, 2, 3])
    columns = [_picked(builder, *halves, order) for order in ([0, 4, 2, 6], [1, 5, 3, 7])]
    return cgutils.pack_array(builder, columns)


def _each(builder: Code, emit: Callable[..., Code], *given: Code) -> Code:
    """Apply a step to quads, or to each place of tuples of them."""
    if isinstance(given[0].type, ir.VectorType):
        return emit(*given)
    parts = zip(*(cgutils.unpack_tuple(builder, each) for each in given), strict=True)
    return cgutils.pack_array(builder, [emit(*part) for part in parts])


@_operation(lambda quads, _: types.UniTuple(quads.dtype.element, quads.count))
def elements(builder: Code, quads: Code, lane: Code) -> Code:
    """One lane of a tuple of quads."""
    return _each(builder, lambda quad: builder.extract_element(quad, lane), quads)


@_operation(lambda quads, *_: quads)
def replaced(builder: Code, quads: Code, lane: Code, values: Code) -> Code:
    """A quad, or a tuple of them, with other values in one lane."""
    chosen = builder.icmp_signed("==", _PLACES, _copies(builder, lane))
    return _each(
        builder, lambda a, b: builder.select(chosen, _copies(builder, b), a), quads, values
    )


@_operation(lambda _, then, __: then)
def where(builder: Code, truths: Code, then: Code, otherwise: Code) -> Code:
    """Choose between quads, or tuples of them."""
    return _each(builder, lambda a, b: builder.select(truths, a, b), then, otherwise)


@_operation(types.boolean)
def any_of(builder: Code, truths: Code) -> Code:
    bits = ir.IntType(STREAMS)
    return builder.icmp_unsigned("!=", builder.bitcast(truths, bits), bits(0))


@_operation(_FLOATS)
def to_floats(builder: Code, truths: Code) -> Code:
    return builder.select(truths, _FLOATS.code(1), _FLOATS.code(0))


@_operation(_FLOATS)
def as_floats(builder: Code, words: Code) -> Code:
    """The floats that have these bits."""
    return builder.bitcast(words, _FLOATS.code)
