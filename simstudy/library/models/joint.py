"""The Wald test of several coefficients at once."""

import math
from collections.abc import Sequence

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.context import Context
from simstudy.core.result import Result
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel
from simstudy.library.inference.one_way import chi_square_result
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.estimates import Estimates
from simstudy.library.tails.chi_square_and_f import f_tail


def joint_test(
    estimates: Estimates, terms: Sequence[str], null: Floats, context: Context
) -> Result:
    """An F test where the terms have t distributions, and else a chi-square test."""
    columns = [estimates.terms.index(term) for term in terms]
    gaps = np.ascontiguousarray(estimates.coef.take(columns, axis=1) - null)
    cov_factor = estimates.require_cov_factor()
    statistic, singular = np.zeros(len(gaps)), np.zeros(len(gaps), bool)
    rest = np.empty((len(columns), cov_factor.shape[2]))
    _fill(cov_factor, np.array(columns), gaps, rest, statistic, singular)
    context.fail(singular, "the covariance of the terms is singular, as with too few clusters")
    count, df = np.array([float(len(columns))]), estimates.df
    if df is None:
        return chi_square_result(statistic, count)
    return Result.of(
        statistic=statistic / count,
        df=df,
        df_numerator=count,
        p_value=lambda: f_tail(statistic / count, count, df),
        extreme="greater",
    )


@in_place_kernel
def _fill(
    cov_factor: Floats,
    columns: Ints,
    gaps: Floats,
    rest: Floats,
    statistic: Floats,
    singular: Bools,
) -> None:
    """Wald's statistic, by Gram-Schmidt on the factor to avoid squaring it. Overwrites `gaps`."""
    keep_loops_plain()
    for row in range(len(gaps)):
        for i in range(len(columns)):
            whole = left = 0.0
            for j in range(rest.shape[1]):
                rest[i, j] = cov_factor[min(row, len(cov_factor) - 1), columns[i], j]
                whole += rest[i, j] ** 2
            for k in range(i):
                share = 0.0
                for j in range(rest.shape[1]):
                    share += rest[i, j] * rest[k, j]
                for j in range(rest.shape[1]):
                    rest[i, j] -= share * rest[k, j]
                gaps[row, i] -= share * gaps[row, k]
            for j in range(rest.shape[1]):
                left += rest[i, j] ** 2
            singular[row] |= left <= RANK_TOLERANCE**2 * whole
            scale = 1 / math.sqrt(left)
            for j in range(rest.shape[1]):
                rest[i, j] *= scale
            gaps[row, i] *= scale
            statistic[row] += gaps[row, i] ** 2
