"""The report's sections on a run against its reference, and against another run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from simstudy.commands.check.main import check_run
from simstudy.commands.check.text import check_display, check_remarks
from simstudy.commands.compare.main import compare_runs
from simstudy.commands.compare.plot import check_figure, comparison_figure
from simstudy.commands.compare.text import comparison_displays, comparison_remarks
from simstudy.commands.report.gallery import Gallery
from simstudy.commands.report.privacy import shareable_changes, without_folders
from simstudy.core.errors import InputError
from simstudy.render.tables.display import Display
from simstudy.store.folder import StoredRun


@dataclass(frozen=True)
class ResultsSection:
    title: str
    sentences: Sequence[str]
    displays: Sequence[Display]
    gallery: Gallery


#: Gives the findings with at most so many rows in their table.
Section: TypeAlias = Callable[[int], ResultsSection]


def checked(run: StoredRun, picture_room: int) -> Section | None:
    if not run.config.get("reference"):
        return None
    title = "Check against the reference"
    try:
        check = check_run(run)
    except InputError as error:  # as where overrides left some published cells out
        reason = str(error).replace(f"{run.folder}{os.sep}", "")
        return _refusal(title, f"The run could not be checked: {without_folders(reason)}")
    gallery = Gallery.of([(title, check_figure(check))], picture_room)

    def section(rows: int) -> ResultsSection:
        cut = [f"The table shows the {rows:,} cells that fit worst."] * (len(check.cells) > rows)
        return ResultsSection(
            title, [*check_remarks(check), *cut], [check_display(check, rows)], gallery
        )

    return section


def compared(a: StoredRun, b: StoredRun, picture_room: int) -> Section:
    title = f"Comparison of {b.id} with {a.id}"
    try:
        comparison = compare_runs(a, b)
    except InputError as error:
        return _refusal(title, f"The runs could not be compared: {error}")
    changes = shareable_changes(comparison.details.changes)
    comparison = replace(comparison, details=replace(comparison.details, changes=changes))
    cells = len(comparison.cells)
    gallery = Gallery.of([(title, comparison_figure(comparison))] if cells else [], picture_room)

    def section(rows: int) -> ResultsSection:
        cut = [f"The table shows the first {rows:,} cells."] if cells > rows else []
        displays = list(comparison_displays(comparison, rows))
        return ResultsSection(title, [*comparison_remarks(comparison), *cut], displays, gallery)

    return section


def _refusal(title: str, reason: str) -> Section:
    return lambda rows: ResultsSection(title, [reason], [], Gallery())
