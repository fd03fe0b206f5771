"""Drawing rows with replacement.

A tile of resamples shares one stream. Sums and order statistics are taken straight from a tile's
indices while these are in the fastest cache, and the indices are drawn again for each use.
"""

from collections.abc import Sequence

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.core.batch import Batch
from simstudy.core.kernel import inlined, kernel
from simstudy.core.values import Lazy
from simstudy.methods.resampling.blocks import Block
from simstudy.methods.resampling.resampled import Picks, Shortcuts, picked
from simstudy.methods.resampling.words import least_fair, next_fair, resample_state
from simstudy.streams.bits import State, Word, wide_product

TILE = 32
_LONGEST_TILED = 4096  # longer resamples have a stream each
_SPILL = 8  # indices that the last word of a tile may write past its end


def tile_of(size: int) -> int:
    """How many resamples of a size share a stream."""
    return TILE if size <= _LONGEST_TILED else 1


def with_replacement(sources: Sequence[Batch], seeds: Words, block: Block) -> list[Batch]:
    """Resample the rows of variables together. `seeds` has a row for each replicate."""
    size = sources[0].shape[0]
    layout = seeds[block.rows], block.first, block.count, tile_of(size)
    picks = Lazy(lambda: _draw_picks(size, *layout))

    def resampled(source: Batch) -> Batch:
        def order_statistics(places: Ints) -> Floats:
            order = np.argsort(source.data, axis=1)
            return _count_ranks(source.data, order, places, *layout[:3])

        is_short_vector = source.ndim == 1 and size <= _LONGEST_TILED
        shortcuts = Shortcuts(
            totals=Lazy(lambda: _sum_picks(source.data, *layout)) if source.ndim == 1 else None,
            order_statistics=order_statistics if is_short_vector else None,
        )
        return picked(source, picks, block.size, range(size), shortcuts)

    return [resampled(source) for source in sources]


@kernel
def _draw_tile(seeds: Words, row: int, tile: int, size: int, picks: Picks, count: int) -> None:
    state = resample_state(seeds, row, tile)
    if size <= 1 << 7:  # a product below 2**56 makes unfair words rare
        _draw_run(state, np.uint64(size), 8, picks, count)
    elif size <= 1 << 14:
        _draw_run(state, np.uint64(size), 4, picks, count)
    else:
        _draw_run(state, np.uint64(size), 2, picks, count)


@inlined
def _draw_run(state: State, bound: Word, per_word: int, picks: Picks, count: int) -> None:
    product = np.uint64(1)
    for _ in range(per_word):
        product *= bound
    least = least_fair(product)
    for start in range(0, count, per_word):
        word, state = next_fair(state, product, least)
        for place in range(per_word):
            picks[np.uint64(start + place)], word = wide_product(word, bound)


@kernel
def _draw_picks(size: int, seeds: Words, first: int, count: int, tile: int) -> Picks:
    total = len(seeds) * count
    picks = np.empty(total * size + _SPILL, np.uint32)
    for row in range(len(seeds)):
        for start in range(0, count, tile):
            rest = picks[(row * count + start) * size :]
            wanted = min(tile, count - start) * size
            _draw_tile(seeds, row, (first + start) // tile, size, rest, wanted)
    return picks[: total * size].reshape(total, size)


@kernel
def _sum_picks(source: Floats, seeds: Words, first: int, count: int, tile: int) -> Floats:
    size = source.shape[1]
    picks, sums = np.empty(tile * size + _SPILL, np.uint32), np.empty(len(seeds) * count)
    for row in range(len(seeds)):
        values = source[min(row, len(source) - 1)]
        for start in range(0, count, tile):
            resamples = min(tile, count - start)
            _draw_tile(seeds, row, (first + start) // tile, size, picks, resamples * size)
            for resample in range(resamples):
                sums[row * count + start + resample] = _sum(values, picks, resample * size, size)
    return sums


@inlined
def _sum(values: Floats, picks: Picks, start: int, size: int) -> float:
    a = b = c = d = 0.0
    for place in range(start, start + size - 3, 4):
        a += values[picks[np.uint64(place)]]
        b += values[picks[np.uint64(place + 1)]]
        c += values[picks[np.uint64(place + 2)]]
        d += values[picks[np.uint64(place + 3)]]
    for place in range(start + (size & -4), start + size):
        a += values[picks[np.uint64(place)]]
    return (a + b) + (c + d)


@kernel
def _count_ranks(
    source: Floats, order: Ints, places: Ints, seeds: Words, first: int, count: int
) -> Floats:
    """Order statistics from how often each rank is drawn, for a tile's resamples side by side."""
    size = source.shape[1]
    found = np.empty((len(seeds) * count, len(places)))
    picks, slots = np.empty(TILE * size + _SPILL, np.uint32), np.empty(size, np.uint32)
    counts, ranks = np.empty(TILE * size, np.int16), np.empty(TILE, np.int16)
    ordered = np.empty(size)
    for row in range(len(seeds)):
        own, present = min(row, len(source) - 1), 0
        for rank in range(size):
            slots[order[own, rank]], ordered[rank] = rank * TILE, source[own, order[own, rank]]
            present += ordered[rank] == ordered[rank]
        for start in range(0, count, TILE):
            _draw_tile(seeds, row, (first + start) // TILE, size, picks, TILE * size)
            _count_up_to_ranks(picks, slots, counts)
            for column in range(len(places)):
                usable = present > 0 and 0 <= places[column] < size
                if usable:
                    _ranks_at(counts, np.int16(places[column]), ranks)
                for lane in range(min(TILE, count - start)):
                    whole = usable and counts[np.uint64((present - 1) * TILE + lane)] == size
                    value = ordered[np.uint64(ranks[lane])] if whole else np.nan
                    found[np.uint64(row * count + start + lane), column] = value
    return found


@inlined
def _count_up_to_ranks(picks: Picks, slots: Picks, counts: Ints) -> None:
    size = len(slots)
    for slot in range(len(counts)):
        counts[slot] = 0
    for place in range(size):
        for lane in range(TILE):  # neighbouring steps then never wait for the same counter
            counts[np.uint64(slots[picks[np.uint64(lane * size + place)]] + lane)] += 1
    for slot in range(len(counts) - TILE):
        counts[slot + TILE] += counts[slot]


@kernel
def _ranks_at(counts: Ints, place: int, ranks: Ints) -> None:
    for lane in range(TILE):
        ranks[lane] = 0
    for rank in range(len(counts) // TILE):
        for lane in range(TILE):
            ranks[lane] += counts[np.uint64(rank * TILE + lane)] <= place
