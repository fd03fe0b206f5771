"""Choosing between two values, element by element."""

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, same_kind
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.jit.kernel import kernel


def choose(condition: Batch, x: Batch, y: Batch, context: Context) -> Batch:
    """`x` where the condition holds and `y` where it does not; missing where it is missing."""
    x, y = same_kind([x, y])
    chosen = elementwise(_choose, condition, x, y, context=context)
    return x.like(chosen.data, chosen.lengths)


def _choose(condition: Floats, x: Floats, y: Floats) -> Floats:
    if condition.shape == x.shape == y.shape:
        return _choose_alike(condition.ravel(), x.ravel(), y.ravel()).reshape(x.shape)
    chosen = np.where(condition != 0, x, y)
    missing = np.isnan(condition)
    if missing.any():
        np.copyto(chosen, np.nan, where=missing)
    return chosen


@kernel
def _choose_alike(condition: Floats, x: Floats, y: Floats) -> Floats:
    """Unlike NumPy's, this loop has no branch to guess wrongly."""
    chosen = np.empty(len(x))
    for place in range(len(x)):
        flag, one, other = condition[place], x[place], y[place]
        chosen[place] = flag if flag != flag else one if flag else other
    return chosen
