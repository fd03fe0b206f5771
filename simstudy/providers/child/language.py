"""What a language must supply for its functions to be called in child processes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import BinaryIO, ClassVar, Protocol

from simstudy.providers.child.messages import (
    CallRequest,
    CallResult,
    Description,
    LoadRequest,
    Read,
    Reply,
)
from simstudy.providers.study_code import StudyCode


class Runner(Protocol):
    """Where a language's code runs."""

    def describe(self) -> list[Description]: ...
    def call(self, call: CallRequest) -> CallResult: ...
    def warm(self, count: int) -> None: ...
    def close(self) -> None: ...


class Language(ABC):
    """Starts a child, and translates what passes to and from it.

    A child's last two arguments are a folder of its own and a marker. For each line on its
    standard input, it reads the folder's file `request`, writes the file `reply`, and prints the
    marker. All else that it prints is the user's.
    """

    key: ClassVar[str]  #: in a study and in a run's record
    name: ClassVar[str]  #: in messages
    always_seeds: ClassVar[bool] = False  #: its generator costs too little to try without

    @abstractmethod
    def command(self, folder: Path) -> list[str]:
        """The program and its first arguments. An `InputError` says what is not installed."""

    def environment(self, folder: Path) -> Mapping[str, str]:
        """The variables that a child gets on top of ours."""
        return {}

    def given_files(self, code: StudyCode) -> Mapping[Path, bytes]:
        """The content of this language's files that are not on disk."""
        return {}

    @abstractmethod
    def write(self, request: LoadRequest | CallRequest, file: BinaryIO) -> None: ...

    @abstractmethod
    def read(self, request: LoadRequest | CallRequest, file: BinaryIO) -> Reply: ...

    @abstractmethod
    def progress(self, folder: Path) -> tuple[int, int]:
        """The row that a child is in, or `NO_ROW`, and a count that tells its visits apart."""

    def debugger(self, code: StudyCode) -> Runner | None:
        """A runner that stops where a function fails, if the language has one."""
        return None

    def versions(self, packages: Collection[Read]) -> dict[str, str]:
        """The versions of some packages, for people to read. Their content is what counts."""
        return {Path(package.name).name: package.version for package in packages}

    def find_package(self, earlier: Path) -> Path:
        """Where a package that an earlier run loaded would be loaded from now."""
        return earlier
