"""Showing progress: as a bar, as lines in a redirected log, and in a run's folder."""

import importlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeAlias

from rich.console import Console

from simstudy.core.durations import duration
from simstudy.core.errors import RunError
from simstudy.store.progress import Progress

_SECONDS_BETWEEN_DRAWINGS = 0.25
_SECONDS_BETWEEN_SAVES = 2.0
_SECONDS_BETWEEN_LINES = 5.0, 600.0  # in between, a quarter of the time so far

Show: TypeAlias = Callable[[Progress, float], None]  # it is given the seconds so far, too


class Meter:
    """Follows the cost that is left, and estimates from the speed so far how long it will take."""

    def __init__(self, total: int, show: Show, folder: Path | None) -> None:
        self.total = self.left = total
        self._show = show
        self._folder = folder
        self._done = 0
        self._began: float | None = None  # at the first advance, so that reuse does not count
        self._seconds = self._seconds_saved = 0.0

    def advance(self, cost: int) -> None:
        self._done += cost
        self.left = max(self.left - cost, 0)
        now = time.monotonic()
        self._began = self._began or now
        self._seconds = now - self._began
        self._show(self.progress, self._seconds)
        if self._seconds - self._seconds_saved >= _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if self._folder is not None and self._done:
            self.progress.save(self._folder)
        self._seconds_saved = self._seconds

    @property
    def progress(self) -> Progress:
        seconds_left = self._seconds * self.left / self._done if self._done else None
        return Progress(1 - self.left / max(self.total, 1), seconds_left)


@contextmanager
def progress_meter(
    name: str, total: int, shown: bool, folder: Path | None = None
) -> Iterator[Meter]:
    """A meter that reports on standard error if it is `shown`, and in a run's `folder`."""
    with _display(name) if shown else nullcontext(lambda *_: None) as show:
        meter = Meter(total, show, folder)
        try:
            yield meter
        except BaseException:
            with suppress(RunError):  # the disk may be full
                meter.save()
            raise


def _display(name: str) -> AbstractContextManager[Show]:
    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    return _bar(name, console) if watched else nullcontext(_log_lines(name))


def _log_lines(name: str) -> Show:
    shortest, longest = _SECONDS_BETWEEN_LINES
    due = shortest

    def show(progress: Progress, seconds: float) -> None:
        nonlocal due
        if seconds >= due:
            print(f"{name}, after {duration(seconds)}: {progress}", file=sys.stderr, flush=True)
            due = seconds + min(max(seconds / 4, shortest), longest)

    return show


@contextmanager
def _bar(name: str, console: Console) -> Iterator[Show]:
    from rich import progress as bars

    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[words]}"),
        console=console,
        transient=True,
        refresh_per_second=1 / _SECONDS_BETWEEN_DRAWINGS,
        redirect_stdout=False,
    )
    task = bar.add_task(name, total=1, words=str(Progress(0, None)))

    def update(progress: Progress, _seconds: float) -> None:
        bar.update(task, completed=progress.share, words=str(progress))

    if console.is_jupyter:
        with _in_notebook(update, lambda: bar.make_tasks_table(bar.tasks)) as redraw:
            yield redraw
    else:
        with bar:
            yield update


@contextmanager
def _in_notebook(update: Show, picture: Callable[[], object]) -> Iterator[Show]:
    """Redraw one output of the cell. Rich's own way needs ipywidgets, and warns without it."""
    output = importlib.import_module("IPython.display").display(picture(), display_id=True)
    drawn = -math.inf

    def redraw(progress: Progress, seconds: float) -> None:
        nonlocal drawn
        if seconds - drawn >= _SECONDS_BETWEEN_DRAWINGS:
            update(progress, seconds)
            output.update(picture())
            drawn = seconds

    try:
        yield redraw
    finally:
        output.update({"text/plain": ""}, raw=True)
