import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.core.batch import Batch
from simstudy.library.models.survival.risk_sets import RiskSets

# Neighbours that differ only in the bits that the sort gives up, and both zeros
CLOSE = [sign * (1 + step * 2.0**-52) for sign in (-1, 1) for step in range(4)]
VALUES = st.sampled_from([*CLOSE, 0.0, -0.0, 5e-324, np.inf, -np.inf]) | st.floats(allow_nan=False)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=20), st.integers(0, 20))
def test_the_order_is_stable_whatever_the_padding(pairs, padding):
    times, strata = np.array(pairs).T
    time, stratum = (
        Batch(np.tile(np.pad(values, (0, padding)), (2, 1)), np.full(2, len(pairs)))
        for values in (times, strata)
    )
    positions = np.arange(time.shape[0])[np.newaxis]
    for layers, keys in ((None, [-times]), (stratum, [-times, strata])):
        with np.errstate(all="ignore"):
            order = RiskSets.of(time, layers).sorted(positions)
        assert (order[:, : len(pairs)] == np.lexsort(keys)).all()
