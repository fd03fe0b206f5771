"""A distribution that picks one of several others for each draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import is_whole
from simstudy.core.registry import register
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, Distribution, joint_kind
from simstudy.library.distributions.family import NotNegative
from simstudy.library.distributions.finite import Finite
from simstudy.library.distributions.interval import Interval, Moments
from simstudy.library.distributions.search import FUZZ, least_number
from simstudy.library.distributions.size import Size, lined_up
from simstudy.streams.address import Streams


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    components: tuple[Distribution, ...]
    weights: tuple[Batch, ...]

    @property
    def parameters(self) -> list[Batch]:
        return [*self.weights, *(each for part in self.components for each in part.parameters)]

    @property
    def kind(self) -> Kind:
        kinds = {part.kind for part in self.components}
        return kinds.pop() if len(kinds) == 1 else joint_kind(kinds)

    @property
    def discrete(self) -> bool:
        return any(part.discrete for part in self.components)

    @property
    def columns(self) -> int:
        return self.components[0].columns

    @property
    def form(self) -> object:
        return len(self.components)

    def check(self, context: Context) -> None:
        if len(self.weights) != len(self.components) or not self.components:
            raise InputError(
                f"it needs one weight for each component, not {len(self.weights)} "
                f"for {len(self.components)}"
            )
        if len({(part.columns, part.kind is Kind.TEXT) for part in self.components}) > 1:
            raise InputError("the components must all give numbers, text, or vectors of one length")
        if self.columns and any(weight.ndim for weight in self.weights):
            raise InputError("a mixture of vectors needs a single weight for each component")
        total = elementwise(lambda *weights: sum(weights), *self.weights, context=context)
        context.reject(total.any_in_row(total.data == 0), "the weights must not all be 0")

    def affine(self, scale: Batch, shift: Batch) -> Distribution:
        return Mixture(tuple(part.affine(scale, shift) for part in self.components), self.weights)

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        parts = same_kind(
            [
                part.sample(size, streams.part(f"component {number}"), context)
                for number, part in enumerate(self.components)
            ]
        )
        uniforms = size.filled(samplers.open_uniform, streams)
        uniforms = uniforms[..., np.newaxis] if self.columns else uniforms
        shares = self._shares(uniforms)
        values, passed = parts[0].data, shares[0]
        for part, share in zip(parts[1:], shares[1:], strict=True):
            np.copyto(values, part.data, where=uniforms > np.where(share > 0, passed, 1))
            passed = passed + share
        if np.isnan(passed).any():
            np.copyto(values, np.nan, where=np.isnan(passed))
        return parts[0].like(values, parts[0].lengths)

    def listed(self, low: float, high: float) -> tuple[Batch, Floats]:
        lists = [part.listed(low, high) for part in self.components]
        values = same_kind([values for values, _ in lists])
        shares = self._shares(np.zeros(1))
        chances = [share * own for share, (_, own) in zip(shares, lists, strict=True)]
        return values[0].like(np.concatenate([v.data for v in values])), np.concatenate(chances)

    def below(self, x: Floats) -> Floats:
        return self._average(lambda part: part.below(x), x)

    def above(self, x: Floats) -> Floats:
        return self._average(lambda part: part.above(x), x)

    def atom(self, x: Floats) -> Floats:
        return self._average(lambda part: part.atom(x), x)

    def height(self, x: Floats) -> Floats:
        if len({part.discrete for part in self.components}) > 1:
            raise InputError("a mixture of discrete and continuous parts has no density")
        return self._average(lambda part: part.height(x), x)

    def inverse(self, p: Floats) -> Floats:
        level = p * (1 - FUZZ) if self.discrete else p
        bounds = [part.inverse(p) for part in self.components]
        return self._solved(lambda x: self.below(x) >= level, bounds, p, p == 0, p == 1)

    def inverse_above(self, p: Floats) -> Floats:
        level = p * (1 + FUZZ) if self.discrete else p
        bounds = [part.inverse_above(p) for part in self.components]
        return self._solved(lambda x: self.above(x) <= level, bounds, p, p == 1, p == 0)

    def moments(self, like: Floats) -> Moments:
        return _pooled(self._shares(like), [part.moments(like) for part in self.components])

    def moments_between(self, low: Floats, high: Floats) -> Moments:
        masses = [
            share * Interval(part, low, high).mass
            for share, part in zip(self._shares(low), self.components, strict=True)
        ]
        moments = [part.moments_between(low, high) for part in self.components]
        return _pooled(_normalised(masses), moments)

    def _shares(self, like: Floats) -> list[Floats]:
        return _normalised([lined_up(weight, like.shape[1:]) for weight in self.weights])

    def _average(self, function: Callable[[Distribution], Floats], like: Floats) -> Floats:
        return _weighted(self._shares(like), [function(part) for part in self.components])

    def _solved(
        self,
        holds: Callable[[Floats], Bools],
        bounds: list[Floats],
        p: Floats,
        first: Bools,
        last: Bools,
    ) -> Floats:
        """A quantile lies between those of the components."""
        pairs = list(zip(self._shares(p), bounds, strict=True))
        low = reduce(np.minimum, (np.where(share == 0, np.inf, bound) for share, bound in pairs))
        high = reduce(np.maximum, (np.where(share == 0, -np.inf, bound) for share, bound in pairs))
        found = least_number(holds, low, high)
        if self.discrete:  # a step is taken a rounding error early
            whole = np.rint(found)
            found = np.where(is_whole(found) & (self.atom(whole) > 0), whole + 0.0, found)
        return np.where(first, low, np.where(last, high, found)) + 0 * pairs[0][0]


@register("distribution", "draw(mixture([normal(), normal(sd=10)], [0.9, 0.1]), n)")
def mixture(
    components: list[Distribution | Batch],
    weights: list[NotNegative] | None = None,
    *,
    context: Context,
) -> Distribution:
    """For each value, one of several distributions, picked in proportion to `weights`.

    The weights are equal if left out. A number among the components is a constant, so
    `mixture([0, poisson(3)], [0.2, 0.8])` is a zero-inflated count.
    """
    parts = tuple(_constant(part) if isinstance(part, Batch) else part for part in components)
    distribution = Mixture(parts, (ONE,) * len(parts) if weights is None else tuple(weights))
    distribution.check(context)
    return distribution


def _constant(value: Batch) -> Distribution:
    if value.ndim:
        return Finite(Batch.shared([0])).affine(ONE, value)
    return Finite(value.like(value.data[:, np.newaxis]))


def _normalised(weights: Sequence[Floats]) -> list[Floats]:
    total = reduce(np.add, weights)
    return [weight / total for weight in weights]


def _weighted(shares: Sequence[Floats], values: Sequence[Floats]) -> Floats:
    """A component of weight 0 adds nothing, even if its value is infinite."""
    pairs = zip(shares, values, strict=True)
    return reduce(np.add, (np.where(share == 0, 0, share * value) for share, value in pairs))


def _pooled(shares: Sequence[Floats], moments: Sequence[Moments]) -> Moments:
    mean = _weighted(shares, [own for own, _ in moments])
    return mean, _weighted(shares, [variance + (own - mean) ** 2 for own, variance in moments])
