"""Least squares with few terms by the normal equations, in the rows where they lose few digits.

The kernel is compiled for each number of terms, so that its sums stay in registers. A triangle is
a list of rows, each of which ends at the diagonal.
"""

import math
import operator
from functools import reduce
from itertools import chain, count, islice
from typing import Any, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import (
    WIDTH,
    copies,
    greatest,
    if_less,
    load,
    load_first,
    multiply_add,
    sqrt,
    store,
    total,
)
from simstudy.library.models.unrolling import call, unrolled

MOST_TERMS = 6
#: In place of a sandwich's power of leverage: the inverse of X'WX alone, or times the variance
BREAD, CLASSIC = -1, -2

_MOST_INFLATION = 1e5  # rounding errors grow by about this factor
_MOST_LEVERAGE = 0.999
_LONGEST_TOGETHER = 1000  # longer rows would leave the cache before they are read again

Vector: TypeAlias = list[Any]
Triangle: TypeAlias = list[Vector]


def solve_normal_equations(
    columns: tuple[Floats, ...],
    scales: tuple[Floats, ...],
    sizes: Ints,
    power: int,
    outputs: tuple[Floats, Floats, Floats],
) -> Bools:
    """Regress the last column on the others, and say which rows are solved. The rest are void.

    `scales` is empty, or holds the factors of the observations.
    """
    solved, held = np.empty(len(sizes), bool), np.ones(((MOST_TERMS + 2) ** 2, WIDTH))
    together = WIDTH if columns[0].shape[1] <= _LONGEST_TOGETHER else 1
    _fill(columns, scales, sizes, power, together, held, *outputs, solved)
    return solved


@in_place_kernel
def _fill(
    columns: tuple[Floats, ...],
    scales: tuple[Floats, ...],
    sizes: Ints,
    power: int,
    together: int,
    held: Floats,
    coef: Floats,
    roots: Floats,
    numbers: Floats,
    solved: Bools,
) -> None:
    """Solving is one long chain of roots and quotients, so several rows do it in a lane each."""
    for first in range(0, len(solved), together):
        rows, zeros = range(first, min(first + together, len(solved))), _no_products(columns, first)
        for row in rows:
            sums = zeros
            for place in range(0, sizes[row], WIDTH):
                sums = _add_products(sums, _read(columns, scales, row, place, sizes[row] - place))
            _hold_totals(sums, held, row - first)
        _solve_held(zeros, held)
        for row in rows:
            inverse, length, share, inflation = _held_solution(zeros, held, row - first)
            size, root, highest = sizes[row], inverse[:-1], 0.0
            sound = inflation < _MOST_INFLATION
            if power >= 0:
                meat, peaks = _no_products(columns[:-1], row), copies(0.0)
                for place in range(0, size, WIDTH):
                    values = _read(columns, scales, row, place, size - place)
                    whitened, leverage, residual = _whiten(inverse, values)
                    peaks, weight = if_less(peaks, leverage, leverage, peaks), residual * residual
                    if power:
                        rest = 1.0 - leverage
                        weight /= rest * rest if power == 2 else rest
                    meat = _add_weighted_products(meat, whitened, weight)
                highest = greatest(peaks) if power else 0.0
                least = _write_sandwich(root, meat, roots, row)
                sound &= (highest < _MOST_LEVERAGE) & (least > 0)
            else:
                sigma = length * (1 / math.sqrt(size - len(root)))
                _write_bread(root, sigma if power == CLASSIC else 1.0, roots, row)
            _write_coefficients(inverse[-1], coef, row)
            numbers[0, row], numbers[1, row], numbers[2, row] = length, share, highest
            solved[row] = sound


@inlined
def _row_start(array: Floats, row: int) -> int:
    return row * array.shape[1] if len(array) > 1 else 0


@unrolled
def _read(columns: Vector, scales: Vector, row: Any, place: Any, left: Any) -> Vector:
    def part(array: Any) -> Any:
        return call(load_first, array, call(_row_start, array, row) + place, left, 0.0)

    factors = list(map(part, scales))
    return [reduce(operator.mul, factors, part(column)) for column in columns]


@unrolled
def _no_products(columns: Vector, row: Any) -> Triangle:
    zero = call(copies, row * 0)
    return [[zero] * (i + 1) for i in range(len(columns))]


@unrolled
def _add_products(sums: Triangle, values: Vector) -> Triangle:
    return _plus_outer(sums, values, values)


