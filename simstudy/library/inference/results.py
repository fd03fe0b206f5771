"""Results that a study puts together itself."""

from typing import Annotated

from simstudy.core.arrays import INFINITE, ZERO
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import NOT_NEGATIVE, POSITIVE, PROBABILITY, Number
from simstudy.core.registry import register
from simstudy.core.result import RESULT_FIELDS, Alternative, Result
from simstudy.library.inference.t_result import t_result


@register("test", "result(estimate=median(x), lower=min(x), upper=max(x))")
def result(
    estimate: Number | None = None,
    se: Annotated[Number, NOT_NEGATIVE] | None = None,
    lower: Number | None = None,
    upper: Number | None = None,
    p_value: Annotated[Number, PROBABILITY] | None = None,
    statistic: Number | None = None,
    df: Number | None = None,
) -> Result:
    """A result with just the fields that are given, for a method of your own.

    Nothing is filled in: `wald` makes an interval and a p-value from a standard error.
    """
    values = (estimate, se, lower, upper, statistic, df, p_value)
    fields = zip(RESULT_FIELDS, values, strict=True)
    built = Result({name: value for name, value in fields if value is not None})
    if not built.fields:
        raise InputError(f"a result needs at least one of {', '.join(RESULT_FIELDS)}")
    return built


@register("test", "wald(mean(x), sd(x) / sqrt(n))")
def wald(
    estimate: Number,
    se: Annotated[Number, NOT_NEGATIVE],
    df: Annotated[Number, POSITIVE] = INFINITE,
    null: Number = ZERO,
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Result:
    """The interval and test that follow from an estimate and its standard error.

    The statistic `(estimate - null) / se` is referred to the t distribution with `df` degrees of
    freedom, which by default is the normal.
    """
    return t_result(estimate, se, df, null, alternative, context.confidence)
