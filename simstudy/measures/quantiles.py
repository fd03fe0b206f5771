"""Quantiles of replicates, with an error that assumes no distribution."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.core.arrays import Bools, Floats
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample, row_sums

_NEGLIGIBLE = 1e-10  # a probability too small to matter, and larger than any rounding


class Quantile:
    """R's type 7 quantile, or that of the distribution itself in an exact run."""

    def __init__(self, sample: Sample, values: Floats, p: float) -> None:
        self.sample, self.values, self.p = sample, values, p
        self.ordered = np.array(values, order="C")
        np.copyto(self.ordered, np.nan, where=sample.left_out)
        self.value = self._of_distribution() if sample.exact else self._of_sample()

    def influence(self) -> Floats:
        """Which side of the quantile a replicate lies on, scaled to give the same SE."""
        mcse = self.uncertainty().mcse
        # A tie with the quantile lies on neither side.
        side = np.subtract(self.values > self.value, self.values < self.value, dtype=np.float64)
        side = np.subtract(side, self.sample.average(side), order="C")
        variance = self.sample.average(np.square(side, out=self.ordered)) / (self.sample.used - 1)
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
                near -= row_sums(near * ranks.weights)
                mcse[rows] = np.sqrt(row_sums(near**2 * ranks.weights))
        return Uncertainty(mcse, lower, upper)

    def _by_count(self) -> Iterator[tuple[int, Bools]]:
        used = self.sample.used[:, 0]
        return ((count, used == count) for count in np.unique(used[used > 0]).tolist())

    def _of_sample(self) -> Floats:
        if not self.ordered.size:
            return np.full(self.sample.used.shape, np.nan)
        self.ordered.sort(axis=1)
        position = np.maximum(self.sample.used - 1, 0) * self.p
        below, above = (
            np.take_along_axis(self.ordered, rank.astype(np.int64), axis=1)
            for rank in (np.floor(position), np.ceil(position))
        )
        return _between(below, above, position % 1)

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
