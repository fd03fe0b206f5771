"""The continuous families on positive numbers, with R's names and parameters."""

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.registry import register
from simstudy.library.distributions import samplers
from simstudy.library.distributions.base import ONE, ZERO, Distribution
from simstudy.library.distributions.family import Finite, NotNegative, Positive, Sampled, family
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.symmetric import Normal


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


def _positive_only(x: Floats, density: Floats) -> Floats:
    return np.where((x < 0) | (x == np.inf), 0, density)
