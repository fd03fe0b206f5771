"""The difference in a measure between two sets of cells, and the evidence that it is real.

Replicates with the same number are paired. That is valid whether or not they share their random
numbers, and where nothing has changed the pairs' differences are symmetric, however skewed the
measure is.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.measures import evidence
from simstudy.measures.bootstrapped import RESAMPLES, Bootstrapped
from simstudy.measures.evidence import ROUNDING, Figure
from simstudy.measures.measure import Measure
from simstudy.measures.moments import Moment, Ratio
from simstudy.measures.quantiles import Quantile
from simstudy.measures.shares import Share
from simstudy.store.terms import InfluenceTerms, Replicates, df_of, row_dots, skewness_of

_BEYOND_CHANCE = 6.0  # standard errors of a correlation


class Difference(NamedTuple):
    """For each cell. `paired` tells where the replicates of the two sides visibly move together."""

    a: Floats
    b: Floats
    difference: Floats
    mcse: Floats
    p_value: Floats
    paired: Bools


@np.errstate(all="ignore")
def difference_of(measure: Measure, first: Replicates, second: Replicates) -> Difference:
    a, b = first.terms(measure), second.terms(measure)
    gap, mcse = _gap(a, b)
    width = min(first.width, second.width)
    overlap = first.present[:, :width] & second.present[:, :width]
    unequal = 2 * overlap.sum(1) < first.present.sum(1) + second.present.sum(1)
    if a.sample.exact or b.sample.exact:
        p_value = _unpaired_p_value(a, b, mcse)
    elif unequal.any():
        both = first.terms(measure, overlap), second.terms(measure, overlap)
        p_value = _either(both, np.where(unequal, _unpaired_p_value(a, b, mcse), np.nan))
    else:
        p_value = _paired_p_value(a, b)
    p_value = np.where(np.isfinite(gap), p_value, _lost_p_value(a, b))
    p_value[abs(gap) <= np.maximum(a.resolution, b.resolution)] = 1.0
    return Difference(a.value, b.value, gap, mcse, p_value, _moves_together(a, b, width))


def _gap(a: InfluenceTerms, b: InfluenceTerms) -> tuple[Floats, Floats]:
    """B minus A, which is 0 if only arithmetic made it, and its SE."""
    parts = _minus(b.parts, a.parts)
    mcse = np.sqrt(row_dots(parts, parts))
    long = max(a.parts, b.parts, key=lambda own: own.shape[1])
    alone = np.sqrt(row_dots(long, long))
    gap = np.where(a.value == b.value, 0.0, b.value - a.value)
    size = np.fmax(np.minimum(abs(a.value), abs(b.value)), alone * np.sqrt(long.shape[1]))
    noise = ROUNDING * np.fmax(size, a.height)
    gap[np.isfinite(gap) & (abs(gap) <= noise)] = 0.0
    mcse[mcse * np.sqrt(long.shape[1]) <= noise] = 0.0
    if isinstance(a.estimate, Quantile):
        # A quantile moves by up to a replicate's part without any replicate changing sides.
        mcse = np.maximum(mcse, np.minimum(abs(gap), abs(long).max(axis=1)))
    return gap, mcse


def _minus(second: Floats, first: Floats) -> Floats:
    """The difference of two sides' parts. A replicate that one side lacks adds nothing there."""
    if second.shape == first.shape:
        return second - first
    parts = np.zeros((len(first), max(first.shape[1], second.shape[1])))
    parts[:, : second.shape[1]] = second
    parts[:, : first.shape[1]] -= first
    return parts


def _paired_p_value(a: InfluenceTerms, b: InfluenceTerms) -> Floats:
    if (hits := _hits(a, b)) is None:
        return _smooth_p_value(a, b)
    lost, gained = (1.0 * (x & ~y).sum(axis=1) for x, y in (hits, hits[::-1]))
    p_value = evidence.binomial_p_value(gained, lost + gained, 0.5)
    if (uneven := (a.usable != b.usable).any(axis=1)).any():
        sides = (hits[0][uneven], a.usable[uneven]), (hits[1][uneven], b.usable[uneven])
        p_value[uneven] = _score_p_value(*sides)
    return p_value


def _smooth_p_value(a: InfluenceTerms, b: InfluenceTerms) -> Floats:
    """The paired t test, which holds for a mean of symmetric pairs however heavy their tails.

    A root is tested as its square, which is a mean, and a ratio as its logarithm. Any function of
    several means can make much of one outlier, so it gets only the degrees of freedom that its
    fourth moment warrants.
    """
    count = np.minimum(a.count, b.count)
    if isinstance(a.estimate, Moment) and a.estimate.is_root:
        gap, parts = b.value**2 - a.value**2, b.parts * (2 * b.estimate.value)
        parts -= a.parts * (2 * a.estimate.value)
    elif isinstance(a.estimate, Ratio):
        positive = np.fmin(a.value, b.value) > -1  # or else there is no logarithm
        first, second = (np.where(positive, side.value + 1, 1.0) for side in (a, b))
        gap = np.where(positive, np.log(second / first), b.value - a.value)
        parts = b.parts / second[:, np.newaxis] - a.parts / first[:, np.newaxis]
    else:
        gap, parts = b.value - a.value, b.parts - a.parts
    se = np.sqrt(row_dots(parts, parts))
    df = count - 1
    if isinstance(a.estimate, Bootstrapped):
        df = np.fmin(df, RESAMPLES - 1)
    elif isinstance(a.estimate, Ratio):
        df = np.fmin(df_of(parts, se, count), a.df_of_sides() + b.df_of_sides())
    return evidence.skewed_t_p_value(gap, se, df, -np.sign(gap) * skewness_of(parts, se) / 3)


