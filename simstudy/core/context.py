"""What a function knows of its call, and how it reports trouble in single rows."""

from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints, Objects
from simstudy.core.errors import InputError

Message: TypeAlias = str | Objects  # one for all rows, or one for each


class _Placed(str):
    """A message that starts with the line where it arose."""


class Faults:
    """Each row's first error and its warnings. A row with neither holds `None`.

    Attributes
    ----------
    counts
        How often something happened in each row, such as a fallback, by the call where it did and
        the column that stores it. Reading a value twice does not count twice.
    """

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.errors: Objects | None = None
        self.warnings: Objects | None = None
        self.counts: dict[tuple[Hashable, str], Floats] = {}
        self._failed: Bools | None = None  # reading it from the errors would be slow

    def __bool__(self) -> bool:
        return self.errors is not None or self.warnings is not None or bool(self.counts)

    @property
    def failed(self) -> Bools:
        return np.zeros(self.rows, bool) if self._failed is None else self._failed.copy()

    def fail(self, where: Bools | bool, message: Message) -> None:
        if not np.any(where):
            return
        earlier = self.failed
        if self.errors is None:
            self.errors = np.empty(self.rows, object)
        np.copyto(self.errors, np.asarray(message, object), where=where & ~earlier)
        self._failed = earlier | where

    def warn(self, where: Bools | bool, message: Message) -> None:
        if not np.any(where):
            return
        if self.warnings is None:
            self.warnings = np.full(self.rows, None)
            np.copyto(self.warnings, np.asarray(message, object), where=where)
            return
        messages = np.broadcast_to(np.asarray(message, object), self.rows)
        earlier = self.warnings.astype(bool)
        for row in np.flatnonzero(where & earlier):  # several warnings take a line each
            lines = f"{self.warnings[row]}\n{messages[row]}".split("\n")
            self.warnings[row] = "\n".join(dict.fromkeys(lines))
        np.copyto(self.warnings, messages, where=where & ~earlier)

    def count(self, call: Hashable, column: str, counts: Floats | Ints | Bools) -> None:
        earlier = self.counts.get((call, column), np.zeros(self.rows))
        self.counts[call, column] = np.maximum(earlier, counts)

    def totals(self, counted: Iterable[tuple[Hashable, str]]) -> dict[str, Floats]:
        """Each column's counts, summed over some calls."""
        totals: dict[str, Floats] = {}
        for call, column in counted:
            total = totals.setdefault(column, np.zeros(self.rows))
            total += self.counts.get((call, column), 0)
        return totals

    def withdraw_warnings(self, openings: tuple[str, ...]) -> None:
        """Remove the warnings that begin in any of these ways."""
        if self.warnings is None:
            return
        for row in np.flatnonzero(self.warnings.astype(bool)):
            kept = (
                line for line in self.warnings[row].split("\n") if not line.startswith(openings)
            )
            self.warnings[row] = "\n".join(kept) or None
        if not self.warnings.astype(bool).any():
            self.warnings = None

    def escalate(self, where: Bools, opening: str) -> None:
        """In some rows, make the first warning that opens so the error, if there is none yet."""
        if self.warnings is None:
            return
        errors = np.full(self.rows, None)
        for row in np.flatnonzero(where & self.warnings.astype(bool) & ~self.failed):
            lines = self.warnings[row].split("\n")
            errors[row] = next((line for line in lines if line.startswith(opening)), None)
            self.warnings[row] = "\n".join(line for line in lines if line != errors[row]) or None
        self.fail(errors.astype(bool), errors)

    def absorb(self, other: "Faults", where: Bools | bool = True) -> None:
        """Take over the faults of the same rows, or of one row that stands for all."""
        if other.errors is not None:
            self.fail(other.failed & where, other.errors)
        if other.warnings is not None:
            self.warn(other.warnings.astype(bool) & where, other.warnings)
        for (call, column), counts in other.counts.items():
            self.count(call, column, counts * where)

    def only_failed(self) -> "Faults":
        """The errors alone, to start a step that can pass over the rows that have failed."""
        failed = Faults(self.rows)
        if self.errors is not None:
            failed.fail(self.failed, self.errors)
        return failed

    def copy(self) -> "Faults":
        return self.take(np.arange(self.rows)) if self else Faults(self.rows)

    def take(self, rows: Ints) -> "Faults":
        picked = Faults(len(rows))
        if self.errors is not None:
            picked.errors, picked._failed = self.errors[rows], self.failed[rows]
        picked.warnings = None if self.warnings is None else self.warnings[rows]
        picked.counts = {key: counts[rows] for key, counts in self.counts.items()}
        return picked

    def prefixed(self, prefix: str) -> "Faults":
        """These faults, with the place of each error that does not name one yet."""
        if self.errors is None:
            return self
        named, rows = self.copy(), np.flatnonzero(self.failed)
        named.errors = errors = self.errors.copy()
        for row, error in zip(rows.tolist(), errors[rows], strict=True):
            errors[row] = error if isinstance(error, _Placed) else _Placed(prefix + error)
        return named

    def absorb_part(self, part: "Faults", rows: Ints) -> None:
        """Take over faults whose rows belong to `rows` of these. The first for a row counts."""
        self.record(self._placed(part.errors, rows), self._placed(part.warnings, rows))
        self._absorb_counts(part, rows, ())

    def absorb_repeats(self, part: "Faults", rows: Ints, calls: Container[Hashable]) -> None:
        """Take over all but the errors of a list's elements. The counts of its `calls` add up."""
        self.record(None, self._placed(part.warnings, rows))
        self._absorb_counts(part, rows, calls)

    def _absorb_counts(self, part: "Faults", rows: Ints, summed: Container[Hashable]) -> None:
        for (call, column), counts in part.counts.items():
            placed = np.zeros(self.rows)
            (np.add if call in summed else np.maximum).at(placed, rows, counts)
            self.count(call, column, placed)

    def record(self, errors: Objects | None, warnings: Objects | None) -> None:
        """Take a message or `None` for each row."""
        if errors is not None:
            self.fail(errors.astype(bool), errors)
        if warnings is not None:
            self.warn(warnings.astype(bool), warnings)

    def _placed(self, messages: Objects | None, rows: Ints) -> Objects | None:
        if messages is None:
            return None
        given = np.flatnonzero(messages.astype(bool))
        targets, firsts = np.unique(rows[given], return_index=True)
        placed = np.full(self.rows, None)
        placed[targets] = messages[given[firsts]]
        return placed


@dataclass(frozen=True)
class Context:
    """Given to a function that has a keyword-only parameter of this type.

    Attributes
    ----------
    varying
        The parameters whose arguments can differ between replicates.
    """

    faults: Faults
    confidence: float = 0.95
    varying: frozenset[str] = frozenset()

    @property
    def rows(self) -> int:
        return self.faults.rows

    def fail(self, where: Bools | bool, message: Message) -> None:
        """Record that the data of some rows have no answer. Their values may be anything."""
        self.faults.fail(where, message)

    def warn(self, where: Bools | bool, message: Message) -> None:
        self.faults.warn(where, message)

    def reject(self, where: Bools | bool, message: str) -> None:
        """Refuse arguments: a failure of those rows if drawn, else a mistake in the study."""
        if self.varying:
            self.fail(where, message)
        elif np.any(where):
            raise InputError(message)
