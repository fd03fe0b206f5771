"""The log-rank test, and its weighted forms."""

import math
from typing import Annotated

import numpy as np

from simstudy.core.arrays import INFINITE, Floats, Ints
from simstudy.core.context import Context
from simstudy.core.limits import check_size
from simstudy.core.parameters import NOT_NEGATIVE, Labels, Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    copies,
    if_less,
    load,
    load_first,
    store,
    total,
    work_array,
)
from simstudy.library.inference.one_way import chi_square_result
from simstudy.library.models.observations import complete_alike
from simstudy.library.models.survival.risk_sets import (
    CLOSES_STRATUM,
    Marks,
    RiskSets,
    check_events,
    uncensored,
)
from simstudy.library.tails.student import t_p_value
from simstudy.primitives.groups import groups_of, in_level_order

_TIMES = 16 * WIDTH  # that are summed at once


@register("test", "logrank_test(time, group, event=hit)")
def logrank_test(
    time: Vector,
    group: Labels,
    event: Vector | None = None,
    strata: Labels | None = None,
    *,
    rho: Annotated[float, NOT_NEGATIVE] = 0.0,
    gamma: Annotated[float, NOT_NEGATIVE] = 0.0,
    alternative: Alternative = "two-sided",
    context: Context,
) -> Result:
    """The log-rank test that all groups have the same survival, as R's `survdiff`.

    `event` is true where the time ended in the event, and false where it was censored. Without it
    none is censored. With `strata`, groups are compared only within each stratum. The statistic
    is chi-square. Incomplete cases are dropped.

    Each time has Fleming and Harrington's weight `S**rho * (1 - S)**gamma`, where S is the pooled
    survival just before it. With two groups the field `z` is negative if the second level has
    the lower hazard. `alternative="less"` tests for that, with `z` as the statistic.
    """
    time, group, event, *layers = complete_alike(
        [time, group, event or uncensored(time), *filter(None, [strata])], context
    )
    check_events(event, context)
    sets = RiskSets.of(time, layers[0] if layers else None)
    groups = groups_of(in_level_order(group))
    slots = max(groups.slots.max(), 1)
    check_size(float(slots) ** 2)
    statistic, df, z = found = np.zeros((3, time.rows))
    sums, noted = np.empty((slots + 3, slots)), work_array(slots + 4, _TIMES)
    codes, events = groups.codes.ravel(), event.data.ravel()
    weights = np.ones((time.rows if rho or gamma else 1, time.shape[0]))
    if rho or gamma:
        _fill_weights(
            sets.places, sets.closes, events, time.sizes, float(rho), float(gamma), weights
        )
    _fill(sets.places, sets.closes, codes, events, weights, time.sizes, sums, noted, found)
    counted = "events that have weight" if gamma else "events"
    context.fail(df == 0, f"fewer than two groups are at risk at the times of the {counted}")
    if alternative == "two-sided":
        return chi_square_result(statistic, df).with_fields({"z": z})
    context.reject(df > 1, "a one-sided test needs exactly two groups")
    return Result.of(
        statistic=z, z=z, p_value=lambda: t_p_value(z, INFINITE, alternative), extreme=alternative
    )


@in_place_kernel
def _fill_weights(
    places: Ints,
    closes: Marks,
    events: Floats,
    sizes: Ints,
    rho: float,
    gamma: float,
    weights: Floats,
) -> None:
    """Walk through each stratum from its earliest time, which comes last."""
    for row in range(len(sizes)):
        survival, weight, at_risk, left = 1.0, 1.0, 0.0, 0.0
        for i in range(sizes[row] - 1, -1, -1):
            if closes[row, i] == CLOSES_STRATUM:
                survival, at_risk = 1.0, 1.0
                while at_risk <= i and closes[row, i - int(at_risk)] != CLOSES_STRATUM:
                    at_risk += 1
            if closes[row, i]:
                weight = _power(survival, rho) * _power(1 - survival, gamma)
                left = at_risk  # tied events go before tied censorings
            died = events[places[row, i]]
            survival *= 1 - died / left
            weights[row, i], at_risk, left = weight, at_risk - 1, left - died


@inlined
def _power(base: float, exponent: float) -> float:
    """`base ** exponent`, without a call for the usual exponents 0 and 1."""
    return 1.0 if exponent == 0 else base if exponent == 1 else math.pow(base, exponent)


