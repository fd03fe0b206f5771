"""The ranks of each row's values."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.kernel import kernel
from simstudy.primitives.ordering import ascending_order
from simstudy.primitives.rounding import relative_error, tolerance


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


def rounded_ranks(x: Batch) -> Ranks:
    """As `ranks`, but values that differ by rounding alone are tied, as a rank test needs."""
    return x.derived(_rounded_ranks)


def _rounded_ranks(x: Batch) -> Ranks:
    return _ranks(x, exact=False)


def _ranks(x: Batch, exact: bool = True) -> Ranks:
    order = ascending_order(x)
    values, ties = np.ones(x.data.shape), np.empty(x.rows)
    _fill_ranks(x.data, x.sizes, order, exact, values, ties)
    return Ranks(Batch(values, x.lengths), ties, order)


@kernel
def _fill_ranks(
    data: Floats, sizes: Ints, order: Ints, exact: bool, values: Floats, ties: Floats
) -> None:
    for row in range(len(data)):
        own, places, size = data[row], order[row], sizes[row]
        while size and np.isnan(own[places[size - 1]]):
            size -= 1
            values[row, places[size]] = np.nan
        relative = 0.0
        if size and not exact:
            relative = relative_error(own[places[0]], own[places[size - 1]])
        any_tied, latest = False, np.nan
        for step in range(size):  # without branches, this is all that untied rows need
            place = np.uint64(places[step])
            any_tied |= (own[place] == latest) | (own[place] <= latest + relative * abs(latest))
            values[row, place], latest = step + 1.0, own[place]
        start, tied = 0, 0.0
        while any_tied and start < size:
            value, stop = own[np.uint64(places[start])], start + 1
            highest = value + tolerance(value, 0.0, relative, 0.0)
            while stop < size and own[np.uint64(places[stop])] <= highest:
                stop += 1
            for step in range(start, stop):
                values[row, np.uint64(places[step])] = (start + stop + 1) / 2
            count, start = float(stop - start), stop
            tied += count * count * count - count
        ties[row] = tied
