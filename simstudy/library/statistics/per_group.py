"""A statistic within each group."""

from collections.abc import Iterator

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Statistic, Vector
from simstudy.core.registry import register
from simstudy.core.values import join
from simstudy.jit.kernel import kernel
from simstudy.primitives.groups import groups_of

_MOST_PADDING = 4  # the room that groups take, over their members


@register("statistic", "per_group(mean, y, group)")
def per_group(statistic: Statistic, x: Vector, group: Batch, *, context: Context) -> Batch:
    """A statistic of `x` in each group that occurs, in the groups' sorted order.

    `statistic` is the name of a function of one vector, built in or your own. Elements whose
    group is missing are left out.
    """
    if group.ndim != 1:
        raise InputError(f"group must be a vector with a label for each value, not {group.noun}")
    sizes, groups = common_lengths([x, group], context), groups_of(group)
    shared = groups.are_shared(sizes)
    tallies = np.zeros((1 if shared else x.rows, groups.slots.max()), np.int64)
    lengths = _tally(groups.codes, sizes, tallies).repeat(x.rows if shared else 1)
    origins = np.arange(x.rows).repeat(lengths[0] if shared else lengths)
    if not len(origins):
        return Batch(np.empty((x.rows, 0)), lengths)

    def applied(which: Ints | slice, own: Ints) -> Batch:
        found = statistic(_members(x, groups.codes, sizes, own), origins, which)
        if found.ndim:
            raise InputError(f"the statistic must give one number for each group, not {found.noun}")
        return found

    if np.count_nonzero(tallies) * tallies.max() <= _MOST_PADDING * tallies.sum():
        found = applied(slice(None), tallies)
    else:
        pieces = [(which, applied(which, own)) for which, own in _of_like_size(tallies, x.rows)]
        found = join(pieces, len(origins))
    if len(origins) == x.rows * lengths.max():
        data = found.data.reshape(x.rows, -1)
    else:
        data = np.full((x.rows, lengths.max()), np.nan)
        data[np.arange(data.shape[1]) < lengths[:, np.newaxis]] = found.data
    return found.like(data, lengths if "group" in context.varying else None)


def _of_like_size(tallies: Ints, rows: int) -> Iterator[tuple[Ints, Ints]]:
    """Split the groups into sets of similar size, to spare padding. Give their places and sizes."""
    bands = np.log(np.maximum(tallies, 1)) // np.log(_MOST_PADDING)
    listed = np.tile(bands[tallies > 0], rows // len(tallies))
    for band in np.unique(listed):
        yield np.flatnonzero(listed == band), tallies * (bands == band)


def _members(x: Batch, codes: Ints, sizes: Ints, tallies: Ints) -> Batch:
    """A row for each group with a tally. One row of tallies may stand for all."""
    members = np.zeros((np.count_nonzero(tallies), tallies.max()))
    if len(tallies) > 1:
        return x.like(members, _deal(x.data, sizes, codes, tallies, members))
    counts = _deal(np.arange(float(x.shape[0]))[np.newaxis], sizes, codes, tallies, members)
    in_order = np.array_equal(members.ravel(), np.arange(x.shape[0]))  # as equal clusters are
    dealt = x.data if in_order else x.data.take(members.astype(np.int64), axis=1)
    return x.like(dealt.reshape(-1, members.shape[1]), np.tile(counts, x.rows))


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
    """Fill a row of `members` for each group with a tally, and give their lengths."""
    counts, groups = np.zeros(len(members), np.int64), 0
    targets = np.full(tallies.shape[1] + 1, -1)  # the last is for a missing group
    for row in range(len(data)):
        for code in range(tallies.shape[1]):
            targets[code] = groups if tallies[row, code] else -1
            groups += tallies[row, code] > 0
        for place in range(np.uint64(sizes[row])):
            target = targets[codes[min(row, len(codes) - 1), place]]
            if target >= 0:
                group = np.uint64(target)
                members[group, np.uint64(counts[group])] = data[row, place]
                counts[group] += 1
    return counts
