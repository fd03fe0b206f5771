"""Means, variances and smooth functions of them, with their error by the delta method."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.measures.deferred import Deferred, Values, computed
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample, row_sums
from simstudy.methods.moments import moments_of_present
from simstudy.methods.null_tables import per_distinct
from simstudy.methods.student import t_quantile

_ROUNDING = 1e-13
_TILE = 1 << 17  # values: enough to dwarf the interpreter, and they stay in the cache


@dataclass(frozen=True, eq=False)
class Smooth:
    """A value and its influence terms, which are only made when asked for.

    Attributes
    ----------
    unscaled, slope
        The terms are their product.
    squares
        The sum of the squared terms.
    least
        The smallest value possible, at which the lower limit is cut.
    """

    sample: Sample
    value: Floats
    unscaled: Deferred
    squares: Floats
    least: float = -np.inf
    slope: Floats | float = 1.0

    @property
    def terms(self) -> Deferred:
        return Deferred(np.multiply, self.unscaled, np.atleast_2d(self.slope))

    def influence(self) -> Floats:
        return self.sample.cleared(computed(self.terms))

    def uncertainty(self) -> Uncertainty:
        df = self.sample.size - 1
        mcse = np.sqrt(self.squares / (self.sample.size * df))
        mcse[(df < 1) | ~np.isfinite(self.value)] = np.nan
        critical = per_distinct(lambda _, each: t_quantile(1 - TAIL, each), np.zeros(1), df[:, 0])
        margin = critical[:, np.newaxis] * mcse
        return Uncertainty(mcse, np.maximum(self.value - margin, self.least), self.value + margin)


@dataclass(frozen=True, eq=False, kw_only=True)
class Ratio(Smooth):
    """A ratio less one. Its error is no better known than that of either of its `sides`."""

    sides: tuple[Smooth, Smooth]


def mean_of(sample: Sample, values: Values, least: float = -np.inf) -> Smooth:
    centre, squares = _centre_and_squares(sample, values)
    return Smooth(sample, centre, Deferred(np.subtract, values, centre), squares, least)


def mean_square_of(sample: Sample, values: Values) -> Smooth:
    return mean_of(sample, Deferred(np.square, values), least=0.0)


def variance_of(sample: Sample, values: Values) -> Smooth:
    """The unbiased variance. Its terms are the jackknife's, so no distribution is assumed."""
    squares = mean_square_of(sample, mean_of(sample, values).unscaled)
    if sample.exact:
        return squares
    used = sample.size
    slope = np.where(used > 2, used / (used - 2), np.nan)
    return _through(squares, squares.value * (used / (used - 1)), slope)


def root(square: Smooth) -> Smooth:
    value = np.sqrt(square.value)
    # A mean square of zero comes from terms that are all zero, and has no error.
    return _through(square, value, np.where(value == 0, 0.0, 0.5 / value))


def excess(top: Smooth, bottom: Smooth) -> Ratio:
    """The ratio of two positive values less one, allowing for their correlation."""
    ratio = np.where(bottom.value == 0, np.nan, top.value / bottom.value)
    terms = Deferred(np.subtract, top.terms, _through(bottom, ratio, ratio).terms)
    gap = Smooth(top.sample, ratio, terms, mean_of(top.sample, terms).squares, least=-1.0)
    return Ratio(**vars(_through(gap, ratio - 1, 1 / bottom.value)), sides=(top, bottom))


def _through(inner: Smooth, value: Floats, slope: Floats) -> Smooth:
    squares = inner.squares * slope * slope
    return Smooth(inner.sample, value, inner.unscaled, squares, inner.least, inner.slope * slope)


def _centre_and_squares(sample: Sample, values: Values) -> tuple[Floats, Floats]:
    """The mean, free of rounding for a constant so that its spread is exactly zero."""
    count, centre, squares = _moments(sample.blanked(values), *sample.cells.failed.shape)
    undefined = count < sample.size  # as where infinities cancel
    centre[undefined] = squares[undefined] = np.nan
    if sample.exact:
        values = computed(values)
        weighted = sample.average(values)
        constant = (squares == 0) & (abs(weighted - centre) <= 1e-9 * abs(centre))
        # Deviations that cancel, as an unbiased estimator's do, leave only the sum's rounding.
        cancelled = abs(weighted) < _ROUNDING * sample.average(abs(values))
        centre = np.where(constant, centre, np.where(cancelled, 0.0, weighted))
    return centre, squares


def _moments(values: Values, cells: int, replicates: int) -> Floats:
    """Each cell's count, mean and sum of squares, as columns, from those of its tiles."""
    starts, step = range(0, max(replicates, 1), _TILE), max(1, _TILE // max(replicates, 1))
    parts = np.empty((3, cells, len(starts)))
    for first in range(0, cells, step):
        rows = slice(first, first + step)
        for place, start in enumerate(starts):
            tile = computed(values, (rows, slice(start, start + _TILE)))
            found = moments_of_present(Batch(tile))
            for whole, part in zip(parts, (found.count, found.mean, found.squares), strict=True):
                whole[rows, place] = part
    return parts if len(starts) == 1 else _pooled(*parts)


def _pooled(counts: Floats, means: Floats, squares: Floats) -> Floats:
    def total(values: Floats) -> Floats:
        return row_sums(np.where(counts > 0, values, 0))

    anchor = np.take_along_axis(means, counts.argmax(axis=1, keepdims=True), axis=1)
    anchor[~np.isfinite(anchor)] = 0
    mean = anchor + total(counts * (means - anchor)) / total(counts)
    return np.array([total(counts), mean, total(squares + counts * (means - mean) ** 2)])
