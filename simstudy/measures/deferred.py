"""Arithmetic on replicates that is done a tile at a time, so that it needs little memory."""

from collections.abc import Callable
from typing import TypeAlias, cast

import numpy as np

from simstudy.core.arrays import Bools, Floats

Tile: TypeAlias = tuple[slice, slice]

_ALL = slice(None)


class Deferred:
    """An elementwise function of arrays by cell and replicate.

    The first operand has the shape of the result. In the others, a lone row or column is shared.
    """

    def __init__(self, function: Callable[..., Floats], *operands: "Values | Bools") -> None:
        self.function, self.operands = function, operands


Values: TypeAlias = Floats | Deferred


def computed(values: Values | Bools, tile: Tile = (_ALL, _ALL)) -> Floats:
    """The values of a tile, by default all. Deferred ones come in a new C-contiguous array."""
    if isinstance(values, Deferred):
        first, *rest = (computed(operand, tile) for operand in values.operands)
        if isinstance(values.function, np.ufunc) and isinstance(values.operands[0], Deferred):
            return cast(Floats, values.function(first, *rest, out=first))
        return np.ascontiguousarray(values.function(first, *rest))
    rows, columns = values.shape
    return cast(Floats, values[_ALL if rows == 1 else tile[0], _ALL if columns == 1 else tile[1]])
