"""Cubics of normal values with a given skewness and kurtosis.

Fleishman (1978), and for several variables Vale and Maurelli (1983).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Batch
from simstudy.core.broadcast import align
from simstudy.core.context import Context
from simstudy.core.registry import register
from simstudy.library.arrays.linear_algebra import checked_factors
from simstudy.library.arrays.matrices import square
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, ZERO, Distribution
from simstudy.library.distributions.family import Finite
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.multivariate import (
    MultivariateNormal,
    Transformed,
    by_column,
    checked_normal,
)
from simstudy.library.distributions.search import least_number
from simstudy.library.distributions.size import Size
from simstudy.library.distributions.symmetric import Normal
from simstudy.streams.address import Streams

_FARTHEST = 40.0  # no normal value lies beyond
_STAGES, _NEWTON_STEPS = 16, 40
_SOLVED = 1e-10


@dataclass(frozen=True, eq=False)
class Fleishman(Distribution):
    """The distribution of `-c + b z + c z**2 + d z**3`, for a standard normal z."""

    b: Batch
    c: Batch
    d: Batch

    def transform(self, z: Floats) -> Floats:
        b, c, d = self.at(z)
        return ((d * z + c) * z + b) * z - c

    def sample(self, size: Size, streams: Streams, context: Context) -> Batch:
        return size.batch(self.transform(size.filled(samplers.normal, streams, ZERO, ONE)))

    def below(self, x: Floats) -> Floats:
        return self._tail(x, below=True)

    def above(self, x: Floats) -> Floats:
        return self._tail(x, below=False)

    def height(self, x: Floats) -> Floats:
        (b, c, d), density = self.at(x), np.zeros(1)
        for start, z, stop, _ in self._crossings(x):
            own = np.exp(-z * z / 2) / np.sqrt(2 * np.pi) / abs(b + 2 * c * z + 3 * d * z * z)
            density = density + np.where((start < z) & (z < stop), own, 0)
        return density

    def inverse(self, p: Floats) -> Floats:
        return self._quantile(scipy.special.ndtri(p), lambda x: self.below(x) >= p)

    def inverse_above(self, p: Floats) -> Floats:
        return self._quantile(-scipy.special.ndtri(p), lambda x: self.above(x) <= p)

    def moments(self, like: Floats) -> Moments:
        zeros = 0 * next(self.at(like))
        return zeros, zeros + 1

    def _tail(self, x: Floats, below: bool) -> Floats:
        total = np.zeros(1)
        for start, z, stop, rises in self._crossings(x):
            total = total + np.where(rises == below, _mass(start, z), _mass(z, stop))
        return total

    def _quantile(self, z: Floats, reached: Callable[[Floats], Bools]) -> Floats:
        """The cubic of the normal quantile `z` if it never turns, or else found by a search."""
        quantiles = np.where(np.isinf(z), z, self.transform(z))
        first, second = self._turning_points(quantiles)
        if (turns := (first < second) & np.isfinite(z)).any():
            bound = np.full(quantiles.shape, np.inf)
            quantiles = np.where(turns, least_number(reached, -bound, bound), quantiles)
        return quantiles

    def _turning_points(self, like: Floats) -> tuple[Floats, Floats]:
        """The two normal values at which the slope is 0, in order. They are equal if none is."""
        b, c, d = self.at(like)
        half = -(c + np.copysign(np.sqrt(c * c - 3 * b * d), c))
        one, other = (np.nan_to_num(z, nan=_FARTHEST) for z in (half / (3 * d), b / half))
        one, other = (np.clip(z, -_FARTHEST, _FARTHEST) for z in (one, other))
        return np.minimum(one, other), np.maximum(one, other)

    def _crossings(self, x: Floats) -> Iterator[tuple[Floats, Floats, Floats, Bools]]:
        """Each stretch without a turn: its start, where it meets x, its end, and if it rises."""
        ends = np.broadcast_arrays(-_FARTHEST, *self._turning_points(x), _FARTHEST, x)[:-1]
        for start, stop in pairwise(ends):
            rises = self.transform(stop) >= self.transform(start)

            def passed(z: Floats, rises: Bools = rises) -> Bools:
                return np.equal(self.transform(z) > x, rises)

            yield start, least_number(passed, start, stop), stop, rises


@dataclass(frozen=True, eq=False)
class ValeMaurelli(Transformed):
    cubic: Fleishman

    @property
    def standard_margins(self) -> Distribution:
        return self.cubic

    def standard_values(self, normals: Floats, size: Size, streams: Streams) -> Floats:
        return self.cubic.transform(normals)


@register("distribution", "draw(fleishman(1, 2), n)")
def fleishman(skewness: Finite, kurtosis: Finite, *, context: Context) -> Fleishman:
    """A cubic of a normal value with mean 0, SD 1, and the given skewness and excess kurtosis.

    `kurtosis` is 0 for normal data, and must be above about `1.6 * skewness**2 - 1.15`.
    """
    arrays, lengths = align([skewness, kurtosis], context)
    b, c, d = (Batch(own, lengths) for own in np.vectorize(_coefficients, "ddd")(*arrays))
    context.reject(
        b.any_in_row(np.isnan(b.data)),
        "no cubic has that skewness and kurtosis. The excess kurtosis must lie between about "
        "1.6 * skewness**2 - 1.15 and 100",
    )
    return Fleishman(b, c, d)


@register("distribution", "draw(vale_maurelli(0, exchangeable(3, 0.5), 1, 2), n)")
def vale_maurelli(
    mean: Finite, cov: Finite, skewness: Finite, kurtosis: Finite, *, context: Context
) -> Distribution:
    """Correlated `fleishman` values, which have exactly the means and covariances given.

    `mean`, `skewness` and the excess `kurtosis` are each one number, or one for each column of
    `cov`. `n` draws give a matrix with a row each.
    """
    target = checked_normal(mean, cov, "cov", context)
    shapes = (
        by_column(own, name, target.columns, context)
        for name, own in (("skewness", skewness), ("kurtosis", kurtosis))
    )
    cubic, sd = fleishman(*shapes, context=context), target.margins.sd
    scales = sd.data[:, :, np.newaxis] * sd.data[:, np.newaxis]
    wanted = np.where(scales == 0, 0, square(cov, "cov", context).data / scales)
    correlations = Batch(_normal_correlations(cubic, wanted))
    beyond = correlations.any_in_row(np.isnan(correlations.data))
    context.reject(beyond, "margins of these shapes cannot have a correlation in cov")
    name = "the correlation matrix that the underlying normal values would need"
    normal = MultivariateNormal(Normal(ZERO, ONE), checked_factors(correlations, name, context))
    return ValeMaurelli(normal, target.margins.mean, sd, cubic)


@lru_cache(maxsize=1024)
def _coefficients(skewness: float, kurtosis: float) -> tuple[float, float, float]:
    """Newton's method, in stages from the normal so as to end at the solution in the tables."""
    found = np.array([1.0, 0.0, 0.0])
    for stage in range(1, _STAGES + 1):
        wanted = np.array([1, skewness * stage / _STAGES, kurtosis * stage / _STAGES])
        for _ in range(_NEWTON_STEPS):
            gap = _shape(*found) - wanted
            slopes = _shape(*(found[:, np.newaxis] + 1e-20j * np.eye(3))).imag / 1e-20
            if not np.isfinite(gap).all() or np.linalg.det(slopes) == 0:
                break
            found = found - np.linalg.solve(slopes, gap)
            if abs(gap).max() < _SOLVED:
                break
        if not abs(gap).max() < _SOLVED:
            return np.nan, np.nan, np.nan
    return found[0], found[1], found[2]


