"""The rearrangements of the data that a null hypothesis makes equally likely."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.values import Lazy, take
from simstudy.library.resampling import orders, subsets
from simstudy.library.resampling.blocks import (
    ResampleBlock,
    Scheme,
    Variables,
    groups_alike,
    size_in,
    unpadded_rows,
)
from simstudy.library.resampling.resampled import Picks, Shortcuts, equal_counts, picked
from simstudy.library.resampling.ties import extent
from simstudy.primitives.moments import Moments


@dataclass(frozen=True, eq=False)
class Arrangements:
    """How some replicates are resampled. If `exact`, every arrangement occurs once."""

    rows: Ints
    scheme: Scheme
    count: int
    exact: bool = False


@dataclass(frozen=True, eq=False)
class Rearranger:
    """Rearranges variables, going through all arrangements if they are no more than `resamples`.

    Attributes
    ----------
    null
        For each replicate, the centre of the signs, or the shift of the first pooled sample.
    """

    data: Variables
    seeds: Words
    resamples: int
    null: Floats

    def pool(self, rows: Ints, minds_order: Callable[[], Bools]) -> Iterator[Arrangements]:
        """Deal the values of all samples again.

        Orders within a sample count as one arrangement, except where the statistic minds them.
        """
        ordered = Lazy(minds_order)
        for group in groups_alike(rows, self._lengths):
            sizes = np.array([[size_in(sample, group[0]) for sample in self.data.values()]])
            if orders.count_arrangements(sizes)[0] > self.resamples:
                yield self._deal(group, sizes, sizes)
                continue
            for part in groups_alike(group, [ordered().astype(np.int64)]):
                classes = np.ones((1, sizes.sum()), np.int64) if ordered()[part[0]] else sizes
                yield self._deal(part, sizes, classes)

    def _deal(self, rows: Ints, sizes: Ints, classes: Ints) -> Arrangements:
        total = int(orders.count_arrangements(classes)[0])
        if total <= self.resamples:
            scheme = Scheme(partial(self._dealt, partial(_numbered, classes, total, True)))
            return Arrangements(rows, scheme, total, True)
        if sizes.size == 2 and sizes.sum() <= subsets.MOST_VALUES:
            return Arrangements(rows, Scheme(self._dealt_by_bits, subsets.RUN), self.resamples)
        picks = partial(self._random_orders, int(sizes.sum()))
        return Arrangements(rows, Scheme(partial(self._dealt, picks)), self.resamples)

    def shuffle(self, rows: Ints) -> Iterator[Arrangements]:
        """Reorder the rows of the variables together. Swapping equal values changes nothing."""
        classes = _classes(list(self.data.values()))
        totals = orders.count_arrangements(classes)
        for group in groups_alike(rows, [*self._lengths, np.minimum(totals, self.resamples + 1)]):
            total = int(take(totals, group)[0])
            if total <= self.resamples:
                scheme = Scheme(partial(self._lined_up, classes, total))
                yield Arrangements(group, scheme, total, True)
            else:
                yield Arrangements(group, Scheme(self._shuffled), self.resamples)

    def flip(self, rows: Ints) -> Iterator[Arrangements]:
        """Mirror each row in the null value, or leave it."""
        for group in groups_alike(rows, self._lengths):
            total = 2 ** min(size_in(next(iter(self.data.values())), group[0]), 62)
            exact = total <= self.resamples
            scheme = Scheme(partial(self._flipped, exact))
            yield Arrangements(group, scheme, min(total, self.resamples), exact)

    def changes_nothing(self, way: str) -> Bools:
        """Where all arrangements hold the same values, so that a statistic differs by rounding."""
        extents = [value.derived(extent) for value in self.data.values()]
        if way == "shuffle":
            same = [low == high for low, high in extents]
        elif way == "flip":
            same = [end == self.null for ends in extents for end in ends]
        else:
            extents[0] = extents[0] - self.null
            same = [end == extents[0][0] for ends in extents for end in ends]
        return np.asarray(reduce(np.logical_and, same))

    @property
    def _lengths(self) -> list[Ints]:
        return [value.lengths for value in self.data.values() if value.lengths is not None]

    def _sources(self, block: ResampleBlock) -> dict[str, Batch]:
        return {name: unpadded_rows(value, block.rows) for name, value in self.data.items()}

    def _null_beside(self, source: Batch, block: ResampleBlock) -> Floats:
        return self.null[block.rows].reshape(-1, *(1,) * source.ndim)

    def _random_orders(self, size: int, block: ResampleBlock) -> Picks:
        return orders.random_orders(size, self.seeds[block.rows], block.first, block.count)

    def _pools(self, block: ResampleBlock) -> Iterator[tuple[str, Batch, range]]:
        """Each sample's name, the pool that it is dealt from, and its share of the places."""
        sources = self._sources(block)
        first, *rest = (source.spread(len(block.rows)).data for source in sources.values())
        start = 0
        for name, source in sources.items():
            shift = self._null_beside(source, block)
            parts = [first - shift, *rest] if start else [first, *(part + shift for part in rest)]
            yield name, source.like(np.hstack(parts)), range(start, start + source.shape[0])
            start += source.shape[0]

    def _dealt(self, draw: Callable[[ResampleBlock], Picks], block: ResampleBlock) -> Variables:
        picks = Lazy(lambda: draw(block))
        return {
            name: picked(pool, picks, block.size, share) for name, pool, share in self._pools(block)
        }

    def _dealt_by_bits(self, block: ResampleBlock) -> Variables:
        pools = list(self._pools(block))
        size, chosen = pools[0][1].shape[0], len(pools[0][2])
        first = subsets.random_subsets(size, chosen, self.seeds, block)
        shortcuts = _by_tables(pools[0][1], first, chosen, self.null[block.rows])

        def draw() -> Picks:
            other_seeds = np.ascontiguousarray(self.seeds[block.rows, ::-1])
            shuffled = orders.random_orders(size, other_seeds, block.first, block.count)
            return subsets.dealt_orders(first, chosen, shuffled)

        picks = Lazy(draw)
        return {
            name: picked(pool, picks, block.size, share, own)
            for (name, pool, share), own in zip(pools, shortcuts, strict=True)
        }

    def _shuffled(self, block: ResampleBlock) -> Variables:
        sources = self._sources(block)
        size = next(iter(sources.values())).shape[0]
        return _reordered(sources, Lazy(lambda: self._random_orders(size, block)), block, size)

    def _lined_up(self, classes: Ints, total: int, block: ResampleBlock) -> Variables:
        sources = self._sources(block)
        if _is_one_vector(list(sources.values())):
            sources = {name: value.like(np.sort(value.data)) for name, value in sources.items()}
        picks = Lazy(lambda: _numbered(take(classes, block.rows), total, False, block))
        return _reordered(sources, picks, block, next(iter(sources.values())).shape[0])

    def _flipped(self, exact: bool, block: ResampleBlock) -> Variables:
        sources = self._sources(block)
        size = next(iter(sources.values())).shape[0]
        for name, source in sources.items():
            values = source.spread(len(block.rows)).data
            sources[name] = Batch(
                np.hstack([values, 2 * self._null_beside(source, block) - values])
            )
        layout = self.seeds[block.rows], block.first, block.count
        return _reordered(
            sources, Lazy(lambda: orders.sign_picks(size, *layout, exact)), block, size
        )


