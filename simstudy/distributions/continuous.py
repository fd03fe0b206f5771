"""The continuous families, with R's names and parameters."""

from typing import Annotated, ClassVar

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.core.parameters import POSITIVE, Numeric
from simstudy.core.registry import register
from simstudy.distributions import samplers
from simstudy.distributions.base import ONE, ZERO, Distribution
from simstudy.distributions.family import Finite, NotNegative, Positive, Sampled, family
from simstudy.distributions.interval import Moments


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
        return location + (values if _is_one(scale) else scale * values)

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


@family("lognormal(meanlog=0, sdlog=0.5)")
class LogNormal(Sampled):
    """The distribution whose logarithm is normal, with mean `meanlog` and SD `sdlog`."""

    meanlog: Finite = ZERO
    sdlog: NotNegative = ONE
    sampler = samplers.lognormal

    @property
    def _logarithm(self) -> Normal:
        return Normal(self.meanlog, self.sdlog)

    def below(self, x: Floats) -> Floats:
        return self._logarithm.below(np.log(np.maximum(x, 0)))

    def above(self, x: Floats) -> Floats:
        return self._logarithm.above(np.log(np.maximum(x, 0)))

    def height(self, x: Floats) -> Floats:
        return np.where(x <= 0, 0, self._logarithm.height(np.log(x)) / x)

    def inverse(self, p: Floats) -> Floats:
        return np.exp(self._logarithm.inverse(p))

    def inverse_above(self, p: Floats) -> Floats:
        return np.exp(self._logarithm.inverse_above(p))

    def moments(self, like: Floats) -> Moments:
        meanlog, sdlog = self.at(like)
        mean = np.exp(meanlog + sdlog**2 / 2)
        return mean, mean**2 * np.expm1(sdlog**2)


class Lifetime(Sampled):
    """A family on the positive numbers that is given by its cumulative hazard."""

    def hazard_until(self, x: Floats) -> Floats:
        raise NotImplementedError

    def time_until(self, hazard: Floats) -> Floats:
        raise NotImplementedError

    def below(self, x: Floats) -> Floats:
        return -np.expm1(-self.hazard_until(np.maximum(x, 0)))

    def above(self, x: Floats) -> Floats:
        return np.exp(-self.hazard_until(np.maximum(x, 0)))

    def inverse(self, p: Floats) -> Floats:
        return self.time_until(-np.log1p(-p))

    def inverse_above(self, p: Floats) -> Floats:
        return self.time_until(np.abs(np.log(p)))


@family("exponential(rate=2)")
class Exponential(Lifetime):
    """The exponential distribution, with mean `1 / rate`."""

    rate: Positive = ONE
    sampler = samplers.exponential

    def hazard_until(self, x: Floats) -> Floats:
        return x * next(self.at(x))

    def time_until(self, hazard: Floats) -> Floats:
        return hazard / next(self.at(hazard))

    def height(self, x: Floats) -> Floats:
        return np.where(x < 0, 0, next(self.at(x)) * self.above(x))

    def moments(self, like: Floats) -> Moments:
        (rate,) = self.at(like)
        return 1 / rate, 1 / rate**2


@family("weibull(shape=1.5, scale=2)")
class Weibull(Lifetime):
    """The Weibull distribution, with survival function `exp(-(x / scale)**shape)`."""

    shape: Positive
    scale: Positive = ONE
    sampler = samplers.weibull

    # `**` takes short cuts for a shared exponent, which would change the last bit.
    def hazard_until(self, x: Floats) -> Floats:
        shape, scale = self.at(x)
        return np.float_power(x / scale, shape)

    def time_until(self, hazard: Floats) -> Floats:
        shape, scale = self.at(hazard)
        return scale * np.float_power(hazard, 1 / shape)

    def height(self, x: Floats) -> Floats:
        shape, scale = self.at(x)
        return _positive_only(
            x, shape / scale * np.float_power(x / scale, shape - 1) * self.above(x)
        )

    def moments(self, like: Floats) -> Moments:
        shape, scale = self.at(like)
        mean = scale * scipy.special.gamma(1 + 1 / shape)
        return mean, scale**2 * scipy.special.gamma(1 + 2 / shape) - mean**2


@family("gamma(shape=2, rate=3)")
class Gamma(Sampled):
    """The gamma distribution, with mean `shape / rate`."""

    shape: Positive
    rate: Positive = ONE
    sampler = samplers.gamma

    def below(self, x: Floats) -> Floats:
        shape, rate = self.at(x)
        return scipy.special.gammainc(shape, np.maximum(x, 0) * rate)

    def above(self, x: Floats) -> Floats:
        shape, rate = self.at(x)
        return scipy.special.gammaincc(shape, np.maximum(x, 0) * rate)

    def height(self, x: Floats) -> Floats:
        shape, rate = self.at(x)
        logarithm = (
            scipy.special.xlogy(shape - 1, x * rate) - x * rate - scipy.special.gammaln(shape)
        )
        return _positive_only(x, rate * np.exp(logarithm))

    def inverse(self, p: Floats) -> Floats:
        shape, rate = self.at(p)
        return scipy.special.gammaincinv(shape, p) / rate

    def inverse_above(self, p: Floats) -> Floats:
        shape, rate = self.at(p)
        return scipy.special.gammainccinv(shape, p) / rate

    def moments(self, like: Floats) -> Moments:
        shape, rate = self.at(like)
        return shape / rate, shape / rate**2


