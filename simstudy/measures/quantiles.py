"""Quantiles of replicates, with an error that assumes no distribution."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Batch
from simstudy.core.kernel import reordering_kernel
from simstudy.measures.deferred import Deferred, Values, computed
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample
from simstudy.methods.sorting import sorted_rows

_LONG = 2000  # replicates, from which selecting beats sorting
_NEGLIGIBLE = 1e-10  # a probability too small to matter, and larger than any rounding


class Quantile:
    """R's type 7 quantile, or that of the distribution itself in an exact run."""

    def __init__(self, sample: Sample, values: Values, p: float) -> None:
        self.sample, self.values, self.p = sample, values, p
        self.ordered = computed(sample.blanked(values)) if sample.exact else self._ordered()
        self.value = self._of_distribution() if sample.exact else self._of_sample()

    def influence(self) -> Floats:
        """Which side of the quantile a replicate lies on, scaled to give the same SE."""
        mcse, values = self.uncertainty().mcse, computed(self.values)
        # A tie with the quantile lies on neither side.
        side = np.subtract(values > self.value, values < self.value, dtype=np.float64)
        side = np.subtract(side, self.sample.average(side), order="C")
        variance = self.sample.average(np.square(side)) / (self.sample.used - 1)
        side *= np.where(variance > 0, mcse / np.sqrt(variance), mcse)
        return self.sample.cleared(side)

    def uncertainty(self) -> Uncertainty:
        mcse, lower, upper = (np.full(self.value.shape, np.nan) for _ in range(3))
        for used, rows in self._by_count():
            ranks = _ranks(used, self.p)
            lower[rows, 0] = self.ordered[rows, ranks.lower] if ranks.lower >= 0 else -np.inf
            upper[rows, 0] = self.ordered[rows, ranks.upper] if ranks.upper < used else np.inf
            # Beyond the last replicate, the sample says nothing of a quantile's error.
            if used * min(self.p, 1 - self.p) >= 1 - _NEGLIGIBLE:
                near = self.ordered[rows, ranks.window] - self.value[rows]
                mcse[rows, 0] = _weighted_sd(np.ascontiguousarray(near), ranks.weights)
        return Uncertainty(mcse, lower, upper)

    def _by_count(self) -> Iterator[tuple[int, Bools | slice]]:
        used = self.sample.used[:, 0]
        if self.sample.complete and self.ordered.size:
            return iter([(self.ordered.shape[1], slice(None))])
        return ((count, used == count) for count in np.unique(used[used > 0]).tolist())

    def _ordered(self) -> Floats:
        """Rows that are in order at least as far around the quantile as its error looks."""
        values = computed(self.sample.blanked(self.values))
        count, is_own = values.shape[1], isinstance(self.values, Deferred)
        if count < _LONG or not self.sample.complete:
            return sorted_rows(Batch(values)).data
        ranks, ordered = _ranks(count, self.p), values if is_own else np.array(values, order="C")
        start = max(min(ranks.window.start, ranks.lower), 0)
        last = min(max(ranks.window.stop, ranks.upper), count - 1)
        ordered.partition(start, axis=1)
        ordered[:, start:].partition(last - start, axis=1)
        ordered[:, start:last].sort(axis=1)
        return ordered

    def _of_sample(self) -> Floats:
        value = np.full(self.sample.used.shape, np.nan)
        for used, rows in self._by_count():
            position = (used - 1) * self.p
            below, above = (self.ordered[rows, rank(position)] for rank in (math.floor, math.ceil))
            value[rows, 0] = _between(below, above, position % 1)
        return value

    def _of_distribution(self) -> Floats:
        """Where the distribution function is flat at p, the middle of that stretch."""
        order = self.ordered.argsort(axis=1, kind="stable")
        reached = np.take_along_axis(self.sample.weights, order, axis=1).cumsum(axis=1)
        reached /= reached[:, -1:].copy()
        slack = _NEGLIGIBLE * min(self.p, 1 - self.p)
        below, above = (
            np.take_along_axis(self.ordered, np.take_along_axis(order, rank, axis=1), axis=1)
            for rank in (
                (reached >= self.p + shift).argmax(axis=1, keepdims=True)
                for shift in (-slack, slack)
            )
        )
        return _between(below, above, 0.5)


def _between(below: Floats, above: Floats, part: Floats | float) -> Floats:
    return np.where(below == above, below, (1 - part) * below + part * above)


@reordering_kernel
def _weighted_sd(values: Floats, weights: Floats) -> Floats:
    found = np.empty(len(values))
    for row in range(len(values)):
        mean = variance = 0.0
        for place in range(len(weights)):
            mean += weights[place] * values[row, place]
        for place in range(len(weights)):
            variance += weights[place] * (values[row, place] - mean) ** 2
        found[row] = np.sqrt(variance)
    return found


class _Ranks(NamedTuple):
    """Positions from 0 in a sorted sample: the limits, and the weights that give the SE."""

    lower: int
    upper: int
    window: slice
    weights: Floats


@lru_cache(maxsize=512)
def _ranks(used: int, p: float) -> _Ranks:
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
    window = slice(near[first], near[last] + 1)
    return _Ranks(lower - 1, upper, window, weights[first : last + 1])
