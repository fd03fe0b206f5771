"""Proportions of replicates, with their binomial error."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.library.inference.proportion import proportion_limits
from simstudy.measures.deferred import Gap, Span, shared
from simstudy.measures.estimate import TAIL, Uncertainty
from simstudy.measures.moments import Moment
from simstudy.measures.sample import Sample
from simstudy.measures.sums import hits_of, squares_between
from simstudy.primitives.subset import holds_nan


@dataclass(frozen=True, eq=False)
class Share:
    """The proportion of usable replicates that are hits.

    Attributes
    ----------
    drift
        Further influence terms, where what counts as a hit was itself estimated.
    """

    value: Floats
    used: Floats
    sample: Sample
    condition: Bools | Span
    drift: Moment | None = None

    @property
    def hits(self) -> Bools:
        return self.condition.computed() if isinstance(self.condition, Span) else self.condition

    def influence(self) -> Floats:
        terms = np.subtract(self.hits, self.value, order="C")
        if self.drift is not None:
            terms += self.drift.influence()
        return self.sample.cleared(terms)

    def uncertainty(self) -> Uncertainty:
        found = _binomial(self.value, self.used, self.sample.cells.proportion_interval)
        if (drift := self.drift) is None:
            return found
        lines = drift.centre, drift.slope, self.value, -1.0
        others = self.sample.others(drift.gap.values)
        squares = squares_between(drift.gap, Gap(self.hits.astype(np.float64)), others, lines)
        return found._replace(mcse=np.sqrt(squares) / np.where(self.used > 1, self.used, np.nan))


def share_of(sample: Sample, hits: Bools | Span) -> Share:
    if isinstance(hits, Span) and _is_self_contained(sample, hits):
        used, count = hits_of(hits)
        used = shared(used)
        return Share(count / used, used, sample, hits)
    flags = hits.computed() if isinstance(hits, Span) else hits
    return Share(sample.share(flags), shared(sample.used), sample, flags)


def _is_self_contained(sample: Sample, span: Span) -> bool:
    """Whether the span's two arrays and two columns are all that counting needs."""
    plain = not sample.exact and span.bottom.shape[1] == span.top.shape[1] == 1
    return plain and sample.others(span.low, span.high, span.bottom, span.top) is None


def _binomial(share: Floats, used: Floats, interval: str) -> Uncertainty:
    counts, trials = np.rint(share * used), used.max(initial=0)
    if len(used) == 1 and 0 < trials < len(share) / 2 - 1 and not holds_nan(counts):
        # There are far more cells than shares that can occur.
        possible = _binomial(np.arange(trials + 1)[:, np.newaxis] / trials, used, interval)
        places = counts.astype(np.int64)
        return Uncertainty(*(column.take(places) for column in possible))
    mcse = np.sqrt(share * (1 - share) / np.where(used > 1, used, np.nan))
    return Uncertainty(mcse, *proportion_limits(counts, used, interval, TAIL))
