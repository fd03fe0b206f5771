"""Order statistics of long rows, without sorting them.

Each round packs together the values in a range that holds the place. It works on whole lanes,
with no branch to guess wrongly.
"""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, greatest, if_less, if_nan, load_up_to, total
from simstudy.jit.simd.moves import less_bits, store_chosen

_SHORTEST_SAMPLED = 1000
_LONGEST_COUNTED = 64
_ALL_LANES = 2**WIDTH - 1


def select(data: Floats, sizes: Ints, places: Ints, picked: Floats) -> None:
    """Fill `picked` as `order_statistics` describes. A place right after another comes free."""
    scratch = np.empty(data.shape[1] + WIDTH)
    _select_rows(data.reshape(-1), data.shape[1], sizes, places, scratch, picked)


@kernel
def value_and_next(values: Floats, place: int) -> tuple[float, float]:
    """The value at a place of the sorted vector, and the next. A missing value spoils both."""
    if len(values) <= _LONGEST_COUNTED:
        return _select_by_counting(values, place)
    return _select(values, 0, len(values), place, np.empty(len(values) + WIDTH))


@in_place_kernel
def _select_by_counting(values: Floats, place: int) -> tuple[float, float]:
    """It is the greatest value that has no more than `place` values below it."""
    keep_loops_plain()
    value, following, missing = copies(-np.inf), copies(-np.inf), copies(0.0)
    for start in range(0, len(values), WIDTH):
        some, below = load_up_to(values, start, len(values) - start, -np.inf), copies(0.0)
        for other in values:
            below = if_less(other, some, below + 1.0, below)
        value = if_less(below, place + 1.0, if_less(value, some, some, value), value)
        following = if_less(
            below, place + 2.0, if_less(following, some, some, following), following
        )
        missing = if_nan(some, some, missing)
    return greatest(value) + total(missing), greatest(following) + total(missing)


@in_place_kernel
def _select_rows(
    data: Floats, width: int, sizes: Ints, places: Ints, scratch: Floats, picked: Floats
) -> None:
    for row in range(len(picked)):
        latest, value, following = -2, np.nan, np.nan
        for column in range(places.shape[1]):
            place = places[min(row, len(places) - 1), column]
            if not 0 <= place < sizes[row]:
                picked[row, column] = np.nan
                continue
            if not 0 <= place - latest <= 1:
                latest = place
                value, following = _select_by_sample(data, row * width, sizes[row], place, scratch)
            picked[row, column] = (value if place == latest else following) + 0.0


@inlined
def _select_by_sample(
    values: Floats, start: int, size: int, place: int, scratch: Floats
) -> tuple[float, float]:
    """Floyd and Rivest's first round: keep what lies near the same quantile of a sample."""
    if size >= _SHORTEST_SAMPLED:
        count = int(size ** (2 / 3) / 2)
        middle, margin = place * count // size, int(1.2 * count**0.5)
        low = _sample_value(values, start, size, count, middle - margin, scratch)
        high = _sample_value(values, start, size, count, middle + margin, scratch)
        below, kept = _pack_between(values, start, size, low, high, scratch)
        if below <= place < below + kept - (place + 1 < size):
            values, start, size, place = scratch, 0, kept, place - below
    return _select(values, start, size, place, scratch)


@in_place_kernel
def _sample_value(
    values: Floats, start: int, size: int, count: int, place: int, scratch: Floats
) -> float:
    if not 0 <= place < count:
        return np.inf * place
    for taken in range(count):
        scratch[taken] = values[start + taken * (size // count)]
    return _select(scratch, 0, count, place, scratch)[0]


@in_place_kernel
def _select(
    values: Floats, start: int, size: int, place: int, scratch: Floats
) -> tuple[float, float]:
    """The value at a place of the sorted row, and the next one."""
    ceiling, scatter = np.inf, 0
    while True:
        scatter = (scatter * 25173 + 13849) & 0xFFFF  # so that no ordinary pattern is slow
        first, step = start + (scatter * size >> 16) // 3, size // 3
        a, b, c = values[first], values[first + step], values[first + 2 * step]
        pivot = max(min(a, b), min(max(a, b), c))
        below, above = _counts(values, start, size, pivot)
        if np.isnan(below):
            return np.nan, np.nan
        through = size - int(above)
        if below <= place < through:
            if place + 1 < through:
                return pivot, pivot
            return pivot, min(ceiling, _least_above(values, start, size, pivot))
        sign = 1.0 if place < below else -1.0
        ceiling, place = (pivot, place) if place < below else (ceiling, place - through)
        size = _pack_side(values, start, size, pivot, sign, scratch)
        values, start = scratch, 0


@inlined
def _counts(values: Floats, start: int, size: int, pivot: float) -> tuple[float, float]:
    """How many values lie below the pivot, and above it. A missing value spoils the first."""
    below = above = copies(0.0)
    for place in range(0, size, WIDTH):
        some = load_up_to(values, start + place, size - place, pivot)
        below += if_nan(some, some, if_less(some, pivot, 1.0, 0.0))
        above += if_less(pivot, some, 1.0, 0.0)
    return total(below), total(above)


@inlined
def _least_above(values: Floats, start: int, size: int, pivot: float) -> float:
    best = copies(np.inf)
    for place in range(0, size, WIDTH):
        some = load_up_to(values, start + place, size - place, pivot)
        best = if_less(pivot, some, if_less(some, best, some, best), best)
    return float(-greatest(0.0 - best))


@inlined
def _pack_side(
    values: Floats, start: int, size: int, pivot: float, sign: float, scratch: Floats
) -> int:
    """Keep the values below the pivot, or with a negative sign those above it."""
    kept = 0
    for place in range(0, size, WIDTH):
        some = load_up_to(values, start + place, size - place, pivot)
        kept += store_chosen(scratch, kept, some, less_bits(some * sign, pivot * sign))
    return kept


@inlined
def _pack_between(
    values: Floats, start: int, size: int, low: float, high: float, scratch: Floats
) -> tuple[int, int]:
    """Count the values below `low`, and keep those from there to `high` and the missing ones."""
    below, kept = copies(0.0), 0
    for place in range(0, size, WIDTH):
        some = load_up_to(values, start + place, size - place, low)
        below += if_less(some, low, 1.0, 0.0)
        outside = less_bits(some, low) | less_bits(high, some)
        kept += store_chosen(scratch, kept, some, outside ^ _ALL_LANES)
    return int(total(below)), kept - -size % WIDTH  # the filler came last
