"""What passes between a study and the interpreter that runs the user's code."""

import inspect
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from simstudy.core.arrays import Bools, Ints, Objects, Words
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.values import Composite, Value
from simstudy.providers.python.shapes import Shape

# An interpreter notes its progress in shared memory, where it outlasts a hang or a crash.
ROW, PASS = 0, 1
NO_ROW = -1
PROGRESS_BYTES = 16


@dataclass(frozen=True)
class Load:
    """Import the user's files. Those in `sources` are taken from there and not read again."""

    files: tuple[Path, ...]
    sources: dict[Path, bytes]


@dataclass(frozen=True)
class Default:
    """Stands for a default value that stays with the user's function."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Description:
    """One of the user's functions. Its signature holds none of the user's objects."""

    name: str
    signature: inspect.Signature
    doc: str
    vectorized: bool


class Rng:
    """Stands in the arguments for each replicate's generator."""


@dataclass(frozen=True)
class Call:
    """Call a function in some rows of a batch.

    Attributes
    ----------
    arguments
        By position, of which the last are passed as `keywords`.
    varying
        For each argument, whether it can differ between replicates.
    states
        The state of each row's stream, for all rows of the batch.
    seeded
        Seed the global generators for each call, without first trying whether that is needed.
    partial
        The rest of the batch comes from other calls, so give a list and not a batch.
    """

    name: str
    arguments: tuple[Value, ...]
    keywords: tuple[str, ...]
    varying: tuple[bool, ...]
    states: Words
    rows: Ints
    confidence: float
    seeded: bool = False
    auditing: bool = False
    partial: bool = False


@dataclass
class Outcome:
    """What a call gave. Errors and warnings are by row, and tracebacks by error."""

    value: Value = None
    shape: Shape = field(default_factory=Shape)
    errors: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)
    tracebacks: dict[str, str] = field(default_factory=dict)
    drew_globally: bool = False


@dataclass(frozen=True)
class Reply:
    """The answer to a request, or the mistake that it met, and what was imported meanwhile."""

    answer: Any
    sources: dict[Path, bytes]
    packages: set[str]


@dataclass(frozen=True, eq=False)
class Opaque(Composite):
    """Objects of the user's, such as fitted models, kept as pickles for another function."""

    noun: ClassVar[str] = "a Python object"

    pickles: Objects
    type_name: str

    def field(self, name: str) -> Value:
        raise self._refusal(f"has no field {name!r} in an expression")

    def item(self, key: str) -> Value:
        raise self._refusal(f"cannot be indexed by {key!r} in an expression")

    def targets(self) -> dict[str, Value]:
        raise self._refusal("cannot be recorded")

    def absent(self) -> Bools:
        return ~self.pickles.astype(bool)

    def _refusal(self, what: str) -> InputError:
        return InputError(
            f"a Python object ({self.type_name}) {what}. Return numbers or a dict of them, "
            "or pass the object to another of your functions"
        )


class Form(IntEnum):
    """What a function gave in one row, where a batch's kind cannot say it."""

    USUAL = 0
    WHOLE = 1
    NAN = 2
    NONE = 3
    ABSENT = 4  # its dict lacked the key


class Returned(Batch):
    """A batch from a user's function, with each row's `Form`.

    With these, what a replicate passes on to another function does not depend on its batch.
    """

    def __init__(self, batch: Batch, forms: Ints) -> None:
        super().__init__(batch.data, batch.lengths, batch.kind, batch.levels)
        self.forms = forms

    def absent(self) -> Bools:
        return np.asarray(self.forms == Form.ABSENT)

    def take(self, rows: Ints) -> Batch:
        return self if self.rows == 1 else Returned(super().take(rows), self.forms[rows])

    def spread(self, rows: int) -> Batch:
        return Returned(super().spread(rows), np.resize(self.forms, rows))
