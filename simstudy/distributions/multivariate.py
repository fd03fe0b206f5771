"""The multivariate normal distribution, and common patterns of dependence."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import kernel
from simstudy.core.limits import check_size
from simstudy.core.parameters import POSITIVE, Numeric, Rule, Vector
from simstudy.core.registry import register
from simstudy.distributions import samplers
from simstudy.distributions.base import ONE, ZERO, Distribution
from simstudy.distributions.continuous import Normal
from simstudy.distributions.family import Finite
from simstudy.distributions.interval import Moments
from simstudy.distributions.size import Size
from simstudy.streams.address import Streams

CORRELATION = Rule("between -1 and 1", lambda values: np.abs(values) <= 1)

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
        means = np.broadcast_to(
            self.moments(self.root[:, 0])[0], (len(self.margins.mean.data), self.columns)
        )
        vectors = values.reshape(len(values), int(np.prod(size.shape)), self.columns)
        _correlate(vectors, size.counts(len(values)), self.root, means.copy())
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


@register("helper", "exchangeable(3, 0.5)")
def exchangeable(k: Annotated[int, POSITIVE], rho: Annotated[Numeric, CORRELATION]) -> Batch:
    """The k by k correlation matrix in which every pair has correlation `rho`."""
    return Batch(np.where(_lags(k) == 0, 1, _single(rho)))


@register("helper", "ar1(3, 0.5)")
def ar1(k: Annotated[int, POSITIVE], rho: Annotated[Numeric, CORRELATION]) -> Batch:
    """The k by k correlation matrix with `rho**abs(i - j)` in row i and column j."""
    return Batch(np.float_power(_single(rho), _lags(k)))


@register("helper", "autoregressive(x, 0.5)")
def autoregressive(shocks: Vector, coefficients: Numeric) -> Batch:
    """The series in which each value is its shock plus a weighted sum of the values before it.

    With one coefficient, `x[t] = coefficients * x[t - 1] + shocks[t]`. A list gives those of lag 1,
    2 and so on. Values before the start are 0, as in R's `filter(method="recursive")`, so drop the
    first ones for a stationary series.
    """
    if coefficients.ndim > 1:
        raise InputError("coefficients must be a number or a vector, not a matrix")
    lags = coefficients if coefficients.ndim else Batch(coefficients.data[:, np.newaxis])
    series = shocks.data.copy()
    _accumulate(series, shocks.sizes, lags.data, lags.sizes)
    return Batch(series, shocks.lengths)


def upper_roots(cov: Batch) -> Floats:
    """For each positive semidefinite matrix, the upper triangular R with R'R equal to it."""
    return cov.derived(_factored)[0]


def _lags(k: int) -> Ints:
    check_size(float(k) * k)
    return abs(np.subtract.outer(np.arange(k), np.arange(k)))


def _single(rho: Batch) -> Floats:
    if rho.ndim:
        raise InputError(f"rho must be a single number, not {rho.noun}")
    return rho.data.reshape(-1, 1, 1)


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


@kernel
def _accumulate(series: Floats, sizes: Ints, coefficients: Floats, orders: Ints) -> None:
    for row in range(len(series)):
        own = min(row, len(coefficients) - 1)
        for time in range(sizes[row]):
            value = series[row, time]
            for lag in range(min(orders[own], time)):
                value += coefficients[own, lag] * series[row, time - 1 - lag]
            series[row, time] = value