@register("distribution", "draw(chisquare(df=4), n)")
def chisquare(df: Positive) -> Distribution:
    """The chi-squared distribution."""
    return Gamma(Batch(df.data / 2, df.lengths), Batch.shared(0.5))


@family("beta(shape1=2, shape2=5)")
class Beta(Sampled):
    """The beta distribution, with mean `shape1 / (shape1 + shape2)`."""

    shape1: Positive
    shape2: Positive
    sampler = samplers.beta

    def below(self, x: Floats) -> Floats:
        a, b = self.at(x)
        return np.asarray(scipy.special.betainc(a, b, np.clip(x, 0, 1)))

    def above(self, x: Floats) -> Floats:
        a, b = self.at(x)
        return np.asarray(scipy.special.betaincc(a, b, np.clip(x, 0, 1)))

    def height(self, x: Floats) -> Floats:
        a, b = self.at(x)
        logarithm = (
            scipy.special.xlogy(a - 1, x)
            + scipy.special.xlog1py(b - 1, -x)
            - scipy.special.betaln(a, b)
        )
        return np.where((x < 0) | (x > 1), 0, np.exp(logarithm))

    def inverse(self, p: Floats) -> Floats:
        a, b = self.at(p)
        return np.asarray(scipy.special.betaincinv(a, b, p))

    def inverse_above(self, p: Floats) -> Floats:
        a, b = self.at(p)
        return np.asarray(scipy.special.betainccinv(a, b, p))

    def moments(self, like: Floats) -> Moments:
        a, b = self.at(like)
        return a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))


@family("f(df1=3, df2=12)")
class F(Sampled):
    """The F distribution. It has a mean if `df2 > 2`, and a variance if `df2 > 4`."""

    df1: Positive
    df2: Positive
    sampler = samplers.fisher

    def below(self, x: Floats) -> Floats:
        df1, df2 = self.at(x)
        return np.asarray(
            scipy.special.betainc(df1 / 2, df2 / 2, 1 / (1 + df2 / (df1 * np.maximum(x, 0))))
        )

    def above(self, x: Floats) -> Floats:
        df1, df2 = self.at(x)
        return np.asarray(
            scipy.special.betainc(df2 / 2, df1 / 2, df2 / (df2 + df1 * np.maximum(x, 0)))
        )

    def height(self, x: Floats) -> Floats:
        df1, df2 = self.at(x)
        a, b, odds = df1 / 2, df2 / 2, x * df1 / df2
        logarithm = (
            scipy.special.xlogy(a - 1, odds) - (a + b) * np.log1p(odds) - scipy.special.betaln(a, b)
        )
        return _positive_only(x, df1 / df2 * np.exp(logarithm))

    def inverse(self, p: Floats) -> Floats:
        df1, df2 = self.at(p)
        share = scipy.special.betaincinv(df1 / 2, df2 / 2, p)
        return df2 / df1 * share / (1 - share)

    def inverse_above(self, p: Floats) -> Floats:
        return 1 / F(self.df2, self.df1).inverse(p)

    def moments(self, like: Floats) -> Moments:
        df1, df2 = self.at(like)
        mean = df2 / np.maximum(df2 - 2, 0)
        variance = 2 * mean**2 * (df1 + df2 - 2) / (df1 * np.maximum(df2 - 4, 0))
        return mean, np.where(df2 > 2, variance, np.nan)


def check_order(low: Batch, high: Batch, context: Context) -> None:
    crossed = elementwise(np.greater, low, high, context=context)
    context.reject(crossed.any_in_row(crossed.data > 0), "min must not be greater than max")


def _z_score(x: Floats, location: Floats, scale: Floats) -> Floats:
    z = _standardized(x, location, scale)
    return z if scale.all() else np.where((scale == 0) & (x == location), np.inf, z)


def _standardized(x: Floats, location: Floats, scale: Floats) -> Floats:
    """Steps that change nothing are skipped, since each is a pass through all values."""
    centred = x if location.size == 1 and not location.any() else x - location
    return centred if _is_one(scale) else centred / scale


def _is_one(scale: Floats) -> bool:
    return scale.size == 1 and scale.item() == 1


def _bell(z: Floats) -> Floats:
    heights = np.asarray(-0.5 * z)
    heights *= z
    np.exp(heights, out=heights)
    heights *= (2 * np.pi) ** -0.5
    return heights


def _positive_only(x: Floats, density: Floats) -> Floats:
    return np.where((x < 0) | (x == np.inf), 0, density)
