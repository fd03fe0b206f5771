"""A statistic within each group."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import kernel
from simstudy.core.parameters import Statistic, Vector
from simstudy.core.registry import register
from simstudy.methods.primitives.groups import Groups, groups_of


@register("statistic", "per_group(mean, y, group)")
def per_group(statistic: Statistic, x: Vector, group: Batch, *, context: Context) -> Batch:
    """A statistic of `x` in each group that occurs, in the groups' sorted order.

    `statistic` is the name of a function of one vector, built in or your own. Elements whose
    group is missing are left out.
    """
    if group.ndim != 1:
        raise InputError(f"group must be a vector with a label for each value, not {group.noun}")
    sizes = common_lengths([x, group], context)
    members, lengths = _members(x, groups_of(group), sizes)
    origin = np.arange(x.rows).repeat(lengths[0] if (lengths == lengths[0]).all() else lengths)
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
    """A row for each group that occurs, and how many of them come from each row of `x`."""
    if len(groups.codes) > 1 or (sizes != sizes[0]).any():
        members, counts, lengths = _dealt(x.data, groups, sizes)
        return x.like(members, counts), lengths
    places, counts, lengths = _dealt(np.arange(float(x.shape[0]))[np.newaxis], groups, sizes)
    in_order = np.array_equal(places.ravel(), np.arange(x.shape[0]))  # as equal clusters are
    members = x.data if in_order else x.data.take(places.astype(np.int64), axis=1)
    members = members.reshape(x.rows * len(counts), places.shape[1])
    return x.like(members, np.tile(counts, x.rows)), lengths.repeat(x.rows)


def _dealt(data: Floats, groups: Groups, sizes: Ints) -> tuple[Floats, Ints, Ints]:
    tallies = np.zeros((len(data), groups.slots.max()), np.int64)
    lengths = _tally(groups.codes, sizes, tallies)
    members = np.zeros((lengths.sum(), tallies.max(initial=0)))
    return members, _deal(data, sizes, groups.codes, tallies, members), lengths


@kernel
def _tally(codes: Ints, sizes: Ints, tallies: Ints) -> Ints:
    """Count each row's members of each group, and give the number of groups that occur."""
    lengths = np.zeros(len(tallies), np.int64)
    for row in range(len(tallies)):
        for place in range(np.uint64(sizes[row])):
            code = codes[min(row, len(codes) - 1), place]
            if code >= 0:
                tallies[row, code] += 1
        for code in range(tallies.shape[1]):
            lengths[row] += tallies[row, code] > 0
    return lengths


@kernel
def _deal(data: Floats, sizes: Ints, codes: Ints, tallies: Ints, members: Floats) -> Ints:
    """Fill a row of `members` for each group that occurs, and give their lengths."""
    counts, groups = np.zeros(len(members), np.int64), 0
    for row in range(len(data)):
        for code in range(tallies.shape[1]):  # from here on the tally is the group's row
            tallies[row, code], groups = groups, groups + (tallies[row, code] > 0)
        for place in range(np.uint64(sizes[row])):
            code = codes[min(row, len(codes) - 1), place]
            if code >= 0:
                group = np.uint64(tallies[row, code])
                members[group, np.uint64(counts[group])] = data[row, place]
                counts[group] += 1
    return counts
