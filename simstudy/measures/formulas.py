"""The built-in measures."""

from dataclasses import replace

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.result import EVENT
from simstudy.measures.adjusted import AdjustedPower
from simstudy.measures.measure import measure
from simstudy.measures.moments import Moment, Ratio, mean_of, ratio_less_one, root, variance_of
from simstudy.measures.quantiles import Quantile
from simstudy.measures.sample import Sample
from simstudy.measures.shares import Share, share_of

#: A truth below this share of most errors is 0 but for rounding, as `a - b` may be.
NEGLIGIBLE_TRUTH = 1e-11


@measure("estimate")
def mean(sample: Sample, values: Floats) -> Moment:
    """The mean of the estimates, or of an expression in the result fields and the truth."""
    return mean_of(sample, values)


def share_of_condition(sample: Sample, values: Floats) -> Share:
    """How often a condition on the result fields and the truth holds."""
    return share_of(sample, values != 0)


@measure("estimate")
def sd(sample: Sample, values: Floats) -> Moment:
    """The standard deviation of the estimates, or of an expression."""
    return root(variance_of(sample, values))


@measure("estimate")
def median(sample: Sample, values: Floats) -> Quantile:
    """The median of the estimates, or of an expression."""
    return Quantile(sample, values, 0.5)


@measure("estimate")
def quantile(sample: Sample, values: Floats, p: float) -> Quantile:
    """A quantile of the estimates, or of an expression."""
    return Quantile(sample, values, p)


@measure("estimate", truth=True)
def bias(sample: Sample) -> Moment:
    """The mean of estimate minus truth."""
    return mean_of(sample, sample.errors())


@measure("estimate", truth=True)
def relative_bias(sample: Sample) -> Moment:
    """The mean of estimate minus truth as a fraction of the truth. Missing for a truth of 0."""
    truth, errors = sample.truth, sample.errors()
    is_rounding = sample.share(abs(truth) < NEGLIGIBLE_TRUTH * abs(errors)) > 0.5
    return mean_of(sample, errors / np.where((truth == 0) | is_rounding, np.nan, truth))


@measure("estimate", truth=True)
def median_bias(sample: Sample) -> Quantile:
    """The median of estimate minus truth."""
    return Quantile(sample, sample.errors(), 0.5)


@measure("estimate", spread=True)
def variance(sample: Sample) -> Moment:
    """The variance of the estimates."""
    return variance_of(sample, sample.cells.spread_values)


@measure("estimate", spread=True)
def empirical_se(sample: Sample) -> Moment:
    """The standard deviation of the estimates."""
    return root(variance(sample))


@measure("estimate", truth=True)
def mse(sample: Sample) -> Moment:
    """The mean squared error."""
    return mean_of(sample, sample.errors() ** 2, least=0.0)


@measure("estimate", truth=True)
def rmse(sample: Sample) -> Moment:
    """The root of the mean squared error."""
    return root(mse(sample))


@measure("estimate", truth=True)
def mae(sample: Sample) -> Moment:
    """The mean absolute error."""
    return mean_of(sample, abs(sample.errors()), least=0.0)


@measure("se")
def model_se(sample: Sample) -> Moment:
    """The root mean square of the standard errors that the method reports."""
    return root(mean_of(sample, sample["se"] ** 2, least=0.0))


@measure("estimate", "se", spread=True)
def relative_se_error(sample: Sample) -> Ratio:
    """The model SE over the empirical SE, less 1."""
    return ratio_less_one(model_se(sample), empirical_se(sample))


@measure("estimate", baseline=True, spread=True)
def relative_precision(sample: Sample) -> Ratio:
    """The baseline method's variance over this method's, less 1."""
    baseline = sample.cells.given_baseline()
    return ratio_less_one(variance_of(sample, baseline.spread_values), variance(sample))


@measure("lower", "upper")
def width(sample: Sample) -> Moment:
    """The mean width of the interval."""
    return mean_of(sample, sample["upper"] - sample["lower"], least=0.0)


@measure("p_value", proportion=True, counts_failures=True)
def rejection(sample: Sample, level: float | None = None) -> Share:
    """How often the p-value is at most the significance level: the size or the power."""
    return share_of(sample, sample["p_value"] <= _significance(sample, level))


@measure("p_value", proportion=True, counts_failures=True)
def adjusted_power(sample: Sample, level: float | None = None, *, null: Sample) -> AdjustedPower:
    """The power at the critical p-value that gives the nominal size in the null scenario."""
    return AdjustedPower(sample, null, _significance(sample, level))


@measure("lower", "upper", truth=True, proportion=True, counts_failures=True)
def coverage(sample: Sample) -> Share:
    """How often the interval, limits included, holds the truth."""
    return _holding(sample, sample.truth)


@measure("estimate", "lower", "upper", proportion=True, spread=True, counts_failures=True)
def bias_eliminated_coverage(sample: Sample) -> Share:
    """How often the interval holds the mean estimate."""
    average = mean_of(sample.successes(), sample.cells.spread_values)
    centre, used = average.value, average.used
    if (varies := sample.cells.truth_varies).any():
        centre = centre + np.where(varies[:, np.newaxis], sample.truth, 0.0)
    # The mean has an error of its own, which moves the coverage where estimates are skewed.
    step = np.sqrt(average.squares / used) * used**-0.2
    below, at, above = (_holding(sample, point) for point in (centre - step, centre, centre + step))
    slope = np.where(step > 0, (above.value - below.value) / (2 * step), 0)
    value = np.where(np.isnan(average.value) & (used > 0), np.nan, at.value)
    return replace(at, value=value, threshold_error=average.through(value, slope * at.used / used))


@measure("lower", "upper", truth=True, proportion=True)
def truth_below(sample: Sample) -> Share:
    """How often the truth lies below the interval."""
    return share_of(sample, sample.truth < sample["lower"])


@measure("lower", "upper", truth=True, proportion=True)
def truth_above(sample: Sample) -> Share:
    """How often the truth lies above the interval."""
    return share_of(sample, sample.truth > sample["upper"])


@measure(EVENT, proportion=True, counts_failures=True)
def rate(sample: Sample) -> Share:
    """How often a method that gives true or false gives true."""
    return share_of(sample, sample[EVENT] != 0)


@measure(proportion=True)
def failure(sample: Sample) -> Share:
    """How often the method fails."""
    return share_of(sample, sample.cells.failed)


def _holding(sample: Sample, point: Floats) -> Share:
    return share_of(sample, (sample["lower"] <= point) & (point <= sample["upper"]))


def _significance(sample: Sample, level: float | None) -> Floats:
    column = sample.cells.significance[:, np.newaxis]
    return column if level is None else np.full(column.shape, level)
