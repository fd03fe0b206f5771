"""The log-rank test."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.kernel import in_place_kernel
from simstudy.core.limits import check_size
from simstudy.core.parameters import Labels, Vector
from simstudy.core.plain_loops import keep_loops_plain
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.methods.inference.one_way import chi_square_result
from simstudy.methods.models.risk_sets import CLOSES_STRATUM, Marks, RiskSets, check_events
from simstudy.methods.models.sample import complete_alike
from simstudy.methods.primitives.within_groups import groups_of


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
    codes = sets.sorted(groups.codes)
    statistic, df = np.zeros((2, time.rows))
    work = np.empty((slots + 3, slots))
    events = sets.sorted(event.data)
    _fill(codes, groups.slots, events, sets.closes, time.sizes, work, statistic, df)
    context.fail(df == 0, "fewer than two groups are at risk at the times of the events")
    return chi_square_result(statistic, df)


@in_place_kernel
def _fill(
    codes: Ints,
    slots: Ints,
    events: Floats,
    closes: Marks,
    sizes: Ints,
    work: Floats,
    statistic: Floats,
    df: Floats,
) -> None:
    keep_loops_plain()
    variance, at_risk, excess, whole = work[3:], work[0], work[1], work[2]
    for row in range(len(sizes)):
        groups, count, deaths = slots[row], 0.0, 0.0
        labels, died = codes[row], events[row]
        for j in range(groups):
            at_risk[j] = excess[j] = 0.0
            for k in range(j + 1):
                variance[j, k] = 0.0
        for i in range(sizes[row]):
            at_risk[np.uint64(labels[i])] += 1
            excess[np.uint64(labels[i])] += died[i]
            count, deaths = count + 1, deaths + died[i]
            if closes[row, i] and deaths:
                hazard = deaths / count
                spread = hazard * (count - deaths) / (max(count - 1, 1.0) * count)
                for j in range(groups):
                    excess[j] -= hazard * at_risk[j]
                    variance[j, j] += spread * at_risk[j] * (count - at_risk[j])
                    for k in range(j):
                        variance[j, k] -= spread * at_risk[j] * at_risk[k]
                deaths = 0.0
            if closes[row, i] == CLOSES_STRATUM:
                count = 0.0
                for j in range(groups):
                    at_risk[j] = 0.0
        for j in range(groups):
            whole[j] = variance[j, j]
        for j in range(groups):  # eliminate group by group, passing over those that add nothing
            if variance[j, j] > 1e-9 * whole[j]:
                statistic[row] += excess[j] ** 2 / variance[j, j]
                df[row] += 1
                for i in range(j + 1, groups):
                    ratio = variance[i, j] / variance[j, j]
                    excess[i] -= ratio * excess[j]
                    for k in range(j + 1, i + 1):
                        variance[i, k] -= ratio * variance[k, j]