def _by_tables(pool: Batch, marks: Words, chosen: int, shift: Floats) -> Sequence[Shortcuts]:
    """Shortcuts for two samples from the first one's pool, which is the second's plus `shift`."""
    sizes = chosen, pool.shape[0] - chosen

    def compute(averaged: bool) -> Floats:
        parts = subsets.subset_sums(pool.data, marks, chosen, averaged)
        if shift.any():
            parts[1, 0] -= shift.repeat(len(marks) // len(shift)) * (1 if averaged else sizes[1])
        return parts

    sums, means = Lazy(lambda: compute(False)), Lazy(lambda: compute(True))

    def of(side: int) -> Shortcuts:
        counts = equal_counts(len(marks), sizes[side])
        return Shortcuts(lambda: sums()[side, 0], lambda: Moments(counts, *means()[side]))

    return [of(side) if pool.ndim == 1 else Shortcuts() for side in range(2)]


def _numbered(classes: Ints, total: int, inverse: bool, block: ResampleBlock) -> Picks:
    return orders.numbered_orders(
        classes, total, len(block.rows), block.first, block.count, inverse
    )


def _reordered(
    sources: Variables, picks: Lazy[Picks], block: ResampleBlock, size: int
) -> Variables:
    return {name: picked(value, picks, block.size, range(size)) for name, value in sources.items()}


def _is_one_vector(variables: Sequence[Batch]) -> bool:
    return len(variables) == 1 and variables[0].ndim == 1


def _classes(variables: Sequence[Batch]) -> Ints:
    """For each replicate, how often each value of a lone vector occurs, in ascending order.

    The rows of anything else are all taken to differ.
    """
    first = variables[0]
    used = np.arange(first.shape[0]) < first.sizes[:, np.newaxis]
    if not _is_one_vector(variables):
        return used.astype(np.int64)
    ordered = np.sort(np.where(used, first.data, np.nan))
    kinds = np.zeros(used.shape, np.int64)
    kinds[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]).cumsum(axis=1)
    kinds += first.shape[0] * np.arange(first.rows)[:, np.newaxis]
    return np.bincount(kinds[used], minlength=used.size).reshape(used.shape)
