"""The data of a bootstrap or a jackknife, and their resamples."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from simstudy.core.arrays import Bools, Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.values import Lazy, take
from simstudy.library.resampling.blocks import (
    ResampleBlock,
    Scheme,
    Variables,
    size_in,
    unpadded_rows,
)
from simstudy.library.resampling.leave_out import LeftOut
from simstudy.library.resampling.replacement import tile_of, with_replacement
from simstudy.library.resampling.resampled import Picks, gather, picked, repeated
from simstudy.library.resampling.units import Units
from simstudy.primitives.groups import dense_ranks
from simstudy.streams.address import Streams

STRATA, CLUSTER = "<strata>", "<cluster>"


@dataclass(frozen=True, eq=False)
class Samples:
    """Variables in independent groups. With no groups, the statistic draws its own data.

    Attributes
    ----------
    data
        If there is just one group, it may have labels under the names `STRATA` and `CLUSTER`.
    groups
        The names of the variables whose rows belong together.
    relabelled
        Variables that label the clusters. In them, a cluster drawn twice counts as two.
    inner_groups
        Variables that label other groups. So does each of those, if all lie within clusters.
    """

    data: Variables
    groups: tuple[tuple[str, ...], ...]
    relabelled: frozenset[str] = frozenset([CLUSTER])
    inner_groups: frozenset[str] = frozenset()

    @property
    def labelled(self) -> bool:
        return STRATA in self.data or CLUSTER in self.data

    @cached_property
    def units(self) -> Units:
        """The clusters and strata of the one group of variables that has them."""
        return Units.of(self.data[self.groups[0][0]], self.data.get(STRATA), self.data.get(CLUSTER))

    @property
    def longest(self) -> int:
        return max((variable.shape[0] for variable in self.data.values()), default=0)

    @property
    def keys(self) -> list[Ints]:
        """What the replicates of a block must agree in."""
        keys = [value.lengths for value in self.data.values() if value.lengths is not None]
        return [*keys, self.units.count] if CLUSTER in self.data else keys

    def is_nested(self, name: str) -> Bools:
        """For each replicate, whether each of a variable's groups lies within one cluster."""
        groups, clusters = self._ranks(name)
        order = np.argsort(groups, axis=1)
        groups, clusters = (np.take_along_axis(ranks, order, 1) for ranks in (groups, clusters))
        straddles = (np.diff(groups) == 0) & (np.diff(clusters) != 0) & (groups[:, 1:] >= 0)
        return np.asarray(~straddles.any(axis=1))

    def _ranks(self, name: str) -> tuple[Ints, Ints]:
        """The ranks of a variable's labels and of the clusters', in arrays of one shape."""
        own, clusters = (dense_ranks(self.data[key])[0] for key in (name, CLUSTER))
        width = min(own.shape[1], clusters.shape[1])
        own, clusters = np.broadcast_arrays(own[:, :width], clusters[:, :width])
        return own, clusters

    @cached_property
    def _nested_labels(self) -> dict[str, tuple[Batch, Batch]]:
        """Two parts whose sum is a nested group's new label: its own, and its cluster's."""
        parts = {}
        for name in self.inner_groups:
            if (nested := self.is_nested(name)[:, np.newaxis]).any():
                groups, clusters = self._ranks(name)
                labels = self.data[name].data[:, : groups.shape[1]]
                own = np.where(nested & (groups >= 0), groups, labels)
                shift = nested * clusters * (groups.max(axis=1, keepdims=True) + 1)
                parts[name] = Batch(own), Batch(shift)
        return parts

    def strata(self, group: int, rows: Ints) -> tuple[int, Ints]:
        """A group's number of units in replicates that agree in `keys`, and their strata."""
        if self.labelled:
            units = self.units.take(rows)
            return int(units.count[0]), units.strata
        size = size_in(self.data[self.groups[group][0]], rows[0])
        return size, np.array([[[0, size]]])  # only the first unit of a stratum is read

    def seeds(self, streams: Streams) -> list[Words]:
        return [streams.part(f"sample {place}").states() for place in range(len(self.groups))]

    def bootstrap(self, seeds: list[Words], row: int) -> Scheme:
        """Resamples with replacement, for replicates that are like the one in `row`."""
        if self.labelled:
            return Scheme(lambda block: self._drawn_units(seeds[0], block))

        def resample(block: ResampleBlock) -> Variables:
            return {
                name: with_replacement(unpadded_rows(self.data[name], block.rows), own, block)
                for names, own in zip(self.groups, seeds, strict=True)
                for name in names
            }

        tiles = [tile_of(size_in(self.data[group[0]], row)) for group in self.groups]
        return Scheme(resample, max(tiles, default=1))

    def jackknife(self, group: int, row: int) -> Scheme:
        """Leave out each unit of one group in turn, for replicates like the one in `row`."""
        names = self.groups[group]
        if CLUSTER in self.data:
            return Scheme(self._without_cluster)

        size = size_in(self.data[names[0]], row)

        @lru_cache(maxsize=1)  # long data take many blocks
        def prepared(key: bytes) -> tuple[Variables, dict[str, LeftOut]]:
            rows = np.frombuffer(key, np.int64)
            sources = {name: unpadded_rows(value, rows) for name, value in self.data.items()}
            return sources, {name: LeftOut(sources[name].spread(len(rows))) for name in names}

        def resample(block: ResampleBlock) -> Variables:
            sources, tables = prepared(block.rows.tobytes())
            places = self._left_out(block, size)

            def skip() -> Picks:
                block.require_room()
                return _skipping(size - 1, np.arange(len(block.rows) * size)[places] % size)

            rest, kept = Lazy(skip), range(size - 1)
            return {
                name: picked(table.source, rest, block.size, kept, table.shortcuts(places))
                if (table := tables.get(name))
                else repeated(source, np.arange(block.size) // block.count, block.require_room)
                for name, source in sources.items()
            }

        return Scheme(resample, virtual=sum(prod(value.shape) for value in self.data.values()))

    def _left_out(self, block: ResampleBlock, size: int) -> Ints | slice:
        """The place of the row that each resample lacks, in the block's data laid end to end."""
        if STRATA not in self.data:  # a block is whole replicates, or a part of one
            return slice(block.first, block.first + block.size)
        members = take(self.units.members, block.rows)
        starts = size * np.arange(len(block.rows))[:, np.newaxis]
        places: Ints = (starts + members[:, block.first : block.first + block.count]).ravel()
        return places

    def _without_cluster(self, block: ResampleBlock) -> Variables:
        units = self.units.take(block.rows)
        others = _skipping(units.count[0] - 1, block.numbers() - 1).astype(np.int64)
        picks, _, lengths = units.in_turn(others)
        return {name: _ragged(source, block, picks, lengths) for name, source in self.data.items()}

    def _drawn_units(self, seeds: Words, block: ResampleBlock) -> Variables:
        units = self.units.take(block.rows)
        chosen = units.drawn(seeds, block)
        if CLUSTER not in self.data:
            placed, places = Lazy(lambda: units.in_place(chosen)), range(chosen.shape[1])
            sources = {name: value.take(block.rows) for name, value in self.data.items()}
            return {n: picked(source, placed, block.size, places) for n, source in sources.items()}
        picks, replaced, lengths = units.in_turn(chosen)
        drawn = {
            name: _ragged(source, block, replaced if name in self.relabelled else picks, lengths)
            for name, source in self.data.items()
        }
        for name, (own, shift) in self._nested_labels.items():
            parts = _ragged(own, block, picks, lengths), _ragged(shift, block, replaced, lengths)
            drawn[name] = Batch(parts[0].data + parts[1].data, lengths)
        return drawn


def _ragged(variable: Batch, block: ResampleBlock, picks: Picks, lengths: Ints) -> Batch:
    source = variable.take(block.rows)
    return source.like(gather(source, picks, range(picks.shape[1])), lengths)


def _skipping(count: int, left_out: Ints) -> Picks:
    """For each position left out, the first `count` of the others."""
    kept = np.arange(count, dtype=np.uint32)
    picks: Picks = kept + (kept >= left_out.reshape(-1, 1).astype(np.uint32))
    return picks
