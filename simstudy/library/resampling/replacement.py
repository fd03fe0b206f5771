"""Drawing rows with replacement.

A tile of resamples shares one stream, which gives the first value of each, then the second and so
on. Sums and order statistics are taken from a tile's resamples side by side, while it is in the
fastest cache. Drawing is so cheap that it is done again for each variable and each use.
"""

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.values import Lazy
from simstudy.jit.intrinsics import wide_product
from simstudy.jit.kernel import inlined, kernel
from simstudy.jit.simd.lanes import copies, load, store
from simstudy.jit.simd.tile_ranks import TILE, Table, advance, bisect
from simstudy.library.resampling.blocks import ResampleBlock
from simstudy.library.resampling.random_bits import (
    next_accepted,
    rejection_threshold,
    resample_state,
)
from simstudy.library.resampling.resampled import Resampled, Shortcuts, gather
from simstudy.primitives.subset import has_missing
from simstudy.streams.bits import State

_LONGEST_TILED = 2048  # longer resamples have a stream each
_SPILL = 8  # values that the last draw of a tile may write past its end


def tile_of(size: int) -> int:
    """How many resamples of a size share a stream."""
    return TILE if size <= _LONGEST_TILED else 1


def with_replacement(source: Batch, seeds: Words, block: ResampleBlock) -> Batch:
    """Resample a variable's rows. Variables with the same seeds keep their rows together."""
    size, tile = source.shape[0], tile_of(source.shape[0])
    layout = seeds[block.rows], block.first, block.count

    def build() -> Floats:
        if source.ndim == 1:
            return _draw_values(source.data, *layout, tile)
        positions = np.arange(size, dtype=np.uint32)[np.newaxis]
        return gather(source, _draw_values(positions, *layout, tile), range(size))

    def order_statistics(places: Ints) -> Floats:
        find = _draw_ordered if tile > 1 else _count_ordered
        return find(source.data, source.derived(_order), places, *layout)

    if source.ndim > 1:
        return Resampled(source, block.size, size, build)
    shortcuts = Shortcuts(
        totals=Lazy(lambda: _draw_sums(source.data, *layout)) if tile > 1 else None,
        order_statistics=None if source.derived(has_missing) else order_statistics,
    )
    return Resampled(source, block.size, size, build, shortcuts)


def _order(source: Batch) -> Ints:
    return np.argsort(source.data, axis=1)


@kernel
def _draw_tile(table: Table, seeds: Words, row: int, number: int, drawn: Table) -> None:
    state = resample_state(seeds, row, number)
    if len(table) <= 1 << 7:  # a product below 2**56 makes rejections rare
        _draw_run(table, state, 8, drawn)
    elif len(table) <= 1 << 14:
        _draw_run(table, state, 4, drawn)
    else:
        _draw_run(table, state, 2, drawn)


@inlined
def _draw_run(table: Table, state: State, per_word: int, drawn: Table) -> None:
    bound, product = np.uint64(len(table)), np.uint64(1)
    for _ in range(per_word):
        product *= bound
    least = rejection_threshold(product)
    for start in range(0, len(drawn) - _SPILL, per_word):
        bits, state = next_accepted(state, product, least)
        for place in range(per_word):
            pick, bits = wide_product(bits, bound)
            drawn[np.uint64(start + place)] = table[pick]


@kernel
def _draw_values(source: Table, seeds: Words, first: int, count: int, tile: int) -> Table:
    size = source.shape[1]
    drawn = np.empty(tile * size + _SPILL, source.dtype)
    values = np.empty((len(seeds) * count, size), source.dtype)
    for row in range(len(seeds)):
        for start in range(0, count, tile):
            _draw_tile(
                source[min(row, len(source) - 1)], seeds, row, (first + start) // tile, drawn
            )
            for lane in range(min(tile, count - start)):
                at = np.uint64(row * count + start + lane)
                for place in range(size):
                    values[at, place] = drawn[np.uint64(place * tile + lane)]
    return values


@kernel
def _draw_sums(source: Floats, seeds: Words, first: int, count: int) -> Floats:
    size = source.shape[1]
    drawn, sums = np.empty(TILE * size + _SPILL), np.empty(len(seeds) * count + TILE)
    for row in range(len(seeds)):
        table = source[min(row, len(source) - 1)]
        for start in range(0, count, TILE):
            _draw_tile(table, seeds, row, (first + start) // TILE, drawn)
            a = b = c = d = copies(0.0)
            for at in range(0, TILE * size, TILE):
                a, b = a + load(drawn, at), b + load(drawn, at + 8)
                c, d = c + load(drawn, at + 16), d + load(drawn, at + 24)
            for part, lanes in enumerate((a, b, c, d)):
                store(sums, row * count + start + 8 * part, lanes)
    return sums[: len(seeds) * count]


@kernel
def _draw_ordered(
    source: Floats, order: Ints, places: Ints, seeds: Words, first: int, count: int
) -> Floats:
    """Draw ranks in place of values, and find the rank at each place by bisection."""
    size = source.shape[1]
    found = np.empty((len(seeds) * count, len(places)))
    ranks, ordered = np.empty(size, np.int16), np.empty(size)
    drawn, answers = np.empty(TILE * size + _SPILL, np.int16), np.empty(TILE, np.int16)
    for row in range(len(seeds)):
        own = min(row, len(source) - 1)
        for rank in range(size):
            ranks[order[own, rank]], ordered[rank] = rank, source[own, order[own, rank]]
        for start in range(0, count, TILE):
            _draw_tile(ranks, seeds, row, (first + start) // TILE, drawn)
            known = -2  # the place whose ranks are the answers
            for column in range(len(places)):
                inside = 0 <= places[column] < size
                if inside and places[column] == known + 1:
                    advance(drawn, size, places[column], answers)
                elif inside and places[column] != known:
                    bisect(drawn, size, places[column], answers)
                known = places[column] if inside else known
                for lane in range(min(TILE, count - start)):
                    value = ordered[np.uint64(answers[lane])] if inside else np.nan
                    found[np.uint64(row * count + start + lane), column] = value
    return found


@kernel
def _count_ordered(
    source: Floats, order: Ints, places: Ints, seeds: Words, first: int, count: int
) -> Floats:
    """For resamples too long for a tile, count how often each rank is drawn."""
    size = source.shape[1]
    found = np.empty((len(seeds) * count, len(places)))
    ranks, counts = np.empty(size, np.uint32), np.empty(size, np.uint32)
    drawn = np.empty(size + _SPILL, np.uint32)
    for row in range(len(seeds)):
        own = min(row, len(source) - 1)
        for rank in range(size):
            ranks[order[own, rank]] = rank
        for resample in range(count):
            _draw_tile(ranks, seeds, row, first + resample, drawn)
            counts[:] = 0
            for place in range(size):
                counts[drawn[place]] += 1
            totals = counts.cumsum()
            for column, place in enumerate(places):
                at = np.searchsorted(totals, place, side="right")
                value = source[own, order[own, at]] if 0 <= place < size else np.nan
                found[row * count + resample, column] = value
    return found
