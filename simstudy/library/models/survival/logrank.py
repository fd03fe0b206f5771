"""The log-rank test."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.limits import check_size
from simstudy.core.parameters import Labels, Vector
from simstudy.core.registry import register
from simstudy.core.result import Result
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
from simstudy.library.models.survival.risk_sets import CLOSES_STRATUM, Marks, RiskSets, check_events
from simstudy.primitives.groups import groups_of

_TIMES = 16 * WIDTH  # that are summed at once


@register("test", "logrank_test(time, group, event=hit)")
def logrank_test(
    time: Vector,
    group: Labels,
    event: Vector | None = None,
    strata: Labels | None = None,
    *,
    context: Context,
) -> Result:
    """The log-rank test that all groups have the same survival, as R's `survdiff`.

    `event` is true where the time ended in the event, and false where it was censored. Without it
    none is censored. With `strata`, groups are compared only within each stratum. The statistic
    is chi-square. Incomplete cases are dropped.
    """
    event = event or Batch(np.ones_like(time.data), time.lengths)
    time, group, event, *layers = complete_alike(
        [time, group, event, *filter(None, [strata])], context
    )
    check_events(event, context)
    sets, groups = RiskSets.of(time, layers[0] if layers else None), groups_of(group)
    slots = max(groups.slots.max(), 1)
    check_size(float(slots) ** 2)
    statistic, df = np.zeros((2, time.rows))
    sums, noted = np.empty((slots + 3, slots)), work_array(slots + 3, _TIMES)
    codes, events = groups.codes.ravel(), event.data.ravel()
    _fill(sets.places, sets.closes, codes, events, time.sizes, sums, noted, statistic, df)
    context.fail(df == 0, "fewer than two groups are at risk at the times of the events")
    return chi_square_result(statistic, df)


@in_place_kernel
def _fill(
    places: Ints,
    closes: Marks,
    codes: Ints,
    events: Floats,
    sizes: Ints,
    sums: Floats,
    noted: Floats,
    statistic: Floats,
    df: Floats,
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
            excess[group] += died
            count, deaths = count + 1, deaths + died
            for j in range(groups):
                noted[j, times] = at_risk[j]
            noted[groups, times], noted[groups + 1, times] = count, deaths
            times += np.uint64((mark != 0) & (deaths != 0))
            deaths = 0.0 if mark else deaths
            if mark == CLOSES_STRATUM:
                count = 0.0
                for j in range(groups):
                    at_risk[j] = 0.0
            if times == _TIMES or np.int64(i) == sizes[row] - 1:
                _add_times(noted, int(times), excess, variance)
                times = np.uint64(0)
        statistic[row], df[row] = _quadratic_form(excess, variance, whole)


@inlined
def _add_times(noted: Floats, times: int, excess: Floats, variance: Floats) -> None:
    """`noted` has a row for each group's number at risk, then the total and the deaths."""
    groups, stride = len(excess), noted.shape[1]
    counts, hazards, spreads = groups * stride, (groups + 1) * stride, (groups + 2) * stride
    for at in range(0, times, WIDTH):
        count = load_first(noted, counts + at, times - at, 1.0)
        deaths = load_first(noted, hazards + at, times - at, 0.0)
        hazard, others = deaths / count, if_less(count, 2.0, 1.0, count - 1.0)
        store(noted, hazards + at, hazard)
        store(noted, spreads + at, hazard * (count - deaths) / (others * count))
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
