"""Finding values in a table that each row has, or that all rows share."""

import math

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import kernel
from simstudy.library.distributions.size import Size

FEW = 8  # values that are gone through sooner than bisected


def flat_rows(array: Floats) -> Floats:
    return Batch(array).data.reshape(len(array), math.prod(array.shape[1:]))


def picked(values: Batch, places: Floats, size: Size) -> Batch:
    size = size.by(values.shape[1]) if values.ndim == 2 else size
    table = values.data.reshape(values.rows, values.shape[0], math.prod(values.shape[1:]))
    found = _gather(table, flat_rows(places))
    return size.batch(found.reshape(len(found), *size.shape), values.kind, values.levels)


def looked_up(table: Floats, places: Floats) -> Floats:
    found = _gather(table[:, :, np.newaxis], flat_rows(places))
    return found.reshape(len(found), *places.shape[1:])


def ranks_among(ascending: Floats, sizes: Ints, x: Floats) -> Floats:
    """How many of each row's values are at most x."""
    ranks = _bisect(ascending, sizes, flat_rows(x))
    return ranks.reshape(len(ranks), *x.shape[1:])


@kernel
def _bisect(ascending: Floats, sizes: Ints, x: Floats) -> Floats:
    ranks = np.empty((max(len(ascending), len(sizes), len(x)), x.shape[1]))
    for row in range(len(ranks)):
        table, points = min(row, len(ascending) - 1), min(row, len(x) - 1)
        size = sizes[min(row, len(sizes) - 1)]
        for place in range(x.shape[1]):
            point, start, left = x[points, place], 0, size
            while left > FEW:
                half = left >> 1
                start += half * (ascending[table, np.uint64(start + half - 1)] <= point)
                left -= half
            rank = start
            for step in range(left):  # counting has no branch to guess wrongly
                rank += ascending[table, np.uint64(start + step)] <= point
            ranks[row, place] = rank if point == point else np.nan
    return ranks


@kernel
def replace_by_steps(points: Floats, levels: Floats, values: Floats) -> None:
    """Turn each point into the value of the first level above it."""
    for start in range(0, len(points), 256):
        some = points[start : start + 256]
        given = some.copy()
        for step in range(len(levels) - 1, -1, -1):
            level, value = levels[step], values[step]
            for place in range(len(some)):
                some[place] = value if given[place] < level else some[place]


@kernel
def _gather(table: Floats, places: Floats) -> Floats:
    found = np.empty((max(len(table), len(places)), places.shape[1], table.shape[2]))
    for row in range(len(found)):
        source, own = min(row, len(table) - 1), min(row, len(places) - 1)
        for column in range(table.shape[2]):
            for place in range(places.shape[1]):
                at = places[np.uint64(own), place]
                inside = 0 <= at < table.shape[1]
                value = table[np.uint64(source), np.uint64(int(at)), column] if inside else np.nan
                found[row, place, column] = value
    return found
