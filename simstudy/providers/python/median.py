"""`np.median` for compiled functions.

Numba's own may give a number for data with a missing value, and takes several times as long.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import kernel
from simstudy.primitives.selection import value_and_next


@kernel
def median(values: Floats) -> float:
    """Of a contiguous vector."""
    if len(values) == 0:
        return np.nan
    low, high = value_and_next(values, (len(values) - 1) // 2)
    return low if len(values) % 2 else (low + high) / 2


@overload(np.median, strict=False, target="cpu")  # type: ignore[untyped-decorator]
def _for_floats(a: Any) -> Callable[..., float] | None:
    """Numba prefers this to its own, which is written for any target."""
    if isinstance(a, types.Array) and isinstance(a.dtype, types.Float):
        return lambda a: median(np.asarray(a.ravel(), np.float64))
    return None
