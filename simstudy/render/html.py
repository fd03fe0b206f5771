"""HTML from the templates, in which every value is escaped."""

from functools import cache
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup, escape

from simstudy.core.mathematics import converted
from simstudy.render.summary.pivot import Pivot
from simstudy.render.summary.results import Results
from simstudy.render.summary.text import extent, notes_of, what_is_shown
from simstudy.render.tables.display import NUMBER_CELL, Display
from simstudy.render.tables.numbers import counted
from simstudy.store.folder import StoredRun

_NOTEBOOK_LINES, _NOTEBOOK_WIDTH = 70, 200


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def notebook_html(run: StoredRun) -> str:
    """How a run shows itself in a notebook."""
    results = Results.of(run)
    shown = Pivot.of(results).fitted(_NOTEBOOK_LINES, _NOTEBOOK_WIDTH)
    return render(
        "notebook.html",
        run=run,
        extent=extent(run),
        displays=shown.displays(),
        omitted=what_is_shown(shown),
        notes=notes_of(results),
        tallies=run.tallies(),
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simstudy.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_with_mathematics,
    )
    environment.filters |= {"counted": counted, "groups": _groups, "number_parts": _number_parts}
    return environment


def _with_mathematics(value: Any) -> Any:
    if type(value) is not str:
        return value
    return Markup(converted(value, escape, lambda formula: formula.html))


def _groups(display: Display) -> list[tuple[str, int]]:
    """Each upper heading, and how many columns it spans."""
    return [(group, len(list(run))) for group, run in groupby(c.group for c in display.columns)]


def _number_parts(cell: str) -> tuple[str, str, str]:
    """A cell's value, its error in brackets and its marks."""
    if found := NUMBER_CELL.fullmatch(cell):
        return found["whole"] + found["fraction"], found["error"], found["marks"]
    return cell, "", ""
