"""A distribution given that its value lies within limits."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.parameters import Numeric
from simstudy.core.registry import register
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.family import check_order
from simstudy.library.distributions.interval import Interval, Moments
from simstudy.library.distributions.normal_tail import NormalTail
from simstudy.library.distributions.size import Size, lined_up
from simstudy.library.distributions.symmetric import Normal
from simstudy.streams.address import Streams

_LEAST_MASS = 1e-290  # below this, the probabilities within the interval underflow
_LOWEST, _HIGHEST = Batch.shared(-np.inf), Batch.shared(np.inf)


@dataclass(frozen=True, eq=False)
class Truncated(Distribution):
    base: Distribution
    low: Batch
    high: Batch

    @property
    def parameters(self) -> list[Batch]:
        return [self.low, self.high, *self.base.parameters]

    @property
    def kind(self) -> Kind:
        return self.base.kind

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    def check(self, context: Context) -> None:
        self.base.require_single_numbers()
        check_order(self.low, self.high, context)
        size = Size.common(self.parameters, context)
        mass = size.batch(self._interval(np.zeros((1, *size.shape))).mass)
        empty = mass.any_in_row(mass.data < _LEAST_MASS)
        context.reject(
            empty, "the distribution has no probability between min and max, or under 1e-290"
        )

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        uniforms = size.filled(samplers.open_uniform, streams)
        return size.batch(self._interval(uniforms).inverse_inside(uniforms), self.kind)

    def listed(self, low: float, high: float) -> tuple[Batch, Floats]:
        interval = self._interval(np.zeros(1))
        values, chances = self.base.listed(max(low, interval.low[0]), min(high, interval.high[0]))
        return values.like(values.data.clip(interval.low, interval.high)), chances / interval.mass

    def below(self, x: Floats) -> Floats:
        whole = self._interval(x)
        return Interval(whole.base, whole.low, np.minimum(x, whole.high)).mass / whole.mass

    def above(self, x: Floats) -> Floats:
        whole = self._interval(x)
        past = Interval(whole.base, np.maximum(x, whole.low), whole.high).mass
        return np.maximum(past / whole.mass - self.atom(x), 0)

    def height(self, x: Floats) -> Floats:
        return self._scaled(self._base(x).height(x), x)

    def atom(self, x: Floats) -> Floats:
        return self._scaled(self.base.atom(x), x)

    def inverse(self, p: Floats) -> Floats:
        return self._interval(p).inverse(p)

    def inverse_above(self, p: Floats) -> Floats:
        return self._interval(p).inverse_above(p)

    def moments(self, like: Floats) -> Moments:
        return self.moments_between(np.full_like(like, -np.inf), np.full_like(like, np.inf))

    def moments_between(self, low: Floats, high: Floats) -> Moments:
        own = self._interval(low)
        return own.base.moments_between(np.maximum(low, own.low), np.minimum(high, own.high))

    def _interval(self, like: Floats) -> Interval:
        """The limits take the shape of the parameters, not that of all the values asked about."""
        shape = np.broadcast_shapes(*(parameter.shape for parameter in self.at(like)))
        ends = (
            np.broadcast_to(lined_up(end, like.shape[1:]), shape) for end in (self.low, self.high)
        )
        return Interval(self._base(like), *ends)

    def _base(self, like: Floats) -> Distribution:
        """The distribution that is truncated, in a form whose probabilities do not underflow."""
        if not isinstance(self.base, Normal):
            return self.base
        tail = NormalTail(self.base, self.low, self.high)
        return tail if tail.edge(like).any() else self.base

    def _scaled(self, heights: Floats, x: Floats) -> Floats:
        interval = self._interval(x)
        return np.where((x < interval.low) | (x > interval.high), 0, heights / interval.mass)


@register("distribution", "draw(truncated(normal(), min=0, max=2), n)")
def truncated(
    dist: Distribution, min: Numeric = _LOWEST, max: Numeric = _HIGHEST, *, context: Context
) -> Distribution:
    """A distribution given that its value lies from `min` to `max`, both included.

    Values outside are never drawn. To pile them up at the limits instead, which is censoring,
    apply `minimum` and `maximum` to the draws.
    """
    distribution = Truncated(dist, min, max)
    distribution.check(context)
    return distribution
