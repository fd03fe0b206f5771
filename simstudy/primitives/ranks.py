"""The ranks of each row's values."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import kernel
from simstudy.primitives.ordering import ascending_order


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
        the padding.
    """

    values: Batch
    ties: Floats
    order: Ints


def ranks(x: Batch) -> Ranks:
    """Rank each row's vector."""
    return x.derived(_ranks)


def _ranks(x: Batch) -> Ranks:
    order = ascending_order(x)
    values, ties = np.ones(x.data.shape), np.empty(x.rows)
    _fill_ranks(x.data, x.sizes, order, values, ties)
    return Ranks(Batch(values, x.lengths), ties, order)


@kernel
def _fill_ranks(data: Floats, sizes: Ints, order: Ints, values: Floats, ties: Floats) -> None:
    for row in range(len(data)):
        start, tied, latest = 0, 0.0, np.nan
        for step in range(sizes[row]):
            place = np.uint64(order[row, step])
            value = data[row, place]
            values[row, place] = value if value != value else step + 1.0
            start, latest = start if value == latest else step, value
            if step > start and (
                step + 1 == sizes[row] or data[row, order[row, step + 1]] != value
            ):
                for equal in range(start, step + 1):
                    values[row, order[row, equal]] = (start + step + 2) / 2
                tied += (step + 1.0 - start) ** 3 - (step + 1 - start)
        ties[row] = tied
