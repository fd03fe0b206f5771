"""The multivariate normal and t distributions, and what distributions of vectors share."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import POSITIVE, Numeric
from simstudy.core.registry import register
from simstudy.jit.kernel import kernel
from simstudy.library.arrays.linear_algebra import checked_factors
from simstudy.library.arrays.matrices import square, with_length
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, ZERO, Distribution
from simstudy.library.distributions.family import Finite
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.size import Size, lined_up
from simstudy.library.distributions.symmetric import Normal, T
from simstudy.streams.address import Streams


class Multivariate(Distribution):
    """A distribution of vectors. Its moments and quantiles are those of its `margins`."""

    @property
    def margins(self) -> Distribution:
        """A distribution with an element for each column."""
        raise NotImplementedError

    @property
    def parameters(self) -> list[Batch]:
        return []

    @property
    def form(self) -> object:
        return self.columns

    def moments(self, like: Floats) -> Moments:
        return self.margins.moments(like)

    def below(self, x: Floats) -> Floats:
        return self.margins.below(x)

    def above(self, x: Floats) -> Floats:
        return self.margins.above(x)

    def inverse(self, p: Floats) -> Floats:
        return self.margins.inverse(p)

    def inverse_above(self, p: Floats) -> Floats:
        return self.margins.inverse_above(p)


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Multivariate):
    """`factor` is upper triangular, and its transpose times itself is the covariance."""

    normal: Normal
    factor: Floats

    @property
    def margins(self) -> Normal:
        return self.normal

    @property
    def columns(self) -> int:
        return int(self.factor.shape[1])

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        whole = size.by(self.columns)
        values = whole.filled(samplers.normal, streams, ZERO, ONE)
        shape = self.normal.mean.rows, self.columns
        means = np.broadcast_to(lined_up(self.normal.mean, (self.columns,)), shape).copy()
        vectors = values.reshape(len(values), math.prod(size.shape), self.columns)
        _correlate(vectors, size.counts(len(values)), self.factor, means)
        return whole.batch(values)


@dataclass(frozen=True, eq=False)
class Transformed(Multivariate):
    """`shift + scale * f(z)`, where `z` holds correlated standard normal values."""

    normal: MultivariateNormal
    shift: Batch
    scale: Batch

    @property
    def standard_margins(self) -> Distribution:
        """The distribution of each element of `f(z)`."""
        raise NotImplementedError

    def standard_values(self, normals: Floats, size: Size, streams: Streams) -> Floats:
        """`f(z)`."""
        raise NotImplementedError

    @property
    def margins(self) -> Distribution:
        return self.standard_margins.affine(self.scale, self.shift)

    @property
    def columns(self) -> int:
        return self.normal.columns

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        values = self.standard_values(
            self.normal.sample(size, streams, context).data, size, streams
        )
        shape = values.shape[1:]
        return size.batch(lined_up(self.shift, shape) + lined_up(self.scale, shape) * values)


@dataclass(frozen=True, eq=False)
class MultivariateT(Transformed):
    df: Batch

    @property
    def standard_margins(self) -> Distribution:
        return T(self.df)

    def standard_values(self, normals: Floats, size: Size, streams: Streams) -> Floats:
        squares = size.filled(samplers.mean_square, streams.part("scale"), self.df)
        return normals / np.sqrt(squares)[..., np.newaxis]


@register("distribution", "draw(multivariate_normal(0, exchangeable(3, 0.5)), n)")
def multivariate_normal(mean: Finite, cov: Finite, *, context: Context) -> Distribution:
    """Correlated normal values. `n` draws give a matrix with a row each, and one draw a vector.

    `cov` is a k by k covariance matrix, which may be singular. `mean` is one number or k.
    `.mean`, `.sd`, `.var` and `.median` have one value for each column.
    """
    return checked_normal(mean, cov, "cov", context)


@register("distribution", "draw(multivariate_t(0, exchangeable(3, 0.5), 5), n)")
def multivariate_t(
    mean: Finite, scale: Finite, df: Annotated[Numeric, POSITIVE], *, context: Context
) -> Distribution:
    """Correlated t values: a multivariate normal row over one root of a chi-square by its `df`.

    `scale` is that normal's covariance, so the draws have the covariance `scale * df / (df - 2)`.
    `mean` is the centre, one number or one for each column. `n` draws give a matrix.
    """
    if df.ndim:
        raise InputError(f"df must be a single number, not {df.noun}")
    given = checked_normal(mean, scale, "scale", context)
    sd = given.margins.sd
    factor = given.factor / np.where(sd.data == 0, 1, sd.data)[:, np.newaxis]
    return MultivariateT(MultivariateNormal(Normal(ZERO, ONE), factor), given.margins.mean, sd, df)


def checked_normal(mean: Batch, cov: Batch, name: str, context: Context) -> MultivariateNormal:
    """The normal distribution of a user's arguments. `name` is what they call the covariance."""
    cov = square(cov, name, context)
    mean = by_column(mean, "mean", cov.shape[0], context)
    context.fail(cov.any_in_row(np.isnan(cov.data)), f"{name} has a missing value")
    sd = Batch(np.sqrt(cov.data.diagonal(axis1=1, axis2=2)))
    return MultivariateNormal(Normal(mean, sd), checked_factors(cov, name, context))


def by_column(values: Batch, name: str, columns: int, context: Context) -> Batch:
    """An argument that is one number, or one for each column."""
    message = f"{name} must be one number, or {columns}: one for each column"
    if values.ndim > 1 or (values.ndim and values.lengths is None and values.shape[0] != columns):
        raise InputError(message)
    return with_length(values, columns, message, context)


@kernel
def _correlate(vectors: Floats, counts: Ints, factors: Floats, means: Floats) -> None:
    """Multiply in place. Columns are copied out in blocks so that the loops run in SIMD lanes."""
    columns = vectors.shape[2]
    block, total = np.empty((columns, 64)), np.empty(64)
    for row in range(len(vectors)):
        upper, mean = factors[min(row, len(factors) - 1)], means[min(row, len(means) - 1)]
        for start in range(0, counts[row], 64):
            some = vectors[row, start : min(start + 64, counts[row])]
            for j in range(columns):
                for i in range(len(some)):
                    block[j, i] = some[i, j]
                    total[i] = 0
                for earlier in range(j + 1):
                    factor = upper[earlier, j]
                    for i in range(len(some)):
                        total[i] += factor * block[earlier, i]
                for i in range(len(some)):
                    some[i, j] = mean[j] + total[i]
