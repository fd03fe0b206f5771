"""Power at the critical p-value that gives a test its nominal size in a null scenario."""

import math
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.library.inference.proportion import proportion_limits
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.moments import sum_of_squares
from simstudy.measures.quantiles import order_weights
from simstudy.measures.sample import Sample
from simstudy.measures.shares import share_of

_ROUNDING = 1e-10


class AdjustedPower:
    """The share of p-values below the least one at which the null would reject too often.

    A replicate's influence is its own hit, less the slope of the ROC curve times the hit of the
    null scenario's replicate with the same number, which may share its random numbers.
    """

    def __init__(self, sample: Sample, null: Sample, level: Floats) -> None:
        self.sample, self.null, self.level, self.used = sample, null, level, sample.used
        self.p_values, self.null_p_values = _p_values(sample), _p_values(null)
        self.critical = self._critical_values()
        self.power = share_of(sample, self.p_values < self.critical)
        self.value = np.where(np.isnan(self.critical), np.nan, self.power.value)

    def influence(self) -> Floats:
        """Where the null has more replicates, the terms of the first stand for them all."""
        if self.sample.exact:
            return self.power.influence()
        terms = self._terms[:, : self.p_values.shape[1]].copy()
        squares = sum_of_squares(terms.copy())
        ratio = np.divide(self._squares, squares, out=np.ones(squares.shape), where=squares > 0)
        return np.asarray(terms * np.sqrt(ratio))

    def uncertainty(self) -> Uncertainty:
        """The limits are those of a proportion with as many replicates as would give that SE.

        Ties make the critical value jump, so they then take in those of each likely power too.
        """
        share = self.value
        mcse = np.sqrt(self._squares) / np.where(self.used > 1, self.used, np.nan)
        trials = np.where(share * (1 - share) * mcse > 0, share * (1 - share) / mcse**2, self.used)
        lower, upper = self._limits(share, trials)
        fixed = (mcse == 0) & (share > 0) & (share < 1)  # as in the null scenario itself
        lower, upper = np.where(fixed, share, lower), np.where(fixed, share, upper)
        least, most = (np.where(self._tied, power, np.nan) for power in self._bootstrap[1:])
        lower = np.fmin(lower, self._limits(least, self.used)[0])
        return Uncertainty(mcse, lower, np.fmax(upper, self._limits(most, self.used)[1]))

    def _limits(self, share: Floats, trials: Floats) -> tuple[Floats, Floats]:
        interval = self.sample.cells.proportion_interval
        return proportion_limits(share * trials, trials, interval, TAIL)

    def _critical_values(self) -> Floats:
        order = self.null_p_values.argsort(axis=1)
        weights = self.null.weights if self.null.exact else ~self.null.left_out
        reached = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
        too_often = reached > self.level * reached[:, -1:] * (1 + _ROUNDING)
        first = np.take_along_axis(order, too_often.argmax(axis=1, keepdims=True), axis=1)
        return np.take_along_axis(self.null_p_values, first, axis=1)

    @cached_property
    def _squares(self) -> Floats:
        # Row by row without the zeros at the end, so that other cells' lengths change no bit.
        return np.array([[np.square(np.trim_zeros(row, "b")).sum()] for row in self._terms])

    @cached_property
    def _terms(self) -> Floats:
        own, other = self.power.influence(), self._null_terms()
        terms = np.zeros((len(own), max(own.shape[1], other.shape[1])))
        terms[:, : own.shape[1]] = own
        terms[:, : other.shape[1]] -= other
        terms[abs(terms) < _ROUNDING] = 0.0
        return terms

    def _null_terms(self) -> Floats:
        null, p_values = self.null, self.null_p_values
        # A tie at the critical value has two edges. Chance moves the nearer across the level.
        below = share_of(null, p_values < self.critical)
        within = share_of(null, p_values <= self.critical)
        is_nearer = self._tied & (within.value - self.level < self.level - below.value)
        terms = np.where(is_nearer, within.influence(), below.influence())
        return np.asarray(terms * self._bootstrap[0] * self.used / null.used)

    @cached_property
    def _tied(self) -> Bools:
        return self.null.count(self.null_p_values == self.critical) > 1

    @cached_property
    def _bootstrap(self) -> Floats:
        """Three columns: the slope of power on size, and the least and most likely power."""
        cells = map(_moving_critical_value, self.p_values, self.null_p_values, self.level[:, 0])
        return np.array(list(cells)).T[..., np.newaxis]


def _p_values(sample: Sample) -> Floats:
    """A sample's p-values: `nan` where left out, infinite for a failure that counts as a miss."""
    p_values = np.array(sample["p_value"], order="C")
    if sample.misses is not None:
        p_values[sample.misses] = np.inf
    return sample.cleared(p_values, np.nan)


def _moving_critical_value(p_values: Floats, null_p_values: Floats, level: float) -> list[float]:
    """The power's SD over the size's, and its 95% range, as the null's replicates are resampled.

    Like the SE of a quantile, they are missing unless a null replicate lies on each side.
    """
    own, null = (np.sort(values[~np.isnan(values)]) for values in (p_values, null_p_values))
    rejected = math.floor(level * len(null) * (1 + _ROUNDING))
    if not (len(own) and 0 < rejected < len(null)):
        return [math.nan] * 3
    start, weights = order_weights(len(null), rejected + 1)
    ranks = start + np.arange(len(weights))
    powers, sizes = np.searchsorted(own, null[ranks]) / len(own), ranks / len(null)
    power_variance, size_variance = (
        np.cov(rates - rates[0], aweights=weights, ddof=0) for rates in (powers, sizes)
    )
    likely = powers[np.searchsorted(weights.cumsum(), [TAIL, 1 - TAIL])]
    return [math.sqrt(power_variance / size_variance), *likely]
