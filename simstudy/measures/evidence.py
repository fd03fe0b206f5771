"""P-values for a gap between two Monte Carlo figures, made to hold far into the tail.

Adjusting for thousands of cells asks for levels near 1e-7, where a plain z test of a rare or a
skewed measure raises far too many alarms. Each test here is exact or errs towards silence.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, chdtrc, ndtr, ndtri, stdtr

from simstudy.core.arrays import Bools, Floats

#: The chance of any false alarm in one comparison, check or scoreboard.
LEVEL = 0.01
#: A relative gap that arithmetic alone can make.
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Figure:
    """A measure of many cells, with the shape of one replicate's part in it.

    Attributes
    ----------
    count
        The replicates used, or `inf` for an exact result.
    spread, skewness
        Those of one replicate, so that the SE is the spread over the root of the count.
    df
        How well the spread is known: few, where a few replicates make most of it.
    """

    value: Floats
    count: Floats
    spread: Floats
    skewness: Floats
    df: Floats

    @property
    def mcse(self) -> Floats:
        return np.where(np.isinf(self.count), 0.0, self.spread / np.sqrt(self.count))


def holm(p_values: Floats, level: float) -> Bools:
    """Which tests reject, with at most `level` for any false alarm. Missing ones do not count."""
    tested = np.flatnonzero(~np.isnan(p_values))
    order = tested[np.argsort(p_values[tested])]
    rejected = np.zeros(len(p_values), bool)
    rejected[order] = np.logical_and.accumulate(
        p_values[order] * np.arange(len(order), 0, -1) <= level
    )
    return rejected


def z_of(p_values: Floats) -> Floats:
    """The size of the normal deviate that has a two-sided p-value."""
    return np.asarray(abs(ndtri(p_values / 2)))


def skewed_t_p_value(gap: Floats, se: Floats, df: Floats, bend: Floats) -> Floats:
    """Test a statistic that skewness makes about T + bend * T**2, after Cornish and Fisher.

    A long tail gets more room, as much as a lognormal's would, but a short one gets no less.
    """
    size = abs(gap) / se
    straightened = np.where(bend > 0, np.log1p(2 * bend * size) / (2 * bend), size)
    return np.asarray(np.where(se == 0, gap == 0, 2 * stdtr(df, -straightened)))


def normal_p_value(gap: Floats, se: Floats) -> Floats:
    return np.where(se == 0, gap == 0, 2 * ndtr(-abs(gap) / se))


def binomial_p_value(hits: Floats, count: Floats, rate: Floats | float) -> Floats:
    """Twice the smaller tail. On discordant pairs with a rate of 1/2 it is McNemar's exact test."""
    at_least = np.where(hits > 0, betainc(hits, count - hits + 1, rate), 1.0)
    at_most = np.where(hits < count, betainc(count - hits, hits + 1, 1 - rate), 1.0)
    return np.asarray(np.minimum(1.0, 2 * np.minimum(at_least, at_most)))


def shares_p_value(first: Floats, first_count: Floats, second: Floats, count: Floats) -> Floats:
    """Fisher's test of two independent shares, or the binomial test where one count is `inf`."""
    from scipy.stats import hypergeom

    swap = np.isinf(first_count)
    share, other = np.where(swap, second, first), np.where(swap, first, second)
    size, other_size = np.where(swap, count, first_count), np.where(swap, first_count, count)
    hits = np.rint(share * size)
    p_values = np.where(
        np.isinf(size), abs(share - other) <= ROUNDING, binomial_p_value(hits, size, other)
    )
    known = ~np.isnan(share + other)
    both = np.isfinite(other_size) & known
    all_hits = hits + np.rint(other * other_size)
    table = [part[both] for part in (size + other_size, all_hits, size)]
    tail = np.minimum(hypergeom.cdf(hits[both], *table), hypergeom.sf(hits[both] - 1, *table))
    p_values[both] = np.minimum(1.0, 2 * tail)
    return np.where(known, p_values, np.nan)


def gap_p_value(gap: Floats, ours: Figure, their_se: Floats, own_se: Bools | bool) -> Floats:
    """Test an independent figure that lies `gap` above ours, allowing for skewness.

    A mean of few skewed replicates has a long tail on one side. Dividing by an SE from the same
    replicates moves that tail to the other side, so both get room where they gave their `own_se`.
    """
    se = np.hypot(ours.mcse, their_se)
    mine, theirs = (ours.mcse / se) ** 2, (their_se / se) ** 2
    skew = np.nan_to_num(ours.skewness * se / ours.spread)
    bend = np.where(
        own_se,
        abs(skew) * (theirs**2 + mine**2) / 3,
        np.sign(gap) * skew * ((theirs**2 - mine**2) / 6 + mine / 2),
    )
    # The samples that mislead are those that missed the tail, and they understate the skewness.
    return skewed_t_p_value(gap, se, np.where(own_se, ours.df / mine**2, ours.df), 2 * bend)


def squares_p_value(total: float, gram: Floats) -> float:
    """The chance of a sum of squared normals whose correlations have the eigenvalues of `gram`.

    Pearson's approximation matches three moments to a chi-square, which suits the upper tail.
    """
    mean, second, third = np.trace(gram), np.sum(gram**2), np.sum((gram @ gram) * gram)
    df = second**3 / third**2
    return float(chdtrc(df, max(0.0, (total - mean) * np.sqrt(df / second) + df)))
