"""The symmetric continuous families, with R's names and parameters."""

from typing import Annotated, ClassVar

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.parameters import POSITIVE, Numeric
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, ZERO
from simstudy.library.distributions.family import (
    Finite,
    NotNegative,
    Sampled,
    check_order,
    family,
)
from simstudy.library.distributions.interval import Moments


class Symmetric(Sampled):
    """A family of a location and a scale around a symmetric shape. A scale of 0 is a constant."""

    unit_moments: ClassVar[tuple[float, float]]

    def unit_below(self, z: Floats) -> Floats:
        raise NotImplementedError

    def unit_height(self, z: Floats) -> Floats:
        raise NotImplementedError

    def unit_inverse(self, p: Floats) -> Floats:
        raise NotImplementedError

    def below(self, x: Floats) -> Floats:
        return self.unit_below(_z_score(x, *self.at(x)))

    def above(self, x: Floats) -> Floats:
        return self.unit_below(-_z_score(x, *self.at(x)))

    def height(self, x: Floats) -> Floats:
        location, scale = self.at(x)
        heights = self.unit_height(_standardized(x, location, scale))
        return heights if _is_one(scale) else heights / scale

    def inverse(self, p: Floats) -> Floats:
        location, scale = self.at(p)
        values = self.unit_inverse(p)
        return values if _is_zero(location) and _is_one(scale) else location + scale * values

    def inverse_above(self, p: Floats) -> Floats:
        location, scale = self.at(p)
        return location - scale * self.unit_inverse(p)

    def moments(self, like: Floats) -> Moments:
        (location, scale), (mean, variance) = self.at(like), self.unit_moments
        return location + mean, scale * scale * variance


@family("normal(mean=1, sd=2)")
class Normal(Symmetric):
    """The normal distribution. `sd` is the standard deviation, and may be 0."""

    mean: Finite = ZERO
    sd: NotNegative = ONE
    sampler = samplers.normal
    unit_moments = 0, 1

    def unit_below(self, z: Floats) -> Floats:
        return scipy.special.ndtr(z)

    def unit_height(self, z: Floats) -> Floats:
        return _bell(z)

    def unit_inverse(self, p: Floats) -> Floats:
        return scipy.special.ndtri(p)


@family("cauchy(location=1, scale=2)")
class Cauchy(Symmetric):
    """The Cauchy distribution, which has a median but no mean or variance."""

    location: Finite = ZERO
    scale: NotNegative = ONE
    sampler = samplers.cauchy
    unit_moments = np.nan, np.nan

    def unit_below(self, z: Floats) -> Floats:
        return np.arctan2(1, -z) / np.pi

    def unit_height(self, z: Floats) -> Floats:
        return 1 / (np.pi * (1 + z * z))

    def unit_inverse(self, p: Floats) -> Floats:
        return np.sign(p - 0.5) / np.tan(np.pi * np.minimum(p, 1 - p))


@family("laplace(location=1, scale=2)")
class Laplace(Symmetric):
    """The Laplace, or double exponential, distribution. Its variance is `2 * scale**2`."""

    location: Finite = ZERO
    scale: NotNegative = ONE
    sampler = samplers.laplace
    unit_moments = 0, 2

    def unit_below(self, z: Floats) -> Floats:
        tail = self.unit_height(z)
        return np.where(z < 0, tail, 1 - tail)

    def unit_height(self, z: Floats) -> Floats:
        return np.exp(-np.abs(z)) / 2

    def unit_inverse(self, p: Floats) -> Floats:
        return np.asarray(np.sign(0.5 - p) * np.log(2 * np.minimum(p, 1 - p)))


@family("logistic(location=1, scale=2)")
class Logistic(Symmetric):
    """The logistic distribution. Its standard deviation is `scale * pi / sqrt(3)`."""

    location: Finite = ZERO
    scale: NotNegative = ONE
    sampler = samplers.logistic
    unit_moments = 0, np.pi**2 / 3

    def unit_below(self, z: Floats) -> Floats:
        return scipy.special.expit(z)

    def unit_height(self, z: Floats) -> Floats:
        return scipy.special.expit(z) * scipy.special.expit(-z)

    def unit_inverse(self, p: Floats) -> Floats:
        return scipy.special.logit(p)


@family("t(df=5)")
class T(Sampled):
    """Student's t distribution. It has a mean if `df > 1`, and a variance if `df > 2`."""

    df: Annotated[Numeric, POSITIVE]
    sampler = samplers.student

    def below(self, x: Floats) -> Floats:
        (df,) = self.at(x)
        return scipy.special.stdtr(df, x)

    def above(self, x: Floats) -> Floats:
        return self.below(-x)

    def height(self, x: Floats) -> Floats:
        (df,) = self.at(x)
        peak = scipy.special.poch(df / 2, 0.5) / np.sqrt(df * np.pi)
        return np.where(df == np.inf, _bell(x), peak * np.exp(-(df + 1) / 2 * np.log1p(x * x / df)))

    def inverse(self, p: Floats) -> Floats:
        (df,) = self.at(p)
        # SciPy gives +inf at both ends.
        return np.asarray(np.copysign(scipy.special.stdtrit(df, p), p - 0.5))

    def inverse_above(self, p: Floats) -> Floats:
        return -self.inverse(p)

    def moments(self, like: Floats) -> Moments:
        (df,) = self.at(like)
        variance = np.where(df > 2, 1 + 2 / (df - 2), np.where(df > 1, np.inf, np.nan))
        return np.where(df > 1, 0, np.nan), variance


@family("uniform(min=-1, max=3)")
class Uniform(Sampled):
    """The uniform distribution from `min` to `max`."""

    min: Finite = ZERO
    max: Finite = ONE
    sampler = samplers.uniform

    def check(self, context: Context) -> None:
        check_order(self.min, self.max, context)

    def below(self, x: Floats) -> Floats:
        low, high = self.at(x)
        return np.clip(_z_score(x, low, high - low), 0, 1)

    def above(self, x: Floats) -> Floats:
        low, high = self.at(x)
        return np.clip(-_z_score(x, high, high - low), 0, 1)

    def height(self, x: Floats) -> Floats:
        low, high = self.at(x)
        return np.where((x < low) | (x > high), 0, 1 / (high - low))

    def inverse(self, p: Floats) -> Floats:
        low, high = self.at(p)
        return low + (high - low) * p

    def inverse_above(self, p: Floats) -> Floats:
        low, high = self.at(p)
        return high - (high - low) * p

    def moments(self, like: Floats) -> Moments:
        low, high = self.at(like)
        return (low + high) / 2, (high - low) ** 2 / 12


def _z_score(x: Floats, location: Floats, scale: Floats) -> Floats:
    z = _standardized(x, location, scale)
    return z if scale.all() else np.where((scale == 0) & (x == location), np.inf, z)


def _standardized(x: Floats, location: Floats, scale: Floats) -> Floats:
    """Steps that change nothing are skipped, since each is a pass through all values."""
    centred = x if _is_zero(location) else x - location
    return centred if _is_one(scale) else centred / scale


def _is_zero(location: Floats) -> bool:
    return location.size == 1 and location.item() == 0


def _is_one(scale: Floats) -> bool:
    return scale.size == 1 and scale.item() == 1


def _bell(z: Floats) -> Floats:
    heights = np.asarray(-0.5 * z)
    heights *= z
    np.exp(heights, out=heights)
    heights *= (2 * np.pi) ** -0.5
    return heights
