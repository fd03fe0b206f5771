"""A vector's sums and order statistics without each of its values, in linear time."""

from functools import cached_property

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    Lanes,
    copies,
    load,
    load_first,
    multiply_add,
    spill_array,
    store,
)
from simstudy.jit.simd.moves import sum_of_others
from simstudy.library.resampling.resampled import Omissions, Shortcuts, equal_counts
from simstudy.primitives.moments import Moments

# What is wanted of a vector beside the sums of products
_NO_LEVELS, _TOTALS, _MEANS = range(3)


class LeftOut:
    """Tables for the rows of a variable, which are made when first needed."""

    def __init__(self, source: Batch) -> None:
        self.source = source
        self._products: dict[LeftOut, Floats] = {}

    def products(self, other: "LeftOut") -> Floats:
        """The sum of products of deviations with a paired variable, without each pair."""
        if other not in self._products:
            self._products[other] = self._without_each(other, _NO_LEVELS)[1]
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
            wanted = np.append(ranks * inside, count - 1)  # a missing value would come last
            shifted = wanted + (wanted >= self._ranks.take(left_out))
            found = self._ordered[left_out // (count + 1), shifted]
            return np.where(inside & ~np.isnan(found[:, -1:]), found[:, :-1], np.nan)

        return Shortcuts(lambda: self._totals[places], moments, order_statistics, omissions)

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.source.data)

    @cached_property
    def _ranks(self) -> Ints:
        return np.argsort(np.argsort(self.source.data))

    @cached_property
    def _totals(self) -> Floats:
        return self._without_each(self, _TOTALS)[0]

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self._without_each(self, _MEANS)

    def _without_each(self, other: "LeftOut", wanted: int) -> tuple[Floats, Floats]:
        x, y = self.source.data, other.source.data
        levels, products = spill_array((x.size * bool(wanted),)), spill_array((x.size,))
        later = np.empty(3 * (x.shape[1] + WIDTH))
        _fill(x, y, wanted, later, levels, products)
        return levels, products


@in_place_kernel
def _fill(
    x: Floats, y: Floats, wanted: int, later: Floats, levels: Floats, products: Floats
) -> None:
    """Without each pair: the sum or mean of `x`, and the sum of the products of deviations.

    Taking an outlier from a total would lose the rest. So a sum is that of the other lanes, plus
    what comes earlier and `later` in the value's own. A row's last lanes spill into the next.
    """
    size = x.shape[1]
    for row in range(len(x)):
        start, centre_x, centre_y = row * size, _centre(x, row), _centre(y, row)
        of_x = of_y = of_xy = copies(0.0)
        for place in range((size - 1) // WIDTH * WIDTH, -1, -WIDTH):
            store(later, 3 * place, of_x)
            store(later, 3 * place + WIDTH, of_y)
            store(later, 3 * place + 2 * WIDTH, of_xy)
            a = _deviations(x, start + place, size - place, centre_x)
            b = _deviations(y, start + place, size - place, centre_y)
            of_x, of_y, of_xy = of_x + a, of_y + b, multiply_add(a, b, of_xy)
        of_x, of_y, of_xy = sum_of_others(of_x), sum_of_others(of_y), sum_of_others(of_xy)
        for place in range(0, size, WIDTH):
            rest = of_x + load(later, 3 * place)
            shift = rest * (1 / (size - 1))
            raw = of_xy + load(later, 3 * place + 2 * WIDTH)
            store(products, start + place, raw - shift * (of_y + load(later, 3 * place + WIDTH)))
            if wanted:
                level = centre_x + shift if wanted == _MEANS else centre_x * (size - 1) + rest
                store(levels, start + place, level)
            a = _deviations(x, start + place, size - place, centre_x)
            b = _deviations(y, start + place, size - place, centre_y)
            of_x, of_y, of_xy = of_x + a, of_y + b, multiply_add(a, b, of_xy)


@inlined
def _deviations(values: Floats, start: int, count: int, centre: float) -> Lanes:
    some = load(values, start) if count >= WIDTH else load_first(values, start, count, centre)
    return some - centre


@inlined
def _centre(values: Floats, row: int) -> float:
    """A median of three lies among the values whichever is left out, so few digits cancel."""
    size = values.shape[1]
    a, b, c = values[row, 0], values[row, size // 2], values[row, size - 1]
    middle: float = max(min(a, b), min(max(a, b), c))
    return middle if abs(middle) < np.inf else 0.0
