"""Calling a SciPy function on a batch, so that each row gets what it would get alone."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.parsing import WARNINGS_LOCK
from simstudy.core.result import Result
from simstudy.core.values import VOID, Value, row_groups
from simstudy.library.from_scipy.results import scipy_parts

ALONE = -1  # as the number of a stack
_PARTS = 8  # of a block in which some row had trouble


@dataclass(frozen=True)
class Routine:
    """A SciPy call that lacks only its samples.

    Attributes
    ----------
    stacked
        It takes many rows at once. Otherwise it takes one row's samples.
    stack
        Numbers the rows that may go together, where SciPy picks one method for all that it gets.
    """

    call: Callable[[list[Floats]], Any]
    stacked: bool
    stack: Callable[[list[Floats]], Ints] | None = None


def apply(routine: Routine, samples: Sequence[Batch], context: Context) -> Value:
    """Give a result or a number for each row, with SciPy's errors and warnings as its faults."""
    failed = context.faults.failed
    sizes = [np.broadcast_to(sample.sizes, context.rows) for sample in samples]
    with _own_warnings() as heard:
        run = _Run(routine, context, heard)
        for rows in row_groups([failed, *sizes]):
            if not failed[rows[0]]:
                pairs = zip(samples, sizes, strict=True)
                run.group(rows, [x.data[rows % x.rows, : size[rows[0]]] for x, size in pairs])
    context.faults.record(run.errors, run.warnings)
    if not run.fields:
        return VOID
    return Batch(run.fields[""]) if "" in run.fields else Result({**run.fields})


@contextmanager
def _own_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings. The filters are global, hence the lock."""
    heard: list[str] = []
    thread = threading.get_ident()
    with WARNINGS_LOCK, warnings.catch_warnings():
        show = warnings.showwarning

        def hear(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
            if threading.get_ident() != thread:
                show(message, category, *rest, **more)
            elif not issubclass(category, ResourceWarning):  # those come with garbage collection
                heard.append(" ".join(str(message).split()))

        warnings.simplefilter("always")
        warnings.showwarning = hear
        yield heard


class _Run:
    def __init__(self, routine: Routine, context: Context, heard: list[str]) -> None:
        self.routine = routine
        self.confidence = context.confidence
        self.heard = heard
        self.fields: dict[str, Floats] = {}
        self.errors, self.warnings = np.full((2, context.rows), None)

    def group(self, rows: Ints, samples: list[Floats]) -> None:
        """Rows whose samples agree in length."""
        if not samples:  # the options alone make the answer
            self._settle(rows, [])
            return
        alone = np.full(len(rows), not self.routine.stacked)
        for sample in samples:
            alone |= ~np.isfinite(sample).all(axis=tuple(range(1, sample.ndim)))
        stacks = np.zeros(len(rows)) if self.routine.stack is None else self.routine.stack(samples)
        alone |= stacks == ALONE
        for stack in np.unique(stacks[~alone]):
            together = (stacks == stack) & ~alone
            self._block(rows[together], [sample[together] for sample in samples])
        for place in np.flatnonzero(alone):
            self._settle(rows[place : place + 1], [x[place : place + 1] for x in samples])

    def _block(self, rows: Ints, samples: list[Floats]) -> None:
        """Try rows together, and split them until any trouble lies with single rows."""
        if len(rows) == 1:
            self._settle(rows, samples)
        elif self._attempt(rows, samples) or self.heard:
            for part in np.array_split(np.arange(len(rows)), min(_PARTS, len(rows))):
                self._block(rows[part], [sample[part] for sample in samples])

    def _settle(self, rows: Ints, samples: list[Floats]) -> None:
        self.errors[rows] = self._attempt(rows, samples)
        self.warnings[rows] = "\n".join(dict.fromkeys(self.heard)) or None

    def _attempt(self, rows: Ints, samples: list[Floats]) -> str | None:
        """Record the rows' values, or give the reason why there are none."""
        self.heard.clear()
        try:
            found = self.routine.call(samples if self.routine.stacked else [x[0] for x in samples])
            is_number = isinstance(found, np.ndarray | np.number | float | int)
            parts = {"": found} if is_number else scipy_parts(found, self.confidence)
            for name, part in parts.items():
                if is_number or np.shape(part) in ((), rows.shape):
                    if name not in self.fields:
                        self.fields[name] = np.full(len(self.errors), np.nan)
                    self.fields[name][rows] = part
        except Exception as error:  # SciPy raises many kinds for data that it cannot use
            return f"{type(error).__name__}: {' '.join(str(error).split())}"
        return None
