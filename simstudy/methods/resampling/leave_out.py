"""A vector's sums and order statistics without each of its values, in linear time."""

from functools import cached_property

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import inlined, kernel
from simstudy.core.subset import has_missing
from simstudy.methods.moments import Moments
from simstudy.methods.resampling.resampled import Omissions, Shortcuts, equal_counts


class LeftOut:
    """Tables for the rows of a variable, which are made when first needed."""

    def __init__(self, source: Batch) -> None:
        self.source = source
        self._products: dict[LeftOut, Floats] = {}

    def products(self, other: "LeftOut") -> Floats:
        """The sum of products of deviations with a paired variable, without each pair."""
        if other not in self._products:
            self._products[other] = _without_each(self.source.data, other.source.data, False)[1]
        return self._products[other]

    def shortcuts(self, places: Ints | slice) -> Shortcuts:
        """For resamples that each lack one value, given by its place in the flat data."""
        if self.source.ndim > 1:
            return Shortcuts()
        count, omissions = self.source.shape[0] - 1, Omissions(self, places)

        def moments() -> Moments:
            mean, squares = self._moments[0][places], self._moments[1][places]
            return Moments(equal_counts(mean.size, count), mean, squares)

        def order_statistics(ranks: Ints) -> Floats:
            inside, left_out = (ranks >= 0) & (ranks < count), omissions.listed[:, np.newaxis]
            wanted = ranks * inside
            shifted = wanted + (wanted >= self._ranks.take(left_out))
            return np.where(inside, self._ordered[left_out // (count + 1), shifted], np.nan)

        ordered = None if self.source.derived(has_missing) else order_statistics
        return Shortcuts(lambda: self._totals[places], moments, ordered, omissions)

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.source.data)

    @cached_property
    def _ranks(self) -> Ints:
        return np.argsort(np.argsort(self.source.data))

    @cached_property
    def _totals(self) -> Floats:
        totals: Floats = _without_each(self.source.data, self.source.data, False)[0]
        return totals

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return _without_each(self.source.data, self.source.data, True)


@kernel
def _without_each(x: Floats, y: Floats, averaged: bool) -> tuple[Floats, Floats]:
    """Without each pair: the sum or mean of `x`, and the sum of the products of deviations.

    Sums are those before plus those after, since taking an outlier from a total loses the rest.
    """
    size = x.shape[1]
    levels, products = np.empty(x.size), np.empty(x.size)
    before, after = np.empty((3, size)), np.empty((3, size))
    for row in range(len(x)):
        centre_x, centre_y = _centre(x, row), _centre(y, row)
        rising = falling = (0.0, 0.0, 0.0)
        for step in range(size):
            up, down = np.uint64(step), np.uint64(size - 1 - step)
            before[0, up], before[1, up], before[2, up] = rising
            after[0, down], after[1, down], after[2, down] = falling
            rising = _added(rising, x[row, up] - centre_x, y[row, up] - centre_y)
            falling = _added(falling, x[row, down] - centre_x, y[row, down] - centre_y)
        for place in range(size):
            at, of_x = np.uint64(row * size + place), before[0, place] + after[0, place]
            shift, of_y = of_x / (size - 1), before[1, place] + after[1, place]
            levels[at] = centre_x + shift if averaged else centre_x * (size - 1) + of_x
            products[at] = before[2, place] + after[2, place] - shift * of_y
    return levels, products


@inlined
def _added(sums: tuple[float, float, float], x: float, y: float) -> tuple[float, float, float]:
    return sums[0] + x, sums[1] + y, sums[2] + x * y


@inlined
def _centre(values: Floats, row: int) -> float:
    """A median of three lies among the values whichever is left out, so few digits cancel."""
    size = values.shape[1]
    a, b, c = values[row, 0], values[row, size // 2], values[row, size - 1]
    middle: float = max(min(a, b), min(max(a, b), c))
    return middle if abs(middle) < np.inf else 0.0
