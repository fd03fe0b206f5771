"""Proportions of replicates, with their binomial error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample
from simstudy.methods.proportion import proportion_limits


@dataclass(frozen=True, eq=False)
class Share:
    """The proportion of usable replicates that are hits.

    Attributes
    ----------
    drift
        Further influence terms, where what counts as a hit was itself estimated.
    """

    sample: Sample
    hits: Bools
    drift: Floats | None = None

    @cached_property
    def value(self) -> Floats:
        return self.sample.share(self.hits)

    def influence(self) -> Floats:
        terms = np.subtract(self.hits, self.value, order="C")
        if self.drift is not None:
            terms += self.drift
        return self.sample.cleared(terms)

    def uncertainty(self) -> Uncertainty:
        share, used = self.value, self.sample.size
        interval = self.sample.cells.proportion_interval
        lower, upper = proportion_limits(np.rint(share * used), used, interval, TAIL)
        variance = share * (1 - share)
        if self.drift is not None:
            terms = self.influence()
            variance = self.sample.average(np.square(terms, out=terms))
        mcse = np.where(used > 1, np.sqrt(variance / used), np.nan)
        return Uncertainty(mcse, lower, upper)
