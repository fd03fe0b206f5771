"""Rows that repeat those of another batch, and are only copied if a step needs them laid out."""

from math import prod

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.originals import originals_of
from simstudy.core.values import Value, take

_UNBUILT_SHARE = 64  # a copy that may yet be made counts for this part of its size


class Repeated(Batch):
    """For each row, the first `width` elements of the source's row `origin`."""

    def __init__(self, source: Batch, origin: Ints, lengths: Ints | None, width: int) -> None:
        self.source, self.origin, self._width = source, origin, width
        self.lengths, self.kind, self.levels = lengths, source.kind, source.levels
        self._data: Floats | None = None
        self._derived = {}

    @property
    def data(self) -> Floats:  # type: ignore[override]
        if self._data is None:
            self._data = np.ascontiguousarray(self.source.data[self.origin, : self._width])
        return self._data

    @property
    def rows(self) -> int:
        return len(self.origin)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._width, *self.source.shape[1:]

    @property
    def footprint(self) -> int:
        return prod(self.shape) // (_UNBUILT_SHARE if self._data is None else 1)

    def in_place(self) -> tuple[Floats, Ints]:
        return self.source.data, self.origin

    def take(self, rows: Ints) -> Batch:
        if self.rows == 1:
            return self
        lengths = None if self.lengths is None else self.lengths[rows]
        return Repeated(self.source, self.origin[rows], lengths, self._width)


def take_lazily(value: Value, rows: Ints) -> Value:
    """As `take`, but a plain vector or matrix is not copied yet."""
    if type(value) is not Batch or value.rows == 1 or not value.ndim:
        return take(value, rows)
    if originals_of(value) is not None:
        return take(value, rows)
    lengths = None if value.lengths is None else value.lengths[rows]
    return Repeated(value, rows, lengths, value.shape[0])


def prefixes(values: Batch, lengths: Ints) -> Batch:
    """The first elements of each row, whose number differs between rows."""
    rows = max(values.rows, len(lengths))
    source, origin = values, np.arange(values.rows)
    if isinstance(values, Repeated):
        source, origin = values.source, values.origin
    origin, lengths = (x if len(x) == rows else x.repeat(rows) for x in (origin, lengths))
    return Repeated(source, origin, lengths, int(lengths.max()))
