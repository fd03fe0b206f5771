"""Calling a compiled function on many replicates at once."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from functools import cache
from io import StringIO
from typing import Any

import numpy as np
import psutil

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.values import Value, noun_of, row_groups
from simstudy.jit.cache import announce_compiling
from simstudy.jit.driver import CompileError, PerRow, RowGenerator, try_rows
from simstudy.providers.child.arguments import each_row, exact_rows, typed_copy
from simstudy.providers.child.messages import NO_ROW, PASS, ROW, CallRequest, CallResult, Rng
from simstudy.providers.python.calls import Caller, Surroundings
from simstudy.providers.python.compiling import compile_kernel, compile_mistake
from simstudy.providers.python.dict_returns import as_dict

_COPIED_AT_ONCE = 1 << 20  # values: a shared argument is copied for each row
_MOST_GROWTH = 500 << 20  # bytes

with redirect_stderr(StringIO()):
    announce_compiling()  # it speaks only once, and here would pass for the user's own output


class CompiledCaller(Caller):
    """Carries out one `CallRequest` in one pass of machine code for each type of its arguments."""

    def __init__(
        self, function: Callable[..., Any], call: CallRequest, around: Surroundings
    ) -> None:
        super().__init__(function, call, around)
        self._compiled = compile_kernel(function, len(call.arguments), call.keywords)

    def run(self) -> CallResult:
        rows, returns = self.call.rows, np.empty(len(self.call.rows), object)
        try:
            for places in self._groups():
                given = self.plain(rows[places], self._block(rows[places]))
                returns[places] = np.fromiter(given, object, len(places))
        finally:
            self.around.progress[ROW] = NO_ROW
        self.outcome.value = returns.tolist()
        # Numba does not free the arrays of a call that an index error cuts short.
        if self.outcome.errors:
            self.outcome.spent = _memory() > _memory_at_first_error() + _MOST_GROWTH
        return self.outcome

    def _groups(self) -> Iterator[Ints]:
        """Places among the call's rows, for which the arguments have the same types and text."""
        rows = self.call.rows
        batches = [value for value in self.call.arguments if isinstance(value, Batch)]
        keys = [_type_key(batch)[rows] for batch in batches if batch.rows > 1]
        keys = [key for key in keys if (key != key[:1]).any()]
        most = 1 + _COPIED_AT_ONCE // (1 + sum(batch.footprint for batch in batches))
        for group in row_groups(keys) if keys else [np.arange(len(rows))]:
            yield from (group[start : start + most] for start in range(0, len(group), most))

    def _block(self, rows: Ints) -> list[Any]:
        arguments = [self._argument(value, rows) for value in self.call.arguments]
        self.around.progress[PASS] += 1
        note = np.frombuffer(self.around.progress, np.int64)[ROW:]
        try:
            packed, raised = try_rows(self._compiled.kernel, arguments, rows, note)
        except CompileError as error:
            raise compile_mistake(str(error)) from None
        finally:
            del note  # or a traceback would keep the shared memory from being closed
        for row, exception in raised.items():
            self.fail(row, self._traced(exception) if len(self.call.states) == 1 else exception)
        returns, entries = packed.returns(), self._compiled.entries
        return [value and as_dict(entries, value) for value in returns] if entries else returns

    def _argument(self, value: Value, rows: Ints) -> Any:
        if isinstance(value, Rng):
            return RowGenerator(self.call.states[rows])
        if isinstance(value, Batch) and value.kind is not Kind.TEXT:
            picked = value if value.rows == len(rows) else value.take(rows).spread(len(rows))
            exact = bool(exact_rows(picked)[0])
            return PerRow(typed_copy(picked, picked.data, exact), picked.lengths)
        if value is None or isinstance(value, str) or (isinstance(value, Batch) and not value.ndim):
            return next(each_row(value, rows[:1]))
        raise InputError(
            f"it is compiled, so it cannot take {noun_of(value)}. "
            "Pass numbers, words, and vectors or matrices of numbers"
        )

    def _traced(self, error: Exception) -> Exception:
        """Machine code leaves no traceback, so for a lone replicate, get that of plain Python."""
        self.around.progress[ROW] = NO_ROW
        with np.errstate(all="ignore"):
            try:
                self.function(*next(self.arguments_in(self.call.rows)))
            except Exception as plain:
                return error.with_traceback(plain.__traceback__)
        return error


def _type_key(batch: Batch) -> Any:
    return np.nan_to_num(batch.data, nan=-1) if _is_word(batch) else exact_rows(batch)


def _is_word(batch: Batch) -> bool:
    return batch.kind is Kind.TEXT and not batch.ndim


def _memory() -> int:
    return int(psutil.Process().memory_info().rss)


_memory_at_first_error = cache(_memory)
