"""The columns of a design, which kernels read where they lie instead of from one stacked copy."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import floats_at
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.jit.simd.lanes import WIDTH, load_first, multiply_add, spill_array, store
from simstudy.library.models.dense import assign, empty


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
    def shared(self) -> int:
        """How many columns at the start are the same in all rows, and need preparing only once."""
        return next((k for k, array in enumerate(self.arrays) if len(array) > 1), len(self))

    @property
    def stacked(self) -> Floats:
        """Shaped (rows, columns, width)."""
        return np.stack(np.broadcast_arrays(*self.arrays), axis=1)

    def combined(self, coef: Floats, base: Floats | None) -> Floats:
        """Each row's sum of the columns times its coefficients, added to `base`."""
        start = Columns((np.zeros((1, self.width)) if base is None else base,))
        rows = max(map(len, (coef, *self.arrays, *start.arrays)))
        sums = spill_array((rows * self.width,))
        _combine(np.ascontiguousarray(coef), self.places, start.places, rows, self.width, sums)
        return sums.reshape(rows, self.width)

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


@inlined
def column_values(places: Ints, column: int, row: int, size: int) -> Floats:
    """The first `size` values of one replicate's column, without a copy."""
    return floats_at(places[column, 0] + row * places[column, 1], size)


@kernel
def copy_columns(places: Ints, row: int, size: int) -> Floats:
    """One replicate's columns, copied into an array shaped (columns, size)."""
    columns = empty(len(places), size)
    for k in range(len(places)):
        assign(columns[k], column_values(places, k, row, size))
    return columns


@in_place_kernel
def _combine(coef: Floats, places: Ints, base: Ints, rows: int, width: int, sums: Floats) -> None:
    for row in range(rows):
        own = row if len(coef) > 1 else 0
        for place in range(0, width, WIDTH):
            total = load_first(column_values(base, 0, row, width), place, width - place, 0.0)
            for k in range(len(places)):
                values = load_first(column_values(places, k, row, width), place, width - place, 0.0)
                total = multiply_add(coef[own, k], values, total)
            store(sums, row * width + place, total)
