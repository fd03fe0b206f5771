"""Wilcoxon's rank sum and signed rank tests, with the estimate of Hodges and Lehmann."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import scipy

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import FINITE, Number, Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.core.values import Lazy
from simstudy.library.inference import rank_sums
from simstudy.library.tails.null_tables import Tables, p_from_tails, symmetric_tails, tail_beyond
from simstudy.primitives.pair_sums import PairSums
from simstudy.primitives.rounding import differences
from simstudy.primitives.sorting import sorted_rows
from simstudy.primitives.subset import complete

_EXACT_BELOW = 50
_ROUNDING = 10 * float(np.finfo(float).eps)


@register("test", "wilcoxon_test(x, y)")
def wilcoxon_test(
    x: Vector,
    y: Vector | None = None,
    mu: Annotated[Number, FINITE] | float = 0,
    paired: bool = False,
    alternative: Alternative = "two-sided",
    exact: bool | None = None,
    correct: bool = True,
    *,
    context: Context,
) -> Result:
    """The rank sum (Mann-Whitney) test of two samples, or the signed rank test of one or of pairs.

    `mu` is the shift or centre under the null hypothesis. The statistic is R's W or V. With fewer
    than 50 values in each sample the p-value is exact, given any ties, and values equal to `mu`
    take up ranks but have no sign. Otherwise it is normal, those values are dropped, and `correct`
    adds the continuity correction. `exact` forces the choice, for up to 500 values.

    The estimate is the median of the pairwise differences, or of the pairwise averages of one
    sample. The interval holds the values of `mu` that the test does not reject, so it is infinite
    in a tiny sample. Values that differ by rounding alone are tied, and missing ones are dropped.
    """
    if paired and y is None:
        raise InputError("paired=True needs a second sample, y")
    values, errors = differences(x, y if paired else None, context)
    given = [values] if paired or y is None else [x, y]
    samples = [sorted_rows(complete([sample], context)[0]) for sample in given]
    shifts = np.full(x.rows, mu, np.float64)
    context.fail(np.isnan(shifts), "mu is missing")
    ranking = _Ranking(samples[0], samples[-1], len(samples) == 1, np.nan_to_num(shifts), errors)
    test = _Test(ranking, _exact_rows(ranking, exact, context), alternative, correct)
    context.fail(~test.exact & ~(ranking.variance > 0), "all values are tied")
    tail = tail_beyond(context.confidence, alternative)
    return Result(
        {
            "estimate": Lazy(lambda: ranking.pairs.median()),
            "lower": Lazy(lambda: test.limit(tail, upper=False)),
            "upper": Lazy(lambda: test.limit(tail, upper=True)),
            "statistic": ranking.statistic(test.exact),
            "p_value": Lazy(test.p_value),
        },
        alternative,
        shifts,
    )


@dataclass(frozen=True, eq=False)
class _Ranking:
    """Sorted samples, ranked once `x` is shifted. If `signed`, `y` is `x`.

    `errors` holds each row's largest rounding error, where the values are differences.
    """

    x: Batch
    y: Batch
    signed: bool
    shifts: Floats
    errors: Floats

    def moved(self, rows: Ints, shifts: Floats) -> "_Ranking":
        """Some of the rows, at other shifts."""
        return _Ranking(
            self.x.take(rows), self.y.take(rows), self.signed, shifts, self.errors[rows]
        )

    @cached_property
    def _tally(self) -> Floats:
        return rank_sums.tally(self.x, self.y, self.shifts, self.errors, self.signed)

    @cached_property
    def pairs(self) -> PairSums:
        return PairSums.averages(self.x) if self.signed else PairSums.differences(self.x, self.y)

    @property
    def _zeros(self) -> Floats:
        return np.asarray((self.x.sizes - self._tally[0] - self._tally[1]) * self.signed)

    @property
    def tied(self) -> Bools:
        return np.asarray(self._tally[3] + self._zeros > 0)

    def statistic(self, zeros_ranked: Bools | bool = False) -> Floats:
        m, _, wins, _ = self._tally
        own = m * ((m + 1) / 2 + self._zeros * zeros_ranked) if self.signed else 0
        return np.asarray(wins + own)

    @property
    def mean(self) -> Floats:
        m, n, _, _ = self._tally
        return np.asarray((m + n) * (m + n + 1) / 4 if self.signed else m * n / 2)

    @cached_property
    def variance(self) -> Floats:
        m, n, _, ties = self._tally
        return _variance(m, n, ties, self.signed)

    def untied_tables(self, rows: Bools) -> tuple[Tables, Ints]:
        if self.signed:
            return rank_sums.SIGNED_RANK_TABLES, self.x.sizes[rows]
        return rank_sums.RANK_SUM_TABLES, rank_sums.size_key(self.x.sizes, self.y.sizes)[rows]

    def tied_tails(self) -> Floats:
        return rank_sums.tied_tails(self.x, self.y, self.shifts, self.errors, self.signed)


def _exact_rows(ranking: _Ranking, exact: bool | None, context: Context) -> Bools:
    m, n = ranking.x.sizes, ranking.y.sizes
    filled = np.minimum(m, n) > 0
    context.fail(~filled, "not enough observations")
    if not exact:
        return filled & (np.maximum(m, n) < _EXACT_BELOW) & (exact is None)
    too_many = (m if ranking.signed else m + n) > rank_sums.MOST_EXACT
    context.fail(too_many, f"an exact test takes at most {rank_sums.MOST_EXACT} values")
    return filled & ~too_many


@dataclass(frozen=True, eq=False)
class _Test:
    ranking: _Ranking
    exact: Bools
    alternative: Alternative
    correct: bool

    def p_value(self) -> Floats:
        ranking, tails = self.ranking, np.empty((2, len(self.exact)))
        statistic, tied = ranking.statistic(), ranking.tied
        if (rows := ~self.exact).any():
            excess, sd = (statistic - ranking.mean)[rows], np.sqrt(ranking.variance[rows])
            tails[0, rows] = scipy.special.ndtr((self.correct / 2 + excess) / sd)
            tails[1, rows] = scipy.special.ndtr((self.correct / 2 - excess) / sd)
        if (rows := self.exact & ~tied).any():
            found, most = statistic[rows].astype(np.int64), 2 * ranking.mean[rows]
            tails[0, rows], tails[1, rows] = symmetric_tails(
                *ranking.untied_tables(rows), found, most.astype(np.int64)
            )
        if len(places := np.flatnonzero(self.exact & tied)):
            tails[:, places] = ranking.moved(places, ranking.shifts[places]).tied_tails()
        return p_from_tails(tails[0], tails[1], self.alternative)

    def limit(self, tail: float, upper: bool) -> Floats:
        """The most extreme pairwise value at which the one-sided test does not reject."""
        ranking, pairs = self.ranking, self.ranking.pairs
        if self.alternative == ("greater" if upper else "less"):
            return np.full(len(self.exact), np.inf if upper else -np.inf)
        depth = np.zeros(len(self.exact), np.int64)
        if not self.exact.all():
            depth = np.where(self.exact, 0, self._normal_depth(tail))
        if (rows := self.exact).any():  # ties do not change whether there is a limit
            depth[rows] = _exact_depth(*ranking.untied_tables(rows), pairs.count[rows], tail)
        limits = pairs.smallest(pairs.count + 1 - depth if upper else depth)
        if len(places := np.flatnonzero(self.exact & ranking.tied & np.isfinite(limits))):
            limits[places] = _tied_limit(ranking.moved(places, limits[places]), tail, upper)
        return limits

    def _normal_depth(self, tail: float) -> Ints:
        """The rank of the limit among the pairs. Between them, ties lie within the samples."""
        ranking, count = self.ranking, self.ranking.pairs.count
        ties = rank_sums.own_ties(ranking.x.data, ranking.x.sizes, ranking.errors)
        m, n = ranking.x.sizes.astype(np.float64), ranking.y.sizes.astype(np.float64)
        if not ranking.signed:
            ties += rank_sums.own_ties(ranking.y.data, ranking.y.sizes, ranking.errors)
        sd = np.sqrt(_variance(m, 0 * n if ranking.signed else n, ties, ranking.signed))
        depth = np.ceil(count / 2 - self.correct / 2 + scipy.special.ndtri(tail) * sd)
        return np.asarray(np.clip(np.nan_to_num(depth), 0, count), np.int64)


def _variance(m: Floats, n: Floats, ties: Floats, signed: bool) -> Floats:
    size = m + n
    if signed:
        return size * (size + 1) * (2 * size + 1) / 24 - ties / 48
    return m * n * (size * size * size - size - ties) / (12 * size * (size - 1))


def _exact_depth(tables: Tables, keys: Ints, most: Ints, tail: float) -> Ints:
    """How many of the statistic's lowest values have, together, a chance of at most `tail`."""
    values, starts = tables.find(keys)
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    spans = zip(starts[firsts].tolist(), (starts + most)[firsts].tolist(), strict=True)
    depths = [values[start:stop].searchsorted(tail + _ROUNDING, "right") for start, stop in spans]
    return np.array(depths)[codes]


def _tied_limit(ranking: _Ranking, tail: float, upper: bool) -> Floats:
    """Bisect the pairwise values, since the null distribution changes with the shift."""

    def accepted(rows: Ints, shifts: Floats) -> Bools:
        at_most, at_least = ranking.moved(rows, shifts).tied_tails()
        return np.asarray((at_most if upper else at_least) > tail + _ROUNDING)

    pairs = ranking.pairs
    low, high = pairs.smallest(np.ones_like(pairs.count)), pairs.smallest(pairs.count)
    while len(rows := np.flatnonzero(low < high)):
        middle = low[rows] / 2 + high[rows] / 2
        below, above = pairs.take(rows).around(np.where(middle < high[rows], middle, low[rows]))
        rises = accepted(rows, below / 2 + above / 2) == upper
        low[rows[rises]], high[rows[~rises]] = above[rises], below[~rises]
    return low
