"""The decorator that users put on their own functions."""

from collections.abc import Callable
from typing import Any, TypeVar

Marked = TypeVar("Marked", bound=Callable[..., Any])

_MARK = "__simstudy_vectorized__"


def vectorized(function: Marked) -> Marked:
    """Mark a function that takes many replicates at once, on the first axis of its arguments."""
    setattr(function, _MARK, True)
    return function


def is_vectorized(function: object) -> bool:
    return getattr(function, _MARK, False) is True
