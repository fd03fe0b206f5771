"""The bootstrap, the parametric bootstrap and the jackknife."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import FINITE, Number
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.core.values import Lazy, Value
from simstudy.library.inference.t_result import t_result
from simstudy.library.resampling.blocks import ResampleBlock, Statistic
from simstudy.library.resampling.bootstrap import Bootstrap
from simstudy.library.resampling.intervals import Interval
from simstudy.library.resampling.jackknife import jackknife_summaries
from simstudy.library.resampling.outcome import Count, conclude, observe, resampling
from simstudy.library.resampling.quoting import Expression, Grouping, Names, Redraw
from simstudy.library.resampling.rebinding import Rebinding
from simstudy.library.resampling.samples import Samples
from simstudy.library.resampling.sampling import prepare_samples, redrawing
from simstudy.library.resampling.variables import warn_of_held_sizes
from simstudy.primitives.matrices import sum_of_squares
from simstudy.streams.address import Streams

_REPEATS, _MOST_NOISE = 8, 0.05
_NOISY = "the expression draws, and the jackknife would magnify that noise. Use the bootstrap"


@register("resampling", "bootstrap(cor(x, y), rows=[x, y], resamples=199)", costly=True)
@resampling
def bootstrap(
    expr: Expression,
    rows: Names = None,
    samples: Names = None,
    resamples: Count = 1999,
    interval: Interval = "bca",
    null: Annotated[Number, FINITE] | float = 0,
    strata: Grouping = None,
    cluster: Grouping = None,
    fixed: Names = None,
    alternative: Alternative = "two-sided",
    inner_resamples: Count = 100,
    *,
    context: Context,
    streams: Streams,
) -> Value:
    """The bootstrap interval, standard error and bias of any estimate.

    `rows` lists variables that are resampled together, and `samples` ones that are resampled each
    alone. Neither is needed for a single drawn vector or column. Lines downstream are computed
    again, unless they draw or are listed in `fixed`. `strata` keeps the size of each group, and
    `cluster` draws whole groups.

    `interval` is "normal", "basic", "percentile", "bc", "bca" (with the jackknife's acceleration)
    or "studentized". The last uses the expression's `se`, or else a bootstrap of `inner_resamples`
    within each resample. `p_value` is the level at which the interval just leaves out `null`.
    """
    rebinding, data = prepare_samples(expr, rows, samples, strata, cluster, fixed, context)
    options = resamples, interval, null, alternative, inner_resamples
    return _bootstrap(rebinding, data, *options, context, streams)


@register(
    "resampling",
    'parametric_bootstrap(sd(x), {"x": draw(normal(mean(x), sd(x)), n)}, resamples=199)',
    costly=True,
)
@resampling
def parametric_bootstrap(
    expr: Expression,
    redraw: Redraw,
    resamples: Count = 1999,
    interval: Interval = "percentile",
    null: Annotated[Number, FINITE] | float = 0,
    alternative: Alternative = "two-sided",
    inner_resamples: Count = 100,
    fixed: Names = None,
    *,
    context: Context,
    streams: Streams,
) -> Value:
    """The bootstrap of an estimate, with data drawn from a fitted model.

    `redraw` says how each variable is drawn again. In it, all names mean the observed data. The
    other arguments are those of `bootstrap`, but there is no BCa interval.
    """
    if interval == "bca":
        raise InputError('interval cannot be "bca", which needs rows to leave out. Try "bc"')
    options = resamples, interval, null, alternative, inner_resamples
    return _bootstrap(redrawing(expr, redraw, fixed), Samples({}, ()), *options, context, streams)


@register("resampling", "jackknife(cor(x, y), rows=[x, y])", costly=True)
@resampling
def jackknife(
    expr: Expression,
    rows: Names = None,
    samples: Names = None,
    null: Annotated[Number, FINITE] | float = 0,
    cluster: Grouping = None,
    fixed: Names = None,
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Value:
    """The standard error and bias of any estimate, from leaving out one row or cluster at a time.

    The arguments are those of `bootstrap`. The interval and the test are Student's, around the
    estimate itself, with one degree of freedom for each row or cluster less one for each sample.
    The jackknife does not suit the median and other quantiles, and fails where the expression's
    own draws, such as imputations, would inflate it.
    """
    rebinding, data = prepare_samples(expr, rows, samples, None, cluster, fixed, context)
    warn_of_held_sizes(rebinding, list(data.data.values()), context)
    estimate, statistic = observe(rebinding, "estimate", context), rebinding.statistic(data.data)
    noise = Lazy(lambda: _noise(statistic, data))

    def build(target: int, fields: Mapping[str, Floats]) -> Result:
        if any(node.draws for node in rebinding.nodes):
            added = fields["df"] * noise()[target]  # to the jackknife's variance
            context.fail(added > _MOST_NOISE * fields["se"] ** 2, _NOISY)
        parts = estimate[target], fields["se"], fields["df"]
        result = t_result(*parts, null, alternative, context.confidence)
        return result.with_fields(fields)

    run = partial(jackknife_summaries, statistic, data, estimate)
    return conclude(rebinding, run, 0, build, context)


def _noise(statistic: Statistic, data: Samples) -> Floats:
    """By target and replicate, the variance of an estimate over its own draws in the same data."""
    blocks = (ResampleBlock(np.arange(statistic.rows), k, 1) for k in range(_REPEATS))
    values = np.empty((_REPEATS, statistic.targets, statistic.rows))
    for own, block in zip(values, blocks, strict=True):
        for target, estimates in enumerate(statistic.evaluate(data.data, block).read("estimate")):
            own[target] = estimates
    return sum_of_squares(values[1:] - values[0], 0) / (2 * (_REPEATS - 1))


def _bootstrap(
    rebinding: Rebinding,
    data: Samples,
    resamples: int,
    interval: Interval,
    null: Floats | float,
    alternative: Alternative,
    inner_resamples: int,
    context: Context,
    streams: Streams,
) -> Value:
    estimate = observe(rebinding, "estimate", context)
    has_se = interval == "studentized" and all("se" in r for r in rebinding.results.values())
    method = Bootstrap(
        rebinding.statistic(data.data),
        data,
        streams,
        estimate,
        rebinding.observed("se") if has_se else None,
        np.full(context.rows, null, np.float64),
        resamples,
        interval,
        inner_resamples,
        context.confidence,
        alternative,
    )

    def build(target: int, fields: Mapping[str, Floats]) -> Result:
        side = None if alternative == "two-sided" else alternative  # which pooling keeps
        return Result({"estimate": estimate[target], **fields}, side, method.null)

    return conclude(rebinding, method.run, resamples, build, context)
