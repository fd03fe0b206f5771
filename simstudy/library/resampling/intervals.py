"""The bootstrap intervals, and the p-values that invert them (Davison and Hinkley 1997, ch. 5)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias

import numpy as np
import scipy

from simstudy.core.arrays import Bools, Floats
from simstudy.core.result import NO_INTERVAL, Alternative
from simstudy.library.resampling.distribution import BootstrapDistribution

Interval: TypeAlias = Literal["normal", "basic", "percentile", "bc", "bca", "studentized"]

CONSTANT = "all resamples give the same value"
TOO_FEW = NO_INTERVAL + "too few resamples for the confidence level"
INFINITE_CORRECTION = NO_INTERVAL + "the estimate is not inside its resampled values"
NO_ACCELERATION = NO_INTERVAL + "the statistic fails when an observation is left out"
NO_SE = NO_INTERVAL + "the standard error is 0 or missing"
EXTREME_LIMIT = "a limit is the most extreme resample: use more resamples"


@dataclass(frozen=True)
class Limits:
    """A family of confidence limits, with one entry for each row.

    Attributes
    ----------
    at
        The limit that has a level below it.
    tails
        For a point, the greatest level whose limit is not above it, and the same from above.
    refusals
        Where there are no limits, by the reason.
    reaches
        Where a level does not need more resamples than there are.
    """

    at: Callable[[float], Floats]
    tails: Callable[[Floats], tuple[Floats, Floats]]
    refusals: Callable[[float], dict[str, Bools]] = lambda level: {}
    reaches: Callable[[float], Bools] = lambda level: np.ones(1, bool)


def normal(values: BootstrapDistribution, estimate: Floats) -> Limits:
    se = np.sqrt(values.moments.variance)
    centre = np.where(np.isinf(se), estimate, 2 * estimate - values.moments.mean)

    def tails(point: Floats) -> tuple[Floats, Floats]:
        score = (point - centre) / se
        tied = values.constant & (np.abs(point - centre) <= values.tolerance)
        below, above = np.where(tied, 1, scipy.special.ndtr([score, -score]))
        return below, above

    return Limits(lambda level: centre + scipy.special.ndtri(level) * se, tails)


def percentile(values: BootstrapDistribution) -> Limits:
    def tails(point: Floats) -> tuple[Floats, Floats]:
        return _tails(values, *values.levels(point))

    return Limits(values.quantile, tails, lambda level: {TOO_FEW: ~values.reaches(level)})


def basic(values: BootstrapDistribution, estimate: Floats) -> Limits:
    return _reflected(values, 2 * estimate, np.ones(1))


def studentized(pivots: BootstrapDistribution, estimate: Floats, se: Floats) -> Limits:
    """`pivots` are the resampled estimates less the observed, over their standard errors."""
    return _reflected(pivots, estimate, se)


def corrected(values: BootstrapDistribution, estimate: Floats, acceleration: Floats) -> Limits:
    """The BCa interval, which with no acceleration is the bias-corrected one."""
    bias = np.where(values.constant, 0, scipy.special.ndtri(values.share_below(estimate)))

    def adjusted(level: float) -> Floats:
        score = bias + scipy.special.ndtri(level)
        return np.asarray(
            scipy.special.ndtr(bias + score / np.maximum(1 - acceleration * score, 0))
        )

    def nominal(level: Floats) -> Floats:
        score = scipy.special.ndtri(level) - bias
        inverted = scipy.special.ndtr(score / np.maximum(1 + acceleration * score, 0) - bias)
        return np.where(np.isinf(score), level, inverted)

    def refusals(level: float) -> dict[str, Bools]:
        return {
            TOO_FEW: ~values.reaches(level),
            INFINITE_CORRECTION: np.isinf(bias),
            NO_ACCELERATION: np.isnan(acceleration),
        }

    return Limits(
        lambda level: values.quantile(adjusted(level)),
        lambda point: _tails(values, *map(nominal, values.levels(point))),
        refusals,
        lambda level: values.reaches(adjusted(level)),
    )


def infer(
    limits: Limits, null: Floats, confidence: float, alternative: Alternative
) -> tuple[dict[str, Floats], dict[str, Bools]]:
    """The interval and the p-value, and where each warning applies."""
    tail = (1 - confidence) / 2 if alternative == "two-sided" else 1 - confidence
    below, above = limits.tails(null)
    p_value = {"greater": below, "less": above}.get(alternative, 2 * np.minimum(below, above))
    warnings = limits.refusals(tail)
    refused = reduce(np.logical_or, warnings.values(), np.zeros(len(p_value), bool))
    fields = {"p_value": np.minimum(p_value, 1)}
    extreme = np.zeros(len(p_value), bool)
    for name, level, open_to in (("lower", tail, "less"), ("upper", 1 - tail, "greater")):
        if alternative == open_to:
            fields[name] = np.full(len(p_value), -np.inf if name == "lower" else np.inf)
        else:
            fields[name] = limits.at(level)
            extreme |= ~limits.reaches(level)
    fields = {name: np.where(refused, np.nan, values) for name, values in fields.items()}
    return fields, {**warnings, EXTREME_LIMIT: extreme & ~refused}


def _reflected(values: BootstrapDistribution, centre: Floats, scale: Floats) -> Limits:
    def tails(point: Floats) -> tuple[Floats, Floats]:
        above, below = _tails(values, *values.levels((centre - point) / scale))
        return below, above

    def refusals(level: float) -> dict[str, Bools]:
        no_scale = np.broadcast_to(~((scale > 0) & (scale < np.inf)), len(centre))
        return {NO_SE: no_scale, TOO_FEW: ~values.reaches(level) & ~no_scale}

    return Limits(lambda level: centre - scale * values.quantile(1 - level), tails, refusals)


def _tails(values: BootstrapDistribution, least: Floats, greatest: Floats) -> tuple[Floats, Floats]:
    smallest = 1 / (values.count + 1)
    return np.maximum(greatest, smallest), np.maximum(1 - least, smallest)
