"""The columns of a design, which kernels read where they lie instead of from one stacked copy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from simstudy.core.arrays import Floats, Ints
from simstudy.core.kernel import inlined


@dataclass(frozen=True, eq=False)
class Columns:
    """C-contiguous arrays of one width. Each has all rows, or a single row that stands for all."""

    arrays: tuple[Floats, ...]

    def __len__(self) -> int:
        return len(self.arrays)

    @property
    def width(self) -> int:
        return int(self.arrays[0].shape[1])

    @property
    def fixed(self) -> bool:
        return all(len(array) == 1 for array in self.arrays)

    @cached_property
    def stacked(self) -> Floats:
        """Shaped (rows, columns, width)."""
        return np.stack(np.broadcast_arrays(*self.arrays), axis=1)

    def checked(self) -> tuple[Floats, ...]:
        """The arrays, for a kernel that addresses them as if flat."""
        if not all(array.flags.c_contiguous and array.dtype == float for array in self.arrays):
            raise TypeError("columns must be C-contiguous float64")
        if any(array.shape[1] != self.width for array in self.arrays):
            raise TypeError("columns must have one width")
        return self.arrays

    @property
    def places(self) -> Ints:
        """Each column's address and the bytes between its rows, valid while this object lives.

        Numba would compile a kernel anew for each length of a tuple of arrays.
        """
        steps = (array[0].nbytes * (len(array) > 1) for array in self.checked())
        return np.array([(a.ctypes.data, step) for a, step in zip(self.arrays, steps, strict=True)])


def _to_pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(types.int64), generate


_pointer = intrinsic(_to_pointer)


@inlined
def column_values(places: Ints, column: int, row: int, size: int) -> Floats:
    values: Floats = carray(_pointer(places[column, 0] + row * places[column, 1]), size)
    return values
