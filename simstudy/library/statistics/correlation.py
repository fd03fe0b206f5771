"""Covariance, and the correlations of Pearson, Spearman and Kendall."""

from dataclasses import dataclass
from functools import singledispatch
from itertools import combinations_with_replacement
from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.limits import check_size
from simstudy.core.parameters import Numeric, Vector
from simstudy.core.registry import register
from simstudy.jit.kernel import inlined, kernel, reordering_kernel
from simstudy.library.statistics.axis import columns_as_rows
from simstudy.primitives.matrices import row_products, transposed
from simstudy.primitives.moments import moments
from simstudy.primitives.ranks import rounded_ranks

Method: TypeAlias = Literal["pearson", "spearman", "kendall"]


@dataclass(frozen=True, eq=False)
class Concordance:
    """Counts over all pairs of observations in each row.

    Attributes
    ----------
    score
        The concordant pairs less the discordant ones, or `nan` if a value is missing.
    untied_x, untied_y
        The pairs that differ in that variable.
    """

    score: Floats
    untied_x: Floats
    untied_y: Floats

    @property
    def tau(self) -> Floats:
        return self.score / np.sqrt(self.untied_x * self.untied_y)


@register("statistic", "cov(x, y)")
def cov(x: Numeric, y: Vector | None = None, *, context: Context) -> Floats:
    """The sample covariance, with the divisor n - 1. `cov(X)` is the matrix of X's columns."""
    divisors = np.maximum(_paired_lengths(x, y, context) - 1, 0)
    if y is None:
        return _column_products(x, columns_as_rows(x)[0]) / divisors.reshape(-1, 1, 1)
    return cross_products(x.spread(y.rows), y) / divisors


@register("statistic", "cor(x, y)")
def cor(
    x: Numeric, y: Vector | None = None, method: Method = "pearson", *, context: Context
) -> Floats:
    """The correlation: Pearson's r, Spearman's rho or Kendall's tau-b.

    It is missing if a value is missing or a vector is constant. `cor(X)` is the matrix of X's
    columns.
    """
    _paired_lengths(x, y, context)
    if y is None:
        return _column_correlations(x, method)
    x = x.spread(y.rows)
    if method == "kendall":
        return concordance(x, y).tau
    if method == "spearman":
        x, y = rounded_ranks(x).values, rounded_ranks(y).values
    return pearson(x, y)


def _paired_lengths(x: Batch, y: Batch | None, context: Context) -> Ints:
    if x.ndim != (2 if y is None else 1):
        given = x.noun if y is None else f"{x.noun} and {y.noun}"
        raise InputError(f"it takes two vectors or one matrix, not {given}")
    return x.sizes if y is None else common_lengths([x, y], context)


def _column_products(x: Batch, columns: Batch) -> Floats:
    """The cross products of all pairs of `columns`, which hold a row for each column of `x`."""
    check_size(float(x.shape[1]) ** 2)
    deviations = columns.data - moments(columns).mean[:, np.newaxis]
    deviations = deviations.reshape(x.rows, x.shape[1], x.shape[0])
    return row_products(deviations, transposed(deviations), x.sizes)


def _column_correlations(x: Batch, method: Method) -> Floats:
    if method == "kendall":
        return _column_taus(x)
    columns = columns_as_rows(x)[0]
    products = _column_products(
        x, rounded_ranks(columns).values if method == "spearman" else columns
    )
    squares = products.diagonal(axis1=1, axis2=2)
    parts = np.broadcast_arrays(products, squares[:, :, np.newaxis], squares[:, np.newaxis])
    return _correlations(*(part.flatten() for part in parts)).reshape(products.shape)


def _column_taus(x: Batch) -> Floats:
    check_size(float(x.shape[1]) ** 2)
    columns = [Batch(x.data[:, :, place], x.lengths) for place in range(x.shape[1])]
    taus = np.empty((x.rows, len(columns), len(columns)))
    for i, j in combinations_with_replacement(range(len(columns)), 2):
        taus[:, i, j] = taus[:, j, i] = concordance(columns[i], columns[j]).tau
    return taus


