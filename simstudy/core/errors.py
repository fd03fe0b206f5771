"""The errors that users see, and a collector that reports mistakes together."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

MOST_CHOICES_SHOWN = 30


class SimstudyError(Exception):
    """An error whose message says all that the user needs, so no traceback is shown."""

    def _render_traceback_(self) -> list[str]:
        """What IPython and notebooks show in place of the traceback."""
        return f"{type(self).__name__}: {self}".splitlines()


class RunError(SimstudyError):
    """The input was valid, but the work could not be finished or read back."""


class InputError(SimstudyError):
    """A mistake in a study, an option or a file."""


class MixedValues(InputError):
    """Replicates cannot share a batch: one gave a number and another a mapping, say.

    It stops a run. As a failure of the rows that met, it would depend on the batches.
    """


@dataclass(frozen=True)
class Problem:
    """One mistake, and the key (such as `methods.welch`) where it stands."""

    key: str
    message: str

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class Problems:
    """Collects mistakes so that one error can report them all."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def __bool__(self) -> bool:
        return bool(self.found)

    def add(self, key: str, message: str) -> None:
        if (problem := Problem(key, message)) not in self.found:
            self.found.append(problem)

    @contextmanager
    def at(self, key: str) -> Iterator[None]:
        """Record an `InputError` from the block under `key`, and carry on after the block."""
        try:
            yield
        except InputError as error:
            self.add(key, str(error))

    def raise_any(self) -> None:
        if len(self.found) == 1:
            raise InputError(str(self.found[0]))
        if self.found:
            listed = "".join(f"\n  {problem}" for problem in self.found)
            raise InputError(f"{len(self.found)} problems:{listed}")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file or key before any complaint about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def suggest(word: object, choices: Iterable[object]) -> str:
    """Word the nearest choice, and list the valid ones where they are few."""
    names = [str(choice) for choice in choices]
    by_lowercase = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(str(word).lower()[:100], by_lowercase, n=1)
    sentences = [f"Did you mean {by_lowercase[name]!r}?" for name in nearest]
    if names and (len(names) <= MOST_CHOICES_SHOWN or not nearest):
        more = ", ..." if len(names) > MOST_CHOICES_SHOWN else "."
        sentences.append(f"Choices: {', '.join(names[:MOST_CHOICES_SHOWN])}{more}")
    return " ".join(sentences)


def unknown(what: str, word: object, choices: Iterable[object]) -> str:
    """Word the mistake of a name that is not among the choices."""
    return f"unknown {what} {word!r}. {suggest(word, choices)}".strip()


def check_known(what: str, names: Iterable[str], choices: Collection[str], key: str = "") -> None:
    """Refuse the first name that is not among the choices. `key` is where it was written."""
    for name in names:
        if name not in choices:
            shown = filter(None, dict.fromkeys(choices))
            raise InputError(str(Problem(key, unknown(what, name, shown))))
