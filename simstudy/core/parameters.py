"""Annotations for the parameters of registered functions.

They say what an argument must be and in which form the function receives it. Besides these, a
parameter may be a `Batch` (numbers or text as they come: shared, ragged, of any shape), a
`Composite` class, `object`, a `list[...]` or `dict[str, ...]` of any of them, or a union.

`float`, `int`, `bool`, `str` and `Literal[...]` are options: the function sees one plain value,
and is called once for each value if the rows differ in it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch


class Form(Enum):
    NUMBER = auto()
    NUMERIC = auto()
    VECTOR = auto()
    LABELS = auto()
    STATISTIC = auto()


#: One number for each row, as an array of all rows.
Number: TypeAlias = Annotated[Floats, Form.NUMBER]
#: Numbers of any shape, as they come: shared or ragged.
Numeric: TypeAlias = Annotated[Batch, Form.NUMERIC]
#: A vector of numbers for each row, never shared but maybe ragged.
Vector: TypeAlias = Annotated[Batch, Form.VECTOR]
#: As `Vector`, and it may be text.
Labels: TypeAlias = Annotated[Batch, Form.LABELS]
#: A function named in the expression. It takes some vectors, the row that each of all the
#: vectors belongs to, and which of all these are.
Statistic: TypeAlias = Annotated[Callable[[Batch, Ints, Ints | slice], Batch], Form.STATISTIC]
#: The syntax tree of an argument, for a function that has the trait `COMPILES`.
Written: TypeAlias = Any


@dataclass(frozen=True)
class Rule:
    """A condition on each value of an argument, as in `Annotated[Number, POSITIVE]`.

    A constant that breaks it is a mistake in the study, and a drawn value fails its replicate.
    A drawn value that is missing passes.
    """

    wording: str  # completes "must be ..."
    holds: Callable[[Floats], Bools]


@dataclass(frozen=True)
class Syntax:
    """Marks a parameter whose argument is compiled by `build(compiler, tree)` to its own node."""

    build: Callable[[Any, Any], Any]


def is_whole(values: Floats) -> Bools:
    """Whole up to rounding, so that `n * 0.1 * 3` can be a size."""
    return np.abs(values - np.rint(values)) <= 1e-9 + 1e-14 * np.abs(values)


FINITE = Rule("finite", np.isfinite)
POSITIVE = Rule("positive", lambda values: values > 0)
NOT_NEGATIVE = Rule("0 or more", lambda values: values >= 0)
PROBABILITY = Rule("between 0 and 1", lambda values: (values >= 0) & (values <= 1))
WHOLE = Rule("a whole number", is_whole)
COUNT = Rule("a whole number, 0 or more", lambda values: is_whole(values) & (values >= 0))
