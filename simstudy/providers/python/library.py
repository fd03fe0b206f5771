"""The user's Python files, as functions that expressions can call."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

from simstudy.core.catalogue import Catalogue
from simstudy.core.errors import InputError
from simstudy.core.registry import Function
from simstudy.providers.builtin import BUILTIN
from simstudy.providers.python.binding import as_function
from simstudy.providers.python.messages import Call, Description, Outcome, Reply
from simstudy.providers.python.process import Died
from simstudy.providers.python.recovery import recover
from simstudy.providers.python.runners import Imported, InProcess, Pool

_MOST_TRACEBACKS = 1000


@dataclass(frozen=True)
class Imports:
    """What the user's code has loaded.

    Attributes
    ----------
    files
        The user's own modules, each with the source that ran.
    distributions
        The version of each installed distribution.
    """

    files: dict[Path, bytes]
    distributions: dict[str, str]


@dataclass(frozen=True)
class Activity:
    """What the user's code has loaded and printed in a worker, for the run's own `UserCode`."""

    sources: dict[Path, bytes]
    packages: set[str]
    distributions: dict[str, str]
    printed: str


class UserCode:
    """Runs the functions of some files in child interpreters. Any thread may use it.

    Parameters
    ----------
    timeout
        The seconds that one call may take.
    in_process
        Run in this process instead, with printed output on standard error and no timeout.
    debug
        With `in_process`, open the debugger where a function raises.
    on_output
        Receives what children print, in the thread that made the call.

    Attributes
    ----------
    auditing
        While true, calls also refuse a function that reseeds a global generator. A vectorized
        one that mixes replicates is refused then, and in its first batch in any case.
    may_draw
        While false, a call that draws from a global generator is refused.
    """

    def __init__(
        self,
        files: Sequence[Path],
        timeout: float | None = None,
        in_process: bool = False,
        *,
        debug: bool = False,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self.auditing = False
        self.may_draw = True
        self._imported = Imported(tuple(dict.fromkeys(Path(file).resolve() for file in files)))
        self._runner = (
            InProcess(self._imported, debug)
            if in_process
            else Pool(self._imported, timeout, on_output)
        )
        self._in_process = in_process
        self._on_output = on_output
        self._lock = threading.Lock()
        self._functions: dict[str, Function] | None = None if files else {}
        self._seeded: set[str] = set()
        self._proven: set[str] = set()
        self._tracebacks: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def functions(self) -> dict[str, Function]:
        """The public functions of the files, which are imported on first use."""
        with self._lock:
            if self._functions is None:
                for file in self._imported.files:
                    if not file.is_file():
                        raise InputError(f"there is no Python file {file}")
                self._functions = {
                    description.name: as_function(description, partial(self._run, description))
                    for description in self._runner.describe()
                }
            return self._functions

    @property
    def catalogue(self) -> Catalogue:
        return BUILTIN.extended(self.functions)

    def warm(self, count: int) -> None:
        """Start children until there are `count`, without waiting for them."""
        if self._imported.files:
            self._runner.warm(count)

    def close(self) -> None:
        """Kill all children at once. Calls in flight, and later ones, raise `RunError`."""
        self._runner.close()

    def traceback_of(self, message: str) -> str | None:
        """The user's traceback for a recorded error, which may have gained a prefix."""
        known = self._tracebacks.copy()
        endings = (text for error, text in known.items() if message.endswith(error))
        return known.get(message) or next(endings, None)

    def imported_files(self) -> Imports:
        """What has been loaded so far, by the files and within calls."""
        return Imports(self.sources, _versions(frozenset(self._imported.packages)))

    @property
    def sources(self) -> dict[Path, bytes]:
        """The user's own modules so far, each with the source that ran."""
        return dict(sorted(self._imported.sources.copy().items()))

    def pin(self, sources: Mapping[Path, bytes]) -> None:
        """Count some modules as loaded, so that no other source of theirs can run from now on."""
        self._imported.open(Reply(None, dict(sources), set()))

    def activity(self, printed: str) -> Activity:
        packages = self._imported.packages.copy()
        return Activity(self.sources, packages, _versions(frozenset(packages)), printed)

    def absorb(self, activity: Activity) -> None:
        """Take what happened in a worker as if it had happened here."""
        self._imported.open(Reply(None, activity.sources, activity.packages))
        if activity.printed and self._on_output:
            self._on_output(activity.printed)

    def _run(self, description: Description, call: Call) -> Outcome:
        # A debugger must not stop in a trial pass, whose draws are not the replicate's own.
        seeded = self._in_process or call.name in self._seeded
        # Mixing shows only among several replicates, which a short pilot may never reach.
        unproven = description.vectorized and len(call.rows) > 1 and call.name not in self._proven
        call = replace(call, seeded=seeded, auditing=self.auditing or unproven)
        try:
            outcome = self._runner.call(call)
        except Died as death:
            if death.timed_out and not description.vectorized:
                self._seeded.add(call.name)  # so that no later hang is waited out twice
            outcome = recover(call, death, self._runner.call)
        if unproven:
            self._proven.add(call.name)
        if outcome.drew_globally and not self.may_draw:
            raise InputError("it draws random numbers, which an exact study cannot list")
        if outcome.drew_globally:
            self._seeded.add(call.name)
        if len(self._tracebacks) < _MOST_TRACEBACKS:
            self._tracebacks.update(outcome.tracebacks)
        return outcome


@cache
def _versions(packages: frozenset[str]) -> dict[str, str]:
    from importlib import metadata

    found, unmatched = [], []
    for package in packages:
        try:
            found.append(metadata.distribution(package))
        except metadata.PackageNotFoundError:
            unmatched.append(package)
    if unmatched:  # this reads the file list of everything installed, so it comes second
        owners = metadata.packages_distributions()
        found += [metadata.distribution(name) for p in unmatched for name in owners.get(p, ())]
    return dict(sorted((distribution.name, distribution.version) for distribution in found))
