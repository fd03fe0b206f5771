"""The multivariate normal distribution."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.jit.kernel import kernel
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, ZERO, Distribution
from simstudy.library.distributions.family import Finite
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.size import Size, lined_up
from simstudy.library.distributions.symmetric import Normal
from simstudy.streams.address import Streams

_ROUNDING = 1e-6  # in a correlation


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Distribution):
    """`root` is upper triangular, and its transpose times itself is the covariance."""

    margins: Normal
    root: Floats

    @property
    def parameters(self) -> list[Batch]:
        return []

    @property
    def columns(self) -> int:
        return int(self.root.shape[1])

    @property
    def form(self) -> object:
        return self.columns

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        whole = size.by(self.columns)
        values = whole.filled(samplers.normal, streams, ZERO, ONE)
        shape = self.margins.mean.rows, self.columns
        means = np.broadcast_to(lined_up(self.margins.mean, (self.columns,)), shape).copy()
        vectors = values.reshape(len(values), math.prod(size.shape), self.columns)
        _correlate(vectors, size.counts(len(values)), self.root, means)
        return whole.batch(values)

    def moments(self, like: Floats) -> Moments:
        return self.margins.moments(like)

    def below(self, x: Floats) -> Floats:
        return self.margins.below(x)

    def inverse(self, p: Floats) -> Floats:
        return self.margins.inverse(p)

    def inverse_above(self, p: Floats) -> Floats:
        return self.margins.inverse_above(p)

    def above(self, x: Floats) -> Floats:
        return self.margins.above(x)


@register("distribution", "draw(multivariate_normal(0, exchangeable(3, 0.5)), n)")
def multivariate_normal(mean: Finite, cov: Finite, *, context: Context) -> Distribution:
    """Correlated normal values. `n` draws give a matrix with a row each, and one draw a vector.

    `cov` is a k by k covariance matrix, which may be singular. `mean` is one number or k.
    `.mean`, `.sd`, `.var` and `.median` have one value for each column.
    """
    columns = cov.shape[-1] if cov.ndim else 0
    if cov.ndim != 2 or not columns or (cov.lengths is None and cov.shape[0] != columns):
        raise InputError("cov must be a square matrix, such as [[1, 0.5], [0.5, 1]]")
    if mean.ndim > 1 or (mean.ndim and mean.lengths is None and mean.shape[0] != columns):
        raise InputError(f"mean must be one number, or {columns}: one for each column of cov")
    mean, cov = _cut(mean, columns, context), _cut(cov, columns, context)
    context.fail(cov.any_in_row(np.isnan(cov.data)), "cov has a missing value")
    root, error = cov.derived(_factored)
    context.reject(error > _ROUNDING, "cov must be symmetric and positive semidefinite")
    sd = Batch(np.sqrt(cov.data.diagonal(axis1=1, axis2=2)))
    return MultivariateNormal(Normal(mean, sd), root)


def upper_roots(cov: Batch) -> Floats:
    """For each positive semidefinite matrix, the upper triangular R with R'R equal to it."""
    return cov.derived(_factored)[0]


def _cut(values: Batch, length: int, context: Context) -> Batch:
    """A ragged batch as a regular one. Rows of another length fail."""
    if values.lengths is None:
        return values
    context.reject(values.lengths != length, "the sizes of mean and cov do not match")
    data = np.full((values.rows, length, *values.shape[1:]), np.nan)
    data[:, : values.shape[0]] = values.data[:, :length]
    return Batch(data)


def _factored(cov: Batch) -> tuple[Floats, Floats]:
    root = np.zeros_like(cov.data)
    return root, _cholesky(cov.data, root)


@kernel
def _cholesky(cov: Floats, root: Floats) -> Floats:
    """Fill in each root, and say how far its square is from the matrix, as a correlation.

    A column that earlier ones determine gets a row of zeros. NumPy would refuse the whole batch.
    """
    errors = np.zeros(len(cov))
    for row in range(len(cov)):
        given, upper = cov[row], root[row]
        for i in range(len(given)):
            for j in range(i, len(given)):
                upper[i, j] = given[i, j]
            for earlier in range(i):
                factor = upper[earlier, i]
                for j in range(i, len(given)):
                    upper[i, j] -= factor * upper[earlier, j]
            determined = not upper[i, i] > 1e-13 * abs(given[i, i])
            pivot = np.sqrt(upper[i, i])
            for j in range(i, len(given)):
                gap = abs(given[i, j] - given[j, i]) + (abs(upper[i, j]) if determined else 0)
                if gap > 0:
                    errors[row] = max(errors[row], gap / np.sqrt(abs(given[i, i] * given[j, j])))
                upper[i, j] = 0 if determined else upper[i, j] / pivot
    return errors


@kernel
def _correlate(vectors: Floats, counts: Ints, root: Floats, means: Floats) -> None:
    """Multiply in place. Columns are copied out in blocks so that the loops run in SIMD lanes."""
    columns = vectors.shape[2]
    block, total = np.empty((columns, 64)), np.empty(64)
    for row in range(len(vectors)):
        upper, mean = root[min(row, len(root) - 1)], means[min(row, len(means) - 1)]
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