def _score_p_value(a: tuple[Bools, Bools], b: tuple[Bools, Bools]) -> Floats:
    """Compare hits among different usable replicates, with the variance that equal rates imply."""
    hits, counts = ([side[i].sum(axis=1, keepdims=True) for side in (a, b)] for i in (0, 1))
    pooled = (hits[0] + hits[1]) / (counts[0] + counts[1])
    parts = (b[0] - pooled) * b[1] / counts[1] - (a[0] - pooled) * a[1] / counts[0]
    # Without the room of half a hit on each side, a handful of hits would look conclusive.
    gap = np.maximum(abs(parts.sum(axis=1)) - (0.5 / counts[0] + 0.5 / counts[1])[:, 0], 0)
    fewer = np.minimum(*counts)[:, 0] * 1.0
    share = pooled[:, 0]
    variance = row_dots(parts, parts)
    lopsided = abs(counts[0] - counts[1])[:, 0] > 0.1 * fewer
    p_value = evidence.normal_p_value(gap, np.sqrt(variance))
    if lopsided.any():
        # The smaller side's rare hits then have a long tail, which only an exact test respects.
        rates = [(hits[i] / counts[i])[:, 0] for i in (0, 1)]
        exact = evidence.shares_p_value(rates[0], counts[0][:, 0], rates[1], counts[1][:, 0])
        p_value = np.where(lopsided & (share > 0), np.maximum(p_value, exact), p_value)
    return p_value


def _either(overlap: tuple[InfluenceTerms, InfluenceTerms], whole: Floats) -> Floats:
    """Look both at the pairs and at all replicates, paying for the second look.

    Pairs that are the same show that only the number of replicates differs.
    """
    gap, mcse = _gap(*overlap)
    pairs = np.where(gap == 0, 1.0, _paired_p_value(*overlap))
    looks = 2.0 - np.isnan(pairs) - np.isnan(whole)
    return np.where((gap == 0) & (mcse == 0), 1.0, np.minimum(1, looks * np.fmin(pairs, whole)))


def _unpaired_p_value(a: InfluenceTerms, b: InfluenceTerms, mcse: Floats) -> Floats:
    if (hits := _hits(a, b)) is not None:
        first, second = (t.sample.share(h)[:, 0] for t, h in zip((a, b), hits, strict=True))
        p_value = evidence.shares_p_value(first, a.count, second, b.count)
    else:
        figures = a.figure(), b.figure()
        p_value = np.where(a.count >= b.count, _against(*figures), _against(*figures[::-1]))
    # Pairs that move against each other make the error larger than that of independent runs.
    return np.fmax(p_value, evidence.normal_p_value(b.value - a.value, mcse))


def _against(larger: Figure, smaller: Figure) -> Floats:
    """A small sample that misses a long tail understates its SE, so it borrows the other's."""
    borrowed = replace(smaller, spread=np.maximum(larger.spread, smaller.spread))
    df = np.where(smaller.spread > larger.spread, np.minimum(larger.df, smaller.df), larger.df)
    gap = smaller.value - larger.value
    return evidence.gap_p_value(gap, replace(larger, df=df), borrowed.mcse, False)


def _hits(a: InfluenceTerms, b: InfluenceTerms) -> tuple[Bools, Bools] | None:
    """What a proportion counts. For a quantile, as in Mood's test, the values below a midpoint."""
    first, second = a.estimate, b.estimate
    if isinstance(first, Share) and isinstance(second, Share):
        return first.hits & a.usable, second.hits & b.usable
    if isinstance(first, Quantile) and isinstance(second, Quantile):
        middle = (first.value + second.value) / 2
        below_a, below_b = (side.values <= middle for side in (first, second))
        return below_a & a.usable, below_b & b.usable
    return None


def _lost_p_value(a: InfluenceTerms, b: InfluenceTerms) -> Floats:
    """A value that only one side has as a number has changed, unless by a few failures."""
    used = [terms.sample.used[:, 0] for terms in (a, b)]
    by_failures = evidence.binomial_p_value(used[0], used[0] + used[1], 0.5)
    sampled = np.isfinite(a.count + b.count) & (np.minimum(*used) < 3)
    p_value = np.where(sampled, by_failures, 0.0)
    return np.where(np.isnan(a.value) & np.isnan(b.value), np.nan, p_value)


def _moves_together(a: InfluenceTerms, b: InfluenceTerms, width: int) -> Bools:
    if a.sample.exact or b.sample.exact:
        return np.zeros(len(a.value), bool)
    first, second = a.parts[:, :width], b.parts[:, :width]
    scale = np.sqrt(row_dots(first, first) * row_dots(second, second))
    correlation = row_dots(first, second) / scale
    terms = min(width, RESAMPLES) if isinstance(a.estimate, Bootstrapped) else width
    return np.asarray(abs(correlation) > min(0.99, _BEYOND_CHANCE / np.sqrt(terms)))
