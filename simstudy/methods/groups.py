"""A statistic within each group."""

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import kernel
from simstudy.core.parameters import Statistic, Vector
from simstudy.core.registry import register
from simstudy.methods.within_groups import Groups, groups_of


@register("statistic", "per_group(mean, y, group)")
def per_group(statistic: Statistic, x: Vector, group: Batch, *, context: Context) -> Batch:
    """A statistic of `x` in each group that occurs, in the groups' sorted order.

    `statistic` is the name of a function of one vector, built in or your own. Elements whose
    group is missing are left out.
    """
    if group.ndim != 1:
        raise InputError(f"group must be a vector with a label for each value, not {group.noun}")
    sizes = common_lengths([x, group], context)
    members, origin = _members(x, groups_of(group), sizes)
    lengths = np.bincount(origin, minlength=x.rows)
    if not len(origin):
        return Batch(np.empty((x.rows, 0)), lengths)
    found = statistic(members, origin)
    if found.ndim:
        raise InputError(f"the statistic must give one number for each group, not {found.noun}")
    if len(origin) == x.rows * lengths.max():
        data = found.spread(len(origin)).data.reshape(x.rows, -1)
    else:
        data = np.full((x.rows, lengths.max()), np.nan)
        data[np.arange(data.shape[1]) < lengths[:, np.newaxis]] = found.data
    return found.like(data, lengths if "group" in context.varying else None)


def _members(x: Batch, groups: Groups, sizes: Ints) -> tuple[Batch, Ints]:
    """A row for each group that occurs, and the row of `x` that it comes from."""
    alike = len(groups.codes) == 1 and (sizes == sizes[0]).all()
    places, counts, origin = _places(
        groups.codes, groups.slots.max(), sizes[: 1 if alike else None]
    )
    if not alike:
        return x.like(x.data.take(places + x.shape[0] * origin[:, np.newaxis]), counts), origin
    data = x.data.take(places, axis=1).reshape(x.rows * len(counts), places.shape[1])
    return x.like(data, np.tile(counts, x.rows)), np.arange(x.rows).repeat(len(counts))


@kernel
def _places(codes: Ints, slots: int, sizes: Ints) -> tuple[Ints, Ints, Ints]:
    """For each group that occurs in each row: the places of its members, their count, the row."""
    tallies = np.zeros((len(sizes), slots), np.int64)
    groups = widest = 0
    for row in range(len(sizes)):
        for place in range(sizes[row]):
            code = codes[min(row, len(codes) - 1), place]
            if code >= 0:
                tallies[row, code] += 1
        for code in range(slots):
            groups, widest = groups + (tallies[row, code] > 0), max(widest, tallies[row, code])
    places = np.zeros((groups, widest), np.int64)
    counts, origin, groups = np.zeros(groups, np.int64), np.empty(groups, np.int64), 0
    for row in range(len(sizes)):
        for code in range(slots):
            if tallies[row, code]:  # from here on the tally is the group's number
                tallies[row, code], origin[groups], groups = groups, row, groups + 1
        for place in range(sizes[row]):
            code = codes[min(row, len(codes) - 1), place]
            if code >= 0:
                group = tallies[row, code]
                places[group, counts[group]] = place
                counts[group] += 1
    return places, counts, origin
