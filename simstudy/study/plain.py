"""A study as plain data: text, numbers, truth values, `None`, lists and dicts."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from simstudy.core.errors import InputError, Problems
from simstudy.core.limits import MAX_NESTING, MAX_SCENARIOS

Config: TypeAlias = dict[str, Any]

#: Stands for an expression whose mistake is already reported.
PLACEHOLDER = "nan"


def child_key(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)


def plain(value: Any, key: str = "", depth: int = 0) -> Any:
    """Copy a value as plain data, taking in NumPy values, ranges, tuples and paths."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if depth > MAX_NESTING:
        raise InputError(f"{key[:60]}: nesting is past the limit of {MAX_NESTING} levels")
    if isinstance(value, Mapping):
        return {str(k): plain(v, child_key(key, k), depth + 1) for k, v in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), key, depth + 1)
    if isinstance(value, list | tuple | range):
        if value[MAX_SCENARIOS:]:
            raise InputError(f"{key}: the list is past the limit of {MAX_SCENARIOS:,} values")
        return [plain(item, key, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    hint = ". Give each level a label, as in {'lasso': Lasso()}" if key.startswith("grid.") else ""
    raise InputError(f"{key}: a study cannot hold a {type(value).__name__}{hint}")


def expression_text(value: Any) -> str:
    """The expression that a YAML value stands for."""
    if isinstance(value, list):
        return f"[{', '.join(map(expression_text, value))}]"
    if isinstance(value, dict):
        entries = (f"{key!r}: {expression_text(part)}" for key, part in value.items())
        return f"{{{', '.join(entries)}}}"
    if value is None or not str(value).strip():
        raise InputError("the value is empty, or is null with nothing inherited to remove")
    return str(value).strip()


def checked_expression(value: Any, key: str, problems: Problems) -> str:
    with problems.at(key):
        return expression_text(value)
    return PLACEHOLDER