def _shape(b: Any, c: Any, d: Any) -> Any:
    """Fleishman's equations for the variance, the skewness and the excess kurtosis."""
    bb, bd, cc, dd = b * b, b * d, c * c, d * d
    return np.array(
        [
            bb + 6 * bd + 2 * cc + 15 * dd,
            2 * c * (bb + 24 * bd + 105 * dd + 2),
            24 * (bd + cc * (1 + bb + 28 * bd) + dd * (12 + 48 * bd + 141 * cc + 225 * dd)),
        ]
    )


def _normal_correlations(cubic: Fleishman, wanted: Floats) -> Floats:
    """Solve Vale and Maurelli's equation 11 for each pair. It is missing where there is no root."""
    b, c, d = (np.broadcast_to(own, (len(own), wanted.shape[1])) for own in cubic.at(wanted[:, 0]))
    first, second, third = (v[:, :, np.newaxis] * v[:, np.newaxis] for v in (b + 3 * d, c, d))
    rho = wanted
    for _ in range(_NEWTON_STEPS):
        gap = rho * (first + rho * (2 * second + 6 * third * rho)) - wanted
        rho = rho - gap / (first + rho * (4 * second + 18 * third * rho))
    rho = np.where((abs(gap) < _SOLVED) & (abs(rho) <= 1 + _SOLVED), rho, np.nan)
    return np.where(np.eye(wanted.shape[1], dtype=bool), 1.0, rho)


def _mass(start: Floats, stop: Floats) -> Floats:
    """The normal probability between two values, from the tail that keeps its digits."""
    ndtr = scipy.special.ndtr
    return np.where(start > 0, ndtr(-start) - ndtr(-stop), ndtr(stop) - ndtr(start))
