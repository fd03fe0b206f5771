"""From whatever a user's function returns in one replicate to a few plain forms.

These are a number, a truth value, text, `None`, a vector or matrix, a `Pickled`
object, a dict or tuple of them, and any of those as a `Native`. None shares memory with what the
function may change later.
"""

import numbers
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.limits import check_size
from simstudy.core.originals import Original
from simstudy.core.result import RESULT_FIELDS
from simstudy.library.from_scipy.results import scipy_parts

LARGEST_WHOLE = 2**63
FLOATS = frozenset({float, np.float64})
_ALREADY_PLAIN = FLOATS | {bool, str, type(None)}
_NUMPY_SCALARS: dict[type, type] = {np.bool_: bool, np.int64: int, np.str_: str}
_SCIPY_NAMES = {"pvalue": "p_value"}


class NoValue(Exception):
    """The function returned, but with nothing usable. The message follows its name."""


@dataclass(frozen=True)
class Pickled:
    content: bytes
    type_name: str
    language: str = "Python"


@dataclass(slots=True)
class Native:
    """A plain value, with what R knows of it and an array or dict cannot say.

    Attributes
    ----------
    levels
        Those of a factor, in order.
    is_truth
        The numbers are truth values, some of which may be missing.
    """

    value: Any
    original: Original | None = None
    levels: tuple[str, ...] = ()
    is_truth: bool = False


def is_missing(part: Any) -> bool:
    return part is None or (type(part) in FLOATS and part != part)


def plain_return(value: Any, confidence: float) -> Any:
    if value is None:
        raise NoValue("returned None")
    result = plain(value, confidence)
    if is_missing(result):  # it could stand for a number, a dict or an array alike
        raise NoValue("returned a missing value")
    return result


def plain(value: Any, confidence: float) -> Any:
    if type(value) in _ALREADY_PLAIN or (type(value) is int and abs(value) < LARGEST_WHOLE):
        return value
    if type(value) in _NUMPY_SCALARS:
        return _NUMPY_SCALARS[type(value)](value)
    if type(value) is dict:
        return _plain_mapping(value, confidence)
    if isinstance(value, np.ndarray):
        return _plain_array(value, confidence)
    if type(value) is Native:
        return _plain_native(value, confidence)
    if isinstance(value, numbers.Number):
        return _plain_number(value)
    if (fields := named_parts(value, confidence)) is not None:
        return _plain_mapping(fields, confidence)
    if isinstance(value, list | tuple | range):
        return _plain_sequence(value, confidence)
    if _is_pandas(value, "DataFrame"):
        return _plain_mapping(_frame_parts(value), confidence)
    if _is_pandas(value, "Series", "Index", "Categorical"):
        return _plain_series(value, confidence)
    return np.nan if _is_pandas_missing(value) else _pickled(value)


def named_parts(value: Any, confidence: float) -> Mapping[Any, Any] | None:
    """The parts of a mapping, a named tuple or a result of SciPy's."""
    if _is_scipy(value) and (fields := scipy_parts(value, confidence)):
        return fields
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return value if isinstance(value, Mapping) else None


def _plain_native(native: Native, confidence: float) -> Any:
    native.value = plain(native.value, confidence)
    return native.value if is_missing(native.value) else native


def _plain_number(value: Any) -> int | float:
    if isinstance(value, complex | np.complexfloating):
        raise NoValue("returned a complex number")
    number = float(value)
    if isinstance(value, numbers.Integral) and abs(number) < LARGEST_WHOLE:
        return int(value)
    return number


def _plain_mapping(mapping: Mapping[Any, Any], confidence: float) -> dict[str, Any]:
    parts = {
        str(key): part if type(part) in _ALREADY_PLAIN else plain(part, confidence)
        for key, part in mapping.items()
    }
    converged = parts.pop("converged", True)
    if converged is not True and (is_missing(converged) or not np.all(converged)):
        raise NoValue("did not converge")
    if "pvalue" in parts and "p_value" not in parts:
        return {_SCIPY_NAMES.get(key, key): part for key, part in parts.items()}
    return parts


def _plain_array(array: NDArray[Any], confidence: float) -> Any:
    check_size(array.size)
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        array = np.ma.filled(array.astype(float), np.nan)
    if array.dtype.names:
        return _plain_mapping({name: array[name] for name in array.dtype.names}, confidence)
    if array.dtype.kind == "c":
        raise NoValue("returned complex numbers")
    if array.ndim > 2 or array.dtype.kind not in "biufUOT":
        return _pickled(array)
    if array.ndim == 0:
        return plain(array.item(), confidence)
    if array.dtype.kind in "OT":
        return _plain_sequence(array.tolist(), confidence)
    return np.array(array)


def _plain_sequence(sequence: Any, confidence: float) -> Any:
    parts = [plain(part, confidence) for part in sequence]
    types = set(map(type, parts))
    if types <= FLOATS | {int, bool, type(None)}:
        return np.array(parts, float if type(None) in types else None)
    if all(type(part) is str or is_missing(part) for part in parts):
        return np.array(parts, object)
    nested = all(isinstance(part, list) for part in sequence) and types == {np.ndarray}
    if nested and len({part.shape for part in parts}) == 1 and parts[0].ndim == 1:
        return np.array(parts)
    return tuple(parts)


def _is_scipy(value: Any) -> bool:
    """Whether it is a result of SciPy's, and not a distribution or a sparse matrix."""
    cls = type(value)
    return cls.__module__.startswith("scipy.") and (
        "Result" in cls.__name__ or hasattr(cls, "_fields") or hasattr(value, "pvalue")
    )


def _is_pandas(value: Any, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, c) for c in classes))


def _is_pandas_missing(value: Any) -> bool:
    return "pandas" in sys.modules and value is sys.modules["pandas"].NA


def _frame_parts(frame: Any) -> dict[Any, Any]:
    """A table of results gives a result for each term, and any other its columns."""
    _check_unique(frame.columns)
    is_field = [_SCIPY_NAMES.get(name, name) in RESULT_FIELDS for name in frame.columns]
    if any(is_field) and "term" in frame.columns:
        frame = frame.set_index("term").rename(index=str)
    if any(is_field) and frame.index.inferred_type == "string":
        _check_unique(frame.index)
        return dict(frame.to_dict("index"))
    if len(frame) == 1 and all(is_field):
        return dict(frame.iloc[0])
    return {name: column.reset_index(drop=True) for name, column in frame.items()}


def _plain_series(series: Any, confidence: float) -> Any:
    if _is_pandas(series, "Series") and series.index.inferred_type == "string":
        _check_unique(series.index)
        return _plain_mapping(series.to_dict(), confidence)
    return _plain_array(np.asarray(series), confidence)


def _check_unique(labels: Any) -> None:
    if not labels.is_unique:
        raise NoValue(f"returned a table with the label {labels[labels.duplicated()][0]!r} twice")


def _pickled(value: Any) -> Pickled:
    if isinstance(value, Pickled):  # R has done it
        return value
    import cloudpickle

    name = type(value).__name__
    try:
        return Pickled(cloudpickle.dumps(value), name)
    except Exception as error:
        raise NoValue(f"returned an object ({name}) that cannot be pickled: {error}") from None
