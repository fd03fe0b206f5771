"""Survival times whose hazard is a step function."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, ZERO, Distribution
from simstudy.library.distributions.family import NotNegative, Positive
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.positive import Lifetime
from simstudy.library.distributions.size import Size, lined_up
from simstudy.streams.address import Streams

_NEVER = Batch.shared(np.inf)


@dataclass(frozen=True, eq=False)
class PiecewiseExponential(Lifetime):
    """There is one more rate than there are breaks."""

    rates: tuple[Batch, ...]
    breaks: tuple[Batch, ...]
    hazard_ratio: Batch

    @property
    def parameters(self) -> list[Batch]:
        return [*self.rates, *self.breaks, self.hazard_ratio]

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        return size.batch(self.time_until(size.filled(samplers.exponential, streams, ONE)))

    def hazard_until(self, x: Floats) -> Floats:
        hazard = np.zeros(1)
        for start, stop, rate in self._pieces(x):
            hazard = hazard + _exposure(rate, np.clip(x, start, stop) - start)
        return hazard

    def time_until(self, hazard: Floats) -> Floats:
        time = np.zeros(1)
        for start, stop, rate in self._pieces(hazard):
            time = np.where(hazard > 0, np.minimum(start + hazard / rate, stop), time + 0 * rate)
            hazard = hazard - _exposure(rate, stop - start)
        return time

    def height(self, x: Floats) -> Floats:
        hazard = np.zeros(1)
        for start, _, rate in self._pieces(x):
            hazard = np.where(x >= start, rate, hazard)
        return hazard * self.above(x)

    def moments(self, like: Floats) -> Moments:
        return self.moments_between(np.zeros_like(like), np.full_like(like, np.inf))

    def moments_between(self, low: Floats, high: Floats) -> Moments:
        """In each piece the time since its start is exponential, with incomplete gamma moments."""
        low, high = np.broadcast_arrays(low, high)
        origin, sums = np.maximum(low, 0), [np.zeros(1)] * 3
        for start, stop, rate in self._pieces(low):
            start, stop = np.clip(start, origin, high), np.clip(stop, origin, high)
            reached = np.exp(self.hazard_until(origin) - self.hazard_until(start))
            hazard, offset = _exposure(rate, stop - start), start - origin
            mass, first, second = (
                np.where(hazard > 0, reached * scipy.special.gammainc(k + 1, hazard) / rate**k, 0)
                for k in range(3)
            )
            terms = mass, offset * mass + first, offset**2 * mass + 2 * (offset * first + second)
            sums = [total + term for total, term in zip(sums, terms, strict=True)]
        mean, cured = sums[1] / sums[0], np.isinf(high) & (self.above(high) > 0)
        variance = sums[2] / sums[0] - mean**2
        return np.where(cured, np.inf, origin + mean), np.where(cured, np.inf, variance)

    def _pieces(self, x: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The start, end and hazard of each, as they broadcast against `x`."""
        shape = x.shape[1:]
        edges = [lined_up(edge, shape) for edge in (ZERO, *self.breaks, _NEVER)]
        for (start, stop), rate in zip(pairwise(edges), self.rates, strict=True):
            yield start, stop, lined_up(rate, shape) * lined_up(self.hazard_ratio, shape)


@register("distribution", "draw(piecewise_exponential([0.5, 2, 1], [1, 1.5]), n)")
def piecewise_exponential(
    rates: list[NotNegative],
    breaks: list[Positive],
    hazard_ratio: Positive = ONE,
    *,
    context: Context,
) -> Distribution:
    """Survival times whose hazard is `rates[0]` until `breaks[0]`, then `rates[1]`, and so on.

    `hazard_ratio` multiplies all the rates. It, and any rate or break, may be a vector with a value
    for each subject: `piecewise_exponential([0.1, 0.1 * 0.6**treated], [3])` is a delayed effect.
    If the last rate is 0, some times are `inf`.
    """
    if len(rates) != len(breaks) + 1:
        raise InputError(
            f"breaks are the times after 0 at which the rate changes, so {len(rates)} rates need "
            f"{len(rates) - 1}, not {len(breaks)}"
        )
    for earlier, later in pairwise(breaks):
        falling = elementwise(np.greater, earlier, later, context=context)
        context.reject(falling.any_in_row(falling.data > 0), "breaks must rise")
    return PiecewiseExponential(tuple(rates), tuple(breaks), hazard_ratio)


def _exposure(rate: Floats, time: Floats) -> Floats:
    """The cumulative hazard `rate * time`, which is 0 for a rate of 0 however long it lasts."""
    return np.where(rate == 0, 0.0, rate * time)
