import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from simstudy.core.batch import Batch, Kind
from simstudy.jit.driver import PerRow, RowGenerator, over_rows, try_rows
from simstudy.jit.kernel import checked_kernel, kernel
from simstudy.streams.generator import ReplicateGenerator


class Found(NamedTuple):
    above: np.ndarray
    count: int
    table: np.ndarray
    any: bool
    pair: tuple


def plain(x, limit, columns, scale):
    above = x[x > limit]
    table = np.empty((len(x), columns))
    for row in range(len(x)):
        for column in range(columns):
            table[row, column] = x[row] + column
    return Found(above, len(above), table, len(above) > 0, (scale * limit, x))


compiled = kernel(plain)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 3)), min_size=1, max_size=6))
def test_each_row_gets_what_the_plain_function_gives(shapes):
    lengths, columns = np.array(shapes).T
    x = Batch(np.random.default_rng(1).normal(size=(len(shapes), 5)), lengths.copy())
    found = over_rows(compiled, x, Batch.shared(0.1), PerRow(columns), 2.0)
    arguments = x, Batch.shared(0.1), PerRow(columns), 2.0
    returns = try_rows(compiled, arguments, np.arange(len(shapes)))[0].returns()
    assert (found["count"].kind, found["any"].kind) == (Kind.WHOLE, Kind.TRUTH)
    for row in range(len(shapes)):
        wanted = plain(x.row(row), 0.1, columns[row], 2.0)
        np.testing.assert_equal(returns[row], wanted)
        for name in ("above", "count", "any"):
            assert_array_equal(found[name].row(row), getattr(wanted, name))
        assert_array_equal(found["table"].row(row)[:, : columns[row]], wanted.table)
        assert np.isnan(found["table"].row(row)[:, columns[row] :]).all()
        assert found["pair"][0].row(row) == 0.2
        assert_array_equal(found["pair"][1].row(row), x.row(row))


@checked_kernel
def pick(x, place):
    return None if place == 0 else x[place]


def test_a_row_that_raises_or_gives_none_costs_no_other_and_leaks_no_batch():
    x = Batch(np.arange(18.0).reshape(6, 3))
    references = sys.getrefcount(x.data)
    places = PerRow(np.array([7, 0, 1, 9, 2, 0]))
    packed, raised = try_rows(pick, [x, places], np.arange(6) * 10)
    assert {row: type(error) for row, error in raised.items()} == {0: IndexError, 30: IndexError}
    assert packed.returns() == [None, None, 7, None, 14, None]
    assert_array_equal(packed.value().data, [np.nan, np.nan, 7, np.nan, 14, np.nan])
    after = sys.getrefcount(x.data)
    assert after == references
    with pytest.raises(IndexError):
        over_rows(pick, x, places)


def draws(rng):
    return rng.integers(0, 10), rng.normal()


def test_each_row_draws_from_its_own_stream_as_numpy_does():
    states = np.random.default_rng(2).integers(2**63, size=(4, 4)).astype(np.uint64)
    found = over_rows(kernel(draws), RowGenerator(states))
    wanted = [draws(rng) for rng in ReplicateGenerator().at_each(states)]
    assert list(zip(found[0].data, found[1].data, strict=True)) == wanted
