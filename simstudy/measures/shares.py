"""Proportions of replicates, with their binomial error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.sample import Sample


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
        share, used = self.value, self.sample.used
        limits = _LIMITS[self.sample.cells.proportion_interval]
        lower, upper = limits(share, used)
        variance = share * (1 - share)
        if self.drift is not None:
            terms = self.influence()
            variance = self.sample.average(np.square(terms, out=terms))
        mcse = np.where(used > 1, np.sqrt(variance / used), np.nan)
        return Uncertainty(mcse, np.where(share == 0, 0.0, lower), np.where(share == 1, 1.0, upper))


def _wilson(share: Floats, used: Ints) -> tuple[Floats, Floats]:
    pull = ndtri(TAIL) ** 2 / used
    centre, margin = share + pull / 2, np.sqrt(pull * (share * (1 - share) + pull / 4))
    return (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)


def _clopper_pearson(share: Floats, used: Ints) -> tuple[Floats, Floats]:
    hits = np.rint(share * used)
    lower = betaincinv(hits, used - hits + 1, TAIL)
    upper = betaincinv(hits + 1, used - hits, 1 - TAIL)
    return np.asarray(lower, np.float64), np.asarray(upper, np.float64)


_LIMITS = {"wilson": _wilson, "clopper-pearson": _clopper_pearson}
