"""What leaving out one unit at a time tells of a statistic (Efron and Tibshirani 1993)."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.kernel import inlined, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, greatest, if_less, if_nan, load_first, total
from simstudy.library.resampling.blocks import (
    Collector,
    ResampleBlock,
    Statistic,
    chunks,
    groups_alike,
)
from simstudy.library.resampling.samples import Samples
from simstudy.library.resampling.summaries import FAILED, ResampleSummaries

_ROUNDING = 1e-14  # values that differ by less, relative to their size, are equal


@dataclass(frozen=True, eq=False)
class Jackknife:
    """Arrays by target and replicate. All are `nan` where some statistic is not finite.

    Attributes
    ----------
    squares, cubes
        The sums of these powers of the units' influences.
    df
        The number of units less that of the strata and samples.
    values
        The statistic without each unit, along a further axis.
    """

    bias: Floats
    se: Floats
    squares: Floats
    cubes: Floats
    df: Floats
    values: Floats

    @property
    def acceleration(self) -> Floats:
        skew = self.cubes / (6 * self.squares * np.sqrt(self.squares))
        return np.where(self.squares == 0, 0, skew)


def jackknife_summaries(
    statistic: Statistic, samples: Samples, estimate: Floats, rows: Ints, keep: bool
) -> ResampleSummaries:
    """The jackknife's bias, standard error and degrees of freedom in some replicates."""
    summaries = ResampleSummaries(estimate, ("se", "bias", "df"), keep)
    collector = Collector(statistic)
    for group in groups_alike(rows, samples.keys):
        for chunk in chunks(group, statistic.targets * samples.longest):
            found = leave_one_out(collector, samples, chunk, estimate.take(chunk, axis=1))
            failed, spoiled = np.zeros(found.se.shape), np.isnan(found.se)
            failed[spoiled] = (~np.isfinite(found.values[spoiled])).sum(axis=1)
            summaries.keep(chunk, found.values)
            summaries.store(
                chunk, {"se": found.se, "bias": found.bias, "df": found.df, FAILED: failed}
            )
    df, se = summaries.fields["df"], summaries.fields["se"]
    summaries.faults.fail((df == 0).any(axis=0), "not enough observations")
    summaries.report(collector, (df > 0) & np.isnan(se))
    return summaries


def leave_one_out(
    collector: Collector, samples: Samples, rows: Ints, observed: Floats
) -> Jackknife:
    """The jackknife of replicates that agree in `samples.keys`."""
    sums = np.zeros((5, *observed.shape))
    collected = []
    for group in range(len(samples.groups)):
        count, strata = samples.strata(group, rows)
        if count > 1:
            scheme = samples.jackknife(group, rows[0])
            values = collector.collect(scheme, ResampleBlock(rows, 0, count), "estimate")
            _add_strata(values[0], strata, observed, sums)
            collected.append(values[0])
    bias, variance, squares, cubes, df = sums
    parts = collected or [np.empty((*observed.shape, 0))]
    everything = np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
    return Jackknife(bias, np.sqrt(variance), squares, cubes, df, everything)


@kernel
def _add_strata(values: Floats, strata: Ints, observed: Floats, sums: Floats) -> None:
    for target in range(values.shape[0]):
        for row in range(values.shape[1]):
            first = 0
            while first < values.shape[2]:
                size = strata[min(row, len(strata) - 1), first, 1]
                if size > 1:  # a stratum of one unit is the same in every resample
                    start = (target * values.shape[1] + row) * values.shape[2] + first
                    origin, shrinkage = values[target, row, first], (size - 1) / size
                    mean, squares, cubes = _central_sums(values, start, size, origin)
                    sums[0, target, row] += (size - 1) * (origin - observed[target, row] + mean)
                    sums[1, target, row] += shrinkage * squares
                    sums[2, target, row] += shrinkage**2 * squares
                    sums[3, target, row] -= shrinkage**3 * cubes
                    sums[4, target, row] += size - 1
                first += size


@inlined
def _central_sums(
    values: Floats, start: int, size: int, origin: float
) -> tuple[float, float, float]:
    """The mean less `origin` of a flat run of values, and their squared and cubed deviations."""
    plain = spread = squares = cubes = copies(0.0)
    for place in range(0, size, WIDTH):
        gaps = load_first(values, start + place, size - place, origin) - origin
        distance = if_less(gaps, 0.0, 0.0 - gaps, gaps)
        plain, spread = plain + gaps, if_less(spread, distance, distance, spread)
    mean = total(plain) / size
    if greatest(spread) <= _ROUNDING * abs(origin) and np.isfinite(mean):
        return mean, 0.0, 0.0
    for place in range(0, size, WIDTH):
        gaps = load_first(values, start + place, size - place, np.nan) - origin
        gaps = if_nan(gaps, 0.0, gaps - mean)
        squares, cubes = squares + gaps * gaps, cubes + gaps * gaps * gaps
    return (mean, total(squares), total(cubes)) if np.isfinite(mean) else (mean, np.nan, np.nan)
