"""Statistics of the ordered values of a vector. A missing value makes them missing."""

from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import PROBABILITY, Number, Numeric, Rule, Vector
from simstudy.jit.kernel import kernel
from simstudy.library.distributions.base import Distribution
from simstudy.library.statistics.axis import statistic
from simstudy.primitives.sorting import order_statistics, trimmed_moments

_UP_TO_HALF = Rule("between 0 and 0.5", lambda values: (values >= 0) & (values <= 0.5))
_HALF = np.array([[0.5]])
_QUARTERS = np.array([[0.25, 0.75]])


@statistic("median(x)")
def median(x: Vector) -> Floats:
    """The middle value, or the average of the two in the middle."""
    return sample_quantiles(x, _HALF)[:, 0]


@statistic("quantile(x, 0.9)")
def quantile(
    x: Numeric | Distribution, p: Annotated[Numeric, PROBABILITY], *, context: Context
) -> Batch:
    """The quantile of a sample or of a distribution. A vector `p` gives one for each element.

    Sample quantiles are R's type 7, which is also NumPy's default: linear between the ordered
    values, with the least at `p=0` and the greatest at `p=1`.
    """
    if isinstance(x, Distribution):
        return x.quantile(p, context)
    if x.ndim != 1:
        raise InputError(f"x must be a vector or a distribution, not {x.noun}")
    if p.ndim > 1:
        raise InputError(f"p must be a number or a vector, not {p.noun}")
    rows = max(x.rows, p.rows)
    values = sample_quantiles(x.spread(rows), p.data if p.ndim else p.data[:, np.newaxis])
    lengths = None if p.lengths is None else p.spread(rows).lengths
    return Batch(values.reshape(rows, *p.shape), lengths)


@statistic("iqr(x)")
def iqr(x: Vector) -> Floats:
    """The interquartile range: `quantile(x, 0.75) - quantile(x, 0.25)`."""
    quartiles = sample_quantiles(x, _QUARTERS)
    return quartiles[:, 1] - quartiles[:, 0]


@statistic("trimmed_mean(x, 0.2)")
def trimmed_mean(x: Vector, trim: Annotated[float, _UP_TO_HALF]) -> Floats:
    """The mean without the `floor(trim * n)` least values and as many of the greatest.

    `trim=0.5` gives the median.
    """
    return trimmed_moments(x, trim).mean


@statistic("mad(x)")
def mad(x: Vector, center: Number | None = None, constant: float = 1.4826) -> Floats:
    """The median absolute deviation from `center` (the median), times `constant`.

    The default constant is R's, which makes it estimate the SD of normal data.
    """
    deviations = x.data - (median(x) if center is None else center)[:, np.newaxis]
    return constant * median(Batch(np.abs(deviations, out=deviations), x.lengths))


def sample_quantiles(x: Batch, probabilities: Floats) -> Floats:
    """Type 7 quantiles. `probabilities` has a row for each row of `x`, or one for all."""
    sizes = np.array(x.shape) if x.lengths is None else x.lengths
    places, weights = _neighbours(sizes, probabilities)
    return _interpolate(order_statistics(x, places), weights)


@kernel
def _neighbours(sizes: Ints, probabilities: Floats) -> tuple[Ints, Floats]:
    """The places on both sides of each quantile, and the weight of the upper one."""
    rows, count = max(len(sizes), len(probabilities)), probabilities.shape[1]
    places, weights = np.empty((rows, 2 * count), np.int64), np.empty((rows, count))
    for row in range(rows):
        last = sizes[min(row, len(sizes) - 1)] - 1
        for column in range(count):
            p = probabilities[min(row, len(probabilities) - 1), column]
            # Counted from 1 as in R, so that a place rounds to a whole one where it does there.
            place = 1 + last * p if 0 <= p <= 1 else 0.0
            weights[row, column] = place - int(place)
            places[row, 2 * column] = int(place) - 1
            places[row, 2 * column + 1] = int(place) - (place == int(place))
    return places, weights


@kernel
def _interpolate(neighbours: Floats, weights: Floats) -> Floats:
    values = np.empty((len(neighbours), weights.shape[1]))
    for row in range(len(values)):
        for column in range(weights.shape[1]):
            weight = weights[min(row, len(weights) - 1), column]
            low, high = neighbours[row, 2 * column], neighbours[row, 2 * column + 1]
            values[row, column] = low if low == high else (1 - weight) * low + weight * high
    return values
