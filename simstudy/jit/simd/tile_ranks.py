"""Order statistics of a tile of resamples, whose ranks lie side by side in SIMD lanes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from simstudy.jit.kernel import inlined

TILE = 32
_RANKS = ir.VectorType(ir.IntType(16), TILE)  # one of each resample

Table: TypeAlias = NDArray[Any]


@inlined
def bisect(drawn: Table, size: int, place: int, answers: Table) -> None:
    """Set `answers` to the rank at a place of each sorted resample."""
    for lane in range(TILE):
        answers[lane] = 0
    step = 1
    while 2 * step < size:
        step *= 2
    while step:
        _try_step(drawn, size, np.int16(place), np.int16(step), answers)
        step >>= 1


@inlined
def advance(drawn: Table, size: int, place: int, answers: Table) -> None:
    """As `bisect`, where `answers` hold the ranks at the place before."""
    _try_step(drawn, size, np.int16(place), np.int16(1), answers)
    _round_up(drawn, size, answers)


def _step_code(_: Any, drawn: Any, size: Any, place: Any, step: Any, answers: Any) -> Any:
    """Raise each lane's answer by `step`, if at most `place` of its ranks then lie below it.

    The compiler does not keep a short array in SIMD registers by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        ranks, stored = _addresses(context, builder, signature, arguments)
        known = builder.load(stored, align=2)
        trial = builder.add(known, _repeated(builder, arguments[3]))

        def count(below: Any, rank: Any) -> Any:
            return builder.add(below, builder.zext(builder.icmp_signed("<", rank, trial), _RANKS))

        below = _folded(builder, count, ranks, arguments[1], 0)
        fits = builder.icmp_signed("<=", below, _repeated(builder, arguments[2]))
        builder.store(builder.select(fits, trial, known), stored, align=2)

    return types.void(drawn, types.int64, types.int16, types.int16, answers), generate


def _round_up_code(_: Any, drawn: Any, size: Any, answers: Any) -> Any:
    """Raise each lane's answer to the least of its ranks that is not below it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        ranks, stored = _addresses(context, builder, signature, arguments)
        known = builder.load(stored, align=2)

        def nearer(least: Any, rank: Any) -> Any:
            gap = builder.sub(rank, known)  # a lower rank wraps round to a large gap
            return builder.select(builder.icmp_unsigned("<", gap, least), gap, least)

        least = _folded(builder, nearer, ranks, arguments[1], -1)
        builder.store(builder.add(known, least), stored, align=2)

    return types.void(drawn, types.int64, answers), generate


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Those of the first and the last argument, as lanes of ranks."""
    arrays = (
        context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, -1)
    )
    return [builder.bitcast(array.data, _RANKS.as_pointer()) for array in arrays]


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_RANKS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), TILE)(None))


def _folded(builder: Any, step: Callable[..., Any], ranks: Any, size: Any, start: int) -> Any:
    value = cgutils.alloca_once_value(builder, _RANKS([start] * TILE))
    with cgutils.for_range(builder, size) as loop:
        rank = builder.load(builder.gep(ranks, [loop.index]), align=2)
        builder.store(step(builder.load(value), rank), value)
    return builder.load(value)


_try_step, _round_up = intrinsic(_step_code), intrinsic(_round_up_code)
