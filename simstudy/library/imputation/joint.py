"""Pooling a Wald test of several coefficients: D1 of Li, Raghunathan and Rubin (1991)."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.result import Result
from simstudy.library.models.joint import given_first
from simstudy.library.tails.chi_square_and_f import chi_square_tail, f_tail


def pooled_test(tests: Result, positions: Batch, context: Context) -> Result:
    """For each row, combine the tests in the rows `positions`, by the `basis` of `joint_test`."""
    places, m = np.nan_to_num(positions.data).astype(np.int64), positions.sizes
    listed = np.arange(places.shape[1]) < m[:, np.newaxis]

    def mean(values: Floats) -> Floats:
        """Over the analyses. A running sum, unlike `sum`, has the same order in any batch."""
        return np.asarray((np.where(listed.T, values.T, 0).cumsum(axis=-2)[..., -1, :] / m).T)

    gaps, covariance, counts, dfs = (
        tests.basis[name].take(places, axis=0, mode="clip")
        for name in ("gaps", "covariance", "count", "df")
    )
    k = counts[:, 0]
    context.fail(mean(counts) != k, "the analyses differ in how many coefficients they test")
    centre = mean(gaps)[:, np.newaxis]
    squares = _quadratic_forms(np.hstack([centre, gaps - centre]), mean(covariance), k)
    increase = (m + 1) / (m - 1) * mean(squares[:, 1:]) / k  # of the variance, on average
    statistic, df = squares[:, 0] / (k * (1 + increase)), _df(increase, k, m, mean(dfs))
    p_value = np.where(np.isinf(df), chi_square_tail(k * statistic, k), f_tail(statistic, k, df))
    return Result.of(statistic=statistic, df=df, df_numerator=k, p_value=p_value, extreme="greater")


def _quadratic_forms(vectors: Floats, covariance: Floats, count: Floats) -> Floats:
    """v' C^-1 v over the first `count` places of each of a row's vectors."""
    squares = np.zeros(vectors.shape[:2])
    for place in range(vectors.shape[2]):
        own = vectors[..., 0] ** 2 / covariance[:, :1, 0]
        squares += np.where(place < count[:, np.newaxis], own, 0)
        vectors, covariance = given_first(vectors, covariance)
    return squares


def _df(r: Floats, k: Floats, m: Ints, complete: Floats) -> Floats:
    """Reiter's (2007) degrees of freedom, which are those of Li et al. if `complete` is infinite.

    Where his expansion does not exist, theirs are bounded as Barnard and Rubin bound a t test's.
    """
    t, observed = k * (m - 1), (1 - 2 / (complete + 3)) * complete
    large = np.where(
        t > 4, 4 + (t - 4) * (1 + (1 - 2 / t) / r) ** 2, t * (1 + 1 / k) * (1 + 1 / r) ** 2 / 2
    )
    a = r * t / (t - 2)
    b, c = observed - 2 * (1 + a), observed - 4 * (1 + a)
    second_order = (
        b / ((1 + a) ** 2 * c)
        + 8 * b / ((1 + a) * c**2)
        + 4 / ((1 + a) * c)
        + 4 / (c * b)
        + 16 * b / c**3
        + 8 / c**2
    )
    small = 4 + 1 / (1 / c + a**2 * second_order / (t - 4))
    exists = (t > 4) & (c > 0) & np.isfinite(complete)
    return np.where(exists, small, 1 / (1 / large + (1 + r) / observed))
