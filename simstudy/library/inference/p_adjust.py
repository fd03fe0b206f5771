"""P-values adjusted for multiple testing."""

from typing import Annotated, Literal

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.parameters import Rule, Vector
from simstudy.core.registry import register
from simstudy.jit.kernel import in_place_kernel
from simstudy.primitives.ordering import ascending_order
from simstudy.primitives.sorting import padded

_P_VALUE = Rule("between 0 and 1, or missing", lambda p: ~((p < 0) | (p > 1)))


@register("test", 'p_adjust(cdf(normal(), x), "BH")')
def p_adjust(
    p: Annotated[Vector, _P_VALUE],
    method: Literal["holm", "bonferroni", "hochberg", "BH", "BY"] = "holm",
) -> Batch:
    """A vector of p-values adjusted for multiple testing, as R's `p.adjust`.

    `"BH"` (Benjamini and Hochberg) and `"BY"` (Benjamini and Yekutieli) control the false discovery
    rate, and the others the familywise error rate. Missing values stay so, and are not counted.
    """
    if method == "bonferroni":
        tests = np.sum(~np.isnan(padded(p, np.nan)), axis=1, keepdims=True)
        return Batch(np.minimum(p.data * tests, 1), p.lengths)
    scales = np.ones(p.shape[0] + 1)  # by the number of tests
    if method == "BY":
        scales[1:] = np.cumsum(1 / np.arange(1, len(scales)))
    adjusted, order = p.data.copy(), ascending_order(p)
    _step(adjusted, p.sizes, order, scales, method == "holm", method in ("BH", "BY"))
    return Batch(adjusted, p.lengths)


@in_place_kernel
def _step(p: Floats, sizes: Ints, order: Ints, scales: Floats, down: bool, by_rate: bool) -> None:
    """Step down from the least p-value, or else up from the greatest. Ties end up equal."""
    for row in range(len(p)):
        tests = sizes[row]
        while tests and np.isnan(p[row, order[row, tests - 1]]):
            tests -= 1
        bound = 0.0 if down else 1.0
        for step in range(tests):
            rank = step + 1 if down else tests - step
            place = np.uint64(order[row, np.uint64(rank - 1)])
            scaled = p[row, place] * (tests / rank * scales[tests] if by_rate else tests + 1 - rank)
            bound = max(bound, scaled) if down else min(bound, scaled)
            p[row, place] = min(bound, 1.0)
