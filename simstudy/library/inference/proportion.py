"""Intervals for a binomial proportion."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeAlias

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.parameters import FINITE, NOT_NEGATIVE, Number
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.core.values import Lazy
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.library.tails.null_tables import per_distinct
from simstudy.library.tails.student import normal_quantile

Interval: TypeAlias = Literal["wilson", "wald", "clopper-pearson", "agresti-coull", "jeffreys"]
Limits: TypeAlias = tuple[Floats, Floats]


@register("test", "proportion(successes, n)")
def proportion(
    successes: Annotated[Number, NOT_NEGATIVE],
    n: Annotated[Number, NOT_NEGATIVE, FINITE],
    interval: Interval = "wilson",
    *,
    context: Context,
) -> Result:
    """The proportion `successes / n`, with its standard error and an interval.

    `"wald"` may reach past 0 and 1. The others stay within them, start at 0 where there are no
    successes and end at 1 where there are no failures. `"wilson"` has no continuity correction.
    `successes` need not be whole.
    """
    context.reject(n == 0, "there are no trials")
    context.reject(successes > n, "there are more successes than trials")
    share = successes / n  # not lazy, since a run stores a lazy field only if it needs it
    limits = Lazy(lambda: _limits_of_rows(successes, n, interval, (1 - context.confidence) / 2))
    return Result.of(
        estimate=share,
        se=lambda: np.sqrt(share * (1 - share) / n),
        lower=lambda: limits()[0],
        upper=lambda: limits()[1],
    )


def proportion_limits(successes: Floats, n: Floats, interval: str, tail: float) -> Limits:
    """The limits that leave `tail` on each side."""
    lower, upper = map(np.asarray, _LIMITS[interval](successes, n, tail))
    if interval == "wald":
        return lower, upper
    lower[(successes == 0) | (lower < 0)] = 0.0
    upper[(successes == n) | (upper > 1)] = 1.0
    return lower, upper


def _limits_of_rows(successes: Floats, n: Floats, interval: str, tail: float) -> Limits:
    """The default takes one compiled pass. A summary has too few limits to wait for that."""
    if interval != "wilson":
        return proportion_limits(successes, n, interval, tail)
    lower, upper = np.empty((2, len(n)))
    _fill_wilson(successes, n, float(normal_quantile(tail)) ** 2, lower, upper)
    return lower, upper


def _wald(successes: Floats, n: Floats, tail: float) -> Limits:
    share = successes / n
    margin = -normal_quantile(tail) * np.sqrt(share * (1 - share) / n)
    return share - margin, share + margin


def _agresti_coull(successes: Floats, n: Floats, tail: float) -> Limits:
    added = normal_quantile(tail) ** 2
    return _wald(successes + added / 2, n + added, tail)


def _wilson(successes: Floats, n: Floats, tail: float) -> Limits:
    return _score_limits(successes, n, normal_quantile(tail) ** 2)


def _score_limits(successes: Floats, n: Floats, added: Floats | float) -> Limits:
    weight = 1 / (n + added)
    centre = (successes + added / 2) * weight
    margin = np.sqrt(successes * (n - successes) * (added / n) + added * added / 4) * weight
    return centre - margin, centre + margin


_compiled_score_limits = inlined(_score_limits)


@in_place_kernel
def _fill_wilson(successes: Floats, n: Floats, added: float, lower: Floats, upper: Floats) -> None:
    for row in range(len(n)):
        low, high = _compiled_score_limits(successes[row], n[row], added)
        lower[row] = 0.0 if (successes[row] == 0) | (low < 0) else low
        upper[row] = 1.0 if (successes[row] == n[row]) | (high > 1) else high


def _clopper_pearson(successes: Floats, n: Floats, tail: float) -> Limits:
    return _beta_quantile(successes, n, 0, tail), _beta_quantile(successes, n, 1, 1 - tail)


def _jeffreys(successes: Floats, n: Floats, tail: float) -> Limits:
    return _beta_quantile(successes, n, 0.5, tail), _beta_quantile(successes, n, 0.5, 1 - tail)


def _beta_quantile(successes: Floats, n: Floats, added: float, p: float) -> Floats:
    """After one more trial, of which the part `added` is a success."""

    def quantile(hits: Floats, trials: Floats) -> Floats:
        return np.asarray(scipy.special.betaincinv(hits + added, trials - hits + (1 - added), p))

    successes, n = np.broadcast_arrays(successes, n)
    return per_distinct(quantile, successes.ravel(), n.ravel()).reshape(n.shape)


_LIMITS: dict[str, Callable[[Floats, Floats, float], Limits]] = {
    "wilson": _wilson,
    "wald": _wald,
    "clopper-pearson": _clopper_pearson,
    "agresti-coull": _agresti_coull,
    "jeffreys": _jeffreys,
}
