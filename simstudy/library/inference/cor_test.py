"""Tests of no correlation."""

import math

import numpy as np
import scipy
from numpy.polynomial.polynomial import polyval

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.parameters import Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.core.values import Lazy
from simstudy.library.statistics.correlation import Concordance, Method, concordance, pearson
from simstudy.library.tails.null_tables import Tables, p_from_tails, symmetric_tails, tail_beyond
from simstudy.library.tails.student import t_p_value
from simstudy.primitives.ranks import rounded_ranks
from simstudy.primitives.subset import complete

_MOST_SPEARMAN_EXACT = 9
_MOST_SPEARMAN_SERIES = 1290
_MOST_KENDALL_EXACT = 49
_REVERSED: dict[Alternative, Alternative] = {"less": "greater", "greater": "less"}


@register("test", "cor_test(x, y)")
def cor_test(
    x: Vector,
    y: Vector,
    method: Method = "pearson",
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Result:
    """The test that two variables are uncorrelated. The estimate is the correlation.

    `"pearson"` gives the t test and, from four pairs, Fisher's interval. The two rest on
    different approximations, so they can disagree about a correlation near the limit.

    `"spearman"` has the statistic S, which falls as the correlation rises. Its p-value is exact up
    to 9 pairs, from Best and Roberts's series up to 1290, and beyond that or with ties from t.

    `"kendall"` is exact below 50 pairs without ties, and its statistic then counts the concordant
    pairs. Otherwise the statistic is normal.

    Incomplete pairs are dropped. A constant variable is a failure.
    """
    x, y = complete([x, y], context)
    context.fail(x.sizes < (3 if method == "pearson" else 2), "not enough observations")
    if method == "pearson":
        result = _pearson_test(x, y, alternative, context.confidence)
    else:
        result = (_spearman_test if method == "spearman" else _kendall_test)(x, y, alternative)
    reason = "is constant or holds an infinite value" if method == "pearson" else "is constant"
    context.fail(np.isnan(result["estimate"]), f"a variable {reason}")
    return result


def _t_statistic(r: Floats, df: Floats) -> Floats:
    return r * np.sqrt(df / ((1 - r) * (1 + r)))


def _pearson_test(x: Batch, y: Batch, alternative: Alternative, confidence: float) -> Result:
    r, df = pearson(x, y), x.sizes.astype(np.float64) - 2
    statistic = Lazy(lambda: _t_statistic(r, df))

    def limit(side: int, is_open: bool) -> Floats:
        margin = -scipy.special.ndtri(tail_beyond(confidence, alternative)) / np.sqrt(df - 1)
        return np.where(df > 1, side if is_open else np.tanh(np.arctanh(r) + side * margin), np.nan)

    return Result.of(
        estimate=r,
        lower=lambda: limit(-1, alternative == "less"),
        upper=lambda: limit(1, alternative == "greater"),
        statistic=statistic,
        df=df,
        p_value=lambda: t_p_value(statistic(), df, alternative),
        extreme="absolute" if alternative == "two-sided" else alternative,
        null=np.zeros(1),
    )


def _spearman_test(x: Batch, y: Batch, alternative: Alternative) -> Result:
    first, second, n = rounded_ranks(x), rounded_ranks(y), x.sizes.astype(np.float64)
    rho = pearson(first.values, second.values)
    untied = first.ties + second.ties == 0
    distance = (n * n * n - n) * (1 - rho) / 6
    distance = np.where(untied, np.rint(distance), distance)

    def p_value() -> Floats:
        values = np.empty(len(n))
        small = untied & (n >= 2) & (n <= _MOST_SPEARMAN_SERIES)
        exact = small & (n <= _MOST_SPEARMAN_EXACT)
        if exact.any():
            sizes, halves = x.sizes[exact], (distance[exact] / 2).astype(np.int64)
            tails = symmetric_tails(_SPEARMAN_TABLES, sizes, halves, (sizes**3 - sizes) // 6)
            values[exact] = p_from_tails(tails[1], tails[0], alternative)
        if (rows := small & ~exact).any():
            values[rows] = _spearman_series(distance[rows], n[rows], alternative)
        if (rows := ~small).any():
            values[rows] = t_p_value(_t_statistic(rho, n - 2)[rows], n[rows] - 2, alternative)
        return values

    extreme = _REVERSED.get(alternative, alternative)
    return Result.of(
        estimate=rho, statistic=distance, p_value=p_value, extreme=extreme, null=np.zeros(1)
    )


def _spearman_series(distance: Floats, n: Floats, alternative: Alternative) -> Floats:
    """The Edgeworth series of Best and Roberts (1975), for the chance of so large an S."""
    most, b = (n * n * n - n) / 3, 1 / n
    if alternative != "less":  # S is symmetric
        mirrored = most - distance
        distance = mirrored if alternative == "greater" else np.maximum(distance, mirrored)
    z = (2 * (distance - 1) / most - 1) * np.sqrt(n - 1)
    square = z * z
    terms = [
        0.2274 + b * (0.2531 + 0.1745 * b),
        -0.0758 + b * (0.1033 + 0.3932 * b),
        -b * (0.0879 + 0.0151 * b),
        b * (0.0072 - 0.0831 * b),
        0.0131 * b * b,
        -0.00046 * b * b,
    ]
    series = z * b * polyval(square, np.array(terms), tensor=False)
    tail = np.where(distance > 0, scipy.special.ndtr(-z) + series * np.exp(-square / 2), 1.0)
    return p_from_tails(tail, tail, alternative)


def _spearman_table(n: int) -> Floats:
    """The cumulative distribution of S / 2, by giving out the ranks one place at a time."""
    ways = np.zeros((1 << n, (n**3 - n) // 3 + 1))  # by the set of ranks given, and S so far
    ways[0, 0] = 1
    for given in range(1 << n):
        for rank in range(n):
            if not given >> rank & 1:
                step = (rank - given.bit_count()) ** 2
                ways[given | 1 << rank, step:] += ways[given, : ways.shape[1] - step]
    return np.cumsum(ways[-1, ::2]) / math.factorial(n)


def _kendall_test(x: Batch, y: Batch, alternative: Alternative) -> Result:
    pairs, sizes = concordance(x, y), x.sizes
    most = sizes * (sizes - 1) // 2
    untied = (pairs.untied_x == most) & (pairs.untied_y == most)
    exact = untied & (sizes <= _MOST_KENDALL_EXACT)
    z = pairs.score / np.sqrt(
        _kendall_variance(pairs, sizes, rounded_ranks(x).ties, rounded_ranks(y).ties)
    )
    statistic = np.where(exact, (pairs.score + most) / 2, z)

    def p_value() -> Floats:
        values = np.empty(len(z))
        if exact.any():
            found = statistic[exact].astype(np.int64)
            tails = symmetric_tails(_KENDALL_TABLES, sizes[exact], found, most[exact])
            values[exact] = p_from_tails(*tails, alternative)
        values[~exact] = p_from_tails(
            scipy.special.ndtr(z[~exact]), scipy.special.ndtr(-z[~exact]), alternative
        )
        return values

    return Result.of(
        estimate=pairs.tau,
        statistic=statistic,
        p_value=p_value,
        extreme=alternative,
        null=np.zeros(1),
    )


def _kendall_variance(pairs: Concordance, sizes: Ints, ties_x: Floats, ties_y: Floats) -> Floats:
    """The variance of the score, from the ordered pairs and triples that are not all tied."""
    n = sizes.astype(np.float64)
    twos, threes = n * (n - 1), n * (n - 1) * (n - 2)
    triples_x = threes - ties_x + 3 * (twos - 2 * pairs.untied_x)
    triples_y = threes - ties_y + 3 * (twos - 2 * pairs.untied_y)
    return triples_x * triples_y / (9 * threes) + 2 * pairs.untied_x * pairs.untied_y / twos


def _kendall_table(n: int) -> Floats:
    """The cumulative distribution of the concordant pairs, a sum of uniform counts."""
    chances = np.ones(1)
    for size in range(2, n + 1):
        chances = np.convolve(chances, np.full(size, 1 / size))
    return np.cumsum(chances)


_SPEARMAN_TABLES = Tables(_spearman_table)
_KENDALL_TABLES = Tables(_kendall_table)
