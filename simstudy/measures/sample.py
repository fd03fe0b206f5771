"""The replicates that one measure can use, and sums over them."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, unknown
from simstudy.core.kernel import kernel
from simstudy.core.subset import holds_nan
from simstudy.measures.cells import Cells
from simstudy.measures.deferred import Deferred, Values


class Sample:
    """Cells, less the replicates in which a needed value is missing.

    A replicate that is left out keeps its place and adds zero. Every sum then runs along one
    C-contiguous row, so that a cell's numbers cannot depend on the cells beside it.
    Numbers that describe a whole cell are columns, shaped (cells, 1).
    """

    def __init__(self, cells: Cells, needed: Iterable[Floats] = ()) -> None:
        self.cells = cells
        count, replicates = cells.failed.shape
        gaps = [np.isnan(values) for values in needed if holds_nan(values)]
        possible: Ints | int = replicates
        if cells.weights is not None:
            # An impossible outcome is no failure, and its infinite values must not count.
            gaps.append(cells.weights == 0)
            possible = replicates - _count(gaps[-1])
        self._gaps = gaps
        self.used: Ints = np.full((count, 1), replicates)
        if gaps:
            self.used -= _count(self.left_out)
        self.failed: Ints = possible - self.used
        self.complete = not gaps
        #: As `used`, for arithmetic: in floats, and with one row for all where none is left out.
        self.size: Floats = self.used[: 1 if self.complete else None].astype(np.float64)

    @cached_property
    def left_out(self) -> Bools:
        flags = np.zeros(self.cells.failed.shape, bool)
        for gaps in self._gaps:
            flags |= gaps
        return flags

    def __getitem__(self, field: str) -> Floats:
        return field_of(self.cells, field)

    @property
    def exact(self) -> bool:
        return self.cells.weights is not None

    @cached_property
    def truth(self) -> Floats:
        return shared(truth_of(self.cells))

    @property
    def error(self) -> Deferred:
        return Deferred(np.subtract, self["estimate"], self.truth)

    def average(self, values: Floats) -> Floats:
        """Each cell's mean, weighted by probability in an exact run."""
        if self.exact:
            return row_sums(self.cleared(values * self.weights)) / self._total_weight
        kept = values if self.complete else np.where(self.left_out, 0.0, values)
        return row_sums(kept) / self.used

    def blanked(self, values: Values) -> Values:
        """The values, with `nan` for the replicates that are left out."""
        return values if self.complete else Deferred(_blank, values, self.left_out)

    def share(self, hits: Bools) -> Floats:
        """The proportion of replicates that are hits."""
        if self.exact:
            return self.average(hits.astype(np.float64))
        return _count(hits if self.complete else hits & ~self.left_out) / self.size

    def cleared(self, values: Floats) -> Floats:
        """Overwrite the values of left-out replicates with zero."""
        if not self.complete:
            np.copyto(values, 0.0, where=self.left_out)
        return values

    @cached_property
    def weights(self) -> Floats:
        return self.cleared(np.array(self.cells.weights, np.float64, order="C"))

    @cached_property
    def _total_weight(self) -> Floats:
        return row_sums(self.weights)


def field_of(cells: Cells, field: str) -> Floats:
    if field not in cells.fields:
        raise InputError(unknown("result field", field, cells.fields))
    return np.asarray(cells.fields[field], np.float64)


def truth_of(cells: Cells) -> Floats:
    if cells.truth is None:
        raise InputError("this measure needs the true value: give `truth`")
    return cells.truth


def baseline_of(cells: Cells) -> Cells:
    if cells.baseline is None:
        raise InputError("this measure needs a method to compare with: give `baseline`")
    return cells.baseline


def spread_values(cells: Cells) -> Floats:
    """The values whose spread is the method's: the estimates, less the truth where it varies."""
    estimates, varies = field_of(cells, "estimate"), cells.truth_varies()
    if not varies.any():
        return estimates
    values = np.array(estimates, order="C")
    return np.subtract(values, truth_of(cells), out=values, where=varies[:, np.newaxis])


def shared(values: Floats) -> Floats:
    """A column of equal numbers as a single one, which NumPy broadcasts far faster."""
    return values[:1] if values.shape[1] == 1 and (values == values[:1]).all() else values


def _blank(values: Floats, left_out: Bools) -> Floats:
    return np.where(left_out, np.nan, values)


def row_sums(values: Floats) -> Floats:
    sums: Floats = np.ascontiguousarray(values).sum(axis=1, keepdims=True)
    return sums


@kernel
def _count(flags: Bools) -> Ints:
    counts = np.empty((len(flags), 1), np.int64)
    for row in range(len(flags)):
        count = np.uint32(0)  # narrow, so that many are added at once
        for place in range(np.uint64(flags.shape[1])):
            count = np.uint32(count + np.uint8(flags[row, place]))
        counts[row, 0] = count
    return counts
