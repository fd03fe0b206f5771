"""A vector's sums and order statistics without each of its values, in linear time."""

from functools import cached_property

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import kernel
from simstudy.core.subset import has_missing
from simstudy.methods.moments import Moments
from simstudy.methods.resampling.resampled import Omissions, Shortcuts


class LeftOut:
    """Tables for the rows of a variable, which are made when first needed."""

    def __init__(self, source: Batch) -> None:
        self.source = source
        self._products: dict[LeftOut, Floats] = {}

    def products(self, other: "LeftOut") -> Floats:
        """The sum of products of deviations with a paired variable, without each pair."""
        if other not in self._products:
            shift = self._sums[0] * other._sums[0] / (self.source.shape[0] - 1)
            self._products[other] = _sums_of_others(self._gaps * other._gaps) - shift
        return self._products[other]

    def shortcuts(self, positions: Ints) -> Shortcuts:
        """For resamples that each lack one position. These have a row for each replicate."""
        if self.source.ndim > 1:
            return Shortcuts()
        count = self.source.shape[0] - 1
        rows = np.arange(self.source.rows)[:, np.newaxis]
        flat = rows * (count + 1) + positions

        def totals() -> Floats:
            return (count * self._centre + self._sums[0].take(flat)).ravel()

        def moments() -> Moments:
            first, second = (sums.take(flat) for sums in self._sums)
            mean, squares = self._centre + first / count, second - first * first / count
            return Moments(np.full(mean.size, float(count)), mean.ravel(), squares.ravel())

        def order_statistics(places: Ints) -> Floats:
            inside = (places >= 0) & (places < count)
            wanted = places * inside
            shifted = wanted + (wanted >= self._ranks[rows, positions][..., np.newaxis])
            found = self._ordered[rows[..., np.newaxis], shifted].reshape(-1, len(places))
            return np.where(inside, found, np.nan)

        missing = self.source.derived(has_missing)
        omissions = Omissions(self, np.broadcast_to(rows, flat.shape).ravel(), positions.ravel())
        return Shortcuts(totals, moments, None if missing else order_statistics, omissions)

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
    def _gaps(self) -> Floats:
        return self.source.data - self._centre

    @cached_property
    def _sums(self) -> list[Floats]:
        return [_sums_of_others(self._gaps), _sums_of_others(self._gaps * self._gaps)]


@kernel
def _sums_of_others(values: Floats) -> Floats:
    """Those before plus those after, since subtracting an outlier from a total loses the rest."""
    sums = np.empty(values.shape)
    for row in range(len(values)):
        before = after = 0.0
        for place in range(values.shape[1]):
            sums[row, place] = before
            before += values[row, place]
        for place in range(values.shape[1] - 1, -1, -1):
            sums[row, place] += after
            after += values[row, place]
    return sums
