"""Holding a call of the user's function to one kind of return, in whichever batches it comes."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from simstudy.core.errors import MixedValues

_ONE_ELEMENT = ". In R, return I(x) for a vector that may have one element"
_ADVICE = dict.fromkeys(
    [("a number", "an array"), ("a truth value", "an array"), ("an array", "text")], _ONE_ELEMENT
)


class Shape:
    """What each part of a return has been so far, such as "a number" or "a dict"."""

    def __init__(self) -> None:
        self._nouns: dict[tuple[str, bool], str] = {}

    def require(self, label: str, nouns: set[str], in_detail: bool = False) -> None:
        """Refuse a second noun for a part. `in_detail` is for which array or list it is."""
        if nouns:
            nouns = nouns | {self._nouns.setdefault((label, in_detail), min(nouns))}
        if len(nouns) > 1:
            first, second = sorted(nouns)[:2]
            raise MixedValues(
                f"{label} is {first} in some replicates and {second} in others. "
                "Return the same form in all, or None where there is no answer"
                + _ADVICE.get((first, second), "")
            )

    def absorb(self, other: "Shape") -> None:
        for (label, in_detail), noun in other._nouns.items():
            self.require(label, {noun}, in_detail)


#: The shape of each call that a scenario makes.
Shapes: TypeAlias = dict[Hashable, Shape]

_held_to: ContextVar[tuple[Shapes, set[Hashable]]] = ContextVar("shapes")


@contextmanager
def held_to(shapes: Shapes) -> Iterator[set[Hashable]]:
    """In the block, this thread's calls must agree with `shapes`. Gives those that are made."""
    made: set[Hashable] = set()
    token = _held_to.set((shapes, made))
    try:
        yield made
    finally:
        _held_to.reset(token)


def check_shape(call: Hashable, shape: Shape) -> None:
    shapes, made = _held_to.get(({}, set()))
    made.add(call)
    shapes.setdefault(call, Shape()).absorb(shape)
