"""Pearson's chi-square tests of independence and of fit."""

from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import PROBABILITY, Vector
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined, kernel
from simstudy.library.inference.one_way import chi_square_result
from simstudy.primitives.groups import groups_of

_MOST_CELLS = 1_000_000
_LEAST_EXPECTED = 5


@register("test", "chisq_test(group, hit)")
def chisq_test(
    x: Batch,
    y: Batch | None = None,
    p: Annotated[Vector, PROBABILITY] | None = None,
    correct: bool = True,
    *,
    context: Context,
) -> Result:
    """Pearson's chi-square test that two vectors of labels are independent.

    The labels may be numbers, truth values or text, and incomplete pairs are dropped. Without
    `y`, `x` holds counts: a matrix is a table, and a vector is tested against the probabilities
    `p` (equal ones by default). `correct` applies Yates's correction to a table of two by two.
    An expected count below 5 gives a warning.
    """
    if p is not None and (y is not None or x.ndim != 1):
        raise InputError("p applies only to one vector of counts")
    if y is not None:
        statistic, df, least = _of_labels(x, y, correct, context)
    elif x.ndim == 0 or x.kind in (Kind.TEXT, Kind.TRUTH):
        raise InputError("without y, x must be a vector or a matrix of counts")
    else:
        x = x.spread(context.rows)
        unusable = x.any_in_row(~((x.data >= 0) & (x.data < np.inf)))
        context.fail(unusable, "a count is negative, infinite or missing")
        statistic, df, least = _of_table(x, correct) if x.ndim == 2 else _of_fit(x, p, context)
        context.fail(df < 1, "there are fewer than two categories")
        context.fail(np.isnan(statistic), "an expected count is 0")
    context.warn((least < _LEAST_EXPECTED) & (df > 0), "an expected count is below 5")
    return chi_square_result(statistic, df)


def _of_labels(x: Batch, y: Batch, correct: bool, context: Context) -> Floats:
    if x.ndim != 1 or y.ndim != 1:
        raise InputError("x and y must be vectors of labels")
    sizes, first, second = common_lengths([x, y], context), groups_of(x), groups_of(y)
    heights, widths = first.slots, second.slots
    too_large = heights * widths > _MOST_CELLS
    context.fail(too_large, f"the table has more than {_MOST_CELLS:,} cells")
    if too_large.any():
        sizes, heights, widths = sizes * ~too_large, heights * ~too_large, widths * ~too_large
    cells, found = np.empty((heights * widths).max(), np.int64), np.empty((3, len(sizes)))
    margins = np.empty(heights.max() + widths.max())
    _tabulate(first.codes, second.codes, sizes, heights, widths, correct, cells, margins, found)
    context.fail(~(found[1] >= 1), "a variable has fewer than two levels")
    return found


def _of_table(x: Batch, correct: bool) -> Floats:
    cells = x.data.reshape(x.rows, x.shape[0] * x.shape[1])
    found = _test_tables(cells, x.sizes, x.shape[1], correct)
    df = (x.sizes - 1) * (x.shape[1] - 1)
    found[0, found[1] != df], found[1] = np.nan, df  # a row or column is empty
    return found


def _of_fit(x: Batch, p: Batch | None, context: Context) -> Floats:
    if p is None:
        return _test_fits(x.data, np.ones(x.data.shape), x.sizes)[:3]
    found = _test_fits(x.data, p.data, common_lengths([x, p], context))
    context.fail(~(np.abs(found[3] - 1) < 1.5e-8), "the probabilities p do not sum to 1")
    return found[:3]


@kernel
def _test_fits(counts: Floats, weights: Floats, sizes: Ints) -> Floats:
    found = np.empty((4, len(counts)))
    for row in range(len(counts)):
        total = weight = statistic = 0.0
        least = np.inf
        for place in range(sizes[row]):
            total, weight = total + counts[row, place], weight + weights[row, place]
        for place in range(sizes[row]):
            expected = total * weights[row, place] / weight
            statistic += (counts[row, place] - expected) ** 2 / expected
            least = min(least, expected)
        found[0, row], found[1, row] = statistic, sizes[row] - 1
        found[2, row], found[3, row] = least, weight
    return found


@kernel
def _test_tables(cells: Floats, heights: Ints, width: int, correct: bool) -> Floats:
    found, margins = np.empty((3, len(cells))), np.empty(cells.shape[1] + width)
    for row in range(len(cells)):
        parts = _independence(cells[row], heights[row] if width else 0, width, correct, margins)
        found[0, row], found[1, row], found[2, row] = parts
    return found


@in_place_kernel
def _tabulate(
    x: Ints,
    y: Ints,
    sizes: Ints,
    heights: Ints,
    widths: Ints,
    correct: bool,
    cells: Ints,
    margins: Floats,
    found: Floats,
) -> None:
    keep_loops_plain()
    for row in range(len(sizes)):
        first, second = x[min(row, len(x) - 1)], y[min(row, len(y) - 1)]
        height, width = heights[min(row, len(heights) - 1)], widths[min(row, len(widths) - 1)]
        for cell in range(height * width):
            cells[cell] = 0
        for place in range(sizes[row]):
            if first[place] | second[place] >= 0:
                cells[np.uint64(first[place] * width + second[place])] += 1
        parts = _independence(cells, height, width, correct, margins)
        found[0, row], found[1, row], found[2, row] = parts


@inlined
def _independence(
    cells: Floats | Ints, height: int, width: int, correct: bool, margins: Floats
) -> tuple[float, float, float]:
    """The statistic, its df and the least expected count, without any empty rows and columns."""
    total, rows, least_row = _add_up(cells, height, width, width, 1, margins, 0)
    _, columns, least_column = _add_up(cells, width, 1, height, width, margins, height)
    allowance, statistic = total / 2 if correct and rows == 2 and columns == 2 else 0.0, 0.0
    for i in range(height):
        for j in range(width):
            expected = margins[i] * margins[np.uint64(height + j)]  # times the total, as is the gap
            gap = abs(cells[np.uint64(i * width + j)] * total - expected) - allowance
            gap = gap if gap > 0 else 0.0
            statistic += gap * (gap / expected) if expected > 0 else 0.0
    df = max(rows - 1, 0.0) * max(columns - 1, 0.0)
    return statistic / total, df, least_row * least_column / total


@inlined
def _add_up(
    cells: Floats | Ints, lines: int, gap: int, length: int, step: int, sums: Floats, start: int
) -> tuple[float, float, float]:
    """Sum each line of a flat table. Give the total, the count of sums above 0, and their least."""
    total, used, least = 0.0, 0.0, np.inf
    for line in range(lines):
        part = 0.0
        for place in range(length):
            part += cells[np.uint64(line * gap + place * step)]
        sums[np.uint64(start + line)] = part
        total, used, least = total + part, used + (part > 0), min(least, part if part else np.inf)
    return total, used, least
