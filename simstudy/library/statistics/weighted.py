"""The weighted mean."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.parameters import Vector
from simstudy.jit.kernel import reordering_kernel
from simstudy.library.statistics.axis import statistic


@statistic("weighted_mean(x, time)")
def weighted_mean(x: Vector, weights: Vector, *, context: Context) -> Floats:
    """`sum(weights * x) / sum(weights)`. A value of weight 0 is left out, even a missing one."""
    return _weighted_means(x.data, weights.data, common_lengths([x, weights], context))


@reordering_kernel
def _weighted_means(values: Floats, weights: Floats, sizes: Ints) -> Floats:
    means = np.empty(len(sizes))
    for row in range(len(sizes)):
        weighted = total = 0.0
        for place in range(sizes[row]):
            weight, value = weights[row, place], values[row, place]
            weighted += weight * (value if weight else 0.0)
            total += weight
        means[row] = weighted / total
    return means
