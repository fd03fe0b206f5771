"""The report: one HTML file that needs nothing else."""

import shlex
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from simstudy.commands.plot.main import main_figures
from simstudy.commands.report.design import ademp, shown_study
from simstudy.commands.report.gallery import Gallery
from simstudy.commands.report.privacy import shareable_record, without_folders
from simstudy.commands.report.sections import checked, compared
from simstudy.commands.tracking.text import run_entries
from simstudy.core.errors import InputError
from simstudy.core.paths import given_path
from simstudy.core.run_files import STUDY_FILE
from simstudy.render.destination import write_to
from simstudy.render.html import render
from simstudy.render.summary.pivot import Pivot
from simstudy.render.summary.results import Results
from simstudy.render.summary.shares import shares_display
from simstudy.render.summary.text import extent, notes_of, replay_command, what_is_shown
from simstudy.store.folder import StoredRun
from simstudy.store.tallies import Tally
from simstudy.study.yaml_text import read_text

_MOST_BYTES = 4_900_000  # so that the report can go by e-mail
_MOST_SHARES = 200  # rows in the table of rejected draws and fallbacks
_PICTURE_BYTES, _STUDY_CHARACTERS, _CELLS = 2_000_000, 200_000, 30_000  # shared among the runs
_FINDING_BYTES = 500_000  # for the pictures of all checks, and again of all comparisons
_CELLS_A_ROW = 50  # so that a check or a comparison takes a fifth of the summary's room
_MOST_MESSAGES = 40
_SHOWN_ELSEWHERE = ("Study", "About", "Folder", "Factor", "Methods")


def write_report(
    runs: Sequence[StoredRun], to: str | Path | None = None, null: str | None = None
) -> Path:
    """Write the report of some runs, by default in the folder of the last."""
    path = _destination(runs, None if to is None else given_path("to", to))
    write_to(path, report_html(runs, null).encode(errors="replace"))
    return path


def report_html(runs: Sequence[StoredRun], null: str | None = None) -> str:
    pivots = [Pivot.of(Results.of(run, null=null)) for run in runs]
    chapters = [_chapter(pivot.results, len(runs)) for pivot in pivots]
    checks = [checked(run, _FINDING_BYTES // len(runs)) for run in runs]
    comparisons = [compared(runs[0], run, _FINDING_BYTES // len(runs)) for run in runs[1:]]
    cells = _CELLS // len(runs)
    while True:  # long names can make tables larger than their count of cells suggests
        rows = max(cells // _CELLS_A_ROW, 1)
        page = render(
            "report.html",
            chapters=[
                chapter | _tables(pivot, cells) | {"check": check and check(rows)}
                for chapter, pivot, check in zip(chapters, pivots, checks, strict=True)
            ],
            comparisons=[comparison(rows) for comparison in comparisons],
            title=", ".join(dict.fromkeys(run.name for run in runs)),
            version=version("simstudy"),
        )
        if len(page.encode(errors="replace")) <= _MOST_BYTES or not cells:
            return page
        cells //= 4


def _destination(runs: Sequence[StoredRun], to: Path | None) -> Path:
    if to is None:
        return runs[-1].folder / ("report.html" if len(runs) == 1 else "comparison.html")
    if to.suffix.lower() not in (".html", ".htm", "") or (to.exists() and not to.is_file()):
        raise InputError(f"a report is an HTML file such as report.html, which {to} is not")
    return to


def _chapter(results: Results, runs: int) -> dict[str, Any]:
    """All that the page says of one run, but for the tables of its measures."""
    run, file = results.run, results.run.folder / STUDY_FILE
    study, text = shown_study(run), read_text(file) if file.exists() else ""
    tallies, entries = run.tallies(), run_entries(run, shareable_record(run.record))
    home = file.resolve().parts[1:][-4:]  # such as outputs/study/id/study.yaml
    return {
        "run": run,
        "study": study,
        "study_text": text if len(text) <= _STUDY_CHARACTERS // runs else "",
        "command": shlex.join(["simstudy", "run", "/".join(home), "--fresh"]),
        "outputs": home[0],
        "extent": extent(run),
        "notes": notes_of(results),
        "design": ademp(results, study),
        "shares": shares_display(results, _MOST_SHARES),
        "messages": [
            (t, without_folders(t.message), replay_command(run, t, run.id))
            for t in _commonest(tallies)
        ],
        "message_count": len(tallies),
        "provenance": [entry for entry in entries if entry[0] not in _SHOWN_ELSEWHERE],
        "gallery": Gallery.of(main_figures(run), _PICTURE_BYTES // runs),
    }


def _commonest(tallies: Sequence[Tally]) -> list[Tally]:
    kinds = ([t for t in tallies if t.kind == kind] for kind in ("error", "warning"))
    return [tally for found in kinds for tally in found[: _MOST_MESSAGES // 2]]


def _tables(pivot: Pivot, cells: int) -> dict[str, Any]:
    shown = pivot.within(cells)
    return {"displays": shown.displays(), "omitted": what_is_shown(shown)}
