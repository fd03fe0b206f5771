"""Means, variances and smooth functions of them, with their error by the delta method."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.library.tails.null_tables import per_distinct
from simstudy.library.tails.student import t_quantile
from simstudy.measures.deferred import SQUARED, Gap, shared
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample
from simstudy.measures.sums import moments_of, squares_between

_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Smooth:
    """A value whose error is that of a mean of influence terms, made only when asked for.

    Attributes
    ----------
    squares
        The sum of the squared terms.
    least
        The smallest value possible, at which the lower limit is cut.
    """

    value: Floats
    used: Floats
    squares: Floats
    least: float

    def uncertainty(self) -> Uncertainty:
        df = self.used - 1
        mcse = np.sqrt(self.squares * np.where(df < 1, np.nan, 1 / (self.used * df)))
        margin = _critical(df) * mcse
        lower = self.value - margin
        if (lower < self.least).any():
            np.maximum(lower, self.least, out=lower)
        return Uncertainty(mcse, lower, self.value + margin)


@dataclass(frozen=True, eq=False)
class Moment(Smooth):
    """A function of one mean. Its terms are `(gap - centre) * slope`."""

    sample: Sample
    gap: Gap
    centre: Floats
    slope: Floats | float = 1.0
    is_root: bool = False

    def influence(self) -> Floats:
        terms = self.gap.computed()
        terms -= self.centre
        terms *= self.slope
        return self.sample.cleared(terms)

    def through(self, value: Floats, slope: Floats) -> Self:
        """A function of this one, given its value and its derivative."""
        squares = self.squares * slope * slope
        return replace(self, value=value, squares=squares, slope=self.slope * slope)


@dataclass(frozen=True, eq=False)
class Ratio(Smooth):
    """A ratio less one. Its error is no better known than that of either of its `sides`."""

    sides: tuple[Moment, Moment]

    def influence(self) -> Floats:
        top, bottom = self.sides
        terms = top.influence()
        terms -= bottom.through(self.value, top.value / bottom.value).influence()
        terms /= np.where(bottom.value == 0, np.nan, bottom.value)
        return top.sample.cleared(terms)


def mean_of(sample: Sample, values: Floats | Gap, least: float = -np.inf) -> Moment:
    """The mean, free of rounding for a constant so that its spread is exactly zero."""
    gap = values if isinstance(values, Gap) else Gap(values)
    used, centre, squares = moments_of(gap, sample.others(gap.values, gap.origin))
    if sample.exact:
        centre = _weighted_mean(sample, gap.computed(), np.where(squares == 0, centre, np.nan))
    return Moment(centre, shared(used), squares, least, sample, gap, centre)


def mean_square_of(sample: Sample, values: Floats | Gap) -> Moment:
    gap = values if isinstance(values, Gap) else Gap(values)
    return mean_of(sample, gap.taken(SQUARED), least=0.0)


def variance_of(sample: Sample, values: Floats) -> Moment:
    """The unbiased variance. Its terms are the jackknife's, so no distribution is assumed."""
    average = mean_of(sample, values)
    used = average.used  # the second pass counts none where the mean is undefined
    squares = replace(mean_square_of(sample, Gap(values, average.value)), used=used)
    if sample.exact:
        return squares
    slope = np.where(used > 2, used / (used - 2), np.nan)
    return squares.through(squares.value * (used / (used - 1)), slope)


def root(square: Moment) -> Moment:
    value = np.sqrt(square.value)
    slope = 0.5 / value
    slope[value == 0] = 0.0  # it comes from terms that are all zero, and has no error
    return replace(square.through(value, slope), is_root=True)


def excess(top: Moment, bottom: Moment) -> Ratio:
    """The ratio of two positive values less one, allowing for their correlation."""
    ratio = top.value / bottom.value
    ratio[bottom.value == 0] = np.nan
    lines = top.centre, top.slope, bottom.centre, bottom.slope * ratio
    others = top.sample.others(top.gap.values, bottom.gap.values)
    squares = squares_between(top.gap, bottom.gap, others, lines) / bottom.value / bottom.value
    return Ratio(ratio - 1, top.used, squares, -1.0, (top, bottom))


def _critical(df: Floats) -> Floats | float:
    if len(df) == 1:
        return _critical_of_one(df[0, 0])
    found = per_distinct(lambda _, each: t_quantile(1 - TAIL, each), np.zeros(1), df[:, 0])
    return found[:, np.newaxis]


@lru_cache(maxsize=64)
def _critical_of_one(df: float) -> float:
    return float(t_quantile(1 - TAIL, np.array([df]))[0])


def _weighted_mean(sample: Sample, values: Floats, constant: Floats) -> Floats:
    weighted = sample.average(values)
    # Deviations that cancel, as an unbiased estimator's do, leave only the sum's rounding.
    weighted[abs(weighted) < _ROUNDING * sample.average(abs(values))] = 0.0
    return np.where(abs(weighted - constant) <= 1e-9 * abs(constant), constant, weighted)
