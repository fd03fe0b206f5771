"""Matching treated observations to controls on a score."""

import math
from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.parameters import NOT_NEGATIVE, Number, Rule, Vector
from simstudy.core.registry import Trait, register
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.kernel import kernel
from simstudy.primitives.moments import moments_of_present
from simstudy.primitives.ordering import ascending_order
from simstudy.primitives.union_find import find_root

_FLAG = Rule("true or false", lambda values: (values == 0) | (values == 1) | np.isnan(values))


@register("helper", "match(x, hit, caliper=0.2)", traits=Trait.SPREADS)
def match(
    score: Vector,
    treated: Annotated[Vector, _FLAG],
    caliper: Annotated[Number, NOT_NEGATIVE] | None = None,
    *,
    context: Context,
) -> Batch:
    """Each observation's pair, numbered from 0, or `nan` if it has none.

    This is MatchIt's nearest neighbour, one to one and without replacement: from the highest score
    down, each treated observation takes the closest control that is left. `caliper` is the widest
    gap allowed, in standard deviations of the score. Incomplete observations are left out.
    """
    sizes = common_lengths([score, treated], context)
    width = min(score.shape[0], treated.shape[0])
    incomplete = np.isnan(treated.data[:, :width])
    falling = Batch(np.where(incomplete, np.nan, -score.data[:, :width]), sizes)
    context.fail(falling.any_in_row(np.isinf(falling.data)), "a score is infinite")
    widest = np.full(1, np.inf)
    if caliper is not None:
        context.fail(np.isnan(caliper), "caliper is missing")
        widest = caliper * np.sqrt(moments_of_present(falling).variance)
    order = PerRow(ascending_order(falling), sizes)
    pairs = over_rows(_pairs, falling, treated, order, Batch(widest))
    return Batch(
        pairs.data, None if score.lengths is treated.lengths is None else sizes, Kind.WHOLE
    )


@kernel
def _pairs(score: Floats, treated: Floats, order: Ints, widest: float) -> Floats:
    """Match in rising `order` of the score. Of equally near controls, the first in the data wins.

    The controls stand in that order at places from 1, between two ends that are never taken.
    `below` and `above` link a taken control to its neighbours, so a root is the nearest free one.
    """
    size, count = len(score), 0
    pairs, scores = np.full(size, np.nan), np.full(size + 2, np.inf)
    work = np.zeros((4, size + 2), np.int64)
    controls, first_equal, below, above = work[0], work[1], work[2], work[3]
    scores[0] = -np.inf
    for i in order:
        if treated[i] == 0 and not math.isnan(score[i]):
            count += 1
            controls[count], scores[count] = i, score[i]
            first_equal[count] = first_equal[count - 1] if score[i] == scores[count - 1] else count
    for place in range(count + 2):
        below[place] = above[place] = place
    made = place = 0
    for i in order:
        if treated[i] != 1 or not math.isfinite(score[i]) or made == count:
            continue
        while scores[place] < score[i]:
            place += 1
        low = find_root(above, first_equal[find_root(below, place - 1)])
        high = find_root(above, place)
        down, up = score[i] - scores[low], scores[high] - score[i]
        best = low if down < up or (down == up and controls[low] < controls[high]) else high
        if min(down, up) <= widest and 0 < best <= count:
            pairs[i] = pairs[controls[best]] = made
            below[best], above[best], made = best - 1, best + 1, made + 1
    return pairs
