"""Orders and signs of a replicate's values: random ones, and all of them by number."""

from functools import lru_cache

import numpy as np

from simstudy.core.arrays import Ints, Words
from simstudy.jit.intrinsics import likely, wide_product
from simstudy.jit.kernel import inlined, kernel
from simstudy.library.resampling.random_bits import rejection_threshold, resample_state
from simstudy.library.resampling.resampled import Picks
from simstudy.streams.bits import next_word

COUNTLESS = 1 << 31  # stands for any number of arrangements that is too large to go through
_COUNTLESS_PICKS = 17  # so many can be picked from twice as many in countless ways
_LARGEST_PRODUCT = np.uint64(1 << 56)


def random_orders(size: int, seeds: Words, first: int, count: int) -> Picks:
    """A uniformly random permutation for each resample, by Fisher and Yates's method."""
    return _shuffle(size, *_runs_of_bounds(size), seeds, first, count)


@kernel
def _shuffle(
    size: int, ends: Words, products: Words, seeds: Words, first: int, count: int
) -> Picks:
    picks = np.empty((len(seeds) * count, size), np.uint32)
    for row in range(len(seeds)):
        for resample in range(count):
            state = resample_state(seeds, row, first + resample)
            own, place = np.uint64(row * count + resample), np.uint64(0)
            for run in range(len(ends)):
                bits, state = next_word(state)
                while not likely(_is_accepted(bits, products[run])):
                    bits, state = next_word(state)
                while place < ends[run]:
                    other, bits = wide_product(bits, place + np.uint64(1))
                    picks[own, place] = picks[own, other]
                    picks[own, other] = place
                    place += np.uint64(1)
    return picks


@inlined
def _is_accepted(bits: np.uint64, product: np.uint64) -> bool:
    return bool(likely(bits * product >= product) or bits * product >= rejection_threshold(product))


@lru_cache(maxsize=4)
@kernel
def _runs_of_bounds(size: int) -> tuple[Words, Words]:
    """Split the bounds from 1 to `size` into runs that one draw serves: their ends and products."""
    ends, products, run = np.zeros(size + 1, np.uint64), np.ones(size + 1, np.uint64), 0
    for bound in range(1, size + 1):
        high, low = wide_product(products[run], np.uint64(bound))
        if high or low > _LARGEST_PRODUCT:
            run += 1
        ends[run] = bound
        products[run] *= np.uint64(bound)
    return ends[: run + 1], products


@kernel
def sign_picks(size: int, seeds: Words, first: int, count: int, exact: bool) -> Picks:
    """Positions among the values and then their mirror images. If exact, signs count in binary."""
    picks = np.empty((len(seeds) * count, size), np.uint32)
    for row in range(len(seeds)):
        for resample in range(count):
            state = resample_state(seeds, row, first + resample)
            for start in range(0, size, 64):
                bits, state = next_word(state)
                signs = np.uint64(first + resample) if exact else bits
                for bit in range(min(64, size - start)):
                    mirrored = np.int64((signs >> np.uint64(bit)) & np.uint64(1))
                    place = np.uint64(start + bit)
                    picks[np.uint64(row * count + resample), place] = start + bit + size * mirrored
    return picks


def count_arrangements(classes: Ints) -> Ints:
    """In how many ways each row's classes of equal things, given by size, can be lined up."""
    placed, ways = classes.cumsum(axis=1), np.ones(classes.shape)
    fewer = np.minimum(classes, placed - classes)
    with np.errstate(over="ignore"):
        for step in range(1, min(fewer.max(initial=0), _COUNTLESS_PICKS) + 1):
            ways *= np.where(step <= fewer, (placed + 1 - step) / step, 1)
        counts: Ints = np.rint(np.minimum(ways.prod(axis=1), COUNTLESS)).astype(np.int64)
    return counts


@kernel
def numbered_orders(
    classes: Ints, total: int, rows: int, first: int, count: int, inverse: bool
) -> Picks:
    """The line-ups numbered from `first` in dictionary order, of `total` in each row.

    Things are counted class by class. The picks give the thing in each place, or if `inverse`
    the place of each thing.
    """
    size, kinds = classes[0].sum(), classes.shape[1]
    picks = np.empty((rows * count, size), np.uint32)
    left, ends = np.empty(kinds, np.int64), np.empty(kinds, np.int64)
    for row in range(rows * count):
        own, rank, ways, end = min(row // count, len(classes) - 1), first + row % count, total, 0
        for kind in range(kinds):
            end += classes[own, kind]
            left[kind], ends[kind] = classes[own, kind], end
        for place in range(size):
            kind, starting = 0, ways * left[0] // (size - place)
            while rank >= starting:
                rank, kind = rank - starting, kind + 1
                starting = ways * left[kind] // (size - place)
            thing, ways = ends[kind] - left[kind], starting
            left[kind] -= 1
            picks[row, thing if inverse else place] = place if inverse else thing
    return picks
