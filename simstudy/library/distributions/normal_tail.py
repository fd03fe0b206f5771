"""The far tail of a normal distribution, whose probabilities underflow unless they are logs."""

from dataclasses import dataclass

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.interval import Moments
from simstudy.library.distributions.symmetric import Normal

_FAR = 36.0  # standard deviations: the probability beyond is 4e-284


@dataclass(frozen=True, eq=False)
class NormalTail(Distribution):
    """A normal given that it lies beyond `low` or `high`, wherever that limit is far out.

    Elsewhere it is the normal itself. Truncating it to those limits gives the truncated normal.
    """

    normal: Normal
    low: Batch
    high: Batch

    @property
    def parameters(self) -> list[Batch]:
        return [self.low, self.high, self.normal.mean, self.normal.sd]

    def edge(self, like: Floats) -> Floats:
        """The z score at which the tail starts, or 0 where no limit is far out."""
        low, high, mean, sd = self.at(like)
        nearest = (np.clip(mean, low, high) - mean) / sd
        return np.where((np.abs(nearest) > _FAR) & np.isfinite(nearest), nearest, 0.0)

    def below(self, x: Floats) -> Floats:
        further = self._log_further(x)
        return self._by_side(np.exp(further), self.normal.below(x), -np.expm1(further))

    def above(self, x: Floats) -> Floats:
        further = self._log_further(x)
        return self._by_side(-np.expm1(further), self.normal.above(x), np.exp(further))

    def height(self, x: Floats) -> Floats:
        _, _, mean, sd = self.at(x)
        heights = (
            np.exp(-(((x - mean) / sd) ** 2) / 2 - self._log_mass(x)) / sd / np.sqrt(2 * np.pi)
        )
        return self._by_side(heights, self.normal.height(x), heights)

    def inverse(self, p: Floats) -> Floats:
        return self._by_side(self._value(p), self.normal.inverse(p), self._value(1 - p))

    def inverse_above(self, p: Floats) -> Floats:
        return self._by_side(self._value(1 - p), self.normal.inverse_above(p), self._value(p))

    def moments(self, like: Floats) -> Moments:
        """Those of the whole normal: truncating asks only whether they exist."""
        return self.normal.moments(like)

    def _by_side(self, left: Floats, middle: Floats, right: Floats) -> Floats:
        edge = self.edge(middle)
        return np.where(edge < 0, left, np.where(edge > 0, right, middle))

    def _log_mass(self, like: Floats) -> Floats:
        return np.asarray(scipy.special.log_ndtr(-np.abs(self.edge(like))))

    def _log_further(self, x: Floats) -> Floats:
        """The log probability of a value further out than `x`."""
        _, _, mean, sd = self.at(x)
        outwards = np.sign(self.edge(x)) * (x - mean) / sd
        return np.asarray(np.minimum(scipy.special.log_ndtr(-outwards) - self._log_mass(x), 0))

    def _value(self, further: Floats) -> Floats:
        """The value that has this probability further out."""
        _, _, mean, sd = self.at(further)
        outwards = -scipy.special.ndtri_exp(np.log(further) + self._log_mass(further))
        return np.asarray(mean + np.sign(self.edge(further)) * sd * outwards)
