"""Names for the array types in use, and for two constants."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Words: TypeAlias = NDArray[np.uint64]
Objects: TypeAlias = NDArray[np.object_]

#: Numbers that all rows share, as the defaults of parameters.
ZERO, INFINITE = np.zeros(1), np.full(1, np.inf)
