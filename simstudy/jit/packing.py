"""What a kernel returns in each row, laid flat in one array and then unpacked into batches."""

from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.values import VOID, Value
from simstudy.jit.intrinsics import not_none


class PackedRows:
    """Returns of one type.

    Attributes
    ----------
    values
        In each row, the elements of all its numbers and arrays, one after another.
    shapes
        In each row, 1 if it has a value, and then the shapes of all its arrays.
    """

    def __init__(self, rows: int) -> None:
        self.values: Floats = np.empty((rows, 0))
        self.shapes: Ints = np.zeros((rows, 1), np.int64)
        self._example: Any = None
        self._unpacked: dict[int, Any] = {}  # returns that hold other things, such as text

    @property
    def filled(self) -> Bools:
        """The rows that returned something other than `None`."""
        return np.asarray(self.shapes[:, 0] == 1)

    def put(self, row: int, value: Any) -> None:
        """Do from Python what `pack` does, making room if there is none."""
        if not all(map(_is_numeric, _leaves(value))):
            self._unpacked[row] = value
            return
        leaves = [np.asarray(leaf) for leaf in _leaves(value)]
        flat = np.concatenate([leaf.ravel() for leaf in leaves], dtype=float)
        shapes = [1, *(size for leaf in leaves for size in leaf.shape)]
        if self._example is None:
            self._example = value
            self.shapes = np.zeros((len(self.shapes), len(shapes)), np.int64)
        if len(flat) > (room := self.values.shape[1]):
            wider = np.full((len(self.values), max(len(flat), room + room // 4)), np.nan)
            wider[:, :room] = self.values
            self.values = wider
        self.values[row, : len(flat)], self.shapes[row] = flat, shapes

    def value(self) -> Value:
        """A batch for each number or array, in the structure that was returned."""
        if self._example is None:
            return VOID
        return _rebuilt(self._example, starmap(self._batch, self._places()), _as_value)

    def returns(self) -> list[Any]:
        """What each row returned, with `None` where it gave nothing."""
        returns = list(map(self._unpacked.get, range(len(self.values))))
        if self._example is not None:
            rows = np.flatnonzero(self.filled)
            columns = (self._column(rows, *place) for place in self._places())
            given: list[Any] = _rebuilt(self._example, columns, _as_rows)
            if len(rows) == len(returns):
                return given
            for row, value in zip(rows.tolist(), given, strict=True):
                returns[row] = value
        return returns

    def _places(self) -> Iterator[tuple[np.dtype[Any], Ints, Ints]]:
        """For each number or array: its type, and its start and shape in each row or in all."""
        filled, column, starts = self.filled, 1, np.zeros(1, np.int64)
        for leaf in map(np.asarray, _leaves(self._example)):
            shapes = self.shapes[:, column : column + leaf.ndim]
            given = shapes if filled.all() else shapes[filled]
            shapes = given[:1] if (given == given[0]).all() else shapes
            yield leaf.dtype, starts, shapes
            column, starts = column + leaf.ndim, starts + shapes.prod(axis=1)

    def _batch(self, dtype: np.dtype[Any], starts: Ints, shapes: Ints) -> Batch:
        ragged = len(shapes) > 1 and np.ptp(shapes[self.filled, 0]) > 0
        lengths = shapes[:, 0].copy() if ragged else None
        return Batch.shared(dtype.type()).like(self._padded(starts, shapes), lengths)

    def _column(self, rows: Ints, dtype: np.dtype[Any], starts: Ints, shapes: Ints) -> list[Any]:
        with np.errstate(invalid="ignore"):  # the padding is nan
            arrays = self._padded(starts, shapes)[rows].astype(dtype)
        if len(shapes) == 1:
            return list(arrays.tolist() if arrays.ndim == 1 else arrays)
        pairs = zip(arrays, shapes[rows].tolist(), strict=True)
        return [array[tuple(map(slice, shape))] for array, shape in pairs]

    def _padded(self, starts: Ints, shapes: Ints) -> Floats:
        """Arrays that begin at `starts` in each row. One start or shape stands for all."""
        rows, full = len(self.values), shapes.max(axis=0)
        if len(starts) == len(shapes) == 1:
            return self.values[:, starts[0] : starts[0] + full.prod()].reshape(rows, *full)
        inside = np.ones((rows, *full), bool)
        for axis, places in enumerate(np.indices(full, sparse=True)):
            inside &= places < shapes[:, axis].reshape(-1, *[1] * len(full))
        places = np.arange(self.values.shape[1]) - np.broadcast_to(starts, rows)[:, np.newaxis]
        padded = np.full(inside.shape, np.nan)
        padded[inside] = self.values[(places >= 0) & (places < shapes.prod(axis=1)[:, np.newaxis])]
        return padded


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple) and value:
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray | float | int) and np.asarray(leaf).dtype.kind in "biuf"


def _rebuilt(example: Any, leaves: Iterator[Any], join: Callable[[Any, list[Any]], Any]) -> Any:
    """Put other leaves in the structure of the example. `join` makes each of its tuples."""
    if not isinstance(example, tuple):
        return next(leaves)
    return join(example, [_rebuilt(part, leaves, join) for part in example])


def _as_value(example: Any, parts: list[Value]) -> Value:
    names = getattr(example, "_fields", None)
    return dict(zip(names, parts, strict=True)) if names else tuple(parts)


def _as_rows(example: Any, columns: list[list[Any]]) -> list[Any]:
    rows = zip(*columns, strict=True)
    return list(map(example._make, rows) if hasattr(example, "_make") else rows)


def pack(value: Any, values: Floats, shapes: Ints, row: int) -> bool:
    """In a kernel: lay a value into its row of `PackedRows`, or say that Python must `put` it."""
    raise TypeError("only a kernel can call pack")


def _pack_for_type(value, values, shapes, row):  # type: ignore[no-untyped-def]
    namespace: dict[str, Any] = {"__name__": __name__, "not_none": not_none}
    body = "\n    ".join(_pack_source(value))
    exec(f"def pack(value, values, shapes, row):\n    {body}", namespace)
    return namespace["pack"]


overload(pack)(_pack_for_type)


def _pack_source(kind: Any) -> Iterator[str]:
    optional: list[str] = []
    leaves = dict(_leaf_types(kind, "value", optional))
    yield from (f"if {path} is None: return False" for path in optional)
    arrays = {path: leaf for path, leaf in leaves.items() if isinstance(leaf, types.Array)}
    elements = (leaf.dtype if path in arrays else leaf for path, leaf in leaves.items())
    if not all(isinstance(each, types.Boolean | types.Integer | types.Float) for each in elements):
        yield "return False"
        return
    sizes = [f"{path}.shape[{axis}]" for path, leaf in arrays.items() for axis in range(leaf.ndim)]
    needed = " + ".join(f"{path}.size" if path in arrays else "1" for path in leaves)
    yield f"if values.shape[1] == 0 or values.shape[1] < {needed}: return False"
    yield from (f"shapes[row, {column}] = {size}" for column, size in enumerate(["1", *sizes]))
    yield "place = 0"
    for path in leaves:
        if path in arrays:
            yield f"for element in {path}.flat: values[row, place] = element; place += 1"
        else:
            yield f"values[row, place] = {path}; place += 1"
    yield "return True"


def _leaf_types(kind: Any, path: str, optional: list[str]) -> Iterator[tuple[str, Any]]:
    """Each number or array in a type, with the code that picks it. Notes what may be `None`."""
    if isinstance(kind, types.Optional):
        optional.append(path)
        yield from _leaf_types(kind.type, f"not_none({path})", optional)
    elif isinstance(kind, types.BaseTuple) and len(kind):
        for place, part in enumerate(kind):
            yield from _leaf_types(part, f"{path}[{place}]", optional)
    else:
        yield path, kind
