"""Tests that several groups agree in mean, in rank or in spread."""

from typing import Literal, NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import inlined, kernel
from simstudy.core.parameters import Vector
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.core.subset import complete
from simstudy.methods.primitives.ranks import ranks
from simstudy.methods.primitives.within_groups import absolute_deviations, group_moments, groups_of
from simstudy.methods.tails.chi_square_and_f import chi_square_tail, f_tail

_CLASSIC, _WELCH, _BROWN_FORSYTHE = range(3)
_KINDS = {"classic": _CLASSIC, "welch": _WELCH, "brown-forsythe": _BROWN_FORSYTHE}
_ROUNDING = 1e-20  # of a sum of squares, against another


class _Layout(NamedTuple):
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
    layout = _layout(y, group, _KINDS[kind], context)
    too_few = layout.cases == layout.groups if kind == "classic" else layout.smallest < 2
    context.fail(too_few, "not enough observations")
    constant = "a group is constant" if kind == "welch" else "the data are constant"
    context.fail(np.isnan(layout.f + layout.df), constant)
    return _f_result(layout)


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
    layout = _layout(Batch(distances, y.lengths), group, _CLASSIC, context)
    varying = layout.within > _ROUNDING * layout.between
    context.fail(~varying, "the distances from the centre vary within no group")
    return _f_result(layout)


@register("test", "kruskal_test(y, group)")
def kruskal_test(y: Vector, group: Batch, *, context: Context) -> Result:
    """Kruskal and Wallis's rank test that all groups have the same distribution.

    The statistic is corrected for ties and taken as chi-square. Incomplete cases are dropped.
    """
    _sizes(y, group, context)
    y, group = complete([y, group], context)
    layout = _layout(ranks(y).values, group, _CLASSIC, context)
    statistic = (layout.cases - 1) * layout.between / (layout.between + layout.within)
    context.fail(np.isnan(statistic), "all values are tied")
    return chi_square_result(statistic, layout.groups - 1)


def chi_square_result(statistic: Floats, df: Floats) -> Result:
    return Result.of(
        statistic=statistic,
        df=df,
        p_value=lambda: chi_square_tail(statistic, df),
        extreme="greater",
    )


def _f_result(layout: _Layout) -> Result:
    numerator = layout.groups - 1
    return Result.of(
        statistic=layout.f,
        df=layout.df,
        df_numerator=numerator,
        p_value=lambda: f_tail(layout.f, numerator, layout.df),
        extreme="greater",
    )


def _sizes(y: Batch, group: Batch, context: Context) -> Ints:
    if group.ndim != 1:
        raise InputError(f"group must be a vector with a label for each value, not {group.noun}")
    return common_lengths([y, group], context)


def _layout(y: Batch, group: Batch, kind: int, context: Context) -> _Layout:
    sizes, groups = _sizes(y, group, context), groups_of(group)
    parts = np.zeros((y.rows, groups.slots.max(), 3))
    group_moments(y.data, sizes, groups.codes, groups.slots, parts)
    layout = _Layout(*_analyse(parts, kind))
    context.fail(layout.groups < 2, "there are fewer than two groups")
    context.fail(~np.isfinite(layout.between + layout.within), "the data hold an infinite value")
    return layout


@kernel
def _analyse(parts: Floats, kind: int) -> Floats:
    found = np.empty((7, len(parts)))
    for row in range(len(parts)):
        part, smallest = parts[row], np.inf
        groups = count = total = within = between = 0.0
        for group in range(len(part)):
            if part[group, 0]:
                groups, count = groups + 1, count + part[group, 0]
                total, within = total + part[group, 0] * part[group, 1], within + part[group, 2]
                smallest = min(smallest, part[group, 0])
        for group in range(len(part)):
            between += part[group, 0] * (part[group, 1] - total / count) ** 2
        if kind == _WELCH:
            f, df = _welch(part, groups)
        elif kind == _BROWN_FORSYTHE:
            f, df = _brown_forsythe(part, count, between)
        else:
            f, df = between * (count - groups) / (within * (groups - 1)), count - groups
        for place, value in enumerate((groups, count, smallest, between, within, f, df)):
            found[place, row] = value
    return found


@inlined
def _welch(part: Floats, groups: float) -> tuple[float, float]:
    weights = total = squares = imbalance = 0.0
    for group in range(len(part)):
        if part[group, 0]:
            weight = part[group, 0] * (part[group, 0] - 1) / part[group, 2]
            weights, total = weights + weight, total + weight * part[group, 1]
    for group in range(len(part)):
        if part[group, 0]:
            weight = part[group, 0] * (part[group, 0] - 1) / part[group, 2]
            squares += weight * (part[group, 1] - total / weights) ** 2
            imbalance += (1 - weight / weights) ** 2 / (part[group, 0] - 1)
    imbalance /= groups * groups - 1
    return squares / ((groups - 1) * (1 + 2 * (groups - 2) * imbalance)), 1 / (3 * imbalance)


@inlined
def _brown_forsythe(part: Floats, count: float, between: float) -> tuple[float, float]:
    total = squares = 0.0
    for group in range(len(part)):
        if part[group, 0]:
            term = (1 - part[group, 0] / count) * part[group, 2] / (part[group, 0] - 1)
            total, squares = total + term, squares + term * term / (part[group, 0] - 1)
    return between / total, total * total / squares
