"""What passes between a study and the interpreter that runs the user's code."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Ints, Objects, Words
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.values import Composite, Value
from simstudy.providers.child.shapes import Shape

# A Python child notes its progress in a mapped file, where it outlasts a hang or a crash.
ROW, PASS = 0, 1
NO_ROW = -1
PROGRESS_BYTES = 16

#: The failures that need not repeat. A child that dies also takes with it what it had read.
BY_CHANCE = re.compile(
    "timed out after|was killed|(crashed|ended) its process|MemoryError|cannot allocate"
)
#: How a function is to be called. An `object` is a constant, and a `hidden` name is not offered.
Mark: TypeAlias = Literal["", "vectorized", "compiled", "measure", "object", "hidden"]
ReadKind: TypeAlias = Literal[
    "file", "folder", "path", "module", "import", "package", "library", "environment", "untracked"
]
AT_A_PATH = ("file", "folder", "path", "module", "library")
#: For each of the user's variables that calls have changed, a hash of each of its changed parts.
State: TypeAlias = dict[str, dict[str, str]]


@dataclass(frozen=True)
class LoadRequest:
    """Load the user's code afresh. Files in `sources` are taken from there and not read again."""

    files: tuple[Path, ...]
    sources: dict[Path, bytes]
    modules: tuple[str, ...] = ()
    import_folders: tuple[Path, ...] = ()


@dataclass(frozen=True, order=True)
class Read:
    """Something that the user's code looked at. The study hashes it.

    | kind          | name                                                               |
    |---------------|--------------------------------------------------------------------|
    | `file`        | its path, absolute or from where the child started, even if absent |
    | `folder`      | one whose names were listed                                        |
    | `path`        | one whose existence was tested                                     |
    | `module`      | a file of code that no fingerprint covers                          |
    | `import`      | a Python module that was not found                                 |
    | `package`     | the folder of an installed one                                     |
    | `library`     | the path of a shared one                                           |
    | `environment` | a variable, or `PREFIX*` for many                                  |
    | `untracked`   | what it did that cannot be followed, as in "starts a subprocess"   |

    A file is copied into the run unless `copy` is false.
    """

    kind: ReadKind
    name: str
    version: str = field(default="", compare=False)
    copy: bool = field(default=True, compare=False)


@dataclass(frozen=True)
class Default:
    """Stands for a default value that stays with the user's function."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Description:
    """One of the user's functions. Its signature holds none of the user's objects.

    The fingerprints are those of `Function`. An object has its `value`. For a hidden name, `doc`
    tells how to offer it.
    """

    name: str
    signature: inspect.Signature = field(default_factory=inspect.Signature)
    doc: str = ""
    fingerprint: str = ""
    mark: Mark = ""
    value: Value = None
    fingerprint_of: Callable[[Iterable[str]], str] | None = None


class Rng:
    """Stands in the arguments for each replicate's generator."""


@dataclass(frozen=True)
class CallRequest:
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
    timed
        There is a timeout. Unless it is this or partial, a call need not note its progress.
    reports_state
        Report the state that calls have left behind, however long that takes.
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
    timed: bool = False
    reports_state: bool = False


@dataclass
class CallResult:
    """What a call gave. Errors and warnings are by row, and tracebacks by error.

    Attributes
    ----------
    value
        A list of plain returns, one for each of the call's rows, or else those assembled.
    state
        What calls have left behind in the child, if it looked.
    newly_kept
        The parts of that which this call changed.
    spent
        The child should not be used again.
    """

    value: Value = None
    shape: Shape = field(default_factory=Shape)
    errors: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)
    tracebacks: dict[str, str] = field(default_factory=dict)
    drew_globally: bool = False
    state: State = field(default_factory=dict)
    newly_kept: State = field(default_factory=dict)
    spent: bool = False


@dataclass(frozen=True)
class Reply:
    """The answer to a request, or the mistake that it met, and what was read meanwhile."""

    answer: Any
    sources: dict[Path, bytes]
    reads: set[Read]


@dataclass(frozen=True, eq=False)
class Opaque(Composite):
    """Objects of the user's, such as fitted models, kept as pickles for another function."""

    pickles: Objects
    type_name: str
    language: str = "Python"

    @property
    def described(self) -> str:
        return f"{'an' if self.language == 'R' else 'a'} {self.language} object ({self.type_name})"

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
            f"{self.described} {what}. Return numbers or a dict of them, "
            "or pass the object to another of your functions"
        )


class ReturnForm(IntEnum):
    """What a function gave in one row, where a batch's kind cannot say it."""

    USUAL = 0
    WHOLE = 1
    NAN = 2
    NONE = 3
    ABSENT = 4  # its dict lacked the key


class Returned(Batch):
    """A batch from a user's function, with each row's `ReturnForm`.

    With these, what a replicate passes on to another function does not depend on its batch.
    """

    def __init__(self, batch: Batch, forms: Ints) -> None:
        super().__init__(batch.data, batch.lengths, batch.kind, batch.levels)
        self.forms = forms

    def absent(self) -> Bools:
        return np.asarray(self.forms == ReturnForm.ABSENT)

    def take(self, rows: Ints) -> Batch:
        return self if self.rows == 1 else Returned(super().take(rows), self.forms[rows])

    def spread(self, rows: int) -> Batch:
        return Returned(super().spread(rows), np.resize(self.forms, rows))
