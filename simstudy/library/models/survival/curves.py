"""Survival, cumulative incidence and restricted mean survival, from the hazards at each time."""

from typing import Annotated, Literal, NamedTuple, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.parameters import FINITE, POSITIVE, WHOLE, Labels, Number, Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.kernel import kernel
from simstudy.library.inference.t_result import t_result
from simstudy.library.models.observations import complete_alike
from simstudy.library.models.survival.risk_sets import (
    CLOSES_STRATUM,
    SAME_TIME,
    Marks,
    RiskSets,
    check_event_flags,
    uncensored,
)
from simstudy.library.tails.student import normal_quantile
from simstudy.primitives.groups import in_level_order

Transform: TypeAlias = Literal["log", "log-log", "plain"]

_SURVIVAL, _INCIDENCE, _MEAN = range(3)
_ONE = np.ones(1)


@register("test", "kaplan_meier(time, hit, at=median(time))")
def kaplan_meier(
    time: Vector,
    event: Vector | None = None,
    *,
    at: Annotated[Number, FINITE],
    interval: Transform = "log",
    context: Context,
) -> Result:
    """The chance of surviving beyond the time `at`, with Greenwood's SE, as R's `survfit`.

    `event` is true where the time ended in the event, and false where it was censored. `interval`
    is the scale on which the limits are symmetric. Incomplete cases are dropped.
    """
    time, event = complete_alike([time, event or uncensored(time)], context)
    check_event_flags(event, context)
    return _probability(_at_time(time, event, _SURVIVAL, _ONE, at, context), interval, context)


@register("test", "cumulative_incidence(time, group, at=median(time))")
def cumulative_incidence(
    time: Vector,
    cause: Vector,
    *,
    at: Annotated[Number, FINITE],
    of: Annotated[Number, POSITIVE, WHOLE] = _ONE,
    interval: Transform = "log",
    context: Context,
) -> Result:
    """The chance of an event of one cause by the time `at`, when other causes compete with it.

    `cause` is 0 for a censored time, and else the number of the event's cause. This is Aalen and
    Johansen's estimate, with the SE and `interval` of R's `survfit`. Incomplete cases are dropped.
    """
    time, cause = complete_alike([time, cause], context)
    stray = cause.any_in_row((cause.data < 0) | (cause.data != np.rint(cause.data)))
    context.reject(stray, "cause must be 0 if censored, and else a positive whole number")
    return _probability(_at_time(time, cause, _INCIDENCE, of, at, context), interval, context)


@register("test", "rmst(time, group > 0, hit)")
def rmst(
    time: Vector,
    group: Labels,
    event: Vector | None = None,
    *,
    until: Annotated[Number, POSITIVE, FINITE] | None = None,
    alternative: Alternative = "two-sided",
    context: Context,
) -> Result:
    """The difference in restricted mean survival time: the second group's less the first's.

    Each is the area under the Kaplan-Meier curve up to `until`, by default the earlier of the
    groups' last times, as in survRM2. Groups are in the order of a model's levels. The further
    fields are `first` and `second`, the two means, and `until`. Incomplete cases are dropped.
    """
    time, group, event = complete_alike([time, group, event or uncensored(time)], context)
    check_event_flags(event, context)
    context.reject(time.any_in_row(time.data < 0), "the survival times must be 0 or more")
    horizon = Batch([np.nan] if until is None else until)
    found = over_rows(_two_means, *_by_falling_time(time, event, in_level_order(group)), horizon)
    first, second = found["first"], found["second"]
    context.fail(found["groups"].data != 2, "there must be exactly two groups")
    estimate = second["value"].data - first["value"].data
    se = np.sqrt(first["variance"].data + second["variance"].data)
    context.fail(np.isnan(estimate), "a group's follow-up ends before the time `until`")
    context.fail(se == 0, "no events before the time `until` vary within a group")
    result = t_result(estimate, se, None, 0, alternative, context.confidence)
    further = {"first": first["value"], "second": second["value"], "until": found["until"]}
    return result.with_fields({name: part.data for name, part in further.items()})


