import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.store.block import Ranges

ranges = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(1, 6)), max_size=6
).map(lambda rows: Ranges(*np.array(rows, np.int64).reshape(-1, 3).T))


def members(ranges):
    return list(zip(ranges.scenarios.repeat(ranges.counts), ranges.replicates(), strict=True))


@settings(derandomize=True, deadline=None)
@given(ranges, ranges)
def test_ranges_behave_as_sets(a, b):
    others = set(members(b))
    assert members(b.union()) == sorted(others)
    assert members(a.within(b.union())) == [row for row in members(a) if row in others]
    assert members(a.without(b)) == [row for row in members(a) if row not in others]
    assert (a.without(b).counts > 0).all()
