"""The ranks of each row's values."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.kernel import kernel
from simstudy.methods.sorting import padded


@dataclass(frozen=True, eq=False)
class Ranks:
    """Ranks from 1, where tied values share their average.

    Attributes
    ----------
    values
        Shaped like the batch. A missing value has a missing rank, and the others ignore it.
    ties
        For each row, the sum of t**3 - t over its groups of t equal values.
    order
        For each row, the places of its values in ascending order, the missing ones last and then
        the padding. Equal values come in any order.
    """

    values: Batch
    ties: Floats
    order: Ints


def ranks(x: Batch) -> Ranks:
    """Rank each row's vector."""
    return x.derived(_ranks)


def _ranks(x: Batch) -> Ranks:
    if x.lengths is None:
        order = np.argsort(x.data, axis=1)
    else:
        order = np.argsort(padded(x, np.inf), axis=1)  # nan would slow NumPy's sort down
        _move_padding_last(order, x.lengths)
    values, ties = np.ones(x.data.shape), np.empty(x.rows)
    _fill_ranks(x.data, x.sizes, order, values, ties)
    return Ranks(Batch(values, x.lengths), ties, order)


@kernel
def _move_padding_last(order: Ints, sizes: Ints) -> None:
    for row in range(len(order)):
        count = 0
        for step in range(order.shape[1]):
            order[row, count] = place = order[row, step]
            count += place < sizes[row]
        for place in range(count, order.shape[1]):
            order[row, place] = place


@kernel
def _fill_ranks(data: Floats, sizes: Ints, order: Ints, values: Floats, ties: Floats) -> None:
    for row in range(len(data)):
        start, tied = 0, 0.0
        while start < sizes[row]:
            value, stop = data[row, order[row, start]], start + 1
            while stop < sizes[row] and data[row, order[row, stop]] == value:
                stop += 1
            for place in range(start, stop):
                values[row, order[row, place]] = value if value != value else (start + stop + 1) / 2
            tied += float(stop - start) ** 3 - (stop - start)
            start = stop
        ties[row] = tied
