"""The progress bar, on standard error."""

import importlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_DRAWINGS = 0.25


@contextmanager
def progress_bar(name: str, total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Give a function that advances the bar. There is none where nobody would watch it."""
    console = Console(stderr=True)
    if not shown or not (console.is_terminal or console.is_jupyter):
        yield lambda cost: None
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("elapsed,"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
    )
    bar = progress.Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=1 / _SECONDS_BETWEEN_DRAWINGS,
        redirect_stdout=False,
    )
    task = bar.add_task(name, total=total)
    if console.is_jupyter:
        yield from _in_notebook(bar)
    else:
        with bar:
            yield lambda cost: bar.advance(task, cost)


def _in_notebook(bar: "Progress") -> Iterator[Callable[[int], None]]:
    """Redraw one output of the cell. Rich's own way needs ipywidgets, and warns without it."""
    ipython = importlib.import_module("IPython.display")
    output = ipython.display(bar.make_tasks_table(bar.tasks), display_id=True)
    drawn = time.monotonic()

    def advance(cost: int) -> None:
        nonlocal drawn
        bar.advance(bar.task_ids[0], cost)
        if time.monotonic() - drawn > _SECONDS_BETWEEN_DRAWINGS:
            output.update(bar.make_tasks_table(bar.tasks))
            drawn = time.monotonic()

    try:
        yield advance
    finally:
        output.update({"text/plain": ""}, raw=True)
