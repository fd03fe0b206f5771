"""What leaving out one unit at a time tells of a statistic (Efron and Tibshirani 1993)."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.kernel import kernel
from simstudy.core.values import take
from simstudy.methods.resampling.blocks import Block, Collector
from simstudy.methods.resampling.samples import Samples

_ROUNDING = 1e-14  # values that differ by less, relative to their size, are equal


@dataclass(frozen=True, eq=False)
class Jackknife:
    """Arrays by target and replicate. All are `nan` where some statistic is not finite.

    Attributes
    ----------
    df
        The number of units less that of the strata and samples.
    values
        The statistic without each unit, along a further axis.
    """

    bias: Floats
    se: Floats
    acceleration: Floats
    df: Floats
    values: Floats


def leave_one_out(
    collector: Collector, samples: Samples, rows: Ints, observed: Floats
) -> Jackknife:
    """The jackknife of replicates that agree in `samples.keys`."""
    sums = np.zeros((5, *observed.shape))
    collected = []
    for group, units in enumerate(samples.units):
        count = int(take(units.count, rows)[0])
        if count > 1:
            values = collector.collect(samples.jackknife(group), Block(rows, 0, count), "estimate")
            _add_strata(values[0], units.take(rows).strata, observed, sums)
            collected.append(values[0])
    bias, variance, squares, cubes, df = sums
    acceleration = np.where(squares == 0, 0, cubes / (6 * squares**1.5))
    everything = np.concatenate([np.empty((*observed.shape, 0)), *collected], axis=2)
    return Jackknife(bias, np.sqrt(variance), acceleration, df, everything)


@kernel
def _add_strata(values: Floats, strata: Ints, observed: Floats, sums: Floats) -> None:
    for target in range(values.shape[0]):
        for row in range(values.shape[1]):
            first = 0
            while first < values.shape[2]:
                size = strata[min(row, len(strata) - 1), first, 1]
                if size > 1:  # a stratum of one unit is the same in every resample
                    own = values[target, row, first : first + size]
                    _add_stratum(own, observed[target, row], sums[:, target, row])
                first += size


@kernel
def _add_stratum(values: Floats, observed: float, sums: Floats) -> None:
    size, mean, spread = len(values), 0.0, 0.0
    for value in values:
        mean += (value - values[0]) / size
        spread = max(spread, abs(value - values[0]))
    sums[0] += (size - 1) * (values[0] - observed + mean)
    sums[4] += size - 1
    if spread <= _ROUNDING * abs(values[0]) and np.isfinite(mean):
        return
    shrinkage = (size - 1) / size
    for value in values:
        gap = mean - (value - values[0])
        sums[1] += shrinkage * gap**2
        sums[2] += (shrinkage * gap) ** 2
        sums[3] += (shrinkage * gap) ** 3
