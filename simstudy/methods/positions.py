"""Positions and running extremes within a vector, and the adjusted p-values made from them."""

from typing import Annotated, Literal

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.kernel import in_place_kernel
from simstudy.core.lanes import WIDTH, copies, greatest, if_less, if_nan, load, load_first
from simstudy.core.parameters import Rule, Vector
from simstudy.core.registry import register
from simstudy.methods.elementwise import counted_kind
from simstudy.methods.ordering import ascending_order
from simstudy.methods.sorting import padded

_P_VALUE = Rule("between 0 and 1, or missing", lambda p: ~((p < 0) | (p > 1)))


@register("helper", "argsort(x)")
def argsort(x: Vector) -> Batch:
    """The positions, from 0, that put `x` in rising order: `y[argsort(x)]` sorts `y` by `x`.

    Ties keep their order, and missing values come last.
    """
    return Batch(ascending_order(x), x.lengths, Kind.WHOLE)


@register("helper", "argmin(x)")
def argmin(x: Vector) -> Batch:
    """The position, from 0, of the first least value. Missing if any value is."""
    return _first_extreme(x, -1.0)


@register("helper", "argmax(x)")
def argmax(x: Vector) -> Batch:
    """The position, from 0, of the first greatest value. Missing if any value is.

    For truth values it is the first true one, or 0 if none is true.
    """
    return _first_extreme(x, 1.0)


def _first_extreme(x: Batch, sign: float) -> Batch:
    places = np.empty(x.rows)
    _find_peaks(x.data, x.sizes, sign, np.arange(float(WIDTH)), places)
    return Batch(places, kind=Kind.WHOLE)


@in_place_kernel
def _find_peaks(data: Floats, sizes: Ints, sign: float, lanes: Floats, places: Floats) -> None:
    """The first place of each row's greatest value times `sign`. `lanes` holds their numbers."""
    for row in range(len(data)):
        size, peaks = sizes[row], copies(-np.inf)
        starts = missing = copies(0.0)
        for start in range(0, size, WIDTH):
            at, count = row * data.shape[1] + start, size - start
            some = load(data, at) if count >= WIDTH else load_first(data, at, count, -sign * np.inf)
            some *= sign
            starts, missing = if_less(peaks, some, start, starts), if_nan(some, 1.0, missing)
            peaks = if_less(peaks, some, some, peaks)
        first = -greatest(
            if_less(peaks, greatest(peaks), -np.inf, -1.0 * (starts + load(lanes, 0)))
        )
        places[row] = first if size and not greatest(missing) else np.nan


@register("helper", "cummax(x)")
def cummax(x: Vector) -> Batch:
    """The running maxima. All from a missing element onwards are missing."""
    return Batch(np.maximum.accumulate(x.data, axis=1), x.lengths, counted_kind(x))


@register("helper", "cummin(x)")
def cummin(x: Vector) -> Batch:
    """The running minima. All from a missing element onwards are missing."""
    return Batch(np.minimum.accumulate(x.data, axis=1), x.lengths, counted_kind(x))


@register("test", 'p_adjust(cdf(normal(), x), "BH")')
def p_adjust(
    p: Annotated[Vector, _P_VALUE],
    method: Literal["holm", "bonferroni", "hochberg", "BH", "BY"] = "holm",
) -> Batch:
    """A vector of p-values adjusted for multiple testing, as R's `p.adjust`.

    `"BH"` (Benjamini and Hochberg) and `"BY"` (Benjamini and Yekutieli) control the false discovery
    rate, and the others the familywise error rate. Missing values stay so, and are not counted.
    """
    if method == "bonferroni":
        tests = np.sum(~np.isnan(padded(p, np.nan)), axis=1, keepdims=True)
        return Batch(np.minimum(p.data * tests, 1), p.lengths)
    scales = np.ones(p.shape[0] + 1)  # by the number of tests
    if method == "BY":
        scales[1:] = np.cumsum(1 / np.arange(1, len(scales)))
    adjusted, order = p.data.copy(), ascending_order(p)
    _step(adjusted, p.sizes, order, scales, method == "holm", method in ("BH", "BY"))
    return Batch(adjusted, p.lengths)


@in_place_kernel
def _step(p: Floats, sizes: Ints, order: Ints, scales: Floats, down: bool, by_rate: bool) -> None:
    """Step down from the least p-value, or else up from the greatest. Ties end up equal."""
    for row in range(len(p)):
        tests = sizes[row]
        while tests and np.isnan(p[row, order[row, tests - 1]]):
            tests -= 1
        bound = 0.0 if down else 1.0
        for step in range(tests):
            rank = step + 1 if down else tests - step
            place = np.uint64(order[row, np.uint64(rank - 1)])
            scaled = p[row, place] * (tests / rank * scales[tests] if by_rate else tests + 1 - rank)
            bound = max(bound, scaled) if down else min(bound, scaled)
            p[row, place] = min(bound, 1.0)
