"""Values as the user's R made them, kept beside the plain ones that expressions read.

A data frame is a mapping of vectors to an expression, but must reach the next R function whole.
A batch or a mapping has an `Original` or `None` for each row. Picking and joining rows keeps
them, and any computation gives a value without.
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints, Objects


@dataclass(frozen=True, slots=True)
class Original:
    """A serialized value, and the packages whose methods it may need.

    Once `resampled`, it lends only its attributes, such as column names, to the new values.
    """

    content: bytes
    packages: tuple[str, ...] = ()
    resampled: bool = False


#: Marks the mapping of a data set's columns, which R receives as a data frame.
DATA_SET = Original(b"")


class _Mapping(dict[str, Any]):
    originals: Objects


def originals_of(value: Any) -> Objects | None:
    return getattr(value, "originals", None)


def with_originals(value: Any, originals: Objects | None) -> Any:
    """A copy of a batch or a mapping, with an original for each row or one for all."""
    if originals is None:
        return value
    marked: Any = _Mapping(value) if isinstance(value, dict) else copy(value)
    marked.originals = originals
    return marked


def as_data_set(columns: dict[str, Any]) -> Any:
    return with_originals(columns, np.array([DATA_SET]))


def as_resample_of(source: Any, origin: Ints, value: Any) -> Any:
    """`value`, whose rows were resampled from the rows `origin` of `source`."""
    if (originals := originals_of(source)) is None:
        return value
    if len(originals) == 1:
        origin = np.zeros(1, np.int64)
    rows, places = np.unique(origin, return_inverse=True)
    lent = [original and replace(original, resampled=True) for original in originals[rows]]
    return with_originals(value, np.array(lent, object)[places])