def _by_falling_time(time: Batch, cause: Batch, strata: Batch | None) -> list[PerRow]:
    sets = RiskSets.of(time, strata)
    vectors = sets.sorted(time.data), sets.sorted(cause.data), sets.closes
    return [PerRow(vector, time.lengths) for vector in vectors]


def _at_time(
    time: Batch, cause: Batch, kind: int, of: Floats, at: Floats, context: Context
) -> tuple[Floats, Floats]:
    found = over_rows(_curve, *_by_falling_time(time, cause, None), kind, Batch(of), Batch(at))
    context.fail(time.sizes == 0, "there are no complete observations")
    context.fail(np.isnan(at + of), "at or of is missing")
    context.fail(np.isnan(found["value"].data), "follow-up ends before the time `at`")
    return found["value"].data, np.sqrt(found["variance"].data)


def _probability(found: tuple[Floats, Floats], interval: Transform, context: Context) -> Result:
    estimate, se = found

    def limit(side: int) -> Floats:
        margin = side * normal_quantile((1 + context.confidence) / 2) * se
        if interval == "plain":
            moved = estimate + margin
        elif interval == "log":
            moved = estimate * np.exp(margin / estimate)
        else:
            moved = estimate ** np.exp(margin / (estimate * np.log(estimate)))
        return np.where(se == 0, estimate, np.clip(moved, 0, 1))

    return Result.of(estimate=estimate, se=se, lower=lambda: limit(-1), upper=lambda: limit(1))


class _Estimate(NamedTuple):
    value: float
    variance: float


class _TwoMeans(NamedTuple):
    first: _Estimate
    second: _Estimate
    until: float
    groups: int


@kernel
def _curve(
    time: Floats, cause: Floats, closes: Marks, kind: int, of: float, at: float
) -> _Estimate:
    """Walk back from `at`, with the value that awaits someone who has survived so far.

    A time with the hazards h of any event and c of the counted cause turns a value v into
    c + (1 - h) v. The hazards are uncorrelated between times, so the delta method goes step by step
    too. The value is missing if the last time is censored, and earlier than `at`.
    """
    value, variance = 1.0 if kind == _SURVIVAL else 0.0, 0.0
    later, events, counted, latest = at, 0.0, 0.0, True
    slack = SAME_TIME * abs(at)
    for i in range(len(time)):
        events += cause[i] != 0
        counted += kind == _INCIDENCE and cause[i] == of
        if not closes[i]:
            continue
        at_risk = i + 1.0
        if latest and time[i] < at - slack and events < at_risk:
            return _Estimate(np.nan, np.nan)
        if time[i] <= at + slack:
            if kind == _MEAN:
                value, later = value + max(later - time[i], 0.0), time[i]
            h, c = events / at_risk, counted / at_risk
            mean = c + (1 - h) * value
            spread = c * (1 - mean) ** 2 + (h - c) * mean**2 + (1 - h) * (value - mean) ** 2
            value, variance = mean, (1 - h) ** 2 * variance + spread / at_risk
        events, counted, latest = 0.0, 0.0, False
    if kind == _INCIDENCE and value > 1 - 1e-12:  # all had this cause, but for rounding
        return _Estimate(1.0, 0.0)
    return _Estimate(value + later if kind == _MEAN else value, variance)


@kernel
def _two_means(time: Floats, event: Floats, closes: Marks, until: float) -> _TwoMeans:
    groups = split = 0
    for i in range(len(closes)):
        groups += closes[i] == CLOSES_STRATUM
        split += groups == 0
    if groups != 2:
        return _TwoMeans(_Estimate(np.nan, np.nan), _Estimate(np.nan, np.nan), until, groups)
    split += 1
    until = min(time[0], time[split]) if np.isnan(until) else until
    first = _curve(time[:split], event[:split], closes[:split], _MEAN, 0.0, until)
    second = _curve(time[split:], event[split:], closes[split:], _MEAN, 0.0, until)
    return _TwoMeans(first, second, until, groups)
