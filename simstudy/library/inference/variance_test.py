"""The F test of two variances."""

from typing import Annotated

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.parameters import FINITE, POSITIVE, Number, Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.library.inference.t_tests import present_moments
from simstudy.library.tails.chi_square_and_f import f_tail
from simstudy.library.tails.null_tables import p_from_tails, per_distinct, tail_beyond


@register("test", "variance_test(x, y)")
def variance_test(
    x: Vector,
    y: Vector,
    ratio: Annotated[Number, POSITIVE, FINITE] | float = 1,
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Result:
    """The F test and interval for the variance of `x` over that of `y`, for normal data.

    `ratio` is the value under the null hypothesis. `df_numerator` belongs to `x` and `df` to `y`.
    Missing values are dropped.
    """
    first, second = (present_moments(sample, 0, context) for sample in (x, y))
    above, below = first.count - 1, second.count - 1
    estimate = first.variance / second.variance
    context.fail(np.minimum(above, below) < 1, "not enough observations")
    context.fail(~np.isfinite(first.squares + second.squares), "the data hold an infinite value")
    context.fail(np.isnan(estimate), "both samples are constant")
    statistic, tail = estimate / ratio, tail_beyond(context.confidence, alternative)

    def limit(p: float, bound: float, is_open: bool) -> Floats:
        if is_open:
            return np.full(len(estimate), bound)
        return estimate / per_distinct(
            lambda m, n: np.asarray(scipy.special.fdtri(m, n, p)), above, below
        )

    return Result.of(
        estimate=estimate,
        lower=lambda: limit(1 - tail, 0.0, alternative == "less"),
        upper=lambda: limit(tail, np.inf, alternative == "greater"),
        statistic=statistic,
        df=below,
        df_numerator=above,
        p_value=lambda: _p_value(statistic, above, below, alternative),
        extreme=alternative,
        null=np.atleast_1d(np.asarray(ratio, np.float64)),
    )


def _p_value(f: Floats, above: Floats, below: Floats, alternative: Alternative) -> Floats:
    """Compute only the tail that points away from 1, since it alone can be tiny."""
    high = f > 1
    far = f_tail(np.maximum(f, 1 / f), np.where(high, above, below), np.where(high, below, above))
    return p_from_tails(np.where(high, 1 - far, far), np.where(high, far, 1 - far), alternative)
