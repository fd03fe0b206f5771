"""Shapiro and Wilk's test of normality, with Royston's (1992) approximations."""

import numpy as np
import scipy
from numpy.polynomial.polynomial import polyval

from simstudy.core.arrays import Floats, Ints
from simstudy.core.context import Context
from simstudy.core.parameters import Vector
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.jit.kernel import reordering_kernel
from simstudy.library.tails.null_tables import Tables
from simstudy.primitives.moments import moments
from simstudy.primitives.sorting import sorted_rows
from simstudy.primitives.subset import complete

_MOST_CALIBRATED = 5000
# Polynomials in 1 / sqrt(n) that correct the weights of the two outermost pairs.
_CORRECTIONS = np.array(
    [
        [0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056],
        [0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
    ]
)


@register("test", "shapiro_test(x)")
def shapiro_test(x: Vector, *, context: Context) -> Result:
    """Shapiro and Wilk's test that a sample is normal. A small statistic speaks against it.

    It needs three values, and warns beyond 5000, where the p-value is not calibrated.
    Missing values are dropped.
    """
    (x,) = complete([x], context)
    sizes, squares = x.sizes, moments(x).squares
    context.fail(sizes < 3, "not enough observations")
    context.fail(~np.isfinite(squares), "the data hold an infinite value")
    context.fail(squares == 0, "the data are constant")
    context.warn(sizes > _MOST_CALIBRATED, "the p-value is not calibrated beyond 5000 values")
    slopes = _weighted_ranges(sorted_rows(x).data, sizes, *_WEIGHTS.find(sizes))
    w = np.minimum(slopes * slopes / squares, 1)
    return Result.of(statistic=w, p_value=lambda: _p_value(w, sizes), extreme="less")


def _weights(n: int) -> Floats:
    """The weight of each range between opposite order statistics, from the widest inwards."""
    if n <= 3:
        return np.full(n // 2, np.sqrt(0.5))
    scores = -scipy.special.ndtri((np.arange(n // 2) + 0.625) / (n + 0.25))
    corrected = 2 if n > 5 else 1
    outer = scores[:corrected] / np.sqrt(2 * np.sum(scores**2))
    outer += polyval(n**-0.5, _CORRECTIONS[:corrected].T)
    inner = scores[corrected:]
    return np.concatenate([outer, inner * np.sqrt((0.5 - np.sum(outer**2)) / np.sum(inner**2))])


_WEIGHTS = Tables(_weights)


def _p_value(w: Floats, sizes: Ints) -> Floats:
    gap, size = np.log1p(-w), np.log(sizes)
    mean = polyval(size, [-1.5861, -0.31082, -0.083751, 0.0038915])
    z = (gap - mean) / np.exp(polyval(size, [-0.4803, -0.082676, 0.0030302]))
    if (small := sizes <= 11).any():
        n = sizes[small]
        mean = polyval(n, [0.5440, -0.39978, 0.025054, -0.0006714])
        sd = np.exp(polyval(n, [1.3822, -0.77857, 0.062767, -0.0020322]))
        z[small] = (-np.log(np.maximum(0.459 * n - 2.273 - gap[small], 0)) - mean) / sd
    p_values: Floats = scipy.special.ndtr(-z)
    three = sizes == 3
    p_values[three] = np.clip(6 / np.pi * np.arcsin(np.sqrt(w[three])) - 2, 0, 1)
    return p_values


@reordering_kernel
def _weighted_ranges(ordered: Floats, sizes: Ints, weights: Floats, starts: Ints) -> Floats:
    totals = np.empty(len(ordered))
    for row in range(len(ordered)):
        values, last, total = ordered[row], sizes[row] - 1, 0.0
        for place in range(sizes[row] // 2):
            spread = values[np.uint64(last - place)] - values[place]
            total += weights[np.uint64(starts[row] + place)] * spread
        totals[row] = total
    return totals
