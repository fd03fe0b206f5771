"""Truth values held as booleans, which is all that logic, masks and counts need."""

from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.primitives.subset import holds_nan


class Flags(Batch):
    """A batch of truth values whose `data` are built when first read.

    Attributes
    ----------
    surely
        Where the value is true.
    possibly
        Where it is true or missing. If none is missing, this may be the very array `surely`.
    """

    def __init__(self, surely: Bools, possibly: Bools, lengths: Ints | None = None) -> None:
        self.surely, self.possibly = surely, possibly
        self.lengths, self.kind, self.levels = lengths, Kind.TRUTH, ()
        self._derived = {}

    @staticmethod
    def unless_missing(holds: Bools, operands: list[Floats], lengths: Ints | None) -> "Flags":
        """The outcome of a comparison, which is missing where an operand is."""
        surely = possibly = holds
        for missing in map(np.isnan, filter(holds_nan, operands)):
            surely, possibly = surely & ~missing, possibly | missing
        return Flags(surely, possibly, lengths)

    @property
    def is_complete(self) -> bool:
        """True only if no value is missing."""
        return self.possibly is self.surely

    @cached_property
    def data(self) -> Floats:  # type: ignore[override]
        data = self.surely.astype(np.float64, order="C")
        if not self.is_complete:
            np.copyto(data, np.nan, where=self.surely != self.possibly)
        return data

    @property
    def rows(self) -> int:
        return len(self.surely)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.surely.shape[1:]


def flags_of(numbers: Batch) -> Flags:
    """A number is true unless it is 0."""
    return numbers if isinstance(numbers, Flags) else numbers.derived(_nonzero)


def _nonzero(numbers: Batch) -> Flags:
    return Flags.unless_missing(numbers.data != 0, [numbers.data], numbers.lengths)
