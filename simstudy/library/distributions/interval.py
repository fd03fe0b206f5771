"""A distribution restricted to an interval, worked from the tail that keeps its digits."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Kind
from simstudy.core.limits import check_size

if TYPE_CHECKING:
    from simstudy.library.distributions.base import Distribution

Curve: TypeAlias = Callable[[Floats], Floats]
Moments: TypeAlias = tuple[Floats, Floats]  # the mean and the variance
Points: TypeAlias = Iterator[tuple[Floats, Floats]]  # values and weights, along the second axis

_BLOCK = 2**16  # values worked on at once
_NEGLIGIBLE = 1e-20  # a tail that adds nothing to a sum

# The tanh-sinh rule on (0, 1) (Takahasi and Mori 1974), which copes with unbounded quantiles.
_STEPS = np.arange(-80, 52) / 16
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_WEIGHTS = np.pi / 64 * np.cosh(_STEPS) / np.cosh(np.pi / 2 * np.sinh(_STEPS)) ** 2


class Interval:
    """The part of a distribution from `low` to `high`, both included."""

    def __init__(self, base: "Distribution", low: Floats, high: Floats) -> None:
        whole = base.kind is not Kind.NUMBER
        self.base = base
        self.low: Floats = np.ceil(low) if whole else low
        self.high: Floats = np.floor(high) if whole else high

    @cached_property
    def before(self) -> Floats:
        if self.base.kind is not Kind.NUMBER:  # subtracting would lose a far tail
            return self.base.below(self.low - 1)
        return np.maximum(self.base.below(self.low) - self.base.atom(self.low), 0)

    @cached_property
    def after(self) -> Floats:
        return self.base.above(self.high)

    @cached_property
    def mass(self) -> Floats:
        upper = self.base.above(self.low) + self.base.atom(self.low) - self.after
        mass = np.where(self.before > 0.5, upper, self.base.below(self.high) - self.before)
        return np.where(self.low > self.high, 0, np.maximum(mass, 0))

    def inverse(self, p: Floats) -> Floats:
        return self._quantile(self.before > 0.5, p, 1 - p)

    def inverse_inside(self, p: Floats) -> Floats:
        """As `inverse`, where no `p` is 0 or 1. It overwrites `p`, which has the full shape."""
        if self.base.discrete or (self.before > 0.5).any():
            return self.inverse(p)
        p *= self.mass
        p += self.before
        if not (self.before + self.mass <= 1).all():
            np.minimum(p, 1, out=p)
        return np.clip(self.base.inverse(p), self.low, self.high, out=p)

    def inverse_above(self, p: Floats) -> Floats:
        return self._quantile(self.after <= 0.5, 1 - p, p)

    def _quantile(self, upper: Bools, below: Floats, above: Floats) -> Floats:
        if self.base.discrete:  # at 0 the value before the interval would do
            below, above = np.maximum(below, 1e-12), np.minimum(above, 1 - 1e-12)
        values: Floats = np.full((), np.nan)
        if not upper.all():
            levels = np.minimum(self.before + below * self.mass, 1)
            values = self.base.inverse(np.where((above == 0) & (self.after == 0), 1, levels))
        if upper.any():
            levels = np.minimum(self.after + above * self.mass, 1)
            values = np.where(upper, self.base.inverse_above(levels), values)
        if not self.base.discrete and not (below.all() and above.all()):
            lowest, highest = self.base.inverse(0 * below), self.base.inverse_above(0 * below)
            values = np.where(below == 0, lowest, np.where(above == 0, highest, values))
        return np.minimum(np.maximum(values, self.low), self.high)

    def moments(self) -> Moments:
        """The mean and variance of a continuous distribution, or of one on the whole numbers."""
        zeros = np.zeros_like(self.mass)
        centre = self.inverse(zeros + 0.5)
        sums = np.zeros((3, *centre.shape))
        for values, weights in self._whole_numbers() if self.base.discrete else self._nodes():
            gaps = values - centre[:, np.newaxis]
            used = np.isfinite(gaps) & (weights > 0)
            terms = np.where(
                used, np.broadcast_arrays(weights, weights * gaps, weights * gaps**2), 0
            )
            terms[:, :, 0] += sums  # a running sum has the same bits in blocks of any size
            sums = terms.cumsum(axis=2)[:, :, -1]
        offset = sums[1] / sums[0]
        return self._if_they_exist(centre + offset, sums[2] / sums[0] - offset**2)

    def _if_they_exist(self, mean: Floats, variance: Floats) -> Moments:
        """A moment that the whole distribution lacks is still lacking if a tail is left."""
        zeros = np.zeros_like(mean)
        left = np.isinf(self.low) & np.isinf(self.base.inverse(zeros))
        right = np.isinf(self.high) & np.isinf(self.base.inverse(zeros + 1))
        whole_mean, whole_variance = self.base.moments(zeros)
        tails = np.where(left, -np.inf, 0) + np.where(right, np.inf, 0)
        mean = np.where(np.isfinite(whole_mean), mean, mean + tails)
        return mean, np.where(np.isfinite(whole_variance), variance, variance + np.abs(tails))

    def _whole_numbers(self) -> Points:
        tail = np.full_like(self.mass, _NEGLIGIBLE) * self.mass
        first = np.maximum(self.base.inverse(tail), self.low)[:, np.newaxis]
        last = np.minimum(self.base.inverse_above(tail), self.high)[:, np.newaxis]
        count = np.max(last - first, initial=0, where=np.isfinite(last - first)) + 1
        check_size(count)
        for steps in self._blocks(np.arange(count)):
            values = first + steps
            yield values, np.where(values <= last, self.base.height(values), 0)

    def _nodes(self) -> Points:
        """Quantiles on either side of the whole distribution's median, where a kink may be."""
        mass = self.mass[:, np.newaxis]
        inner = Interval(self.base, self.low[:, np.newaxis], self.high[:, np.newaxis])
        left = np.clip((0.5 - inner.before) / mass, 0, 1)
        for nodes, weights in zip(self._blocks(_NODES), self._blocks(_WEIGHTS), strict=True):
            yield inner.inverse(left * nodes), left * weights
        for nodes, weights in zip(self._blocks(_NODES), self._blocks(_WEIGHTS), strict=True):
            yield inner.inverse_above((1 - left) * nodes), (1 - left) * weights

    def _blocks(self, values: Floats) -> Iterator[Floats]:
        step = max(_BLOCK // max(self.mass.size, 1), 1)
        for start in range(0, len(values), step):
            yield values[start : start + step].reshape(1, -1, *(1,) * (self.mass.ndim - 1))
