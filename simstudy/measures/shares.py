"""Proportions of replicates, with their binomial error."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.library.inference.proportion import proportion_limits
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.moments import Moment, sum_of_squares
from simstudy.measures.sample import Sample


@dataclass(frozen=True, eq=False)
class Share:
    """The proportion of usable replicates that are hits.

    Attributes
    ----------
    threshold_error
        Further influence terms, where what counts as a hit was itself estimated.
    """

    value: Floats
    used: Floats
    sample: Sample
    hits: Bools
    threshold_error: Moment | None = None

    def influence(self) -> Floats:
        terms = np.subtract(self.hits, self.value, order="C")
        if self.threshold_error is not None:
            terms += self.threshold_error.influence()
        return self.sample.cleared(terms)

    def uncertainty(self) -> Uncertainty:
        share, used = self.value, self.used
        if self.threshold_error is None:
            variance = share * (1 - share)
        else:
            variance = sum_of_squares(self.influence()) / used
        mcse = np.sqrt(variance / np.where(used > 1, used, np.nan))
        interval = self.sample.cells.proportion_interval
        return Uncertainty(mcse, *proportion_limits(np.rint(share * used), used, interval, TAIL))


def share_of(sample: Sample, hits: Bools) -> Share:
    if sample.misses is not None:
        hits = hits & ~sample.misses
    return Share(sample.share(hits), sample.used, sample, hits)
