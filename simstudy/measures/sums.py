"""Sums over each cell's replicates, in one pass that also skips and counts those left out.

A replicate is left out where an operand is `nan`, or the array `others` if one is given. Its place
in the sum depends on its number alone, so a cell's bits depend neither on the cells beside it nor
on what is shared. The results are columns.
"""

from collections.abc import Sequence

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    Lanes,
    copies,
    if_less,
    if_nan,
    load,
    load_first,
    multiply_add,
    total,
)
from simstudy.measures.deferred import ABSOLUTE, PLAIN, SQUARED, Gap, Span
from simstudy.primitives.subset import holds_nan

_BLOCK = 4096  # values that are summed apart, which keeps a sum of a hundred million accurate
_MOST_CANCELLATION = 32.0  # squares that would lose more are summed again about a better centre
_MOST_PASSES = 3  # the last leaves even the longest constant cell with no spread


def moments_of(gap: Gap, others: Floats | None) -> Floats:
    """The count, the mean, and the sum of squared deviations from it."""
    values, origin, found = _flat(gap.values), _flat(gap.origin), np.empty((3, len(gap.values)))
    if paired := origin.shape[1] != 1:
        values, others = _flat(blanked(values, others)), origin
    if others is None:
        _try_moments(values, origin, gap.form, found)
    else:
        found[2] = np.nan
    if holds_nan(found[2]):
        second = values if others is None else _flat(others)
        _mend_moments(values, second, origin, paired, gap.form, found)
    return found[..., np.newaxis]


def squares_between(
    first: Gap, second: Gap, others: Floats | None, lines: Sequence[Floats | float]
) -> Floats:
    """The sum of `((first - a) * b - (second - c) * d) ** 2`, for the columns `a, b, c, d`."""
    first, second = (g if g.origin.shape[1] == 1 else Gap(g.computed()) for g in (first, second))
    columns, found = np.empty((6, len(first.values))), np.empty((len(first.values), 1))
    for place, column in enumerate((first.origin, second.origin, *lines)):
        columns[place] = np.ravel(column)
    values = _flat(blanked(first.values, others))
    _fill_squares(values, _flat(second.values), columns, first.form, second.form, found)
    return found


def hits_of(span: Span) -> Floats:
    """The count of replicates, and that of the hits among them. The bounds must be columns."""
    found = np.empty((2, len(span.low)))
    low, high, top, bottom = map(_flat, (span.low, span.high, span.top, span.bottom))
    _fill_hits(low, high, top, bottom, span.negated, found)
    return found[..., np.newaxis]


def count_of(flags: Bools) -> Floats:
    counts = np.empty((len(flags), 1))
    _fill_counts(np.ascontiguousarray(flags), counts)
    return counts


def blanked(values: Floats, others: Floats | None) -> Floats:
    """The values, with `nan` wherever `others` has one."""
    return values if others is None else np.where(np.isnan(others), np.nan, values)


def _flat(values: Floats) -> Floats:
    """As lanes address them."""
    return np.ascontiguousarray(values, np.float64)


@inlined
def _of_cell(column: Floats, row: int) -> float:
    number: float = column[np.uint64(row if len(column) > 1 else 0), 0]
    return number


@inlined
def _gaps(values: Lanes, origin: Lanes, form: int) -> Lanes:
    gaps = values - origin
    if form == PLAIN:
        return gaps
    if form == SQUARED:
        return gaps * gaps
    if form == ABSOLUTE:
        return if_less(gaps, 0.0, 0.0 - gaps, gaps)
    return gaps / if_less(origin, 0.0, origin, if_less(0.0, origin, origin, np.nan))


@inlined
def _pair(first: Floats, second: Floats, start: int, stop: int) -> tuple[Lanes, Lanes]:
    """The next values of two arrays. From `stop` on, those of the first are `nan`."""
    if start + WIDTH <= stop:
        return load(first, start), load(second, start)
    left = stop - start
    return load_first(first, start, left, np.nan), load_first(second, start, left, 0.0)


@inlined
def _if_known(a: Lanes, b: Lanes, terms: Lanes) -> Lanes:
    return if_nan(a, 0.0, if_nan(b, 0.0, terms))


