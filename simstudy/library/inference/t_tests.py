"""Tests and intervals for means: Student's, Welch's, Yuen's and the z test."""

from typing import Annotated

import numpy as np

from simstudy.core.arrays import ZERO, Floats
from simstudy.core.batch import Batch
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import FINITE, POSITIVE, Number, Rule, Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.jit.kernel import kernel
from simstudy.library.inference.t_result import NO_SPREAD, t_result
from simstudy.primitives.moments import (
    Moments,
    means_of_present,
    moments,
    moments_of_present,
)
from simstudy.primitives.rounding import differences
from simstudy.primitives.sorting import order_statistics, trimmed_moments
from simstudy.primitives.subset import complete

_BELOW_HALF = Rule("0 or more and below 0.5", lambda values: (values >= 0) & (values < 0.5))
_ROUNDING = 10 * float(np.finfo(float).eps)  # R calls data constant below this relative error
_NEARLY_CONSTANT = 1e-6  # of the mean: a smaller SD is worth holding against the rounding errors
_TOO_FEW = "not enough observations"
_INFINITE = "the data hold an infinite value"


@register("test", "t_test(x, y)")
def t_test(
    x: Vector,
    y: Vector | None = None,
    mu: Number = ZERO,
    paired: bool = False,
    equal_var: bool = False,
    trim: Annotated[float, _BELOW_HALF] = 0,
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Result:
    """The t test and interval for a mean, or for the mean of `x` less that of `y`.

    `mu` is the value under the null hypothesis. Two samples get Welch's test, or Student's with
    `equal_var=True`. `paired=True` tests the differences `x - y`.

    `trim` cuts that share from each end and uses winsorized variances. That is Yuen's test for two
    samples, Tukey and McLaughlin's for one, and for pairs Wilcox's comparison of the two trimmed
    means (for the trimmed mean of the differences, test `x - y`).

    Missing values are dropped. Too few values, constant data and infinite values are failures.
    """
    if paired and y is None:
        raise InputError("paired=True needs a second sample, y")
    if y is None:
        samples = [present_moments(x, trim, context)]
    elif paired:
        samples = [_paired_summary(x, y, trim, context)]
    else:
        samples = [present_moments(x, trim, context), present_moments(y, trim, context)]
    estimate, se, df = _t_parts(samples, equal_var, mu, context)
    return t_result(estimate, se, df, mu, alternative, context.confidence)


@register("test", "z_test(x, sd=1)")
def z_test(
    x: Vector,
    sd: Annotated[Number, POSITIVE, FINITE] | None = None,
    mu: Number = ZERO,
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Result:
    """The test and interval for a mean from the normal distribution.

    `sd` is the known standard deviation of one value. Without it, that of the sample stands in.
    `mu` is the mean under the null hypothesis. Missing values are dropped.
    """
    if sd is None:
        mean, se, _ = _t_parts([moments_of_present(x)], False, mu, context)
    else:
        count, mean = means_of_present(x)
        context.fail(count == 0, _TOO_FEW)
        context.fail(~np.isfinite(mean), _INFINITE)
        se = sd / np.sqrt(count)
    return t_result(mean, se, None, mu, alternative, context.confidence)


def present_moments(x: Batch, trim: float, context: Context) -> Moments:
    """The moments of the values that are not missing."""
    if not trim:
        return moments_of_present(x)
    found = trimmed_moments(x, trim)
    if not (missing := np.isnan(found.mean)).any():
        return found
    # The other rows keep their bits, even if `x` has its own way to its moments.
    again = trimmed_moments(complete([x], context)[0], trim)
    return Moments(
        np.where(missing, again.count, found.count),
        np.where(missing, again.mean, found.mean),
        np.where(missing, again.squares, found.squares),
    )


def _paired_summary(x: Batch, y: Batch, trim: float, context: Context) -> Moments:
    x, y = complete([x, y], context)
    if not trim:
        return _moments_of_differences(x, y, context)
    first, second = trimmed_moments(x, trim), trimmed_moments(y, trim)
    pairs = _winsorized(x, first.count), _winsorized(y, second.count)
    squares = _moments_of_differences(*pairs, context).squares
    return Moments(first.count, first.mean - second.mean, squares)


def _moments_of_differences(x: Batch, y: Batch, context: Context) -> Moments:
    """Differences that vary by rounding alone, as 1.1 - 1 and 2.1 - 2 do, have no spread."""
    found = moments(elementwise(np.subtract, x, y, context=context))
    if not (nearly := found.variance < (_NEARLY_CONSTANT * found.mean) ** 2).any():
        return found
    constant = nearly & (found.variance < differences(x, y, context)[1] ** 2)
    return Moments(found.count, found.mean, np.where(constant, 0, found.squares))


def _winsorized(x: Batch, kept: Floats) -> Batch:
    cut = (x.sizes - kept.astype(np.int64)) // 2
    ends = order_statistics(x, np.column_stack([cut, x.sizes - cut - 1]))
    return Batch(np.clip(x.data, ends[:, :1], ends[:, 1:]), x.lengths)


def _t_parts(
    samples: list[Moments], pooled: bool, null: Floats, context: Context
) -> tuple[Floats, Floats, Floats]:
    """The estimate, its standard error and their degrees of freedom, for one sample or two."""
    x, y = samples[0], samples[-1]
    parts = np.empty((4, len(x.mean)))
    if len(samples) == 1:
        _fill_one(x.count, x.mean, x.squares, parts)
    else:
        _fill_two(x.count, x.mean, x.squares, y.count, y.mean, y.squares, pooled, parts)
    estimate, se, df, noise = parts[0], parts[1], parts[2], parts[3]
    if _has_trouble(se, noise):
        least = 1 if pooled and len(samples) == 2 else 2
        context.fail((np.minimum(x.count, y.count) < least) | (df < 0.5), _TOO_FEW)
        context.fail(~np.isfinite(se), _INFINITE)
        context.fail(constant := se <= noise, NO_SPREAD)
        estimate = np.where(constant & (np.abs(estimate - null) <= noise), null, estimate)
        se[constant] = 0
    return estimate, se, df


@kernel
def _fill_one(count: Floats, mean: Floats, squares: Floats, parts: Floats) -> None:
    for row in range(len(mean)):
        n = count[row]
        parts[0, row] = mean[row]
        parts[1, row] = np.sqrt(squares[row] / (n * (n - 1)))
        parts[2, row] = n - 1
        parts[3, row] = _ROUNDING * abs(mean[row])


@kernel
def _fill_two(
    count_x: Floats,
    mean_x: Floats,
    squares_x: Floats,
    count_y: Floats,
    mean_y: Floats,
    squares_y: Floats,
    pooled: bool,
    parts: Floats,
) -> None:
    for row in range(len(mean_x)):
        m, n = count_x[row], count_y[row]
        if pooled:
            df = m + n - 2
            variance = (squares_x[row] + squares_y[row]) * (m + n) / (df * m * n)
        else:
            of_x = squares_x[row] / (m * (m - 1))
            variance = of_x + squares_y[row] / (n * (n - 1))
            share = of_x / variance
            rest = 1 - share
            df = (m - 1) * (n - 1) / (share * share * (n - 1) + rest * rest * (m - 1))
        parts[0, row] = mean_x[row] - mean_y[row]
        parts[1, row] = np.sqrt(variance)
        parts[2, row] = df
        parts[3, row] = _ROUNDING * max(abs(mean_x[row]), abs(mean_y[row]))


@kernel
def _has_trouble(se: Floats, noise: Floats) -> bool:
    found = False
    for row in range(len(se)):
        found |= not ((noise[row] < se[row]) & (se[row] < np.inf))
    return found
