"""The files of a paper's figures and tables."""

import re
from collections.abc import Iterator
from typing import cast

from simstudy.commands.common.arguments import python_names
from simstudy.commands.plot.main import main_figures, plot
from simstudy.core.errors import Problems
from simstudy.render.plots.sheet import Picture, picture_bytes
from simstudy.render.summary.options import TableOptions
from simstudy.render.summary.pivot import Pivot
from simstudy.render.summary.results import Results
from simstudy.render.tables.latex import escaped
from simstudy.render.tables.printing import table_text
from simstudy.store.folder import StoredRun
from simstudy.study.schema import FigureKeys, TableKeys

_MOST_CELLS = 2000  # in tables that nobody asked for


def exhibit_files(results: Results) -> dict[str, bytes]:
    """Those that the study declares, or if there are none, those of its main measures."""
    run, problems = results.run, Problems()
    figures, tables = run.presentation.figures, run.presentation.tables
    if not figures and not tables:
        return dict(_usual_files(results))
    files: dict[str, bytes] = {}
    for name, figure in figures.items():
        with problems.at(f"figures.{name}"), python_names():
            picture = cast(Picture, plot(run, **figure.model_dump(exclude={"caption", "label"})))
            caption = run.presentation.labels.within(figure.caption)
            files |= _figure_files(name, picture, caption, figure.label)
    for name, table in tables.items():
        with problems.at(f"tables.{name}"), python_names():
            files |= _table_files(name, run, table)
    problems.raise_any()
    return files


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
