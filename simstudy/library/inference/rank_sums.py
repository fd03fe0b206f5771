"""Wilcoxon's two statistics and their exact distributions, with or without ties.

Both come from merging two sorted sides: the two samples, or the positive values and the sizes of
the negative ones. Doubling keeps average ranks whole. Values that differ by rounding are tied.
"""

from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, if_less, load_first, total
from simstudy.library.tails.null_tables import Tables
from simstudy.primitives.rounding import relative_error, tolerance

MOST_EXACT = 500  # values in one test; the work grows with the fourth power

_Rounding: TypeAlias = tuple[float, float, float]  # the arguments of `tolerance` after the value


def size_key(m: Ints, n: Ints) -> Ints:
    return np.asarray(np.minimum(m, n) * (MOST_EXACT + 1) + np.maximum(m, n))


def _rank_sum_table(key: int) -> Floats:
    m, n = divmod(key, MOST_EXACT + 1)
    counts = _rank_sum_counts(np.ones(m + n, np.int64), m, n, 1, m * n)
    return np.cumsum(counts) / float(counts.sum())


def _signed_rank_table(n: int) -> Floats:
    chances = np.zeros(n * (n + 1) // 2 + 1)
    chances[0] = 0.5**n
    for rank in range(1, n + 1):
        chances[rank:] += chances[:-rank].copy()
    return np.cumsum(chances)


#: Cumulative distributions without ties, by `size_key` and by the sample size.
RANK_SUM_TABLES = Tables(_rank_sum_table)
SIGNED_RANK_TABLES = Tables(_signed_rank_table)


@inlined
def _rounding(x: Floats, m: int, y: Floats, n: int, shift: float, error: float) -> _Rounding:
    relative = relative_error(min(x[0], y[0]), max(x[m - 1], y[n - 1])) if m and n else 0.0
    return shift, relative, error


@inlined
def _tolerance(value: float, rounding: _Rounding) -> float:
    shift, relative, error = rounding
    return tolerance(value, shift, relative, error)


@inlined
def _is_tied(low: float, high: float, rounding: _Rounding) -> bool:
    return low == high or high - low <= _tolerance(low, rounding)


@inlined
def _sides(
    x: Floats, m: int, y: Floats, n: int, rounding: _Rounding, signed: bool, sides: Floats
) -> tuple[int, int]:
    """Lay out the two sorted sides, each closed by `nan`, and give their sizes."""
    shift = rounding[0]
    if signed:
        size, n, zero = m, 0, _tolerance(0.0, rounding)
        while n < size and x[n] - shift < -zero:
            n += 1
        m = size - n
        while m and not x[size - m] - shift > zero:
            m -= 1
        for place in range(m):
            sides[0, place] = x[np.uint64(size - m + place)] - shift
        for place in range(n):
            sides[1, place] = shift - x[np.uint64(n - 1 - place)]
    else:
        for place in range(m):
            sides[0, place] = x[place] - shift
        for place in range(n):
            sides[1, place] = y[place]
    sides[0, m] = sides[1, n] = np.nan
    return m, n


@inlined
def _merge(sides: Floats, m: int, n: int, rounding: _Rounding, groups: Ints) -> tuple[int, int]:
    """Twice the pairs in which the first side is larger, with ties as half; and how many groups.

    The sizes of the groups of equal values are left in `groups`.
    """
    i = j = doubled = count = start_i = start_j = 0
    latest = np.nan
    for _ in range(m + n):
        a, b = sides[0, np.uint64(i)], sides[1, np.uint64(j)]
        first = (a <= b) | (j == n)
        value = a if first else b
        if not _is_tied(latest, value, rounding):
            count, start_i, start_j, latest = count + 1, i, j, value
        doubled += j + start_j if first else i - start_i
        i, j = i + first, j + 1 - first
        groups[np.uint64(count - 1)] = i + j - start_i - start_j
    return doubled, count


@inlined
def _untied_wins(sides: Floats, m: int, n: int, rounding: _Rounding) -> int:
    """The pairs in which the first side is larger, or -1 if any values may tie.

    A run of the first side meets each value of the second at once, which is quicker than `_merge`.
    """
    largest = 0.0
    for side, size in enumerate((m, n)):
        largest = max(largest, -sides[side, 0], sides[side, size - 1]) if size else largest
    near, tied = _tolerance(largest, rounding), largest == np.inf
    for place in range(m):
        tied |= sides[0, place + 1] - sides[0, place] <= near
    for place in range(n):
        tied |= sides[1, place + 1] - sides[1, place] <= near
    wins = ties = copies(0.0)
    passed = clear = 0
    for start in range(0, 0 if tied else m, WIDTH):
        count = min(WIDTH, m - start)
        run, last = load_first(sides, start, count, -np.inf), sides[0, start + count - 1]
        clear += passed * count
        tied |= passed > 0 and sides[0, start] - sides[1, passed - 1] <= near
        while sides[1, np.uint64(passed)] <= last + near:
            other = sides[1, np.uint64(passed)]
            wins += if_less(other, run, 1.0, 0.0)
            ties += if_less(other + near, run, 0.0, if_less(run, other - near, 0.0, 1.0))
            passed += 1
    return -1 if tied or total(ties) else clear + int(total(wins))


def tally(x: Batch, y: Batch, shifts: Floats, errors: Floats, signed: bool) -> Floats:
    """For each row: the sizes of the sides, the pairs that the first wins, and sum(t**3 - t)."""
    found = np.empty((4, len(shifts)))
    _fill_tally(x.data, x.sizes, y.data, y.sizes, shifts, errors, signed, *_workspace(x, y), found)
    return found


def tied_tails(x: Batch, y: Batch, shifts: Floats, errors: Floats, signed: bool) -> Floats:
    """The chances of a statistic at most and at least that found, given each row's ties."""
    return _tied_tails(x.data, x.sizes, y.data, y.sizes, shifts, errors, signed, *_workspace(x, y))


def _workspace(x: Batch, y: Batch) -> tuple[Floats, Ints]:
    (m,), (n,) = x.shape, y.shape
    return np.empty((2, max(m, n) + 1)), np.empty(m + n, np.int64)


@in_place_kernel
def _fill_tally(
    x: Floats,
    ms: Ints,
    y: Floats,
    ns: Ints,
    shifts: Floats,
    errors: Floats,
    signed: bool,
    sides: Floats,
    groups: Ints,
    found: Floats,
) -> None:
    for row in range(len(shifts)):
        rounding = _rounding(x[row], ms[row], y[row], ns[row], shifts[row], errors[row])
        m, n = _sides(x[row], ms[row], y[row], ns[row], rounding, signed, sides)
        doubled, count, ties = 2 * _untied_wins(sides, m, n, rounding), 0, 0.0
        if doubled < 0:
            doubled, count = _merge(sides, m, n, rounding, groups)
        for group in range(count):
            size = float(groups[group])
            ties += size * size * size - size
        found[0, row], found[1, row], found[2, row], found[3, row] = m, n, doubled / 2, ties


@kernel
def own_ties(ordered: Floats, sizes: Ints, errors: Floats) -> Floats:
    """The sum of t**3 - t over the groups of t equal values in each sorted row."""
    ties = np.zeros(len(ordered))
    for row in range(len(ordered)):
        values, size, run = ordered[row], sizes[row], 0.0
        rounding = _rounding(values, size, values, size, 0.0, errors[row])
        for place in range(1, size):
            run = run + 1 if _is_tied(values[place - 1], values[place], rounding) else 0.0
            if run:
                ties[row] += 3 * run * (run + 1)
    return ties


@kernel
def _tied_tails(
    x: Floats,
    ms: Ints,
    y: Floats,
    ns: Ints,
    shifts: Floats,
    errors: Floats,
    signed: bool,
    sides: Floats,
    groups: Ints,
) -> Floats:
    tails = np.empty((2, len(shifts)))
    for row in range(len(shifts)):
        rounding = _rounding(x[row], ms[row], y[row], ns[row], shifts[row], errors[row])
        m, n = _sides(x[row], ms[row], y[row], ns[row], rounding, signed, sides)
        found, count = _merge(sides, m, n, rounding, groups)
        if signed:
            zeros = ms[row] - m - n
            found += m * (m + 1 + 2 * zeros)
            most = (m + n) * (m + n + 1 + 2 * zeros)
            counts = _signed_rank_counts(groups[:count], zeros, min(found, most - found))
            ways = 2.0 ** (m + n)
        else:
            most, ways = 2 * m * n, 1.0
            # Count in the shorter tail: the upper one is the lower one of the other sample.
            m, n = (m, n) if 2 * found <= most else (n, m)
            counts = _rank_sum_counts(groups[:count], m, n, 2, min(found, most - found))
            for chosen in range(1, m + 1):
                ways = ways * (n + chosen) / chosen
        short, inside = int(2 * found > most), 0.0
        for value in range(len(counts) - 1):
            inside += counts[value]
        tails[short, row], tails[1 - short, row] = (inside + counts[-1]) / ways, 1 - inside / ways
    return tails


@kernel
def _signed_rank_counts(groups: Ints, zeros: int, limit: int) -> Floats:
    """The ways to sign the ranks for each doubled sum up to a limit."""
    counts, earlier = np.zeros(limit + 1), np.empty(limit + 1)
    counts[0], passed, reach = 1.0, zeros, 0
    for size in groups:
        rank = 2 * passed + size + 1
        for _ in range(size):
            span = min(reach, limit - rank) + 1
            for value in range(span):
                earlier[value] = counts[value]
            for value in range(span):
                counts[np.uint64(value + rank)] += earlier[value]
            reach += rank
        passed += size
    return counts


@kernel
def _rank_sum_counts(groups: Ints, m: int, n: int, scale: int, limit: int) -> Floats:
    """The ways to deal m of the values to the first sample, by its wins times `scale`.

    Row k counts the deals of the groups passed so far that gave it k values.
    """
    counts = np.zeros((m + 1, limit + 1))
    counts[0, 0], passed = 1.0, 0
    for size in groups:
        for k in range(min(m, passed + size), max(0, passed + size - n - 1), -1):
            ways = 1.0
            for taken in range(1, min(size, k) + 1):
                ways = ways * (size - taken + 1) / taken
                had = k - taken
                others = passed - had
                if others < 0:
                    continue
                step = taken * (2 * others + size - taken) * scale // 2
                certain = (m - k) * (passed + size - k) * scale  # wins of the values to come
                source, target = counts[had], counts[k]
                for wins in range(min(had * others * scale, limit - certain - step) + 1):
                    target[np.uint64(wins + step)] += ways * source[wins]
        passed += size
    return counts[m, :]
