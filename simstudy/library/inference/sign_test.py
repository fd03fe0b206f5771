"""The sign test, with the interval for a median."""

from typing import Annotated

import numpy as np
import scipy

from simstudy.core.arrays import Floats, Ints
from simstudy.core.context import Context
from simstudy.core.parameters import FINITE, Number, Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.core.values import Lazy
from simstudy.jit.kernel import kernel
from simstudy.library.tails.null_tables import p_from_tails, per_distinct, tail_beyond
from simstudy.primitives.rounding import differences, relative_error, tolerance
from simstudy.primitives.sorting import order_statistics
from simstudy.primitives.subset import complete


@register("test", "sign_test(x)")
def sign_test(
    x: Vector,
    y: Vector | None = None,
    mu: Annotated[Number, FINITE] | float = 0,
    alternative: Alternative = "two-sided",
    *,
    context: Context,
) -> Result:
    """The exact test that the median of `x`, or of the differences `x - y`, is `mu`.

    The statistic counts the values above `mu`. Those equal to it but for rounding are left out of
    the test, and if all are, the p-value is 1. The estimate is the median. The interval lies
    between order statistics and has at least the confidence asked for, so it is infinite in a tiny
    sample. Missing values are dropped.
    """
    (values, errors), null = differences(x, y, context), np.full(x.rows, mu, np.float64)
    above, below, sizes = _count_signs(values.data, values.sizes, null, errors)
    context.fail(np.isnan(null), "mu is missing")
    context.fail(sizes == 0, "not enough observations")
    kept = Lazy(lambda: complete([values], context)[0])
    tail = tail_beyond(context.confidence, alternative)
    depth = Lazy(lambda: per_distinct(_depth, sizes, np.array([tail])))

    def at(places: Floats) -> Floats:
        return order_statistics(kept(), places.astype(np.int64)[:, np.newaxis])[:, 0]

    def limit(places: Floats, infinity: float, is_open: bool) -> Floats:
        return np.where(is_open | (depth() == 0), infinity, at(places))

    return Result.of(
        estimate=lambda: at((sizes - 1) // 2) / 2 + at(sizes // 2) / 2,
        lower=lambda: limit(depth() - 1, -np.inf, alternative == "less"),
        upper=lambda: limit(sizes - depth(), np.inf, alternative == "greater"),
        statistic=above,
        p_value=lambda: _p_value(above, above + below, alternative),
        extreme=alternative,
        null=null,
    )


def _p_value(above: Floats, signed: Floats, alternative: Alternative) -> Floats:
    def of(heads: Floats, tosses: Floats) -> Floats:
        tails = tosses - heads
        rarer = {"less": heads, "greater": tails}.get(alternative, np.minimum(heads, tails))
        chance = _at_most(rarer, tosses)
        return p_from_tails(chance, chance, alternative)

    return per_distinct(of, above, signed)


def _at_most(heads: Floats, tosses: Floats) -> Floats:
    return np.where(heads < tosses, scipy.special.betainc(tosses - heads, heads + 1, 0.5), 1.0)


def _depth(sizes: Floats, tail: Floats) -> Floats:
    """How many of the lowest counts have, together, a chance of at most `tail`."""
    low, high = np.zeros_like(sizes), sizes
    while (undecided := low < high).any():
        middle = (low + high) // 2
        within = undecided & (_at_most(middle, sizes) <= tail * (1 + 1e-12))
        low, high = np.where(within, middle + 1, low), np.where(within, high, middle)
    return low


@kernel
def _count_signs(data: Floats, sizes: Ints, null: Floats, errors: Floats) -> Floats:
    counts = np.empty((3, len(data)))
    for row in range(len(data)):
        values, centre = data[row], null[row]
        low = high = centre
        for place in range(sizes[row] if centre else 0):  # no value is tied with 0 but 0 itself
            low = values[place] if values[place] < low else low
            high = values[place] if values[place] > high else high
        margin = tolerance(0.0, centre, relative_error(low, high), errors[row])
        above = below = present = 0
        for place in range(sizes[row]):
            above += values[place] > centre + margin
            below += values[place] < centre - margin
            present += values[place] == values[place]
        counts[0, row], counts[1, row], counts[2, row] = above, below, present
    return counts
