"""When two observations differ by rounding alone, as 4.9 - 4.8 and 5.7 - 5.6 do.

Tests of signs and ranks must call those tied, or their answer would depend on the unit.
"""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.jit.kernel import in_place_kernel, inlined

_ONE_STEP = 4 * float(np.finfo(float).eps)  # the relative error of a subtraction and its operands
# Those of values that the study has computed, say as change scores, by how much they vary
_IF_CONSTANT, _IF_SPREAD = 1e-13, 1e-11
_MOST = 1e-6  # tied values agree to six digits, however large the errors of others are


def differences(x: Batch, y: Batch | None, context: Context) -> tuple[Batch, Floats]:
    """What a test of one sample or of pairs looks at, and each row's largest rounding error."""
    errors = np.zeros(x.rows)
    if y is None:
        return x, errors
    found = elementwise(np.subtract, x, y, context=context)
    _clear_rounding(found.data, found.sizes, x.data, errors)
    return found, errors


@in_place_kernel
def _clear_rounding(gaps: Floats, sizes: Ints, operands: Floats, errors: Floats) -> None:
    for row in range(len(gaps)):
        largest = 0.0
        for place in range(sizes[row]):
            gap, error = gaps[row, place], _ONE_STEP * abs(operands[row, place])
            gaps[row, place] = 0.0 if abs(gap) < error else gap
            largest = error if largest < error < np.inf else largest
        errors[row] = largest


@inlined
def relative_error(low: float, high: float) -> float:
    """The rounding error of values from `low` to `high`, as a share of their size.

    Far from 0, as dates are, more digits count.
    """
    spread = (high - low) / max(-low, high, 1e-300)
    return _IF_CONSTANT + _IF_SPREAD * (spread if spread < 1 else 1.0)


@inlined
def tolerance(value: float, shift: float, relative: float, error: float) -> float:
    """How far another value may lie from one that was moved by `shift`, and be tied with it."""
    size = abs(value) + abs(shift)
    return relative * size + min(error, _MOST * size) if size < np.inf else 0.0