@in_place_kernel
def _try_moments(values: Floats, origins: Floats, form: int, found: Floats) -> None:
    """The first pass of `_mend_moments`, to the bit, for complete cells. It is twice as quick."""
    width = values.shape[1]
    for row in range(len(values)):
        origin, deviation, squared = _of_cell(origins, row), 0.0, 0.0
        start, stop = row * width, (row + 1) * width
        while start < stop:
            plain = squares = copies(0.0)
            pause = start + _BLOCK if start + _BLOCK < stop else stop
            while start + WIDTH < pause:
                terms = _gaps(load(values, start), copies(origin), form)
                plain, squares = plain + terms, multiply_add(terms, terms, squares)
                start += WIDTH
            terms = _gaps(load_first(values, start, pause - start, origin), copies(origin), form)
            deviation += total(plain + terms)
            squared, start = squared + total(multiply_add(terms, terms, squares)), pause
        mean = deviation / width
        spread = squared - deviation * mean
        found[0, row], found[1, row] = width, mean
        found[2, row] = spread if squared <= _MOST_CANCELLATION * spread else np.nan


@in_place_kernel
def _mend_moments(
    values: Floats, others: Floats, origins: Floats, paired: bool, form: int, found: Floats
) -> None:
    """Fill in the cells whose squares are `nan`. If `paired`, the origins are `others`."""
    width = values.shape[1]
    for row in range(len(values)):
        if found[2, row] == found[2, row]:
            continue
        origin, mean = 0.0 if paired else _of_cell(origins, row), 0.0
        for _ in range(_MOST_PASSES):
            count = deviation = squared = 0.0
            start = row * width
            stop = start + width * (origin == origin)
            while start < stop:
                counts = plain = squares = copies(0.0)
                pause = start + _BLOCK if start + _BLOCK < stop else stop
                while start < pause:
                    a, b = _pair(values, others, start, pause)
                    terms = _if_known(a, b, _gaps(a, b if paired else copies(origin), form) - mean)
                    counts, plain = counts + _if_known(a, b, copies(1.0)), plain + terms
                    squares = multiply_add(terms, terms, squares)
                    start += WIDTH
                count, deviation = count + total(counts), deviation + total(plain)
                squared += total(squares)
            shift = deviation / count
            mean, spread = mean + shift, squared - deviation * shift
            if squared <= _MOST_CANCELLATION * spread or mean - mean != 0:
                break
        found[0, row], found[1, row], found[2, row] = count, mean, spread


@in_place_kernel
def _fill_squares(
    first: Floats, second: Floats, columns: Floats, first_form: int, second_form: int, found: Floats
) -> None:
    width = first.shape[1]
    for row in range(len(first)):
        squares = copies(0.0)
        for start in range(row * width, (row + 1) * width, WIDTH):
            a, b = _pair(first, second, start, (row + 1) * width)
            above = _gaps(a, copies(columns[0, row]), first_form) - columns[2, row]
            below = _gaps(b, copies(columns[1, row]), second_form) - columns[4, row]
            terms = _if_known(a, b, above * columns[3, row] - below * columns[5, row])
            squares = multiply_add(terms, terms, squares)
        found[row, 0] = total(squares)


@in_place_kernel
def _fill_hits(
    low: Floats, high: Floats, tops: Floats, bottoms: Floats, negated: bool, found: Floats
) -> None:
    width = low.shape[1]
    for row in range(len(low)):
        top, bottom = _of_cell(tops, row), _of_cell(bottoms, row)
        counts = outside = copies(0.0)
        start = row * width
        stop = start + width * (top == top and bottom == bottom)
        while start < stop:
            a, b = _pair(low, high, start, stop)
            known = _if_known(a, b, copies(1.0))
            outside += if_less(top, a, known, if_less(b, bottom, known, 0.0))
            counts += known
            start += WIDTH
        count, misses = total(counts), total(outside)
        found[0, row], found[1, row] = count, misses if negated else count - misses


@in_place_kernel
def _fill_counts(flags: Bools, counts: Floats) -> None:
    for row in range(len(flags)):
        count = np.uint32(0)  # narrow, so that many are added at once
        for place in range(np.uint64(flags.shape[1])):
            count = np.uint32(count + np.uint8(flags[row, place]))
        counts[row, 0] = count
