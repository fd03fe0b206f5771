"""Dealing up to 64 values into two samples, as a bit mask that marks the first sample.

A mask has four quarters. One draw says how many bits each has, and a second picks each quarter
from a table. Sums then come from tables over the bytes of the mask.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.arrays import Floats, Words
from simstudy.jit.intrinsics import wide_product
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.resampling.blocks import ResampleBlock
from simstudy.library.resampling.random_bits import (
    next_accepted,
    rejection_threshold,
    resample_state,
)
from simstudy.library.resampling.resampled import Picks
from simstudy.streams.bits import Word

MOST_VALUES = 64
RUN = 256  # resamples that share a stream
_QUARTER = 16
_GUIDE_BITS = 13
_SAFE_SHARE = 1e-3  # of the raw sum of squares: below it, the subtraction has lost three digits


class _Patterns(NamedTuple):
    """The ways to share the chosen bits among the quarters.

    Attributes
    ----------
    ends
        How many subsets have this pattern or an earlier one.
    thresholds
        For each pattern, its number of subsets and the rejection threshold for that.
    guide
        For the leading bits of a random number, the first pattern that it can stand for.
    quarters
        For each pattern and quarter, where its choices start in the table and how many they are.
    """

    ends: Words
    thresholds: Words
    guide: NDArray[np.uint16]
    quarters: Picks
    shifts: tuple[Word, ...]


def random_subsets(size: int, chosen: int, seeds: Words, block: ResampleBlock) -> Words:
    """For each resample, a uniformly random mask with `chosen` of its low `size` bits set."""
    layout, subsets = (seeds[block.rows], block.first, block.count), np.empty(block.size, np.uint64)
    _draw(*_patterns(size, chosen), _quarters_by_count(), *layout, subsets)
    return subsets


def subset_sums(source: Floats, subsets: Words, chosen: int, averaged: bool) -> Floats:
    """The sum or mean, and the squared deviations of the marked and the other values.

    Each row of the source stands for an equal run of subsets.
    """
    centres = np.sort(source, axis=1)[:, source.shape[1] // 2].copy()
    parts = np.empty((2, 2, len(subsets)))
    tables, found = np.zeros((2, 8 * 256)), np.empty((2, len(subsets) // len(source)))
    _fill_sums(source, centres, subsets, chosen, averaged, tables, found, parts)
    return parts


@kernel
def dealt_orders(subsets: Words, chosen: int, orders: Picks) -> Picks:
    """The marked positions and then the others, each in the sequence that `orders` has them."""
    picks = np.empty_like(orders)
    for row in range(len(orders)):
        marked, other = 0, chosen
        for place in range(orders.shape[1]):
            bit = 1 if (subsets[row] >> np.uint64(orders[row, place])) & np.uint64(1) else 0
            picks[row, np.uint64(other + bit * (marked - other))] = orders[row, place]
            marked, other = marked + bit, other + 1 - bit
    return picks


@cache
def _quarters_by_count() -> NDArray[np.uint16]:
    """All quarters by their number of set bits. Among those, the narrower come first."""
    bits = np.unpackbits(np.arange(1 << _QUARTER, dtype=np.uint16).view(np.uint8))
    return np.argsort(bits.reshape(-1, _QUARTER).sum(1, np.uint8), kind="stable").astype(np.uint16)


@lru_cache(maxsize=256)
def _patterns(size: int, chosen: int) -> _Patterns:
    widths = (size + np.arange(4)) // 4
    counts = np.indices((widths[:3] + 1).tolist()).reshape(3, -1).T
    counts = np.column_stack([counts, chosen - counts.sum(axis=1)])
    counts = counts[(counts[:, 3] >= 0) & (counts[:, 3] <= widths[3])]
    ways = np.array([[math.comb(w, k) for k in range(_QUARTER + 1)] for w in (*widths, _QUARTER)])
    choices, starts = ways[np.arange(4), counts], (ways[4].cumsum() - ways[4])[counts]
    order = np.argsort(-choices.prod(axis=1), kind="stable")  # the rare ones then share a guide
    sizes = choices.prod(axis=1)[order]
    ends, products = sizes.cumsum(), sizes.astype(np.uint64)
    thresholds = np.column_stack([products, -products % products])
    steps, (whole, rest) = np.arange(1 << _GUIDE_BITS), divmod(ends[-1], 1 << _GUIDE_BITS)
    guide = np.searchsorted(ends, steps * whole + (steps * rest >> _GUIDE_BITS), side="right")
    quarters = np.stack([starts, choices], axis=2)[order].astype(np.uint32, order="C").ravel()
    shifts = tuple((widths.cumsum() - widths).astype(np.uint64))
    return _Patterns(ends.astype(np.uint64), thresholds, guide.astype(np.uint16), quarters, shifts)


@in_place_kernel
def _draw(
    ends: Words,
    thresholds: Words,
    guide: NDArray[np.uint16],
    quarters: Picks,
    shifts: tuple[Word, ...],
    table: NDArray[np.uint16],
    seeds: Words,
    first: int,
    count: int,
    subsets: Words,
) -> None:
    total = ends[-1]
    threshold_of_total = rejection_threshold(total)
    for row in range(len(seeds)):
        for start in range(0, count, RUN):
            state = resample_state(seeds, row, (first + start) // RUN)
            for resample in range(row * count + start, row * count + min(start + RUN, count)):
                bits, state = next_accepted(state, total, threshold_of_total)
                rank, _ = wide_product(bits, total)
                own = np.uint64(guide[bits >> np.uint64(64 - _GUIDE_BITS)])
                while ends[own] <= rank:
                    own += np.uint64(1)
                bits, state = next_accepted(state, thresholds[own, 0], thresholds[own, 1])
                subset = np.uint64(0)
                for part in range(4):
                    at = np.uint64(8) * own + np.uint64(2 * part)
                    choice, bits = wide_product(bits, np.uint64(quarters[at + np.uint64(1)]))
                    subset |= np.uint64(table[quarters[at] + choice]) << shifts[part]
                subsets[np.uint64(resample)] = subset


@in_place_kernel
def _fill_sums(
    source: Floats,
    centres: Floats,
    subsets: Words,
    chosen: int,
    averaged: bool,
    tables: Floats,
    found: Floats,
    parts: Floats,
) -> None:
    """Sum the sample without the farthest value. Subtracting for the other then keeps digits."""
    size, run = source.shape[1], found.shape[1]
    for own in range(len(source)):
        start = own * run
        farthest, total, all_squares = _fill_tables(source[own], centres[own], tables)
        _look_up(tables, subsets, start, farthest, size, found)
        for side in range(2):
            count = size - chosen if side else chosen
            base, scale = centres[own] * (1 if averaged else count), 1 / (count if averaged else 1)
            doubtful = False
            for row in range(run):
                at, first, second = np.uint64(start + row), found[0, row], found[1, row]
                if (subsets[at] >> farthest) & np.uint64(1) != np.uint64(side):
                    first, second = total - first, all_squares - second
                spread = second - first * first * (1 / count)
                safe = spread >= _SAFE_SHARE * second
                parts[side, 0, at] = base + first * scale
                parts[side, 1, at], doubtful = spread if safe else np.nan, doubtful | (not safe)
            for row in range(start, start + run * doubtful):
                if np.isnan(parts[side, 1, row]):
                    whole, spread = _direct(source, own, ~subsets[row] if side else subsets[row])
                    parts[side, 0, row], parts[side, 1, row] = (
                        whole / count if averaged else whole,
                        spread,
                    )


@in_place_kernel
def _fill_tables(values: Floats, centre: float, tables: Floats) -> tuple[Word, float, float]:
    """For each value of each byte, sum the deviations and their squares.

    Gives the place of the largest deviation, and the two sums over all values.
    """
    farthest, total, total_squares = 0, 0.0, 0.0
    for place in range(len(values)):
        gap, start, known = values[place] - centre, place // 8 * 256, 1 << place % 8
        total, total_squares = total + gap, total_squares + gap * gap
        farthest = place if abs(gap) > abs(values[farthest] - centre) else farthest
        for entry in range(known):
            old, new = np.uint64(start + entry), np.uint64(start + known + entry)
            tables[0, new], tables[1, new] = tables[0, old] + gap, tables[1, old] + gap * gap
    return np.uint64(farthest), total, total_squares


@in_place_kernel
def _look_up(
    tables: Floats, subsets: Words, start: int, farthest: Word, size: int, found: Floats
) -> None:
    everything = ~np.uint64(0) >> np.uint64(64 - size)
    for row in range(found.shape[1]):
        subset = subsets[np.uint64(start + row)]
        subset ^= everything * ((subset >> farthest) & np.uint64(1))
        first = second = -0.0
        for byte in range(8):
            if byte < 3 or 8 * byte < size:
                entry = np.uint64(byte * 256) + ((subset >> np.uint64(8 * byte)) & np.uint64(255))
                first, second = first + tables[0, entry], second + tables[1, entry]
        found[0, row], found[1, row] = first, second


@in_place_kernel
def _direct(source: Floats, own: int, subset: Word) -> tuple[float, float]:
    seen, total, anchor, mean, squares = 0, 0.0, 0.0, 0.0, 0.0
    for place in range(source.shape[1]):
        if (subset >> np.uint64(place)) & np.uint64(1):
            anchor = anchor if seen else source[own, place]
            value = source[own, place] - anchor
            seen, total, gap = seen + 1, total + source[own, place], value - mean
            mean += gap / seen
            squares += gap * (value - mean)
    return total, squares
