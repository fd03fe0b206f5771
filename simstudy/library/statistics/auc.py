"""The area under the ROC curve."""

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.parameters import Vector
from simstudy.core.registry import register
from simstudy.primitives.moments import totals
from simstudy.primitives.ranks import rounded_ranks


@register("statistic", "auc(x, hit)")
def auc(score: Vector, outcome: Vector, *, context: Context) -> Floats:
    """The c statistic: the chance that a case scores higher than a non-case, with ties as half.

    `outcome` is true or 1 for a case. Scores that point the wrong way give less than 0.5.
    """
    lengths = common_lengths([score, outcome], context)
    width = min(score.shape[0], outcome.shape[0])
    flags = Batch(outcome.data[:, :width], lengths)
    if outcome.kind is not Kind.TRUTH:
        stray = (flags.data != 0) & (flags.data != 1) & ~np.isnan(flags.data)
        context.reject(flags.any_in_row(stray), "outcome must be true or false, or 1 or 0")
    cases = totals(flags)
    pairs = cases * (lengths - cases)
    context.fail(pairs == 0, "the outcome needs both cases and non-cases")
    rank_sum = totals(Batch(rounded_ranks(score).values.data[:, :width] * flags.data, lengths))
    return np.asarray((rank_sum - cases * (cases + 1) / 2) / pairs)
