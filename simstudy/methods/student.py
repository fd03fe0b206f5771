"""Student's t distribution, and the result of any estimate with a standard error."""

import numpy as np
from scipy import special

from simstudy.core.arrays import Floats
from simstudy.core.result import Alternative, Result
from simstudy.core.values import Lazy


def t_tail(t: Floats | float, df: Floats | float) -> Floats:
    """The probability above `t`. An infinite `df` gives the normal distribution."""
    return np.atleast_1d(special.stdtr(df, -t))


def t_quantile(p: Floats | float, df: Floats | float) -> Floats:
    """The value that has probability `p` below it."""
    return np.atleast_1d(special.stdtrit(df, p))


def t_result(
    estimate: Floats,
    se: Floats,
    df: Floats | float | None,
    null: Floats | float,
    alternative: Alternative,
    confidence: float,
) -> Result:
    """The test and interval of an estimate. Without `df` they are normal, with no such field."""
    freedom = np.atleast_1d(np.inf if df is None else df)
    statistic = Lazy(lambda: (estimate - null) / se)
    level = (1 + confidence) / 2 if alternative == "two-sided" else confidence
    margin = Lazy(lambda: t_quantile(level, freedom) * se)
    fields: dict[str, Floats | Lazy[Floats]] = {
        "estimate": estimate,
        "se": se,
        "lower": Lazy(lambda: _limit(estimate - margin(), -np.inf, alternative == "less")),
        "upper": Lazy(lambda: _limit(estimate + margin(), np.inf, alternative == "greater")),
        "statistic": statistic,
        **({} if df is None else {"df": freedom}),
        "p_value": Lazy(lambda: t_p_value(statistic(), freedom, alternative)),
    }
    extreme = "absolute" if alternative == "two-sided" else alternative
    return Result(fields, extreme, np.atleast_1d(null))


def t_p_value(statistic: Floats, df: Floats | float, alternative: Alternative) -> Floats:
    if alternative == "two-sided":
        return 2 * t_tail(np.abs(statistic), df)
    return t_tail(statistic if alternative == "greater" else -statistic, df)


def _limit(limit: Floats, infinity: float, is_open: bool) -> Floats:
    return np.where(np.isnan(limit), np.nan, infinity) if is_open else limit