@unrolled
def _add_weighted_products(sums: Triangle, values: Vector, weight: Any) -> Triangle:
    return _plus_outer(sums, [value * weight for value in values], values)


@unrolled
def _hold_totals(sums: Triangle, held: Any, lane: Any) -> Any:
    for place, part in enumerate(chain(*_totals(sums))):
        call(operator.setitem, held, [place, lane], part)
    return lane


@unrolled
def _solve_held(shape: Triangle, held: Any) -> Any:
    """Hold a triangle that turns an observation into its orthonormal coordinates and its residual.

    After it come the residuals' length, that as a share of the response's, and the sum of all
    columns' variance inflation factors, which bounds the condition number of the scaled equations.
    """
    loads = (call(load, held, start) for start in count(0, WIDTH))
    products = [[next(loads) for _ in row] for row in shape]
    lower = _cholesky(products, sqrt)
    inverse, length = _inverse(lower), lower[-1][-1]
    squares = [row[-1] for row in products]
    inflations = (_dot([part * part for part in row], squares) for row in inverse)
    numbers = length, length / call(sqrt, squares[-1]), reduce(operator.add, inflations)
    inverse[-1] = [part * length for part in inverse[-1]]
    for place, part in enumerate(chain(*inverse, numbers)):
        call(store, held, place * WIDTH, part)
    return length


@unrolled
def _held_solution(shape: Triangle, held: Any, lane: Any) -> tuple[Any, ...]:
    parts = (call(operator.getitem, held, [place, lane]) for place in count())
    return [[next(parts) for _ in row] for row in shape], *islice(parts, 3)


@unrolled
def _whiten(inverse: Triangle, values: Vector) -> tuple[Vector, Any, Any]:
    *whitened, residual = (_dot_in_lanes(values, row) for row in inverse)
    return whitened, _dot_in_lanes(whitened, whitened), residual


@unrolled
def _write_coefficients(residual: Vector, coef: Any, row: Any) -> Any:
    for i, part in enumerate(residual[:-1]):
        call(operator.setitem, coef, [row, i], part * -1.0)
    return row


@unrolled
def _write_bread(inverse: Triangle, scale: Any, roots: Any, row: Any) -> Any:
    for j, parts in enumerate(inverse):
        for i in range(len(inverse)):
            call(operator.setitem, roots, [row, i, j], parts[i] * scale if i <= j else 0.0)
    return row


@unrolled
def _write_sandwich(inverse: Triangle, meat: Triangle, roots: Any, row: Any) -> Any:
    """Give the last pivot of the meat, which is positive only if all are."""
    lower, terms = _cholesky(_totals(meat), math.sqrt), len(meat)
    for i in range(terms):
        for j in range(terms):
            shared = range(max(i, j), terms)
            value = _dot([inverse[k][i] for k in shared], [lower[k][j] for k in shared])
            call(operator.setitem, roots, [row, i, j], value)
    return lower[-1][-1]


def _plus_outer(sums: Triangle, left: Vector, right: Vector) -> Triangle:
    return [
        [call(multiply_add, left[i], right[j], part) for j, part in enumerate(row)]
        for i, row in enumerate(sums)
    ]


def _totals(sums: Triangle) -> Triangle:
    return [[call(total, part) for part in row] for row in sums]


def _cholesky(matrix: Triangle, root: Any) -> Triangle:
    lower: Triangle = []
    for given in matrix:
        row: Vector = []
        lower.append(row)
        for part, earlier in zip(given, lower, strict=True):
            rest = part - _dot(row, earlier) if row else part
            row.append(call(root, rest) if earlier is row else rest * _reciprocal(earlier[-1]))
    return lower


def _inverse(lower: Triangle) -> Triangle:
    inverse: Triangle = []
    for i, row in enumerate(lower):
        diagonal = _reciprocal(row[i])
        sums = (_dot(row[j:], [earlier[j] for earlier in inverse[j:]]) for j in range(i))
        inverse.append([*(part * (diagonal * -1.0) for part in sums), diagonal])
    return inverse


def _reciprocal(value: Any) -> Any:
    return call(operator.truediv, 1.0, value)


def _dot(left: Vector, right: Vector) -> Any:
    """As far as the shorter goes."""
    return reduce(operator.add, map(operator.mul, left, right))


def _dot_in_lanes(left: Vector, right: Vector) -> Any:
    products = left[0] * right[0]
    for pair in zip(left[1:], right[1:], strict=False):
        products = call(multiply_add, *pair, products)
    return products
