"""A statistic within each group."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import kernel
from simstudy.core.parameters import Labels, Statistic, Vector
from simstudy.core.registry import register


@register("statistic", "per_group(mean, y, group)")
def per_group(statistic: Statistic, x: Vector, group: Labels, *, context: Context) -> Batch:
    """A statistic of `x` in each group that occurs, in the groups' sorted order.

    `statistic` is the name of a function of one vector, built in or your own. Elements whose
    group is missing are left out.
    """
    sizes = common_lengths([x, group], context)
    values, starts, counts, origin = _sorted_groups(x.data, group.data, sizes)
    lengths = np.bincount(origin, minlength=x.rows)
    if not len(origin):
        return Batch(np.empty((x.rows, 0)), lengths)
    found = statistic(x.like(_padded(values, starts, counts), counts), origin)
    if found.ndim:
        raise InputError(f"the statistic must give one number for each group, not {found.noun}")
    data = np.full((x.rows, lengths.max()), np.nan)
    data[np.arange(data.shape[1]) < lengths[:, np.newaxis]] = found.data
    return found.like(data, lengths if "group" in context.varying else None)


def _sorted_groups(x: Floats, group: Floats, sizes: Ints) -> tuple[Floats, Ints, Ints, Ints]:
    """All values by row and group, and each group's start among them, size and row."""
    width = min(x.shape[1], group.shape[1])
    labels = np.where(np.arange(width) < sizes[:, np.newaxis], group[:, :width], np.nan)
    if not (labels[:, 1:] >= labels[:, :-1]).all():
        order = np.argsort(labels, axis=1, kind="stable")
        x, labels = np.take_along_axis(x, order, 1), np.take_along_axis(labels, order, 1)
    present = ~np.isnan(labels)
    opens = present.copy()
    opens[:, 1:] &= labels[:, 1:] != labels[:, :-1]
    starts = np.flatnonzero(opens[present])
    counts = np.diff(starts, append=np.count_nonzero(present))
    return x[:, :width][present], starts, counts, np.nonzero(opens)[0]


@kernel
def _padded(values: Floats, starts: Ints, counts: Ints) -> Floats:
    parts = np.zeros((len(starts), counts.max()))
    for part in range(len(starts)):
        for place in range(counts[part]):
            parts[part, place] = values[starts[part] + place]
    return parts
