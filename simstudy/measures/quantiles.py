"""Quantiles of replicates, with an error that assumes no distribution."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import WIDTH, copies, load, load_first, multiply_add, total
from simstudy.measures.deferred import ZERO, Gap, shared
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample
from simstudy.measures.sums import blanked
from simstudy.primitives.sorting import sorted_rows

_LONG = 1000  # replicates, from which selecting beats sorting
_NEGLIGIBLE = 1e-10  # a probability too small to matter, and larger than any rounding


class Quantile:
    """R's type 7 quantile, or that of the distribution itself in an exact run."""

    def __init__(self, sample: Sample, values: Floats | Gap, p: float) -> None:
        self.sample, self.p, self.used = sample, p, shared(sample.used)
        self.gap = values if isinstance(values, Gap) else Gap(values)
        self.value = self._of_distribution() if sample.exact else self._of_sample[0]

    def influence(self) -> Floats:
        """Which side of the quantile a replicate lies on, scaled to give the same SE."""
        mcse, values = self.uncertainty().mcse, self.gap.computed()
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
        used = self.used[:, 0].astype(np.int64)
        fewest = int(used.min())
        occurs = np.bincount(used - fewest) > 0
        ranks = [_ranks(fewest + extra, self.p) for extra in np.flatnonzero(occurs).tolist()]
        kinds = (np.cumsum(occurs) - 1)[used - fewest]
        places = np.array([rank.places for rank in ranks])
        weights = np.zeros((len(ranks), WIDTH + max(len(rank.weights) for rank in ranks)))
        for row, rank in zip(weights, ranks, strict=True):
            row[: len(rank.weights)] = rank.weights
        ordered = self._ordered(places[:, 1:])
        found = np.empty((4, len(ordered)))
        _read_quantiles(ordered, self.p, kinds, places, weights, found)
        return found[..., np.newaxis]

    def _ordered(self, places: Ints) -> Floats:
        """Rows that are in order at least over the span of `places`, with `nan` last."""
        is_long = (count := self.sample.cells.failed.shape[1]) >= _LONG
        values = np.ascontiguousarray(self._blanked(own=is_long))
        if not is_long:
            return sorted_rows(Batch(values)).data
        start, last = np.clip([places.min(), places.max()], 0, count - 1)
        values.partition(start, axis=1)
        values[:, start:].partition(last - start, axis=1)
        values[:, start:last].sort(axis=1)
        return values

    def _blanked(self, own: bool = False) -> Floats:
        """The values, with `nan` for the replicates that are left out."""
        values = self.gap.computed() if own or self.gap.origin is not ZERO else self.gap.values
        return blanked(values, self.sample.others(self.gap.values, self.gap.origin))

    def _of_distribution(self) -> Floats:
        """Where the distribution function is flat at p, the middle of that stretch."""
        values = self._blanked()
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
    reach = 8 * math.sqrt(used * p * (1 - p)) + 25
    near = np.arange(max(0, int(used * p - reach)), min(used, int(used * p + reach)) + 1)
    # The number of replicates below the true quantile is binomial.
    lower, upper = near[
        np.searchsorted(scipy.special.bdtr(near, used, p), [TAIL, 1 - TAIL])
    ].tolist()
    # Maritz and Jarrett: the chance that each replicate is the quantile of a bootstrap sample.
    rank = (used - 1) * p + 1
    weights = np.diff(scipy.special.betainc(rank, used + 1 - rank, near / used))
    first, last = np.flatnonzero(weights > _NEGLIGIBLE)[[0, -1]]
    return _Ranks((used, lower - 1, upper, near[first], near[last] + 1), weights[first : last + 1])


@in_place_kernel
def _read_quantiles(
    ordered: Floats, p: float, kinds: Ints, places: Ints, weights: Floats, found: Floats
) -> None:
    """`kinds` says which row of the tables serves each cell, or all of them."""
    for row in range(len(ordered)):
        kind = kinds[min(row, len(kinds) - 1)]
        used, lower, upper = places[kind, 0], places[kind, 1], places[kind, 2]
        value = mcse = low = high = np.nan
        if used:
            value = _interpolated(ordered, row, (used - 1) * p)
            low = ordered[row, lower] + 0.0 if lower >= 0 else -np.inf
            high = ordered[row, upper] + 0.0 if upper < used else np.inf
        # Beyond the last replicate, the sample says nothing of a quantile's error.
        if used * min(p, 1 - p) >= 1 - _NEGLIGIBLE:
            mcse = _weighted_sd(
                ordered, row, places[kind, 3], places[kind, 4], value, weights, kind
            )
        found[0, row], found[1, row], found[2, row], found[3, row] = value, mcse, low, high


@inlined
def _interpolated(ordered: Floats, row: int, position: float) -> float:
    part = position - int(position)
    below, above = ordered[row, int(position)], ordered[row, int(position) + (part > 0)]
    return float(below + 0.0 if below == above else (1 - part) * below + part * above)


@inlined
def _weighted_sd(
    ordered: Floats, row: int, start: int, stop: int, centre: float, weights: Floats, kind: int
) -> float:
    first, first_weight = row * ordered.shape[1] + start, kind * weights.shape[1]
    plain = squared = copies(0.0)
    for place in range(0, stop - start, WIDTH):
        near = load_first(ordered, first + place, stop - start - place, centre) - centre
        weighted = load(weights, first_weight + place) * near
        plain, squared = plain + weighted, multiply_add(weighted, near, squared)
    return float(np.sqrt(total(squared) - total(plain) * total(plain)))
