"""Distributions of a whole's parts: shares that sum to 1, and counts that sum to a size."""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated

import numpy as np

from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import COUNT, Numeric
from simstudy.core.registry import register
from simstudy.library.distributions import count_samplers, samplers
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.discrete import Binomial
from simstudy.library.distributions.family import Positive, Probability
from simstudy.library.distributions.multivariate import Multivariate
from simstudy.library.distributions.positive import Beta
from simstudy.library.distributions.size import Size, lined_up
from simstudy.streams.address import Streams


@dataclass(frozen=True, eq=False)
class _Composition(Multivariate):
    """`weights` has a value for each part, or a row of them for each draw."""

    weights: Batch

    @property
    def parameters(self) -> list[Batch]:
        return _parts(self.weights)[:1]

    @property
    def columns(self) -> int:
        return self.weights.shape[-1]

    def _require_one_draw(self) -> None:
        if any(parameter.ndim for parameter in self.parameters):
            raise InputError("its parameters differ between draws, so it can only be drawn from")


@dataclass(frozen=True, eq=False)
class Dirichlet(_Composition):
    @property
    def margins(self) -> Distribution:
        self._require_one_draw()
        alpha = self.weights.data
        return Beta(self.weights, Batch(alpha.sum(axis=1, keepdims=True) - alpha))

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        """Gamma values over their sum. They are drawn as logarithms, which cannot underflow."""
        size.by(self.columns)  # refuses too many values
        logarithms = [
            size.filled(samplers.log_gamma, streams.part(str(part)), alpha)
            for part, alpha in enumerate(_parts(self.weights))
        ]
        largest = reduce(np.maximum, logarithms)
        gammas = [np.exp(own - largest) for own in logarithms]
        total = reduce(np.add, gammas)
        return size.batch(np.stack([own / total for own in gammas], axis=-1))


@dataclass(frozen=True, eq=False)
class Multinomial(_Composition):
    trials: Batch

    @property
    def parameters(self) -> list[Batch]:
        return [self.trials, *super().parameters]

    @property
    def kind(self) -> Kind:
        return Kind.WHOLE

    @property
    def margins(self) -> Distribution:
        self._require_one_draw()
        return Binomial(self.trials, self.weights)

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        """Each count is binomial, given the trials that the earlier ones left."""
        counts = np.empty((streams.rows, *size.by(self.columns).shape))
        probs = self.weights.data
        later = probs[..., ::-1].cumsum(axis=-1)[..., ::-1]
        chances = Batch(np.where(later == 0, 0, probs / later), self.weights.lengths)
        left = np.broadcast_to(np.rint(lined_up(self.trials, size.shape)), counts.shape[:-1])
        for part, chance in enumerate(_parts(chances)[:-1]):
            own = streams.part(str(part))
            counts[..., part] = size.filled(count_samplers.binomial, own, Batch(left), chance)
            left = left - counts[..., part]
        counts[..., -1] = left
        return size.batch(counts, Kind.WHOLE)


@register("distribution", "draw(dirichlet([1, 2, 3]), n)")
def dirichlet(alpha: Positive) -> Distribution:
    """Shares that sum to 1, whose means are `alpha / sum(alpha)`.

    `n` draws give a matrix with a row each. A matrix `alpha` gives a draw for each of its rows.
    """
    return Dirichlet(_checked_weights(alpha, "alpha"))


@register("distribution", "draw(multinomial(10, [0.2, 0.3, 0.5]), n)")
def multinomial(
    size: Annotated[Numeric, COUNT], probs: Probability, *, context: Context
) -> Distribution:
    """How many of `size` trials fall in each category. `probs` must sum to 1.

    `n` draws give a matrix with a row each. So does a vector `size`, or a matrix of `probs`.
    """
    probs = _checked_weights(probs, "probs")
    if size.ndim > 1:
        raise InputError("size must be a number or a vector, not a matrix")
    totals = Batch(probs.data.sum(axis=-1), probs.lengths)
    wrong = totals.any_in_row(abs(totals.data - 1) > 1e-6)
    context.reject(wrong, "probs must sum to 1. Divide them by their sum")
    return Multinomial(probs, size)


def _checked_weights(weights: Batch, name: str) -> Batch:
    weights = weights.require_regular() if weights.ndim == 1 else weights
    if not weights.ndim or weights.shape[-1] < 2:
        raise InputError(f"{name} must be a vector of two or more, or a matrix of such rows")
    return weights


def _parts(weights: Batch) -> list[Batch]:
    """Each part's weight: a number, or a vector with one for each draw."""
    return [Batch(part, weights.lengths) for part in np.moveaxis(weights.data, -1, 0)]
