"""Which replicates differ between two sides that share their random numbers.

There no test is needed: chance cannot make a replicate differ. A test of the measure would miss a
change in a rare branch, however large.
"""

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.measures.evidence import ROUNDING
from simstudy.measures.measure import Measure
from simstudy.store.terms import Replicates

_TYPICAL_OF = 101  # replicates that show how large a field's values are


@np.errstate(all="ignore")
def differing_replicates(
    measure: Measure, first: Replicates, second: Replicates, paired: Bools
) -> Ints:
    """For each cell of two sides with one seed, how many differ in what a measure reads.

    It is 0 where the streams seem to differ: the cell is not visibly `paired`, and most differ.
    """
    width = min(first.width, second.width)
    a, b = first.cells(measure, width), second.cells(measure, width)
    if a.weights is not None or b.weights is not None:
        return np.zeros(len(paired), np.int64)
    differs = np.zeros(a.failed.shape, bool) if measure.fields else a.failed != b.failed
    for field in measure.fields:
        differs |= _differs(a.field(field), b.field(field))
    if measure.needs_truth:
        differs |= _differs(a.given_truth(), b.given_truth())
    both = first.present[:, :width] & second.present[:, :width]
    counts = (differs & both).sum(axis=1)
    return np.where(paired | (2 * counts < both.sum(axis=1)), counts, 0)


def _differs(a: Floats, b: Floats) -> Bools:
    """Beyond rounding, which near 0 is judged by the size of a typical value."""
    sizes = np.nan_to_num(abs(a[:, :_TYPICAL_OF]), posinf=0.0)
    floor = ROUNDING * np.median(sizes, axis=1, keepdims=True)
    return ~np.isclose(a, b, rtol=ROUNDING, atol=floor, equal_nan=True)
