"""The report: one HTML file that needs nothing else."""

import base64
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.measures.registry import parse_measure
from simstudy.report.display import Display
from simstudy.report.numbers import duration
from simstudy.report.pivot import Pivot
from simstudy.report.plots.main import main_figures
from simstudy.report.plots.sheet import picture_bytes
from simstudy.report.results import Results
from simstudy.report.summary import extent, notes_of, replay_command, what_is_shown
from simstudy.report.templating import render
from simstudy.store.arrow import level_label
from simstudy.store.files import replacing
from simstudy.store.folder import STUDY_FILE, StoredRun
from simstudy.store.reader import Tally
from simstudy.study.model import Factor, Study
from simstudy.study.read import read_study
from simstudy.study.yaml_text import read_text

_MOST_BYTES = 4_900_000  # so that the report can go by e-mail
_PICTURE_BYTES, _STUDY_CHARACTERS, _CELLS = 2_400_000, 200_000, 30_000  # shared among the runs
_MOST_LEVELS, _MOST_MESSAGES, _DOTS_PER_INCH = 24, 40, 150
_SHOWN_ELSEWHERE = ("layout", "notes", "description", "format_version", "study")


@dataclass(frozen=True)
class Picture:
    title: str
    png: str  # in base 64
    width: int  # on the page, in CSS pixels


@dataclass(frozen=True)
class Findings:
    """A check or a comparison: its verdict in sentences, and its tables."""

    title: str
    sentences: Sequence[str]
    displays: Sequence[Display]


def write_report(
    runs: Sequence[StoredRun], to: Path | None = None, null: str | None = None
) -> Path:
    """Write the report of some runs, by default in the folder of the last."""
    path = _destination(runs, to)
    page = report_html(runs, null)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from error
    with replacing(path.resolve()) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return path


def report_html(runs: Sequence[StoredRun], null: str | None = None) -> str:
    pivots = [Pivot.of(Results.of(run, null=null)) for run in runs]
    chapters = [_chapter(pivot.results, len(runs)) for pivot in pivots]
    comparisons: list[Findings] = []
    cells = _CELLS // len(runs)
    while True:  # long names can make tables larger than their count of cells suggests
        page = render(
            "report.html",
            chapters=[c | _tables(pivot, cells) for c, pivot in zip(chapters, pivots, strict=True)],
            comparisons=comparisons,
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
    study, text = (read_study(file), read_text(file)) if file.exists() else (None, "")
    tallies = run.reader.tallies()
    return {
        "run": run,
        "study": study,
        "study_text": text if len(text) <= _STUDY_CHARACTERS // runs else "",
        "command": shlex.join(["simstudy", "run", str(file), "--fresh"]),
        "extent": extent(run),
        "notes": notes_of(results),
        "factors": [(f.name, _levels(f)) for f in run.layout.scenarios.factors],
        "truths": list(_truths(study)) if study else [],
        "measures": [(name, parse_measure(name).description) for name in results.measures],
        "check": None,
        "messages": [(t, replay_command(run, t, run.id)) for t in _commonest(tallies)],
        "message_count": len(tallies),
        "provenance": list(_provenance(run.record)),
        **_pictures(run, _PICTURE_BYTES // runs),
    }


def _commonest(tallies: Sequence[Tally]) -> list[Tally]:
    kinds = ([t for t in tallies if t.kind == kind] for kind in ("error", "warning"))
    return [tally for found in kinds for tally in found[: _MOST_MESSAGES // 2]]


def _tables(pivot: Pivot, cells: int) -> dict[str, Any]:
    shown = pivot.within(cells)
    return {"displays": shown.displays(), "omitted": what_is_shown(shown)}


def _levels(factor: Factor) -> str:
    labels = [level_label(level) for level in factor.levels]
    if factor.expressions:
        labels = [f"{label}: {factor.expressions[label]}" for label in labels]
    separator = "\n" if factor.expressions else ", "
    if len(labels) <= _MOST_LEVELS:
        return separator.join(labels)
    return f"{separator.join([*labels[:3], '...', labels[-1]])} ({len(labels):,} levels)"


def _truths(study: Study) -> Iterator[tuple[str, str]]:
    """Whose estimand each is, and its expression."""
    own = [(name, method.truth) for name, method in study.methods.items() if method.truth]
    for owner, truth in [("Other methods" if own else "Every method", study.truth), *own]:
        if isinstance(truth, str):
            yield owner, truth
        elif truth:
            yield from ((f"{owner}, {target}", text) for target, text in truth.items())


def _provenance(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if key not in _SHOWN_ELSEWHERE and (text := _recorded(value, key.endswith("seconds"))):
            label = {"seconds": "time", "method_seconds": "time by method"}.get(key, key)
            yield label.replace("_", " "), text


def _recorded(value: Any, is_time: bool) -> str:
    if isinstance(value, Mapping):
        texts = {key: _recorded(part, is_time) for key, part in value.items()}
        return ", ".join(f"{key}: {text}" for key, text in texts.items() if text)
    if isinstance(value, list):
        return " ".join(_recorded(part, is_time) for part in value)
    return "" if value is None else duration(value) if is_time else str(value)


def _pictures(run: StoredRun, room: int) -> dict[str, Any]:
    pictures, left_out = [], []
    for title, figure in main_figures(run):
        png = base64.b64encode(picture_bytes(figure, "png", _DOTS_PER_INCH)).decode()
        if len(png) > room:
            left_out.append(title)
        else:
            pictures.append(Picture(title, png, round(figure.get_figwidth() * 96)))
            room -= len(png)
    return {"pictures": pictures, "pictures_left_out": left_out}