def pearson(x: Batch, y: Batch) -> Floats:
    """The correlation of paired vectors."""
    return _correlations(cross_products(x, y), moments(x).squares, moments(y).squares)


def concordance(x: Batch, y: Batch) -> Concordance:
    """Compare all pairs of observations of paired vectors, in O(n log n)."""
    first, parts = rounded_ranks(x), np.empty((3, x.rows))
    sizes = np.minimum(x.sizes, y.sizes)
    sizes[x.sizes != y.sizes] = 0
    _fill_concordance(first.order, first.values.data, rounded_ranks(y).values.data, sizes, parts)
    return Concordance(parts[0], parts[1], parts[2])


@singledispatch
def cross_products(x: Batch, y: Batch) -> Floats:
    """The sum of the products of paired deviations from the means."""
    sums, sizes = np.empty(x.rows), np.minimum(x.sizes, y.sizes)
    _fill_cross_products(x.data, y.data, sizes, moments(x).mean, moments(y).mean, sums)
    return sums


@reordering_kernel
def _fill_cross_products(
    x: Floats, y: Floats, sizes: Ints, mean_x: Floats, mean_y: Floats, sums: Floats
) -> None:
    for row in range(len(sums)):
        total = 0.0
        for place in range(sizes[row]):
            total += (x[row, place] - mean_x[row]) * (y[row, place] - mean_y[row])
        sums[row] = total


@kernel
def _correlations(products: Floats, squares_x: Floats, squares_y: Floats) -> Floats:
    """Take one square root, which keeps a correlation of 1 exact, unless that overflows."""
    values, unusual = np.empty(len(products)), False
    for row in range(len(values)):  # without a branch, this runs in SIMD lanes
        scale = np.sqrt(squares_x[row] * squares_y[row])
        usual = (scale > 1e-150) & (scale < np.inf)
        values[row] = _bounded(products[row] / scale if usual else np.nan)
        unusual |= not usual
    for row in range(len(values) * unusual):
        if np.isnan(values[row]):
            scale = np.sqrt(squares_x[row]) * np.sqrt(squares_y[row])
            values[row] = _bounded(products[row] / scale if 0 < scale < np.inf else np.nan)
    return values


@inlined
def _bounded(value: float) -> float:
    return 1.0 if value > 1 else -1.0 if value < -1 else value


@kernel
def _fill_concordance(
    order: Ints, ranks_x: Floats, ranks_y: Floats, sizes: Ints, parts: Floats
) -> None:
    """Pass through x in order, counting the earlier ranks of y in a Fenwick tree."""
    tree = np.empty(order.shape[1] + 1, np.int64)
    equal = np.empty(order.shape[1] + 1, np.int64)
    for row in range(len(order)):
        size, missing = sizes[row], False
        for place in range(size):
            tree[place + 1] = equal[place + 1] = 0
            missing |= np.isnan(ranks_x[row, place] + ranks_y[row, place])
        score = untied_x = tied_y = counted = 0
        for step in range(0 if missing else size):
            place = order[row, step]
            while ranks_x[row, order[row, counted]] < ranks_x[row, place]:
                node = int(ranks_y[row, order[row, counted]])
                equal[node] += 1
                counted += 1
                while node <= size:
                    tree[node] += 1
                    node += node & -node
            rank = int(ranks_y[row, place])
            below, node = 0, rank - 1
            while node > 0:
                below += tree[node]
                node &= node - 1
            score += 2 * below + equal[rank] - counted
            untied_x += counted
        for step in range(counted, 0 if missing else size):
            equal[int(ranks_y[row, order[row, step]])] += 1
        for rank in range(1, size + 1):
            tied_y += equal[rank] * (equal[rank] - 1) // 2
        parts[0, row] = np.nan if missing else score
        parts[1, row], parts[2, row] = untied_x, size * (size - 1) // 2 - tied_y
