"""The test and interval of any estimate with a standard error."""

import numpy as np

from simstudy.core.arrays import INFINITE, Floats
from simstudy.core.result import Alternative, Extreme, Result
from simstudy.core.values import Lazy
from simstudy.library.tails.student import normal_quantile, t_p_value, t_quantile

#: Fails data whose standard error is 0. A resample of that kind is kept, as the most extreme.
NO_SPREAD = "the data are essentially constant"


def t_result(
    estimate: Floats,
    se: Floats,
    df: Floats | float | None,
    null: Floats | float,
    alternative: Alternative,
    confidence: float,
) -> Result:
    """The test and interval of an estimate. Without `df` they are normal, with no such field."""
    freedom = INFINITE if df is None else np.atleast_1d(df)
    level = (1 + confidence) / 2 if alternative == "two-sided" else confidence
    margin = Lazy(
        lambda: (normal_quantile(level) if df is None else t_quantile(level, freedom)) * se
    )
    fields: dict[str, Floats | Lazy[Floats]] = {
        "estimate": estimate,
        "se": se,
        "lower": Lazy(lambda: _limit(estimate - margin(), -np.inf, alternative == "less")),
        "upper": Lazy(lambda: _limit(estimate + margin(), np.inf, alternative == "greater")),
        "statistic": Lazy(lambda: (estimate - null) / se),
        **({} if df is None else {"df": freedom}),
        "p_value": Lazy(lambda: t_p_value((estimate - null) / se, freedom, alternative)),
    }
    extreme: Extreme = "absolute" if alternative == "two-sided" else alternative
    return Result(fields, extreme, np.atleast_1d(null))


def _limit(limit: Floats, infinity: float, is_open: bool) -> Floats:
    return np.where(np.isnan(limit), np.nan, infinity) if is_open else limit
