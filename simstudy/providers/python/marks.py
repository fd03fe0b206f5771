"""The decorators that users put on their own functions."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from simstudy.providers.child.messages import Mark

Marked = TypeVar("Marked", bound=Callable[..., Any])

_MARK = "__simstudy_mark__"


def vectorized(function: Marked) -> Marked:
    """Mark a function that takes many replicates at once, on the first axis of its arguments."""
    return _marked(function, "vectorized")


def compiled(function: Marked) -> Marked:
    """Mark a function of one replicate, in the NumPy that Numba knows, to run as machine code."""
    return _marked(function, "compiled")


def measure(function: Marked) -> Marked:
    """Mark a function of a cell's replicates, whose parameters name result fields or `truth`."""
    return _marked(function, "measure")


def mark_of(function: object) -> "Mark":
    mark: Any = getattr(function, _MARK, "")
    return mark if isinstance(mark, str) else ""  # type: ignore[return-value]


def _marked(function: Marked, mark: "Mark") -> Marked:
    setattr(function, _MARK, mark)
    return function
