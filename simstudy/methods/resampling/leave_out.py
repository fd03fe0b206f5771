"""A vector's sums and order statistics without each of its values, in linear time."""

from functools import cached_property

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.subset import has_missing
from simstudy.methods.moments import Moments
from simstudy.methods.resampling.resampled import Shortcuts


class LeftOut:
    """Tables for the rows of a variable, which are made when first needed."""

    def __init__(self, source: Batch) -> None:
        self.source = source

    def shortcuts(self, positions: Ints) -> Shortcuts:
        """For resamples that each lack one position. These have a row for each replicate."""
        if self.source.ndim > 1:
            return Shortcuts()
        count = self.source.shape[0] - 1
        rows = np.arange(self.source.rows)[:, np.newaxis]

        def totals() -> Floats:
            return (count * self._centre + self._sums[0][rows, positions]).ravel()

        def moments() -> Moments:
            first, second = (sums[rows, positions] for sums in self._sums)
            mean, squares = self._centre + first / count, second - first * first / count
            return Moments(np.full(mean.size, float(count)), mean.ravel(), squares.ravel())

        def order_statistics(places: Ints) -> Floats:
            inside = (places >= 0) & (places < count)
            wanted = places * inside
            shifted = wanted + (wanted >= self._ranks[rows, positions][..., np.newaxis])
            found = self._ordered[rows[..., np.newaxis], shifted].reshape(-1, len(places))
            return np.where(inside, found, np.nan)

        missing = self.source.derived(has_missing)
        return Shortcuts(totals, moments, None if missing else order_statistics)

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.source.data)

    @cached_property
    def _ranks(self) -> Ints:
        return np.argsort(np.argsort(self.source.data))

    @cached_property
    def _centre(self) -> Floats:
        """A median, around which the sum of squares loses no digits."""
        middle = self._ordered[:, [self.source.shape[0] // 2]]
        return np.where(np.isfinite(middle), middle, 0)

    @cached_property
    def _sums(self) -> list[Floats]:
        gaps = self.source.data - self._centre
        return [_sums_of_others(gaps), _sums_of_others(gaps * gaps)]


def _sums_of_others(values: Floats) -> Floats:
    """Those before plus those after, since subtracting an outlier from a total loses the rest."""
    sums = np.zeros_like(values)
    sums[:, 1:] = values[:, :-1].cumsum(axis=1)
    sums[:, :-1] += values[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return sums
