"""Arithmetic on replicates that is only described, so that a kernel can sum it without a copy.

The replicates are shaped (cells, replicates). What they are set against may also be a column, or
one number shaped (1, 1).
"""

from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Bools, Floats

ZERO, LOWEST, HIGHEST = (np.full((1, 1), number) for number in (0.0, -np.inf, np.inf))

PLAIN, SQUARED, ABSOLUTE, RELATIVE = range(4)


class Gap(NamedTuple):
    """`values - origin`: as it is, squared, without its sign, or as a fraction of the origin."""

    values: Floats
    origin: Floats = ZERO
    form: int = PLAIN

    def taken(self, form: int) -> "Gap":
        return Gap(self.values, self.origin, form)

    def computed(self) -> Floats:
        """A new C-contiguous array."""
        origin = shared(self.origin)
        gaps = np.subtract(self.values, origin, order="C")
        if self.form == RELATIVE:
            gaps /= np.where(origin == 0, np.nan, origin)
        elif self.form != PLAIN:
            (np.square if self.form == SQUARED else np.abs)(gaps, out=gaps)
        return gaps


class Span(NamedTuple):
    """Whether `low <= top` and `high >= bottom`, so that two ranges meet, or the opposite."""

    low: Floats
    high: Floats
    bottom: Floats = LOWEST
    top: Floats = HIGHEST
    negated: bool = False

    def __invert__(self) -> "Span":
        return self._replace(negated=not self.negated)

    def computed(self) -> Bools:
        meets = (self.low <= shared(self.top)) & (self.high >= shared(self.bottom))
        return ~meets if self.negated else meets


def shared(values: Floats) -> Floats:
    """A column of equal numbers as a single one, which NumPy broadcasts far faster."""
    return values[:1] if values.shape[1] == 1 and (values == values[:1]).all() else values
