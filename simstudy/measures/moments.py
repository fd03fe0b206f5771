"""Means, variances and smooth functions of them, with their error by the delta method."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.jit.kernel import reordering_kernel
from simstudy.library.tails.null_tables import per_distinct
from simstudy.library.tails.student import t_quantile
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample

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
        critical = per_distinct(lambda _, each: t_quantile(1 - TAIL, each), np.zeros(1), df[:, 0])
        margin = critical[:, np.newaxis] * mcse
        return Uncertainty(mcse, np.maximum(self.value - margin, self.least), self.value + margin)


@dataclass(frozen=True, eq=False)
class Moment(Smooth):
    """A function of `centre`, the mean of `values`. Its terms are `(values - centre) * slope`."""

    sample: Sample
    values: Floats
    centre: Floats
    slope: Floats | float = 1.0
    is_root: bool = False

    def influence(self) -> Floats:
        terms = np.subtract(self.values, self.centre, order="C")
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
        return _ratio_influence(*self.sides)


def mean_of(sample: Sample, values: Floats, least: float = -np.inf) -> Moment:
    """The mean, free of rounding for a constant so that its spread is exactly zero."""
    if sample.misses is not None:
        values = np.where(sample.misses, 0.0, values)
    left_out = np.ascontiguousarray(sample.left_out)
    centre, squares = _means_and_squares(np.ascontiguousarray(values, np.float64), left_out)
    if sample.exact:
        centre = _weighted_mean(sample, values, np.where(squares == 0, centre, np.nan))
    return Moment(centre, sample.used, squares, least, sample, values, centre)


def variance_of(sample: Sample, values: Floats) -> Moment:
    """The unbiased variance. Its terms are the jackknife's, so no distribution is assumed."""
    deviations = values - mean_of(sample, values).value
    squares, used = mean_of(sample, np.square(deviations, out=deviations), least=0.0), sample.used
    if sample.exact:
        return squares
    slope = np.where(used > 2, used / (used - 2), np.nan)
    return squares.through(squares.value * (used / (used - 1)), slope)


def root(square: Moment) -> Moment:
    value = np.sqrt(square.value)
    slope = 0.5 / value
    slope[value == 0] = 0.0  # it comes from terms that are all zero, and has no error
    return replace(square.through(value, slope), is_root=True)


def ratio_less_one(top: Moment, bottom: Moment) -> Ratio:
    """The ratio of two positive values less one, allowing for their correlation."""
    ratio = top.value / np.where(bottom.value == 0, np.nan, bottom.value)
    squares = sum_of_squares(_ratio_influence(top, bottom))
    return Ratio(ratio - 1, top.used, squares, -1.0, (top, bottom))


def sum_of_squares(terms: Floats) -> Floats:
    """Each row's sum of squares, as a column. The terms are overwritten."""
    sums: Floats = np.square(terms, out=terms).sum(axis=1, keepdims=True)
    return sums


def _ratio_influence(top: Moment, bottom: Moment) -> Floats:
    divisor = np.where(bottom.value == 0, np.nan, bottom.value)
    terms = top.influence()
    terms -= bottom.through(bottom.value, top.value / divisor).influence()
    terms /= divisor
    return top.sample.cleared(terms)


def _weighted_mean(sample: Sample, values: Floats, constant: Floats) -> Floats:
    weighted = sample.average(values)
    # Deviations that cancel, as an unbiased estimator's do, leave only the sum's rounding.
    weighted[abs(weighted) < _ROUNDING * sample.average(abs(values))] = 0.0
    return np.where(abs(weighted - constant) <= 1e-9 * abs(constant), constant, weighted)


@reordering_kernel
def _means_and_squares(values: Floats, left_out: Bools) -> tuple[Floats, Floats]:
    """Each row's mean, and its sum of squared deviations from that, as columns."""
    means, squares = np.empty((len(values), 1)), np.empty((len(values), 1))
    for row in range(len(values)):
        count, total, _ = _sums_about(0.0, values[row], left_out[row])
        mean = total / count
        if np.isfinite(mean):  # the deviations' own mean is the first sum's rounding
            mean += _sums_about(mean, values[row], left_out[row])[1] / count
        means[row, 0], squares[row, 0] = mean, _sums_about(mean, values[row], left_out[row])[2]
    return means, squares


@reordering_kernel
def _sums_about(centre: float, values: Floats, left_out: Bools) -> tuple[int, float, float]:
    """The count of the values, and the sums of their deviations and squared deviations."""
    count, total, squares = 0, 0.0, 0.0
    for place in range(len(values)):
        deviation = values[place] - centre
        deviation = 0.0 if left_out[place] else deviation
        count += not left_out[place]
        total += deviation
        squares += deviation * deviation
    return count, total, squares
