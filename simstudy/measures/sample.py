"""The replicates that one measure can use."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.measures.cells import Cells
from simstudy.measures.deferred import Gap
from simstudy.measures.sums import count_of
from simstudy.primitives.subset import holds_nan


class Sample:
    """Cells, less the replicates in which one of the `needed` arrays is missing.

    A replicate that is left out keeps its place and adds zero. Every sum then runs along one
    C-contiguous row, so that a cell's numbers cannot depend on the cells beside it.
    Numbers that describe a whole cell are columns, shaped (cells, 1).
    """

    def __init__(self, cells: Cells, needed: Sequence[Floats]) -> None:
        self.cells, self._needed = cells, list(needed)
        self.possible: Ints | int = cells.failed.shape[1]
        if cells.weights is not None:
            # An impossible outcome is no failure, and its infinite values must not count.
            self._needed.append(np.where(cells.weights == 0, np.nan, 0.0))
            self.possible = np.count_nonzero(cells.weights, axis=1, keepdims=True)

    def __getitem__(self, field: str) -> Floats:
        return self.cells.field(field)

    @property
    def exact(self) -> bool:
        return self.cells.weights is not None

    @property
    def truth(self) -> Floats:
        return self.cells.given_truth()

    @property
    def error(self) -> Gap:
        return Gap(self["estimate"], self.truth)

    @property
    def complete(self) -> bool:
        return self._gaps is None

    @property
    def left_out(self) -> Bools:
        return np.zeros(self.cells.failed.shape, bool) if self._gaps is None else self._gaps

    @cached_property
    def used(self) -> Floats:
        count, replicates = self.cells.failed.shape
        if self._gaps is None:
            return np.full((count, 1), float(replicates))
        used: Floats = replicates - count_of(self._gaps)
        return used

    def others(self, *read: Floats) -> Floats | None:
        """An array with the gaps of the needed values beside those read, if they have any."""

        def unread(arrays: list[Floats]) -> list[Floats]:
            return [values for values in arrays if not any(values is each for each in read)]

        if not (incomplete := unread(self._needed) and unread(self._incomplete)):
            return None
        if len(incomplete) == 1 and incomplete[0].shape == self.cells.failed.shape:
            return incomplete[0]
        return np.where(self.left_out, np.nan, 0.0)

    def average(self, values: Floats) -> Floats:
        """Each cell's mean, weighted by probability in an exact run."""
        if self.exact:
            return _row_sums(self.cleared(values * self.weights)) / _row_sums(self.weights)
        kept = values if self.complete else np.where(self.left_out, 0.0, values)
        return _row_sums(kept) / self.used

    def share(self, hits: Bools) -> Floats:
        """The proportion of replicates that are hits."""
        if self.exact:
            return self.average(hits.astype(np.float64))
        return count_of(hits if self.complete else hits & ~self.left_out) / self.used

    def cleared(self, values: Floats) -> Floats:
        """Overwrite the values of left-out replicates with zero."""
        if not self.complete:
            np.putmask(values, self.left_out, 0.0)
        return values

    @cached_property
    def weights(self) -> Floats:
        return self.cleared(np.array(self.cells.weights, np.float64, order="C"))

    def free_fields(self) -> None:
        """Keep only which replicates are left out. No estimate can be made after this."""
        _ = self._gaps  # found while the fields are still there
        self.cells = replace(self.cells, fields={}, truth=None, baseline=None)
        self._needed = self._incomplete = []

    @cached_property
    def _incomplete(self) -> list[Floats]:
        return list(filter(holds_nan, self._needed))

    @cached_property
    def _gaps(self) -> Bools | None:
        if not self._incomplete:
            return None
        flags = np.zeros(self.cells.failed.shape, bool)
        for values in self._incomplete:
            flags |= np.isnan(values)
        return flags


def _row_sums(values: Floats) -> Floats:
    sums: Floats = np.ascontiguousarray(values).sum(axis=1, keepdims=True)
    return sums
