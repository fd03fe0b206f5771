"""The weighted mean."""

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.broadcast import common_lengths, elementwise
from simstudy.core.context import Context
from simstudy.core.parameters import Vector
from simstudy.core.registry import register
from simstudy.methods.moments import totals


@register("statistic", "weighted_mean(x, time)")
def weighted_mean(x: Vector, weights: Vector, *, context: Context) -> Floats:
    """`sum(weights * x) / sum(weights)`. A value of weight 0 is left out, even a missing one."""
    common_lengths([x, weights], context)
    products = elementwise(lambda a, w: np.where(w == 0, 0, a * w), x, weights, context=context)
    return totals(products) / totals(weights)
