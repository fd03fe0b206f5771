"""Tests that several groups agree in mean, in rank or in spread."""

from typing import Literal, NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Vector
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import WIDTH, Lanes, copies, if_less, load_first, store_first
from simstudy.library.tails.chi_square_and_f import chi_square_tail, f_tail
from simstudy.primitives.group_centres import absolute_deviations
from simstudy.primitives.group_moments import group_moments
from simstudy.primitives.groups import groups_of
from simstudy.primitives.ranks import rounded_ranks
from simstudy.primitives.subset import complete

_CLASSIC, _WELCH, _BROWN_FORSYTHE = range(3)
_KINDS = {"classic": _CLASSIC, "welch": _WELCH, "brown-forsythe": _BROWN_FORSYTHE}
_ROUNDING = 1e-20  # of a sum of squares, against another


class _AnovaTable(NamedTuple):
    """The analysis of variance in each row."""

    groups: Floats
    cases: Floats
    smallest: Floats
    between: Floats
    within: Floats
    f: Floats
    df: Floats


@register("test", "anova(y, group)")
def anova(
    y: Vector,
    group: Batch,
    kind: Literal["classic", "welch", "brown-forsythe"] = "classic",
    *,
    context: Context,
) -> Result:
    """The one-way F test that all groups have the same mean.

    `"welch"` and `"brown-forsythe"` do not assume equal variances, and need two values in every
    group. `df` is the denominator's degrees of freedom and `df_numerator` the numerator's.
    The groups may be numbers, truth values or text. Incomplete cases are dropped.
    """
    table = _anova_table(y, group, _KINDS[kind], context)
    too_few = table.cases == table.groups if kind == "classic" else table.smallest < 2
    context.fail(too_few, "not enough observations")
    constant = "a group is constant" if kind == "welch" else "the data are constant"
    context.fail(np.isnan(table.f + table.df), constant)
    return _f_result(table)


@register("test", "levene_test(y, group)")
def levene_test(
    y: Vector, group: Batch, center: Literal["median", "mean"] = "median", *, context: Context
) -> Result:
    """The test that all groups have the same spread: `anova` of the distances from their centres.

    The median is Brown and Forsythe's choice, and the mean Levene's own. Incomplete cases are
    dropped. If the distances vary within no group, as in groups of two, it fails.
    """
    sizes, groups = _sizes(y, group, context), groups_of(group)
    distances = absolute_deviations(y.data, sizes, groups.codes, groups.slots, center == "median")
    table = _anova_table(Batch(distances, y.lengths), group, _CLASSIC, context)
    varying = table.within > _ROUNDING * table.between
    context.fail(~varying, "the distances from the centre vary within no group")
    return _f_result(table)


@register("test", "kruskal_test(y, group)")
def kruskal_test(y: Vector, group: Batch, *, context: Context) -> Result:
    """Kruskal and Wallis's rank test that all groups have the same distribution.

    The statistic is corrected for ties and taken as chi-square. Incomplete cases are dropped.
    """
    _sizes(y, group, context)
    y, group = complete([y, group], context)
    table = _anova_table(rounded_ranks(y).values, group, _CLASSIC, context)
    statistic = (table.cases - 1) * table.between / (table.between + table.within)
    context.fail(np.isnan(statistic), "all values are tied")
    return chi_square_result(statistic, table.groups - 1)


def chi_square_result(statistic: Floats, df: Floats) -> Result:
    return Result.of(
        statistic=statistic,
        df=df,
        p_value=lambda: chi_square_tail(statistic, df),
        extreme="greater",
    )


def _f_result(table: _AnovaTable) -> Result:
    numerator = table.groups - 1
    return Result.of(
        statistic=table.f,
        df=table.df,
        df_numerator=numerator,
        p_value=lambda: f_tail(table.f, numerator, table.df),
        extreme="greater",
    )


def _sizes(y: Batch, group: Batch, context: Context) -> Ints:
    if group.ndim != 1:
        raise InputError(f"group must be a vector with a label for each value, not {group.noun}")
    return common_lengths([y, group], context)


def _anova_table(y: Batch, group: Batch, kind: int, context: Context) -> _AnovaTable:
    found = np.empty((len(_AnovaTable._fields), y.rows))
    _analyse(group_moments(y.data, _sizes(y, group, context), groups_of(group)), kind, found)
    table = _AnovaTable(*found)
    context.fail(table.groups < 2, "there are fewer than two groups")
    context.fail(~np.isfinite(table.between + table.within), "the data hold an infinite value")
    return table


@in_place_kernel
def _analyse(parts: Floats, kind: int, found: Floats) -> None:
    """Fill the fields of `_AnovaTable`, with a row in each lane."""
    keep_loops_plain()
    rows = found.shape[1]
    for row in range(0, rows, WIDTH):
        groups = count = total = within = between = copies(0.0)
        smallest = copies(np.inf)
        for group in range(len(parts)):
            size, mean, squares = _moments(parts, group, row)
            groups, count = groups + _if_any(size, 1.0), count + size
            total, within = total + size * mean, within + squares
            smallest = if_less(0.0, size, if_less(size, smallest, size, smallest), smallest)
        centre = total / count
        for group in range(len(parts)):
            size, mean, _ = _moments(parts, group, row)
            between += _if_any(size, size * ((mean - centre) * (mean - centre)))
        if kind == _WELCH:
            f, df = _welch(parts, row, groups)
        elif kind == _BROWN_FORSYTHE:
            f, df = _brown_forsythe(parts, row, count, between)
        else:
            f, df = between * (count - groups) / (within * (groups - 1.0)), count - groups
        for place, value in enumerate((groups, count, smallest, between, within, f, df)):
            store_first(found, place * rows + row, rows - row, value)


@inlined
def _welch(parts: Floats, row: int, groups: Lanes) -> tuple[Lanes, Lanes]:
    weights = total = spread = imbalance = copies(0.0)
    for group in range(len(parts)):
        size, mean, squares = _moments(parts, group, row)
        weight = _if_any(size, size * (size - 1.0) / squares)
        weights, total = weights + weight, total + weight * mean
    for group in range(len(parts)):
        size, mean, squares = _moments(parts, group, row)
        weight, gap = size * (size - 1.0) / squares, mean - total / weights
        rest = 1.0 - weight / weights
        spread += _if_any(size, weight * (gap * gap))
        imbalance += _if_any(size, rest * rest / (size - 1.0))
    imbalance /= groups * groups - 1.0
    return spread / ((groups - 1.0) * (1.0 + 2.0 * (groups - 2.0) * imbalance)), 1 / 3 / imbalance


@inlined
def _brown_forsythe(parts: Floats, row: int, count: Lanes, between: Lanes) -> tuple[Lanes, Lanes]:
    total = spread = copies(0.0)
    for group in range(len(parts)):
        size, _, squares = _moments(parts, group, row)
        term = _if_any(size, (1.0 - size / count) * squares / (size - 1.0))
        total, spread = total + term, spread + term * term / (size - 1.0)
    return between / total, total * total / spread


@inlined
def _moments(parts: Floats, group: int, row: int) -> tuple[Lanes, Lanes, Lanes]:
    rows = parts.shape[2]
    start, left = 3 * group * rows + row, rows - row
    size, mean = load_first(parts, start, left, 0.0), load_first(parts, start + rows, left, 0.0)
    return size, mean, load_first(parts, start + 2 * rows, left, 0.0)


@inlined
def _if_any(size: Lanes, value: Lanes) -> Lanes:
    """A group that does not occur adds nothing."""
    return if_less(0.0, size, value, 0.0)
