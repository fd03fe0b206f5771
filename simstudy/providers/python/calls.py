"""The loop that calls a user's function in each row of a batch."""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError
from simstudy.providers.child.arguments import each_row, together
from simstudy.providers.child.messages import NO_ROW, PASS, ROW, CallRequest, CallResult, Rng
from simstudy.providers.child.returns import FLOATS, NoValue, plain_return
from simstudy.providers.python.randomness import RESTING_STATE, global_states, seed_globals
from simstudy.providers.python.wording import exception_text, user_traceback
from simstudy.streams.generator import ReplicateGenerator

MOST_TRACEBACKS = 20  # in one batch: messages may all differ, and formatting is slow
MOST_WARNINGS = 20  # in one replicate


@dataclass(frozen=True)
class Surroundings:
    """What an interpreter keeps for all calls. `on_error` sees each exception, and may raise."""

    progress: memoryview
    generator: ReplicateGenerator
    on_error: Callable[[BaseException], None]


class Caller:
    """Carries out one `CallRequest`, a row at a time."""

    def __init__(
        self, function: Callable[..., Any], call: CallRequest, around: Surroundings
    ) -> None:
        self.function = _by_position(function, call.keywords) if call.keywords else function
        self.call = call
        self.around = around
        self.outcome = CallResult()

    def run(self) -> CallResult:
        """The outcome's value is a list of plain returns, with `None` where a row failed."""
        call = self.call
        warnings.showwarning = self._on_warning
        try:
            returns = None if call.seeded else self._unseeded()
            if returns is None:
                self.outcome = CallResult(drew_globally=not call.seeded)
                if call.auditing:
                    self._refuse_reseeding()
                returns = self.each(call.rows, seeded=True)
        finally:
            self.around.progress[ROW] = NO_ROW
        self.outcome.value = returns
        return self.outcome

    def each(self, rows: Ints, seeded: bool) -> list[Any]:
        function, progress, confidence = self.function, self.around.progress, self.call.confidence
        returns: list[Any] = []
        progress[PASS] += 1
        numbers = self.seeding(rows) if seeded else rows.tolist()
        for row, arguments in zip(numbers, self.arguments_in(rows), strict=True):
            progress[ROW] = row
            try:
                value = function(*arguments)
                if type(value) not in FLOATS or value != value:
                    value = plain_return(value, confidence)
            except BaseException as error:
                value = None
                self.fail(row, error)
            returns.append(value)
        return returns

    def plain(self, rows: Ints, returns: list[Any]) -> list[Any]:
        """Check the returns of a call that served many rows, as `each` checks its own."""
        for place, value in enumerate(returns):
            if type(value) not in FLOATS or value != value:
                try:
                    returns[place] = plain_return(value, self.call.confidence)
                except NoValue as error:
                    returns[place] = None
                    if rows[place] not in self.outcome.errors:
                        self.fail(int(rows[place]), error)
        return returns

    def seeding(self, rows: Ints) -> Iterator[int]:
        for row in rows.tolist():
            seed_globals(self.call.states[row])
            yield row

    def fail(self, row: int, error: BaseException) -> None:
        if isinstance(error, NoValue):
            self.outcome.errors[row] = f"{self.call.name} {error}"
            return
        self.around.on_error(error)
        message = self.outcome.errors[row] = exception_text(type(error), error)
        tracebacks = self.outcome.tracebacks
        if message not in tracebacks and len(tracebacks) < MOST_TRACEBACKS:
            tracebacks[message] = user_traceback(error)

    def arguments_in(self, rows: Ints) -> Iterator[tuple[Any, ...]]:
        columns = [
            self.around.generator.at_each(self.call.states[rows])
            if isinstance(value, Rng)
            else each_row(value, rows)
            for value in self.call.arguments
        ]
        return together(columns, len(rows))

    def stages(self) -> list[Ints]:
        """The rows of an unseeded pass. Most functions that draw show it in their first call."""
        return [rows for rows in np.split(self.call.rows, [1]) if len(rows)]

    def _unseeded(self) -> list[Any] | None:
        """Spare the cost of seeding each call. Give nothing if a global generator moves."""
        seed_globals(RESTING_STATE)
        resting = global_states()
        returns = []
        for rows in self.stages():
            returns += self.each(rows, seeded=False)
            if global_states() != resting:
                return None
        return returns

    def _refuse_reseeding(self) -> None:
        """A generator that ends in one state from two different seeds was reseeded."""
        kept, self.outcome = self.outcome, CallResult()
        first, ends = self.call.rows[:1], []
        for state in (RESTING_STATE, self.call.states[first[0]]):
            seed_globals(state)
            self.each(first, seeded=False)
            ends.append(global_states())
        self.outcome = kept
        for reseed in ends[0]:
            if ends[0][reseed] == ends[1][reseed]:
                raise InputError(
                    f"it reseeds the global generator, as {reseed}(...) does, so "
                    "replicates would repeat the same random numbers. Remove that call, since "
                    "each replicate is seeded for you, or add a parameter rng and draw from it"
                )

    def _on_warning(self, message: object, category: type, *_: object, **__: object) -> None:
        if _importing():  # it would land on whichever replicate an interpreter ran first
            return
        row = self.around.progress[ROW]
        lines = self.outcome.warnings.get(row, "").splitlines()
        if (line := exception_text(category, message)) not in lines and len(lines) < MOST_WARNINGS:
            self.outcome.warnings[row] = "\n".join([*lines, line])


def _by_position(function: Callable[..., Any], keywords: tuple[str, ...]) -> Callable[..., Any]:
    """Let a function take its keyword arguments as its last positional ones."""
    split = -len(keywords)
    return lambda *values: function(
        *values[:split], **dict(zip(keywords, values[split:], strict=True))
    )


def _importing() -> bool:
    """Whether the user's function is in the middle of an import."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is Caller.run.__code__:
            break
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
    return False
