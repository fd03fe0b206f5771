"""The replicates that one measure can use."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.measures.cells import Cells
from simstudy.primitives.subset import holds_nan


class Sample:
    """Cells, with the part that each replicate plays in one measure.

    A replicate that is left out keeps its place and adds zero. Every sum then runs along one
    C-contiguous row, so that a cell's numbers cannot depend on the cells beside it.
    Numbers that describe a whole cell are columns, shaped (cells, 1). Flags are shaped
    (cells, replicates), or are `None` where none is set.

    Attributes
    ----------
    excluded
        The replicates that the measure is not about. They are neither used nor failures.
    failed
        The other replicates that have no value to give.
    misses
        The failed replicates that stay in a proportion's denominator.
    """

    def __init__(
        self, cells: Cells, excluded: Bools | None, failed: Bools | None, misses: Bools | None
    ) -> None:
        self.cells, self.excluded = cells, excluded
        self.failed, self.misses = without(failed, excluded), without(misses, excluded)

    def __getitem__(self, field: str) -> Floats:
        return self.cells.field(field)

    @property
    def exact(self) -> bool:
        return self.cells.weights is not None

    @property
    def truth(self) -> Floats:
        return self.cells.given_truth()

    def errors(self) -> Floats:
        """A new array of the estimates less the truth."""
        return self["estimate"] - self.truth

    def successes(self) -> "Sample":
        """The same sample with every failed replicate left out."""
        return self if self.misses is None else Sample(self.cells, self.excluded, self.failed, None)

    @property
    def left_out(self) -> Bools:
        return np.zeros(self.cells.failed.shape, bool) if self._left_out is None else self._left_out

    @cached_property
    def used(self) -> Floats:
        """How many replicates each cell's value rests on."""
        used: Floats = self.cells.failed.shape[1] - self.count(self._left_out)
        return used

    def count(self, flags: Bools | None) -> Floats:
        if flags is None:
            return np.zeros((len(self.cells.failed), 1))
        counts: Floats = flags.sum(axis=1, keepdims=True, dtype=np.uint32).astype(np.float64)
        return counts

    def average(self, values: Floats) -> Floats:
        """Each cell's mean, weighted by probability in an exact run."""
        if self.exact:
            return _row_sums(self.cleared(values * self.weights)) / _row_sums(self.weights)
        kept = values if self._left_out is None else np.where(self._left_out, 0.0, values)
        return _row_sums(kept) / self.used

    def share(self, hits: Bools) -> Floats:
        """The proportion of replicates that are hits."""
        if self.exact:
            return self.average(hits.astype(np.float64))
        return self.count(without(hits, self._left_out)) / self.used

    def cleared(self, values: Floats, fill: float = 0.0) -> Floats:
        """Overwrite the values of left-out replicates."""
        if self._left_out is not None:
            np.putmask(values, self._left_out, fill)
        return values

    @cached_property
    def weights(self) -> Floats:
        return self.cleared(np.array(self.cells.weights, np.float64, order="C"))

    def free_fields(self) -> None:
        """Keep only which replicates are left out. No estimate can be made after this."""
        self.cells = replace(self.cells, fields={}, truth=None, baseline=None, nulls={})

    @cached_property
    def _left_out(self) -> Bools | None:
        return either(self.excluded, without(self.failed, self.misses))


def missing_in(arrays: Sequence[Floats], shape: tuple[int, ...]) -> Bools | None:
    """Where any of the arrays, each of that shape or a column, has `nan`."""
    if not (incomplete := list(filter(holds_nan, arrays))):
        return None
    flags = np.zeros(shape, bool)
    for values in incomplete:
        flags |= np.isnan(values)
    return flags


def either(first: Bools | None, second: Bools | None) -> Bools | None:
    if first is None or second is None:
        return second if first is None else first
    return first | second


def without(flags: Bools | None, others: Bools | None) -> Bools | None:
    return flags if flags is None or others is None else flags & ~others


def _row_sums(values: Floats) -> Floats:
    sums: Floats = np.ascontiguousarray(values).sum(axis=1, keepdims=True)
    return sums
