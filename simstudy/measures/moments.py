"""Means, variances and smooth functions of them, with their error by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample
from simstudy.methods.moments import moments_of_present
from simstudy.methods.null_tables import per_distinct
from simstudy.methods.student import t_quantile

_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Smooth:
    """A value and its influence terms, which are only made when asked for.

    Attributes
    ----------
    squares
        The sum of the squared terms.
    least
        The smallest value possible, at which the lower limit is cut.
    """

    sample: Sample
    value: Floats
    terms: Callable[[], Floats]
    squares: Floats
    least: float = -np.inf

    def influence(self) -> Floats:
        return self.sample.cleared(self.terms())

    def uncertainty(self) -> Uncertainty:
        df = self.sample.used.astype(np.float64) - 1
        mcse = np.sqrt(self.squares / (self.sample.used * df))
        mcse[(df < 1) | ~np.isfinite(self.value)] = np.nan
        critical = per_distinct(lambda _, each: t_quantile(1 - TAIL, each), np.zeros(1), df[:, 0])
        margin = critical[:, np.newaxis] * mcse
        return Uncertainty(mcse, np.maximum(self.value - margin, self.least), self.value + margin)


@dataclass(frozen=True, eq=False, kw_only=True)
class Ratio(Smooth):
    """A ratio less one. Its error is no better known than that of either of its `sides`."""

    sides: tuple[Smooth, Smooth]


def mean_of(sample: Sample, values: Floats, least: float = -np.inf) -> Smooth:
    centre, squares = _centre_and_squares(sample, values)
    return Smooth(sample, centre, lambda: np.subtract(values, centre, order="C"), squares, least)


def mean_square_of(sample: Sample, values: Floats) -> Smooth:
    return mean_of(sample, np.square(values, order="C"), least=0.0)


def variance_of(sample: Sample, values: Floats) -> Smooth:
    """The unbiased variance. Its terms are the jackknife's, so no distribution is assumed."""
    deviations = mean_of(sample, values).terms()
    squares = mean_of(sample, np.square(deviations, out=deviations), least=0.0)
    if sample.exact:
        return squares
    used = sample.used.astype(np.float64)
    slope = np.where(used > 2, used / (used - 2), np.nan)
    return _through(squares, squares.value * (used / (used - 1)), slope)


def root(square: Smooth) -> Smooth:
    value = np.sqrt(square.value)
    # A mean square of zero comes from terms that are all zero, and has no error.
    return _through(square, value, np.where(value == 0, 0.0, 0.5 / value))


def excess(top: Smooth, bottom: Smooth) -> Ratio:
    """The ratio of two positive values less one, allowing for their correlation."""
    ratio = np.where(bottom.value == 0, np.nan, top.value / bottom.value)
    terms = top.terms()
    terms -= _through(bottom, ratio, ratio).terms()
    gap = Smooth(top.sample, ratio, terms.copy, mean_of(top.sample, terms).squares, least=-1.0)
    return Ratio(**vars(_through(gap, ratio - 1, 1 / bottom.value)), sides=(top, bottom))


def _through(inner: Smooth, value: Floats, slope: Floats) -> Smooth:
    def terms() -> Floats:
        own = inner.terms()
        return np.multiply(own, slope, out=own)

    return Smooth(inner.sample, value, terms, inner.squares * slope * slope, inner.least)


def _centre_and_squares(sample: Sample, values: Floats) -> tuple[Floats, Floats]:
    """The mean, free of rounding for a constant so that its spread is exactly zero."""
    found = moments_of_present(Batch(sample.blanked(values)))
    centre, squares = found.mean[:, np.newaxis], found.squares[:, np.newaxis]
    undefined = found.count[:, np.newaxis] < sample.used  # as where infinities cancel
    centre[undefined] = squares[undefined] = np.nan
    if sample.exact:
        weighted = sample.average(values)
        constant = (squares == 0) & (abs(weighted - centre) <= 1e-9 * abs(centre))
        # Deviations that cancel, as an unbiased estimator's do, leave only the sum's rounding.
        cancelled = abs(weighted) < _ROUNDING * sample.average(abs(values))
        centre = np.where(constant, centre, np.where(cancelled, 0.0, weighted))
    return centre, squares
