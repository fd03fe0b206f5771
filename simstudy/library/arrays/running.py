"""Running sums, products and extremes along a vector, and its differences."""

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.parameters import Vector
from simstudy.core.registry import register
from simstudy.jit.kernel import kernel
from simstudy.library.arrays.elementwise import counted_kind


@register("helper", "cumsum(x)")
def cumsum(x: Vector) -> Batch:
    """The running sums. All from a missing element onwards are missing."""
    return Batch(_running_sums(x.data), x.lengths, counted_kind(x))


@register("helper", "cumprod(time)")
def cumprod(x: Vector) -> Batch:
    """The running products. All from a missing element onwards are missing."""
    return Batch(np.cumprod(x.data, axis=1), x.lengths, counted_kind(x))


@register("helper", "diff(x)")
def diff(x: Vector) -> Batch:
    """Each element less the one before it, which gives one fewer."""
    lengths = None if x.lengths is None else np.maximum(x.lengths - 1, 0)
    return Batch(x.data[:, 1:] - x.data[:, :-1], lengths, counted_kind(x))


@register("helper", "cummax(x)")
def cummax(x: Vector) -> Batch:
    """The running maxima. All from a missing element onwards are missing."""
    return Batch(np.maximum.accumulate(x.data, axis=1), x.lengths, counted_kind(x))


@register("helper", "cummin(x)")
def cummin(x: Vector) -> Batch:
    """The running minima. All from a missing element onwards are missing."""
    return Batch(np.minimum.accumulate(x.data, axis=1), x.lengths, counted_kind(x))


@kernel
def _running_sums(data: Floats) -> Floats:
    sums = np.empty_like(data)
    for row in range(len(data)):
        total = 0.0
        for place in range(data.shape[1]):
            total += data[row, place]
            sums[row, place] = total
    return sums
