"""How many values a draw gives in each row."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import align
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_VALUES, check_size
from simstudy.streams.address import Streams

#: A kernel of each row's state (which it may change) and count, two parameters, and what to fill.
Sampler: TypeAlias = Callable[[Words, Ints, Floats, Floats, Floats], None]

_UNUSED = Batch.shared(0.0)


@dataclass(frozen=True)
class Size:
    """The shape of a value in one replicate, with each row's length if it is ragged."""

    shape: tuple[int, ...] = ()
    lengths: Ints | None = None

    @staticmethod
    def common(batches: Sequence[Batch], context: Context) -> "Size":
        """The size to which some batches broadcast."""
        shaped = [batch for batch in batches if batch.ndim]
        if not shaped:
            return Size()
        arrays, lengths = align(shaped, context)
        return Size(np.broadcast_shapes(*(array.shape[1:] for array in arrays)), lengths)

    @staticmethod
    def asked(n: Batch, context: Context) -> "Size":
        """The size that a count stands for, or a list of two: rows and columns."""
        if n.shape not in {(), (2,)}:
            raise InputError("n must be one number, or [rows, columns] for a matrix")
        columns = () if n.ndim == 0 else (_columns(n.data[:, 1]),)
        counts = n.data if n.ndim == 0 else n.data[:, 0]
        if "n" in context.varying:
            return Size._ragged(counts, columns, context)
        if len(counts) > 1 and not (counts == counts[0]).all():
            check_size(np.nanmax(counts, initial=0) * math.prod(columns))
            return Size._ragged(counts, columns, context)
        if not counts[0] >= 0:
            return Size._ragged(counts, columns, context)
        check_size(counts[0] * math.prod(columns))
        return Size((round(counts[0]), *columns))

    @staticmethod
    def _ragged(counts: Floats, columns: tuple[int, ...], context: Context) -> "Size":
        context.fail(np.isnan(counts), "the size n is missing")
        too_many = counts * max(math.prod(columns), 1) > MAX_VALUES
        context.fail(too_many, f"the size n is past the limit of {MAX_VALUES:,} values")
        lengths = np.rint(np.where((counts >= 0) & ~too_many, counts, 0)).astype(np.int64)
        return Size((int(lengths.max()), *columns), lengths)

    def matched(self, parameters: "Size", context: Context) -> "Size":
        """This size, which a parameter that is a vector or a matrix has to match."""
        if not parameters.shape:
            return self
        if len(parameters.shape) == 1 and len(self.shape) == 2 and parameters.lengths is None:
            if parameters.shape[0] == self.shape[1]:  # one for each column, as in NumPy
                return self
        elif self.lengths is None and parameters.lengths is None:
            if self.shape == parameters.shape:
                return self
        elif self.shape[1:] == parameters.shape[1:]:
            own, other = self.row_lengths(context.rows), parameters.row_lengths(context.rows)
            context.fail(own != other, "the size n differs from the length of a parameter")
            width = min(self.shape[0], parameters.shape[0])
            return Size((width, *self.shape[1:]), np.minimum(own, other))
        raise InputError(
            f"the size {self} does not match that of the parameters, {parameters}. "
            "Leave n out to draw one value for each element"
        )

    def by(self, columns: int) -> "Size":
        """The size with a last axis added."""
        check_size(math.prod(self.shape) * columns)
        return Size((*self.shape, columns), self.lengths)

    def row_lengths(self, rows: int) -> Ints:
        if self.lengths is None:
            return np.full(rows, self.shape[0] if self.shape else 1)
        return self.lengths if len(self.lengths) == rows else self.lengths.repeat(rows)

    def counts(self, rows: int) -> Ints:
        """How many values each row holds."""
        lengths = self.row_lengths(rows)
        return lengths if len(self.shape) < 2 else lengths * math.prod(self.shape[1:])

    def batch(self, data: Floats, kind: Kind = Kind.NUMBER, levels: tuple[str, ...] = ()) -> Batch:
        """Wrap values of this size."""
        lengths = None if self.lengths is None else self.row_lengths(len(data))
        return Batch(data, lengths, kind, levels)

    def filled(
        self, sampler: Sampler, streams: Streams, first: Batch = _UNUSED, second: Batch = _UNUSED
    ) -> Floats:
        """Run a sampler with up to two parameters."""
        rows = streams.rows
        out = np.empty((rows, math.prod(self.shape)))
        sampler(streams.states(), self.counts(rows), self._flat(first), self._flat(second), out)
        return out.reshape(rows, *self.shape)

    def _flat(self, parameter: Batch) -> Floats:
        if parameter.ndim == 0:
            return parameter.data[:, np.newaxis]
        if parameter.shape != self.shape:
            full = (parameter.rows, *self.shape)
            parameter = Batch(np.broadcast_to(lined_up(parameter, self.shape), full))
        flat = parameter.data.reshape(parameter.rows, math.prod(self.shape))
        # One column would pass for a single number, which a sampler may treat in another way.
        return flat.repeat(2, axis=1) if flat.shape[1] == 1 else flat

    def __str__(self) -> str:
        return " by ".join(map(str, self.shape))


def lined_up(parameter: Batch, shape: tuple[int, ...]) -> Floats:
    """A parameter's values as they broadcast against rows of `shape`, less any further padding."""
    data = parameter.data[:, : shape[-parameter.ndim]] if parameter.ndim else parameter.data
    return data.reshape(parameter.rows, *(1,) * (len(shape) - parameter.ndim), *data.shape[1:])


def _columns(counts: Floats) -> int:
    if not (counts[0] >= 0 and (counts == counts[0]).all()):
        raise InputError("the number of columns in n must be the same in every replicate")
    check_size(counts[0])
    return round(float(counts[0]))
