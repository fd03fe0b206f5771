"""Positions and running extremes within a vector, and the adjusted p-values made from them."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.parameters import Rule, Vector
from simstudy.core.registry import register
from simstudy.methods.elementwise import counted_kind

_P_VALUE = Rule("between 0 and 1, or missing", lambda p: ~((p < 0) | (p > 1)))


@register("helper", "argsort(x)")
def argsort(x: Vector) -> Batch:
    """The positions, from 0, that put `x` in rising order: `y[argsort(x)]` sorts `y` by `x`.

    Ties keep their order, and missing values come last.
    """
    return Batch(_order(_padded(x, np.nan)), x.lengths, Kind.WHOLE)


@register("helper", "argmin(x)")
def argmin(x: Vector) -> Batch:
    """The position, from 0, of the first least value. Missing if any value is."""
    return _first_extreme(x, np.argmin, np.inf)


@register("helper", "argmax(x)")
def argmax(x: Vector) -> Batch:
    """The position, from 0, of the first greatest value. Missing if any value is.

    For truth values it is the first true one, or 0 if none is true.
    """
    return _first_extreme(x, np.argmax, -np.inf)


def _first_extreme(x: Batch, find: Callable[..., Ints], filling: float) -> Batch:
    if not x.shape[0]:
        return Batch(np.full(x.rows, np.nan), kind=Kind.WHOLE)
    places = find(_padded(x, filling), axis=1)  # NumPy stops at the first missing value
    missing = np.isnan(x.data[np.arange(x.rows), places]) | (x.sizes == 0)
    return Batch(np.where(missing, np.nan, places), kind=Kind.WHOLE)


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
    values = _padded(p, np.nan)
    tests = np.sum(~np.isnan(values), axis=1, keepdims=True)
    if method == "bonferroni":
        return Batch(np.minimum(values * tests, 1), p.lengths)
    order, ranks = values.argsort(axis=1), np.arange(1, p.shape[0] + 1)  # ties end up equal
    factors = tests / ranks if method in ("BH", "BY") else tests + 1 - ranks
    if method == "BY":
        factors = factors * np.append(0, np.cumsum(1 / ranks))[tests]
    scaled = np.take_along_axis(values, order, axis=1) * factors
    if method == "holm":
        stepped = np.maximum.accumulate(scaled, axis=1)
    else:
        stepped = np.fmin.accumulate(scaled[:, ::-1], axis=1)[:, ::-1]
    adjusted = np.empty_like(values)
    np.put_along_axis(adjusted, order, np.minimum(stepped, 1), axis=1)
    return Batch(adjusted, p.lengths)


def _order(values: Floats) -> Ints:
    """Stable, so that a row's own missing values come before its padding."""
    return np.argsort(values, axis=1, kind="stable")


def _padded(x: Batch, filling: float) -> Floats:
    if x.lengths is None:
        return x.data
    return np.where(np.arange(x.shape[0]) < x.lengths[:, np.newaxis], x.data, filling)
