"""The Wald test of several coefficients at once."""

from collections.abc import Sequence

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.result import Result
from simstudy.methods.models.algebra import RANK_TOLERANCE, row_products, sum_of_squares, transposed
from simstudy.methods.models.estimates import Estimates
from simstudy.methods.one_way import chi_square_result


def joint_test(
    estimates: Estimates, terms: Sequence[str], null: Floats, context: Context
) -> Result:
    """An F test where the terms have t distributions, and else a chi-square test."""
    columns = [estimates.terms.index(term) for term in terms]
    gaps = estimates.coef[:, columns] - null
    rest = np.ascontiguousarray(estimates.covariance_root()[:, columns])
    lengths, statistic = np.sqrt(sum_of_squares(rest, 2)), np.zeros(1)
    for k in range(len(columns)):  # Gram and Schmidt's method on the root spares squaring it
        length = np.sqrt(sum_of_squares(rest[:, k], 1))[:, np.newaxis]
        singular = length[:, 0] <= RANK_TOLERANCE * lengths[:, k]
        context.fail(singular, "the covariance of the terms is singular, as with too few clusters")
        direction, score = (rest[:, k] / length)[:, np.newaxis], gaps[:, k : k + 1] / length
        shares = row_products(rest, transposed(direction))
        rest, gaps = rest - shares * direction, gaps - shares[..., 0] * score
        statistic = statistic + score[:, 0] ** 2
    count, df = np.array([float(len(columns))]), estimates.df
    if df is None:
        return chi_square_result(statistic, count)
    return Result.of(
        statistic=statistic / count,
        df=df,
        df_numerator=count,
        p_value=lambda: np.asarray(scipy.special.fdtrc(count, df, statistic / count), float),
        extreme="greater",
    )
