"""Means, variances and smooth functions of them, with their error by the delta method."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample, row_sums
from simstudy.methods.student import t_quantile


@dataclass(frozen=True, eq=False)
class Smooth:
    """A value and its influence terms. The functions here reuse their arguments' terms in place.

    Attributes
    ----------
    least
        The smallest value possible, at which the lower limit is cut.
    """

    sample: Sample
    value: Floats
    terms: Floats
    least: float = -np.inf

    def influence(self) -> Floats:
        return self.sample.cleared(self.terms)

    def uncertainty(self) -> Uncertainty:
        used, terms = self.sample.used, self.influence()
        mcse = np.sqrt(row_sums(np.square(terms, out=terms)) / (used * (used - 1.0)))
        mcse[(used < 2) | ~np.isfinite(self.value)] = np.nan
        counts, positions = np.unique(used, return_inverse=True)
        margin = t_quantile(1 - TAIL, counts - 1.0)[positions.reshape(used.shape)] * mcse
        return Uncertainty(mcse, np.maximum(self.value - margin, self.least), self.value + margin)


def mean_of(sample: Sample, values: Floats, least: float = -np.inf) -> Smooth:
    centre = _centre(sample, values)
    return Smooth(sample, centre, np.subtract(values, centre, order="C"), least)


def mean_square_of(sample: Sample, values: Floats) -> Smooth:
    return _mean_in_place(sample, np.square(values, order="C"))


def variance_of(sample: Sample, values: Floats) -> Smooth:
    """The unbiased variance. Its terms are the jackknife's, so no distribution is assumed."""
    deviations = mean_of(sample, values).terms
    squares = _mean_in_place(sample, np.square(deviations, out=deviations))
    if sample.exact:
        return squares
    used = sample.used
    slope = np.where(used > 2, used / (used - 2), np.nan)
    return _through(squares, squares.value * (used / (used - 1)), slope)


def root(square: Smooth) -> Smooth:
    value = np.sqrt(square.value)
    # A mean square of zero comes from terms that are all zero, and has no error.
    return _through(square, value, np.where(value == 0, 0.0, 0.5 / value))


def excess(top: Smooth, bottom: Smooth) -> Smooth:
    """The ratio of two positive values less one, allowing for their correlation."""
    ratio = np.where(bottom.value == 0, np.nan, top.value / bottom.value)
    np.subtract(top.terms, _through(bottom, ratio, ratio).terms, out=top.terms)
    return replace(_through(top, ratio - 1, 1 / bottom.value), least=-1.0)


def _through(inner: Smooth, value: Floats, slope: Floats) -> Smooth:
    return replace(inner, value=value, terms=np.multiply(inner.terms, slope, out=inner.terms))


def _mean_in_place(sample: Sample, squares: Floats) -> Smooth:
    centre = _centre(sample, squares)
    return Smooth(sample, centre, np.subtract(squares, centre, out=squares), least=0.0)


def _centre(sample: Sample, values: Floats) -> Floats:
    """The mean, free of rounding for a constant so that its spread is exactly zero."""
    mean = sample.average(values)
    if not values.size:
        return mean
    first = np.take_along_axis(values, sample.left_out.argmin(axis=1, keepdims=True), axis=1)
    constant = abs(mean - first) <= 1e-9 * abs(first)
    if constant.any():
        constant &= ((values == first) | sample.left_out).all(axis=1, keepdims=True)
    return np.where(constant, first, mean)
