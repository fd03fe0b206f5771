"""The files of a paper's figures and tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from simstudy.commands.common.arguments import python_names
from simstudy.commands.plot.main import main_figures, plot
from simstudy.commands.report.design import measure_term
from simstudy.commands.solve.solution import Solution, is_solution
from simstudy.commands.solve.text import solution_columns, solution_display
from simstudy.core.errors import InputError, Problems
from simstudy.render.plots.sheet import Picture, picture_bytes
from simstudy.render.summary.options import TableOptions
from simstudy.render.summary.pivot import Pivot
from simstudy.render.summary.results import Results
from simstudy.render.tables.latex import escaped
from simstudy.render.tables.printing import table_text
from simstudy.store.arrow import level_label
from simstudy.store.folder import StoredRun
from simstudy.study.schema import FigureKeys, TableKeys

_MOST_CELLS = 2000  # in tables that nobody asked for


def exhibit_files(results: Results) -> tuple[dict[str, bytes], list[str]]:
    """Those that the study declares, or else those of its main measures; and what was left out.

    A run of `solve` has its answers, and those declared that its few scenarios allow.
    """
    run, problems = results.run, Problems()
    figures, tables = run.presentation.figures, run.presentation.tables
    files = _solution_files(Solution.load(run)) if is_solution(run) else {}
    if not figures and not tables:
        return files or dict(_usual_files(results)), []
    for name, figure in figures.items():
        with problems.at(f"figures.{name}"), python_names():
            picture = cast(Picture, plot(run, **figure.model_dump(exclude={"caption", "label"})))
            caption = run.presentation.labels.within(figure.caption)
            files |= _figure_files(name, picture, caption, figure.label)
    for name, table in tables.items():
        with problems.at(f"tables.{name}"), python_names():
            files |= _table_files(name, run, table)
    try:
        problems.raise_any()
    except InputError as error:
        if not is_solution(run):
            raise
        return files, [f"Left out, since solve made this run: {error}"]
    return files, []


def _solution_files(solution: Solution) -> dict[str, bytes]:
    run, question, display = solution.run, solution.question, solution_display(solution)
    labels = run.presentation.labels
    factor, measure = labels.of("factors", question.factor), measure_term(labels, question.measure)
    headings = {question.factor: factor, f"{question.measure} there": f"{measure} there"}
    cells: dict[Any, Any] = {}
    for place, (name, texts) in enumerate(display.cells.items()):
        if place >= display.keys:
            cells[headings.get(name, name)] = texts
            continue
        is_output = name in ("method", "target")
        heading = labels.of("factors", name, name.capitalize() if is_output else name)
        cells[heading] = [
            labels.of(f"{name}s" if is_output else name, level_label(t)) for t in texts
        ]
    title = f"{factor} for {measure} {question.relation} {question.goal:g}"
    shown = replace(
        display, cells=cells, title=title, label="tab:solution", inches=TableKeys().width
    )
    picture = cast(Picture, plot(run, "solution", width=FigureKeys().width))
    return _figure_files("solution", picture, title) | {
        "tables/solution.tex": table_text({}, "latex", shown).encode(),
        "tables/solution.csv": table_text(solution_columns(solution), "csv").encode(),
    }


def _usual_files(results: Results) -> Iterator[tuple[str, bytes]]:
    for place, (title, figure) in enumerate(main_figures(results.run, FigureKeys().width), 1):
        name = "-".join([str(place), *re.findall("[a-z0-9]+", title.lower())])[:60]
        yield from _figure_files(name, cast(Picture, figure)).items()
    if 0 < len(results.table) <= _MOST_CELLS:
        yield from _table_files("results", results.run, TableKeys()).items()


def _figure_files(
    name: str, picture: Picture, caption: str = "", label: str | None = None
) -> dict[str, bytes]:
    subject = (caption or picture.subject).strip()
    subject = subject if subject.endswith((".", "?", "!")) else f"{subject}."
    lines = [
        r"\begin{figure}[htbp]",
        r"\centering",
        rf"\includegraphics{{figures/{name}.pdf}}",
        rf"\caption{{{escaped(f'{subject} {picture.notes}'.strip())}}}",
        rf"\label{{{label or f'fig:{name}'}}}",
        r"\end{figure}",
        "",
    ]
    files = {f"figures/{name}.{form}": picture_bytes(picture, form) for form in ("pdf", "png")}
    return files | {f"figures/{name}.tex": "\n".join(lines).encode()}


def _table_files(name: str, run: StoredRun, keys: TableKeys) -> dict[str, bytes]:
    results = Results.of(run, keys.measure, keys.where, keys.null)
    label = keys.label or f"tab:{name}"
    options = TableOptions(
        keys.digits, keys.percent, keys.mcse, keys.caption, label, even=True, inches=keys.width
    )
    pivot = Pivot.of(results, options).of_outputs(keys.method, keys.target)
    return {
        f"tables/{name}.tex": table_text({}, "latex", pivot.displays()).encode(),
        f"tables/{name}.csv": table_text(results.table.take(pivot.rows), "csv").encode(),
    }
