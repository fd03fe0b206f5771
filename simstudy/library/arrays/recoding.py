"""Shifting a series, and sorting numbers into intervals."""

import numpy as np

from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Labels, Numeric
from simstudy.core.registry import register


@register("helper", "lag(x)")
def lag(x: Labels, k: int = 1, fill: Batch | None = None) -> Batch:
    """The vector moved `k` places later, so that place t holds `x[t - k]`. A negative `k` leads.

    The places that are left over hold `fill`, or are missing.
    """
    if fill is not None and fill.ndim:
        raise InputError(f"fill must be a single value, not {fill.noun}")
    x, fill = (x, Batch([np.nan])) if fill is None else same_kind([x, fill])
    sources = np.arange(x.shape[0]) - float(k)
    inside = (sources >= 0) & (sources < x.sizes[:, np.newaxis])
    moved = np.roll(x.data, k % max(x.shape[0], 1), axis=1)
    return x.like(np.where(inside, moved, fill.data[:, np.newaxis]), x.lengths)


@register("helper", "cut(x, [-inf, -1, 1, inf])")
def cut(x: Numeric, breaks: Numeric, right: bool = True, *, context: Context) -> Batch:
    """The number, from 0, of the interval between rising `breaks` that each value lies in.

    An interval holds its right end, or with `right=False` its left. The outermost breaks are
    both included, and a value beyond them is missing. `cut(x, quantile(x, [0, 0.5, 1]))` splits at
    the median, and `["low", "high"][cut(...)]` gives labels.
    """
    if breaks.ndim != 1 or (breaks.lengths is None and breaks.shape[0] < 2):
        raise InputError("breaks must be a vector that includes both ends, such as [-inf, 0, inf]")
    edges = breaks.require_regular().data
    unordered = ~(np.diff(edges, axis=1) > 0).all(axis=1) | (edges.shape[1] < 2)
    context.reject(unordered, "breaks must rise, without ties or missing values")
    edges = edges.reshape(*edges.shape, *(1,) * x.ndim)
    interval = np.zeros((max(x.rows, len(edges)), *x.shape))
    for place in range(1, edges.shape[1] - 1):
        interval += x.data > edges[:, place] if right else x.data >= edges[:, place]
    inside = (x.data >= edges.min(axis=1, initial=np.inf)) & (
        x.data <= edges.max(axis=1, initial=-np.inf)
    )
    lengths = None if x.lengths is None else np.resize(x.lengths, len(interval))
    return Batch(np.where(inside, interval, np.nan), lengths, Kind.WHOLE)
