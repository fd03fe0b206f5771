"""P-values from how many resamples are as extreme as the data."""

from collections.abc import Iterable, Sequence

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.result import Extreme
from simstudy.jit.kernel import in_place_kernel
from simstudy.library.resampling.blocks import (
    CHUNK_VALUES,
    Collector,
    ResampleBlock,
    Statistic,
    chunks,
)
from simstudy.library.resampling.rearrange import Arrangements
from simstudy.library.resampling.summaries import FAILED, ResampleSummaries
from simstudy.library.resampling.ties import tie_tolerance


def tail_test(
    statistic: Statistic,
    plans: Iterable[Arrangements],
    observed: Floats,
    extremes: Sequence[Extreme],
    offset: Floats,
    keep: bool,
) -> ResampleSummaries:
    """Compare statistics, by target and replicate, with their resampled values.

    `offset` is as for `tie_tolerance`, and infinite where all arrangements are the same.
    """
    summaries, collector = ResampleSummaries(observed, ["p_value"], keep), Collector(statistic)
    for plan in plans:
        for rows in chunks(plan.rows, statistic.targets * plan.count):
            tallies = _tally(collector, plan, rows, observed[:, rows], extremes, offset, summaries)
            low, high, usable = tallies + (not plan.exact)  # the data count as one more resample
            tails = [_tail(*each) for each in zip(low, high, extremes, strict=True)]
            p_value = np.where(tallies[2] > 0, np.minimum(np.array(tails) / usable, 1), np.nan)
            summaries.store(rows, {"p_value": p_value, FAILED: plan.count - tallies[2]})
    lost = np.isnan(summaries.fields["p_value"]) & (summaries.fields[FAILED] > 0)
    summaries.report(collector, lost)
    return summaries


def _tally(
    collector: Collector,
    plan: Arrangements,
    rows: Ints,
    observed: Floats,
    extremes: Sequence[Extreme],
    offset: Floats,
    summaries: ResampleSummaries,
) -> Ints:
    """How many resamples are as low or lower, as high or higher, and usable."""
    tallies = np.zeros((3, *observed.shape), np.int64)
    absolute = np.array([extreme == "absolute" for extreme in extremes])
    window = plan.count if summaries.keeps else CHUNK_VALUES
    for first in range(0, plan.count, window):
        block = ResampleBlock(rows, first, min(window, plan.count - first))
        values = collector.collect(plan.scheme, block, "statistic")[0]
        if first == 0:
            summaries.keep(rows, values)
            tolerance = tie_tolerance(values, observed, offset[rows])
            tolerance[:, np.isinf(offset[rows])] = np.inf
        _count(values, np.ascontiguousarray(observed), tolerance, absolute, tallies)
    return tallies


def _tail(low: Ints, high: Ints, extreme: Extreme) -> Ints:
    if extreme == "two-sided":
        return 2 * np.minimum(low, high)
    return low if extreme == "less" else high


@in_place_kernel
def _count(
    values: Floats, observed: Floats, tolerance: Floats, absolute: Bools, tallies: Ints
) -> None:
    for target in range(values.shape[0]):
        folded = absolute[target]
        for row in range(values.shape[1]):
            point = abs(observed[target, row]) if folded else observed[target, row]
            top, bottom = point + tolerance[target, row], point - tolerance[target, row]
            higher = lower = usable = 0
            for place in range(values.shape[2]):
                value = abs(values[target, row, place]) if folded else values[target, row, place]
                higher += value > top
                lower += value < bottom
                usable += value == value
            tallies[0, target, row] += usable - higher
            tallies[1, target, row] += usable - lower
            tallies[2, target, row] += usable
