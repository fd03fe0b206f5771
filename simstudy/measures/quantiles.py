"""Quantiles of replicates, with an error that assumes no distribution."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import kernel
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample
from simstudy.primitives.sorting import sorted_rows

_LONG = 1000  # replicates, from which selecting beats sorting
_NEGLIGIBLE = 1e-10  # a probability too small to matter, and larger than any rounding


class Quantile:
    """R's type 7 quantile, or that of the distribution itself in an exact run."""

    def __init__(self, sample: Sample, values: Floats, p: float) -> None:
        self.sample, self.values, self.p, self.used = sample, values, p, sample.used
        self.value = self._of_distribution() if sample.exact else self._of_sample[0]

    def influence(self) -> Floats:
        """Which side of the quantile a replicate lies on, scaled to give the same SE."""
        mcse, values = self.uncertainty().mcse, self.values
        # A tie with the quantile lies on neither side.
        side = np.subtract(values > self.value, values < self.value, dtype=np.float64)
        side -= self.sample.average(side)
        variance = self.sample.average(np.square(side)) / (self.used - 1)
        side *= np.where(variance > 0, mcse / np.sqrt(variance), mcse)
        return self.sample.cleared(side)

    def uncertainty(self) -> Uncertainty:
        return Uncertainty(*self._of_sample[1:])

    @cached_property
    def _of_sample(self) -> Floats:
        """The value, the SE and the limits."""
        sizes, kinds = np.unique(self.used[:, 0].astype(np.int64), return_inverse=True)
        ranks = [_ranks(size, self.p) for size in sizes.tolist()]
        places = np.array([rank.places for rank in ranks])
        weights = np.zeros((len(ranks), max(len(rank.weights) for rank in ranks)))
        for row, rank in zip(weights, ranks, strict=True):
            row[: len(rank.weights)] = rank.weights
        ordered = self._ordered(places[:, 1:])
        found = np.empty((4, len(ordered)))
        _read_quantiles(ordered, self.p, kinds, places, weights, found)
        return found[..., np.newaxis]

    def _ordered(self, places: Ints) -> Floats:
        """Rows that are in order at least over the span of `places`, with `nan` last."""
        values = self._kept_values()
        if (count := values.shape[1]) < _LONG:
            return sorted_rows(Batch(values)).data
        start, last = np.clip([places.min(), places.max()], 0, count - 1)
        values.partition(start, axis=1)
        values[:, start:].partition(last - start, axis=1)
        values[:, start:last].sort(axis=1)
        return values

    def _kept_values(self) -> Floats:
        """A copy of the values, with `nan` for the replicates that are left out."""
        return self.sample.cleared(np.array(self.values, order="C"), np.nan)

    def _of_distribution(self) -> Floats:
        """Where the distribution function is flat at p, the middle of that stretch."""
        values = self._kept_values()
        order = values.argsort(axis=1, kind="stable")
        ordered = np.take_along_axis(values, order, axis=1)
        reached = np.take_along_axis(self.sample.weights, order, axis=1).cumsum(axis=1)
        reached /= reached[:, -1:].copy()
        slack = _NEGLIGIBLE * min(self.p, 1 - self.p)
        below, above = (
            np.take_along_axis(ordered, (reached >= p).argmax(axis=1, keepdims=True), axis=1)
            for p in (self.p - slack, self.p + slack)
        )
        return np.where(below == above, below, below / 2 + above / 2)


class _Ranks(NamedTuple):
    """How to read a sorted sample of some size.

    Attributes
    ----------
    places
        The size. Then, counted from 0: the two limits, and the start and stop of the weights.
    weights
        Those of the values near the quantile, whose SD is its SE.
    """

    places: tuple[int, int, int, int, int]
    weights: Floats


@lru_cache(maxsize=512)
def _ranks(used: int, p: float) -> _Ranks:
    if not used:
        return _Ranks((0, 0, 0, 0, 0), np.zeros(0))
    near = _near_rank(used, used * p)
    # The number of replicates below the true quantile is binomial.
    below = scipy.special.bdtr(near, used, p)
    lower, upper = near[np.searchsorted(below, [TAIL, 1 - TAIL])].tolist()
    start, weights = order_weights(used, (used - 1) * p + 1)
    return _Ranks((used, lower - 1, upper, start, start + len(weights)), weights)


@lru_cache(maxsize=512)
def order_weights(size: int, rank: float) -> tuple[int, Floats]:
    """The chance that each sorted value has a rank in a bootstrap sample (Maritz and Jarrett).

    Gives the place, from 0, of the first chance that is not negligible, and those from there on.
    """
    near = _near_rank(size, rank)
    weights = np.diff(scipy.special.betainc(rank, size + 1 - rank, near / size))
    first, last = np.flatnonzero(weights > _NEGLIGIBLE)[[0, -1]]
    return int(near[first]), weights[first : last + 1]


def _near_rank(size: int, rank: float) -> Ints:
    """The counts, from 0 to `size`, that a binomial count with the mean `rank` can well take."""
    reach = 8 * math.sqrt(rank * (1 - rank / size)) + 25
    return np.arange(max(0, int(rank - reach)), min(size, int(rank + reach)) + 1)


@kernel
def _read_quantiles(
    ordered: Floats, p: float, kinds: Ints, places: Ints, weights: Floats, found: Floats
) -> None:
    """Fill in each cell's value, SE and limits. `kinds` picks its row of `places` and `weights`."""
    for row in range(len(ordered)):
        values, kind = ordered[row], kinds[row]
        used, lower, upper, start, stop = places[kind]
        value = mcse = low = high = np.nan
        if used:
            value = _interpolated(values, (used - 1) * p)
            low = values[lower] + 0.0 if lower >= 0 else -np.inf
            high = values[upper] + 0.0 if upper < used else np.inf
        # Beyond the last replicate, the sample says nothing of a quantile's error.
        if used * min(p, 1 - p) >= 1 - _NEGLIGIBLE:
            mcse = _weighted_sd(values[start:stop], weights[kind], value)
        found[0, row], found[1, row], found[2, row], found[3, row] = value, mcse, low, high


@kernel
def _interpolated(ordered: Floats, position: float) -> float:
    part = position - int(position)
    below, above = ordered[int(position)], ordered[int(position) + (part > 0)]
    return float(below + 0.0 if below == above else (1 - part) * below + part * above)


@kernel
def _weighted_sd(values: Floats, weights: Floats, centre: float) -> float:
    shift = squares = 0.0
    for place in range(len(values)):
        deviation = values[place] - centre
        shift += weights[place] * deviation
        squares += weights[place] * deviation * deviation
    return float(np.sqrt(squares - shift * shift))
