"""Every measure."""

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.result import EVENT
from simstudy.measures.deferred import Deferred, computed
from simstudy.measures.measure import measure
from simstudy.measures.moments import Smooth, excess, mean_of, mean_square_of, root, variance_of
from simstudy.measures.quantiles import Quantile
from simstudy.measures.sample import Sample, baseline_of, shared, spread_values
from simstudy.measures.shares import Share


@measure("estimate")
def mean(sample: Sample, field: str = "estimate") -> Smooth:
    """The mean of the estimates, or of another result field."""
    return mean_of(sample, sample[field])


@measure("estimate")
def sd(sample: Sample, field: str = "estimate") -> Smooth:
    """The standard deviation of the estimates, or of another result field."""
    return root(variance_of(sample, sample[field]))


@measure("estimate")
def median(sample: Sample, field: str = "estimate") -> Quantile:
    """The median of the estimates, or of another result field."""
    return Quantile(sample, sample[field], 0.5)


@measure("estimate")
def quantile(sample: Sample, p: float) -> Quantile:
    """A quantile of the estimates."""
    return Quantile(sample, sample["estimate"], p)


@measure("estimate", truth=True)
def bias(sample: Sample) -> Smooth:
    """The mean of estimate minus truth."""
    return mean_of(sample, sample.error)


@measure("estimate", truth=True)
def relative_bias(sample: Sample) -> Smooth:
    """The mean of estimate minus truth as a fraction of the truth. Missing for a truth of 0."""
    divisor = Deferred(lambda truth: np.where(truth == 0, np.nan, truth), sample.truth)
    return mean_of(sample, Deferred(np.divide, sample.error, divisor))


@measure("estimate", truth=True)
def median_bias(sample: Sample) -> Quantile:
    """The median of estimate minus truth."""
    return Quantile(sample, sample.error, 0.5)


@measure("estimate", spread=True)
def variance(sample: Sample) -> Smooth:
    """The variance of the estimates."""
    return variance_of(sample, spread_values(sample.cells))


@measure("estimate", spread=True)
def empirical_se(sample: Sample) -> Smooth:
    """The standard deviation of the estimates."""
    return root(variance(sample))


@measure("estimate", truth=True)
def mse(sample: Sample) -> Smooth:
    """The mean squared error."""
    return mean_square_of(sample, sample.error)


@measure("estimate", truth=True)
def rmse(sample: Sample) -> Smooth:
    """The root of the mean squared error."""
    return root(mse(sample))


@measure("estimate", truth=True)
def mae(sample: Sample) -> Smooth:
    """The mean absolute error."""
    return mean_of(sample, Deferred(np.abs, sample.error), least=0.0)


@measure("se")
def model_se(sample: Sample) -> Smooth:
    """The root mean square of the standard errors that the method reports."""
    return root(mean_square_of(sample, sample["se"]))


@measure("estimate", "se", spread=True)
def relative_se_error(sample: Sample) -> Smooth:
    """The model SE over the empirical SE, less 1."""
    return excess(model_se(sample), empirical_se(sample))


@measure("estimate", baseline=True, spread=True)
def relative_precision(sample: Sample) -> Smooth:
    """The baseline method's variance over this method's, less 1."""
    return excess(variance_of(sample, spread_values(baseline_of(sample.cells))), variance(sample))


@measure("lower", "upper")
def width(sample: Sample) -> Smooth:
    """The mean width of the interval."""
    return mean_of(sample, Deferred(np.subtract, sample["upper"], sample["lower"]), least=0.0)


@measure("p_value", proportion=True)
def rejection(sample: Sample) -> Share:
    """How often the p-value is at most the significance level: the size or the power."""
    return Share(sample, sample["p_value"] <= shared(sample.cells.significance[:, np.newaxis]))


@measure("lower", "upper", truth=True, proportion=True)
def coverage(sample: Sample) -> Share:
    """How often the interval, limits included, holds the truth."""
    return Share(sample, _holds(sample, sample.truth))


@measure("estimate", "lower", "upper", proportion=True, spread=True)
def bias_eliminated_coverage(sample: Sample) -> Share:
    """How often the interval holds the mean estimate."""
    average = mean_of(sample, spread_values(sample.cells))
    centre = average.value
    if (varies := sample.cells.truth_varies()).any():
        centre = centre + np.where(varies[:, np.newaxis], sample.truth, 0.0)
    # The mean has an error of its own, which moves the coverage where estimates are skewed.
    step = np.sqrt(average.squares / sample.used) * sample.used**-0.2
    rise = sample.share(_holds(sample, centre + step)) - sample.share(_holds(sample, centre - step))
    drift = computed(average.unscaled)
    drift *= np.where(step > 0, rise / (2 * step), 0)
    return Share(sample, _holds(sample, centre), drift)


@measure("lower", "upper", truth=True, proportion=True)
def truth_below(sample: Sample) -> Share:
    """How often the truth lies below the interval."""
    return Share(sample, sample.truth < sample["lower"])


@measure("lower", "upper", truth=True, proportion=True)
def truth_above(sample: Sample) -> Share:
    """How often the truth lies above the interval."""
    return Share(sample, sample.truth > sample["upper"])


@measure(EVENT, proportion=True)
def rate(sample: Sample) -> Share:
    """How often a method that gives true or false gives true."""
    return Share(sample, sample[EVENT] != 0)


@measure(proportion=True)
def failure(sample: Sample) -> Share:
    """How often the method fails."""
    return Share(sample, sample.cells.failed)


def _holds(sample: Sample, point: Floats) -> Bools:
    return (sample["lower"] <= point) & (point <= sample["upper"])