@in_place_kernel
def _fill(
    places: Ints,
    closes: Marks,
    codes: Ints,
    events: Floats,
    weights: Floats,
    sizes: Ints,
    sums: Floats,
    noted: Floats,
    found: Floats,
) -> None:
    """Note the counts at each time of an event, and add up the notes whenever they are full.

    Every observation writes a note, which stays only if it is wanted: a branch would be guessed
    wrongly half of the time.
    """
    keep_loops_plain()
    variance, at_risk, excess, whole = sums[3:], sums[0], sums[1], sums[2]
    groups = len(variance)
    for row in range(len(sizes)):
        count, deaths, times = 0.0, 0.0, np.uint64(0)
        for j in range(groups):
            at_risk[j] = excess[j] = 0.0
            for k in range(j + 1):
                variance[j, k] = 0.0
        for i in range(np.uint64(sizes[row])):
            place, mark = np.uint64(places[row, i]), closes[row, i]
            group, died = np.uint64(codes[place]), events[place]
            at_risk[group] += 1
            weight = weights[min(row, len(weights) - 1), i]
            excess[group] += died * weight
            count, deaths = count + 1, deaths + died
            for j in range(groups):
                noted[j, times] = at_risk[j]
            noted[groups, times], noted[groups + 1, times] = count, deaths
            noted[groups + 3, times] = weight
            times += np.uint64((mark != 0) & (deaths != 0))
            deaths = 0.0 if mark else deaths
            if mark == CLOSES_STRATUM:
                count = 0.0
                for j in range(groups):
                    at_risk[j] = 0.0
            if times == _TIMES or np.int64(i) == sizes[row] - 1:
                _add_times(noted, int(times), excess, variance)
                times = np.uint64(0)
        z = np.nan
        for j in range(groups):
            z = excess[j] / math.sqrt(variance[j, j]) if variance[j, j] > 0 else z
        statistic, df = _quadratic_form(excess, variance, whole)
        found[0, row], found[1, row], found[2, row] = statistic, df, z if df == 1 else np.nan


@inlined
def _add_times(noted: Floats, times: int, excess: Floats, variance: Floats) -> None:
    """The rows of `noted`: each group's number at risk, the total, deaths, a spare, weights."""
    groups, stride = len(excess), noted.shape[1]
    counts, hazards, spreads = groups * stride, (groups + 1) * stride, (groups + 2) * stride
    for at in range(0, times, WIDTH):
        count = load_first(noted, counts + at, times - at, 1.0)
        deaths = load_first(noted, hazards + at, times - at, 0.0)
        weight = load_first(noted, spreads + stride + at, times - at, 0.0)
        hazard, others = weight * deaths / count, if_less(count, 2.0, 1.0, count - 1.0)
        store(noted, hazards + at, hazard)
        store(noted, spreads + at, weight * hazard * (count - deaths) / (others * count))
    for j in range(groups):
        expected = own = copies(0.0)
        for at in range(0, times, WIDTH):
            risk = load(noted, j * stride + at)
            expected += risk * load(noted, hazards + at)
            own += risk * load(noted, spreads + at) * (load(noted, counts + at) - risk)
        excess[j] -= total(expected)
        variance[j, j] += total(own)
        for k in range(j):
            shared = copies(0.0)
            for at in range(0, times, WIDTH):
                pairs = load(noted, j * stride + at) * load(noted, k * stride + at)
                shared += pairs * load(noted, spreads + at)
            variance[j, k] -= total(shared)


@inlined
def _quadratic_form(excess: Floats, variance: Floats, whole: Floats) -> tuple[float, float]:
    """The statistic and its df. Eliminate group by group, passing over those that add nothing."""
    statistic, df, groups = 0.0, 0.0, len(excess)
    for j in range(groups):
        whole[j] = variance[j, j]
    for j in range(groups):
        if variance[j, j] > 1e-9 * whole[j]:
            statistic, df = statistic + excess[j] ** 2 / variance[j, j], df + 1
            for i in range(j + 1, groups):
                ratio = variance[i, j] / variance[j, j]
                excess[i] -= ratio * excess[j]
                for k in range(j + 1, i + 1):
                    variance[i, k] -= ratio * variance[k, j]
    return statistic, df
