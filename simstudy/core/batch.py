"""The value of an expression in many replicates at once."""

from collections.abc import Callable, Sequence
from enum import Enum
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError

Derived = TypeVar("Derived")


class Kind(Enum):
    """What the float64 values of a batch stand for."""

    NUMBER = "number"
    WHOLE = "whole number"
    TRUTH = "truth value"
    TEXT = "text"


_KIND_OF_DTYPE = {"b": Kind.TRUTH, "i": Kind.WHOLE, "u": Kind.WHOLE}


class ValueLabel(str):
    """A level that also stands for a number, as "died" does for 1 in a file of Stata or SPSS."""

    code: float

    def __new__(cls, word: str, code: float = np.nan) -> "ValueLabel":
        label = super().__new__(cls, word)
        label.code = float(code)
        return label


class Irregular(Exception):
    """Asks for the line to be evaluated again, for each group of rows of equal length."""

    def __init__(self, lengths: Ints) -> None:
        self.lengths = lengths


class Batch:
    """A number, vector or matrix for each row, where a row is a replicate or a resample.

    Attributes
    ----------
    data
        C-contiguous float64 with the rows on the first axis, never written to. A single row
        stands for a value that all rows share. `nan` is missing in every kind.
    lengths
        For a ragged batch, how much of its second axis each row uses. The rest is padding of
        any content, which must not reach a result.
    levels
        For text, the words that `data` numbers from 0.
    """

    def __init__(
        self,
        data: ArrayLike,
        lengths: Ints | None = None,
        kind: Kind = Kind.NUMBER,
        levels: tuple[str, ...] = (),
    ) -> None:
        array = np.ascontiguousarray(data, dtype=np.float64)
        # Numba would compile each kernel a second time for read-only arrays.
        self.data: Floats = array if array.flags.writeable else array.copy()
        self.lengths = lengths
        self.kind = kind
        self.levels = levels
        self._derived: dict[object, Any] = {}

    @staticmethod
    def of(rows: ArrayLike, lengths: Ints | None = None) -> "Batch":
        """Wrap an array that has the rows on its first axis, taking the kind from its dtype."""
        array = np.asarray(rows)
        if array.dtype.kind == "U":
            words, codes = np.unique(array, return_inverse=True)
            return Batch(codes.reshape(array.shape), lengths, Kind.TEXT, tuple(words.tolist()))
        return Batch(array, lengths, _KIND_OF_DTYPE.get(array.dtype.kind, Kind.NUMBER))

    @staticmethod
    def shared(value: ArrayLike) -> "Batch":
        """Wrap one replicate's value as that of all rows."""
        return Batch.of(np.asarray(value)[np.newaxis])

    @property
    def rows(self) -> int:
        return len(self.data)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in one replicate, with padding."""
        return self.data.shape[1:]

    @property
    def ndim(self) -> int:
        """0 for a number, 1 for a vector and 2 for a matrix."""
        return len(self.shape)

    @property
    def sizes(self) -> Ints:
        """Each row's length, ragged or not. Kernels read `data[row, :sizes[row]]`."""
        return np.full(self.rows, self.shape[0]) if self.lengths is None else self.lengths

    @property
    def footprint(self) -> int:
        """How many values one row holds in memory."""
        return prod(self.shape)

    @property
    def noun(self) -> str:
        if self.ndim == 0:
            return {Kind.TEXT: "text", Kind.TRUTH: "a truth value"}.get(self.kind, "a number")
        shape = "a vector" if self.ndim == 1 else "a matrix"
        return f"{shape} of text" if self.kind is Kind.TEXT else shape

    def in_place(self) -> tuple[Floats, Ints]:
        """An array that holds every row without a copy, and the place of each row in it."""
        return self.data, np.arange(self.rows)

    def like(self, data: ArrayLike, lengths: Ints | None = None) -> "Batch":
        """Other values of the same kind, such as a subset of these."""
        return Batch(data, lengths, self.kind, self.levels)

    def take(self, rows: Ints) -> "Batch":
        """Pick or repeat rows. A shared value stays shared."""
        if self.rows == 1:
            return self
        lengths = None if self.lengths is None else self.lengths[rows]
        return self.like(self.data.take(rows, axis=0), lengths)

    def spread(self, rows: int) -> "Batch":
        """Give each of `rows` rows its own copy of a shared value."""
        if self.rows == rows:
            return self
        lengths = None if self.lengths is None else self.lengths.repeat(rows)
        return self.like(self.data.repeat(rows, axis=0), lengths)

    def regular(self) -> "Batch":
        """Drop the padding of a batch whose rows are known to have one length."""
        return self if self.lengths is None else self.like(self.data[:, : self.lengths[0]])

    def require_regular(self) -> "Batch":
        """As `regular`, for a step that cannot handle rows of several lengths at once."""
        if self.lengths is not None and (self.lengths != self.lengths[0]).any():
            raise Irregular(self.lengths)
        return self.regular()

    def row(self, index: int) -> Floats:
        """One row's values, without padding."""
        index = index if self.rows > 1 else 0
        values: Floats = self.data[index, ...]
        return values if self.lengths is None else values[: self.lengths[index]]

    def any_in_row(self, flags: Bools) -> Bools:
        """Reduce flags shaped like `data` to one for each row, ignoring the padding."""
        if self.lengths is not None:
            used = np.arange(self.shape[0]) < self.lengths[:, np.newaxis]
            flags = flags & used.reshape(used.shape + (1,) * (self.ndim - 1))
        return np.asarray(flags.any(axis=tuple(range(1, flags.ndim))))

    def absent(self) -> Bools | bool:
        """The rows whose mapping lacks this entry. Only the user's functions leave any out."""
        return False

    def derived(self, function: Callable[["Batch"], Derived]) -> Derived:
        """Compute `function(self)` once, so that methods share moments, sorted values and such."""
        if function not in self._derived:
            self._derived[function] = function(self)
        result: Derived = self._derived[function]
        return result

    def recoded(self, levels: tuple[str, ...]) -> "Batch":
        """The same text, numbered by `levels`, which must hold all of its own."""
        if levels == self.levels:
            return self
        code_of = {word: code for code, word in enumerate(levels)}
        codes = np.array([*(code_of[word] for word in self.levels), np.nan])
        return Batch(codes[self._level_positions()], self.lengths, Kind.TEXT, levels)

    @property
    def label_codes(self) -> list[float]:
        """The number behind each level, if all are value labels."""
        codes = [level.code for level in self.levels if isinstance(level, ValueLabel)]
        return codes if len(codes) == len(self.levels) else []

    def as_codes(self) -> "Batch":
        """The numbers behind value labels, for a step that takes no text, or else this batch."""
        if not (codes := self.label_codes):
            return self
        kind = Kind.WHOLE if all(code.is_integer() for code in codes) else Kind.NUMBER
        return Batch(np.array([*codes, np.nan])[self._level_positions()], self.lengths, kind)

    def _level_positions(self) -> Ints:
        """Each value's position among the levels, or -1."""
        known = (self.data >= 0) & (self.data < len(self.levels))
        return np.where(known, self.data, -1).astype(np.int64)

    def __repr__(self) -> str:
        return f"Batch({self.rows} rows, each {self.noun})"


def same_kind(batches: Sequence[Batch]) -> list[Batch]:
    """Bring batches to one kind and one list of levels, so that their values can be mixed."""
    if any(batch.label_codes for batch in batches) and any(map(_holds_numbers, batches)):
        batches = [batch.as_codes() for batch in batches]
    kinds = {batch.kind for batch in batches}
    if Kind.TEXT in kinds:
        levels = _joint_levels(batches)
        return [batch.recoded(levels) for batch in batches]
    if len(kinds) == 1:
        return list(batches)
    kind = Kind.NUMBER if Kind.NUMBER in kinds else Kind.WHOLE
    return [Batch(batch.data, batch.lengths, kind) for batch in batches]


def _holds_numbers(batch: Batch) -> bool:
    return batch.kind is not Kind.TEXT and bool(batch.any_in_row(~np.isnan(batch.data)).any())


def _joint_levels(batches: Sequence[Batch]) -> tuple[str, ...]:
    if any(map(_holds_numbers, batches)):
        raise InputError("text and numbers cannot be mixed or compared")
    words = {word for batch in batches for word in batch.levels}
    fullest = max((batch.levels for batch in batches), key=len)
    return fullest if len(fullest) == len(words) else tuple(sorted(words))
