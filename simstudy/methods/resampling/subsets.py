"""Dealing up to 64 values into two samples, as one word whose bits mark the first sample.

A word has four quarters. One draw says how many bits each has, and a second picks each quarter
from a table. Sums then come from tables over the bytes of the word.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from simstudy.core.arrays import Floats, Words
from simstudy.core.kernel import inlined, kernel
from simstudy.methods.moments import Moments
from simstudy.methods.resampling.blocks import Block
from simstudy.methods.resampling.resampled import Picks
from simstudy.methods.resampling.words import least_fair, next_fair, resample_state
from simstudy.streams.bits import Word, wide_product

MOST_VALUES = 64
RUN = 256  # resamples that share a stream
_QUARTER = 16
_GUIDE_BITS = 13
_SAFE_SHARE = 1e-3  # of the raw sum of squares: below it, the subtraction has lost three digits


@dataclass(frozen=True, eq=False)
class _Patterns:
    """The ways to share the chosen bits among the quarters.

    Attributes
    ----------
    ends
        How many subsets have this pattern or an earlier one.
    guide
        For the leading bits of a random word, the first pattern that it can stand for.
    quarters
        For each pattern and quarter, where its choices start in the table and how many they are.
    """

    ends: Words
    guide: Picks
    quarters: Picks
    shifts: Words


def random_subsets(size: int, chosen: int, seeds: Words, block: Block) -> Words:
    """For each resample, a uniformly random word with `chosen` of its low `size` bits set."""
    parts = vars(_patterns(size, chosen)).values()
    return _draw(*parts, _quarters_by_count(), seeds[block.rows], block.first, block.count)


def subset_moments(source: Floats, subsets: Words, count: int) -> tuple[Floats, Moments]:
    """The sum and the moments of the `count` values that each subset marks."""
    centres = np.sort(source, axis=1)[:, source.shape[1] // 2].copy()
    sums, means, squares = (np.empty(len(subsets)) for _ in range(3))
    _fill_moments(source, centres, subsets, count, sums, means, squares)
    return sums, Moments(np.full(len(subsets), float(count)), means, squares)


@kernel
def dealt_orders(subsets: Words, chosen: int, orders: Picks) -> Picks:
    """The marked positions and then the others, each in the sequence that `orders` has them."""
    picks = np.empty_like(orders)
    for row in range(len(orders)):
        marked, other = 0, chosen
        for place in range(orders.shape[1]):
            bit = np.int64((subsets[row] >> np.uint64(orders[row, place])) & np.uint64(1))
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
    counts = np.indices(widths[:3] + 1).reshape(3, -1).T
    counts = np.column_stack([counts, chosen - counts.sum(axis=1)])
    counts = counts[(counts[:, 3] >= 0) & (counts[:, 3] <= widths[3])]
    ways = np.array([[math.comb(w, k) for k in range(_QUARTER + 1)] for w in (*widths, _QUARTER)])
    choices, starts = ways[np.arange(4), counts], (ways[4].cumsum() - ways[4])[counts]
    order = np.argsort(-choices.prod(axis=1), kind="stable")  # the rare ones then share a guide
    ends = choices.prod(axis=1)[order].cumsum()
    steps, (whole, rest) = np.arange(1 << _GUIDE_BITS), divmod(ends[-1], 1 << _GUIDE_BITS)
    guide = np.searchsorted(ends, steps * whole + (steps * rest >> _GUIDE_BITS), side="right")
    quarters = np.stack([starts, choices], axis=2)[order].astype(np.uint32, order="C")
    shifts = (widths.cumsum() - widths).astype(np.uint64)
    return _Patterns(ends.astype(np.uint64), guide.astype(np.uint32), quarters, shifts)


@kernel
def _draw(
    ends: Words,
    guide: Picks,
    quarters: Picks,
    shifts: Words,
    table: NDArray[np.uint16],
    seeds: Words,
    first: int,
    count: int,
) -> Words:
    subsets, total = np.empty(len(seeds) * count, np.uint64), ends[-1]
    least_of_total, fairness = least_fair(total), np.empty((len(ends), 2), np.uint64)
    for pattern in range(len(ends)):
        product = ends[pattern] - ends[pattern - 1] if pattern else ends[0]
        fairness[pattern, 0], fairness[pattern, 1] = product, least_fair(product)
    for row in range(len(seeds)):
        for start in range(0, count, RUN):
            state = resample_state(seeds, row, (first + start) // RUN)
            for resample in range(row * count + start, row * count + min(start + RUN, count)):
                word, state = next_fair(state, total, least_of_total)
                rank, _ = wide_product(word, total)
                own = np.uint64(guide[word >> np.uint64(64 - _GUIDE_BITS)])
                while ends[own] <= rank:
                    own += np.uint64(1)
                word, state = next_fair(state, fairness[own, 0], fairness[own, 1])
                subset = np.uint64(0)
                for part in range(4):
                    choice, word = wide_product(word, np.uint64(quarters[own, part, 1]))
                    subset |= np.uint64(table[quarters[own, part, 0] + choice]) << shifts[part]
                subsets[np.uint64(resample)] = subset
    return subsets


@kernel
def _fill_moments(
    source: Floats,
    centres: Floats,
    subsets: Words,
    count: int,
    sums: Floats,
    means: Floats,
    squares: Floats,
) -> None:
    run, tables = len(subsets) // len(source), np.zeros(8 * 256, np.complex128)
    used, share = (source.shape[1] + 7) // 8, 1 / count
    for own in range(len(source)):
        centre = centres[own]
        _fill_tables(source, own, centre, tables)
        for row in range(own * run, (own + 1) * run):
            at = np.uint64(row)
            both = _look_up(tables, subsets[at], 0, 4)
            both += _look_up(tables, subsets[at], 4, 6) if used > 4 else 0j
            both += _look_up(tables, subsets[at], 6, 8) if used > 6 else 0j
            sums[at], means[at] = count * centre + both.real, centre + both.real * share
            squares[at] = both.imag - both.real * both.real * share
            if not squares[at] >= _SAFE_SHARE * both.imag:
                sums[at], means[at], squares[at] = _direct(source, own, subsets[at], count)


@inlined
def _fill_tables(source: Floats, own: int, centre: float, tables: NDArray[np.complex128]) -> None:
    """For each value of each byte, the sum of its deviations paired with that of their squares."""
    for place in range(source.shape[1]):
        gap, start, known = source[own, place] - centre, place // 8 * 256, 1 << place % 8
        for entry in range(start, start + known):
            tables[np.uint64(entry + known)] = tables[np.uint64(entry)] + complex(gap, gap * gap)


@inlined
def _look_up(tables: NDArray[np.complex128], subset: Word, first: int, stop: int) -> complex:
    both = 0j
    for byte in range(first, stop):
        both += tables[np.uint64(byte * 256) + ((subset >> np.uint64(8 * byte)) & np.uint64(255))]
    return both


@kernel
def _direct(source: Floats, own: int, subset: Word, count: int) -> tuple[float, float, float]:
    total = gaps = squares = member = 0.0
    for place in range(source.shape[1]):
        if (subset >> np.uint64(place)) & np.uint64(1):
            member = source[own, place]
            total += member
    for place in range(source.shape[1]):
        if (subset >> np.uint64(place)) & np.uint64(1):
            gaps += source[own, place] - member
    mean = member + gaps / count
    for place in range(source.shape[1]):
        if (subset >> np.uint64(place)) & np.uint64(1):
            squares += (source[own, place] - mean) ** 2
    return total, mean, squares
