"""The families on the whole numbers, with R's names and parameters."""

from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import COUNT, Numeric, Rule, is_whole
from simstudy.core.registry import register
from simstudy.library.distributions import count_samplers, integer_sampler, samplers
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.family import (
    NotNegative,
    Positive,
    Probability,
    Sampled,
    check_order,
    family,
)
from simstudy.library.distributions.interval import Curve, Moments
from simstudy.library.distributions.search import FUZZ, least_whole
from simstudy.library.distributions.size import Size
from simstudy.streams.address import Streams

Exact: TypeAlias = Annotated[
    Numeric,
    Rule("a whole number between -2**53 and 2**53", lambda x: is_whole(x) & (np.abs(x) <= 2**53)),
]
Chance: TypeAlias = Annotated[Numeric, Rule("above 0 and at most 1", lambda p: (p > 0) & (p <= 1))]

_ENDLESS = Batch.shared(np.inf)


class Counting(Sampled):
    """A family on a range of whole numbers. Its formulae need only hold within that range."""

    @property
    def kind(self) -> Kind:
        return Kind.WHOLE

    def ends(self, like: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value."""
        mean, _ = self.moments(like)
        return 0 * mean, np.where(mean > 0, np.inf, mean)

    def up_to(self, k: Floats) -> Floats:
        raise NotImplementedError

    def past(self, k: Floats) -> Floats:
        raise NotImplementedError

    def exactly(self, k: Floats) -> Floats:
        raise NotImplementedError

    def below(self, x: Floats) -> Floats:
        k, (low, high) = _floor(x), self.ends(x)
        return np.where(k < low, 0, np.where(k >= high, 1, self.up_to(k)))

    def above(self, x: Floats) -> Floats:
        k, (low, high) = _floor(x), self.ends(x)
        return np.where(k < low, 1, np.where(k >= high, 0, self.past(k)))

    def height(self, x: Floats) -> Floats:
        k, (low, high) = np.rint(x), self.ends(x)
        return np.where((k < low) | (k > high) | ~is_whole(x), 0, self.exactly(k))

    def inverse(self, p: Floats) -> Floats:
        guess, (low, high) = self._guess(scipy.special.ndtri(p)), self.ends(p)
        found = least_whole(lambda k: ~(self._tabled(self.below, k) < p * (1 - FUZZ)), guess)
        return np.where(p == 0, low, np.where(p == 1, high, found))

    def inverse_above(self, p: Floats) -> Floats:
        guess, (low, high) = self._guess(-scipy.special.ndtri(p)), self.ends(p)
        level = np.minimum(p * (1 + FUZZ), np.nextafter(1, 0))
        found = least_whole(lambda k: ~(self._tabled(self.above, k) > level), guess)
        return np.where(p == 1, low, np.where(p == 0, high, found))

    def _tabled(self, function: Curve, k: Floats) -> Floats:
        """`function(k)`, computed once for each whole number if elements share parameters."""
        known = np.isfinite(k)
        if any(parameter.ndim for parameter in self.parameters) or not known.any():
            return function(k)
        first, last = k.min(where=known, initial=np.inf), k.max(where=known, initial=-np.inf)
        if (last - first + 1) * max(each.rows for each in self.parameters) > k.size / 2:
            return function(k)
        table = function(np.arange(first, last + 1)[np.newaxis])
        places = np.where(known, k - first, 0).astype(np.int64).reshape(len(k), -1)
        return np.where(known, np.take_along_axis(table, places, 1).reshape(k.shape), np.nan)

    def _guess(self, z: Floats) -> Floats:
        mean, variance = self.moments(z)
        return np.rint(mean + np.sqrt(variance) * z)


@family("bernoulli(prob=0.3)")
class Bernoulli(Counting):
    """True with probability `prob`, else false. In arithmetic these count as 1 and 0."""

    prob: Probability
    sampler = samplers.bernoulli

    @property
    def kind(self) -> Kind:
        return Kind.TRUTH

    def ends(self, like: Floats) -> tuple[Floats, Floats]:
        (prob,) = self.at(like)
        return np.floor(prob), np.ceil(prob)

    def up_to(self, k: Floats) -> Floats:
        return 1 - self.past(k)

    def past(self, k: Floats) -> Floats:
        return next(self.at(k))

    def exactly(self, k: Floats) -> Floats:
        return np.where(k == 1, self.past(k), self.up_to(k))

    def moments(self, like: Floats) -> Moments:
        (prob,) = self.at(like)
        return prob, prob * (1 - prob)


@family("binomial(size=20, prob=0.3)")
class Binomial(Counting):
    """The number of successes in `size` trials, each with probability `prob`."""

    size: Annotated[Numeric, COUNT]
    prob: Probability
    sampler = count_samplers.binomial

    def ends(self, like: Floats) -> tuple[Floats, Floats]:
        size, prob = self.at(like)
        return np.rint(size) * np.floor(prob), np.rint(size) * np.ceil(prob)

    def up_to(self, k: Floats) -> Floats:
        size, prob = self.at(k)
        return np.asarray(scipy.special.betaincc(k + 1, np.rint(size) - k, prob))

    def past(self, k: Floats) -> Floats:
        size, prob = self.at(k)
        return np.asarray(scipy.special.betainc(k + 1, np.rint(size) - k, prob))

    def exactly(self, k: Floats) -> Floats:
        size, prob = self.at(k)
        rest = np.rint(size) - k
        powers = scipy.special.xlogy(k, prob) + scipy.special.xlog1py(rest, -prob)
        return np.exp(powers - scipy.special.betaln(k + 1, rest + 1)) / (k + rest + 1)

    def moments(self, like: Floats) -> Moments:
        size, prob = self.at(like)
        return size * prob, size * prob * (1 - prob)


@family("poisson(mean=4)")
class Poisson(Counting):
    """The Poisson distribution."""

    mean: NotNegative

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        return size.batch(
            size.filled(count_samplers.binomial, streams, _ENDLESS, self.mean), self.kind
        )

    def up_to(self, k: Floats) -> Floats:
        return scipy.special.gammaincc(k + 1, next(self.at(k)))

    def past(self, k: Floats) -> Floats:
        return scipy.special.gammainc(k + 1, next(self.at(k)))

    def exactly(self, k: Floats) -> Floats:
        (mean,) = self.at(k)
        return np.exp(scipy.special.xlogy(k, mean) - mean - scipy.special.gammaln(k + 1))

    def moments(self, like: Floats) -> Moments:
        (mean,) = self.at(like)
        return mean, mean


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Counting):
    size: Batch
    mean: Batch
    sampler = count_samplers.negative_binomial

    def up_to(self, k: Floats) -> Floats:
        size, mean = self.at(k)
        return np.asarray(scipy.special.betainc(size, k + 1, size / (size + mean)))

    def past(self, k: Floats) -> Floats:
        size, mean = self.at(k)
        return np.asarray(scipy.special.betainc(k + 1, size, mean / (size + mean)))

    def exactly(self, k: Floats) -> Floats:
        size, mean = self.at(k)
        powers = scipy.special.xlogy(k, mean / (size + mean)) - size * np.log1p(mean / size)
        return np.exp(powers - scipy.special.betaln(size, k + 1)) / (size + k)

    def moments(self, like: Floats) -> Moments:
        size, mean = self.at(like)
        return mean, mean + mean**2 / size


@register("distribution", "draw(negative_binomial(size=2, mean=4), n)")
def negative_binomial(
    size: Positive, prob: Chance | None = None, mean: NotNegative | None = None, *, context: Context
) -> Distribution:
    """The number of failures before `size` successes, or an overdispersed Poisson count.

    Give either `prob`, the probability of a success, or `mean`. The variance is
    `mean + mean**2 / size`, and `size` need not be whole.
    """
    if prob is not None and mean is None:
        mean = elementwise(lambda r, p: r * (1 - p) / p, size, prob, context=context)
    elif prob is not None or mean is None:
        raise InputError("negative_binomial needs either prob or mean, and not both")
    return NegativeBinomial(size, mean)


@family("integers(min=1, max=6)")
class Integers(Counting):
    """The whole numbers from `min` to `max`, both included, with equal probabilities."""

    min: Exact
    max: Exact
    sampler = integer_sampler.integers

    def check(self, context: Context) -> None:
        check_order(self.min, self.max, context)

    def ends(self, like: Floats) -> tuple[Floats, Floats]:
        low, high = self.at(like)
        return np.rint(low), np.rint(high)

    def up_to(self, k: Floats) -> Floats:
        low, high = self.ends(k)
        return (k - low + 1) / (high - low + 1)

    def past(self, k: Floats) -> Floats:
        low, high = self.ends(k)
        return (high - k) / (high - low + 1)

    def exactly(self, k: Floats) -> Floats:
        low, high = self.ends(k)
        return 1 / (high - low + 1)

    def moments(self, like: Floats) -> Moments:
        low, high = self.ends(like)
        return (low + high) / 2, ((high - low + 1) ** 2 - 1) / 12


def _floor(x: Floats) -> Floats:
    return np.where(is_whole(x), np.rint(x), np.floor(x))
