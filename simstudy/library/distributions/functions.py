"""What expressions do with a distribution."""

from typing import Annotated, TypeAlias

import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import COUNT, Numeric
from simstudy.core.registry import register
from simstudy.library.distributions.base import ONE, ZERO, Distribution
from simstudy.library.distributions.size import Size
from simstudy.streams.address import Streams

Count: TypeAlias = Annotated[Numeric, COUNT]


@register("drawing", "draw(normal(mean=x))")
def draw(
    dist: Distribution, n: Count | None = None, *, streams: Streams, context: Context
) -> Batch:
    """Independent values from a distribution.

    Without `n` it gives one value, or one for each element where a parameter is a vector. With
    `n` it gives a vector of that length, which may itself be drawn, and with `[rows, columns]` a
    matrix. A parameter that is a vector must then match `n`, or the number of columns.
    """
    size = Size.common(dist.parameters, context)
    if n is not None:
        size = Size.asked(n, context).matched(size, context)
    if dist.columns and len(size.shape) > 1:
        raise InputError("n must be one number, since each draw is already a row of a matrix")
    return dist.sample(size, streams, context)


@register("distribution", "cdf(normal(), x)", elementwise=True)
def cdf(dist: Distribution, x: Numeric, *, context: Context) -> Batch:
    """The probability of a value of at most `x`."""
    return dist.cdf(x, context)


@register("distribution", "density(normal(), x)", elementwise=True)
def density(dist: Distribution, x: Numeric, *, context: Context) -> Batch:
    """The density at `x`, or for a discrete distribution the probability of `x`."""
    return dist.density(x, context)


@register("distribution", "draw(standardized(gamma(shape=4)), n)")
def standardized(dist: Distribution, *, context: Context) -> Distribution:
    """A distribution shifted and scaled to mean 0 and standard deviation 1."""
    mean, sd = dist.field("mean"), dist.field("sd")
    lacking = sd.any_in_row(~((sd.data > 0) & (sd.data < np.inf)))
    context.reject(lacking, "the distribution must have a positive and finite variance")
    centred = dist.affine(ONE, Batch(-mean.data, mean.lengths))
    return centred.affine(Batch(1 / sd.data, sd.lengths), ZERO)
