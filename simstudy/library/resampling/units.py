"""Rows grouped into clusters and strata. A unit is a cluster, or else a single row."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.values import take
from simstudy.jit.kernel import kernel
from simstudy.library.resampling.blocks import ResampleBlock
from simstudy.library.resampling.random_bits import resample_state
from simstudy.library.resampling.resampled import Picks
from simstudy.streams.variates import next_below


@dataclass(frozen=True, eq=False)
class Units:
    """The units of each replicate, sorted by stratum. A single row stands for all replicates.

    Attributes
    ----------
    members
        The positions in the data, unit after unit.
    starts
        Where each unit begins among the members, and where the last one ends.
    strata
        For each unit, the first unit of its stratum and the number of units in that.
    """

    count: Ints
    members: Ints
    starts: Ints
    strata: Ints

    @staticmethod
    def of(variable: Batch, strata: Batch | None, cluster: Batch | None) -> "Units":
        sizes = np.array(variable.shape[:1]) if variable.lengths is None else variable.lengths
        positions = np.arange(variable.shape[0], dtype=np.float64)[np.newaxis]
        inner = positions if cluster is None else cluster.data
        outer = 0 * positions if strata is None else strata.data
        width = min(inner.shape[1], outer.shape[1], positions.shape[1])
        used = positions[:, :width] < sizes[:, np.newaxis]
        keys = np.array(np.broadcast_arrays(inner[:, :width], outer[:, :width], ~used))
        members = np.lexsort(keys)
        inner, outer, unused = np.take_along_axis(keys, members[np.newaxis], 2)
        count, starts, layers = _boundaries(inner, outer, (unused == 0).sum(axis=1))
        return Units(count, members, starts, layers)

    def take(self, rows: Ints) -> "Units":
        """The units of replicates that agree in their number."""
        count, members, starts, strata = (take(part, rows) for part in vars(self).values())
        return Units(count, members, starts, np.ascontiguousarray(strata[:, : count[0]]))

    def drawn(self, seeds: Words, block: ResampleBlock) -> Ints:
        """For each unit in each resample, one from its stratum."""
        return _draw_in_strata(self.strata, seeds[block.rows], block.first, block.count)

    def in_place(self, chosen: Ints) -> Picks:
        """The rows of chosen units of one row each, where the units that they replace stood."""
        return _replace_rows(self.members, chosen)

    def in_turn(self, chosen: Ints) -> tuple[Picks, Picks, Ints]:
        """The rows of the chosen units, for each a row of the unit replaced, and their number."""
        return _list_rows(self.members, self.starts, chosen)


@kernel
def _boundaries(inner: Floats, outer: Floats, sizes: Ints) -> tuple[Ints, Ints, Ints]:
    rows, width = inner.shape
    counts, starts = np.zeros(rows, np.int64), np.zeros((rows, width + 1), np.int64)
    strata = np.zeros((rows, width, 2), np.int64)
    for row in range(rows):
        count = first = 0
        for end in range(1, sizes[row] + 1):
            ends_stratum = end == sizes[row] or outer[row, end] != outer[row, end - 1]
            if ends_stratum or inner[row, end] != inner[row, end - 1]:
                count += 1
                starts[row, count] = end
            if ends_stratum:
                for unit in range(first, count):
                    strata[row, unit, 0], strata[row, unit, 1] = first, count - first
                first = count
        counts[row] = count
    return counts, starts, strata


@kernel
def _draw_in_strata(strata: Ints, seeds: Words, first: int, count: int) -> Ints:
    chosen = np.empty((len(seeds) * count, strata.shape[1]), np.int64)
    for row in range(len(seeds)):
        own = min(row, len(strata) - 1)
        for resample in range(count):
            state = resample_state(seeds, row, first + resample)
            for unit in range(strata.shape[1]):
                offset, state = next_below(state, strata[own, unit, 1])
                chosen[row * count + resample, unit] = strata[own, unit, 0] + offset
    return chosen


@kernel
def _replace_rows(members: Ints, chosen: Ints) -> Picks:
    picks = np.empty(chosen.shape, np.uint32)
    for row in range(len(chosen)):
        own = row // (len(chosen) // len(members))
        for unit in range(chosen.shape[1]):
            picks[row, members[own, unit]] = members[own, chosen[row, unit]]
    return picks


@kernel
def _list_rows(members: Ints, starts: Ints, chosen: Ints) -> tuple[Picks, Picks, Ints]:
    run, lengths, width = len(chosen) // len(members), np.zeros(len(chosen), np.int64), 0
    for row in range(len(chosen)):
        own = row // run
        for slot in range(chosen.shape[1]):
            lengths[row] += starts[own, chosen[row, slot] + 1] - starts[own, chosen[row, slot]]
        width = max(width, lengths[row])
    picks = np.zeros((len(chosen), width), np.uint32)
    replaced = np.zeros((len(chosen), width), np.uint32)
    for row in range(len(chosen)):
        own, place = row // run, 0
        for slot in range(chosen.shape[1]):
            for member in range(starts[own, chosen[row, slot]], starts[own, chosen[row, slot] + 1]):
                picks[row, place] = members[own, member]
                replaced[row, place] = members[own, starts[own, slot]]
                place += 1
    return picks, replaced, lengths
