"""A run's pictures: the one that is asked for, and the few that go in a report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.commands.common.arguments import as_list
from simstudy.commands.solve import plot as solution  # noqa: F401 (they fill KINDS)
from simstudy.commands.solve.solution import is_solution
from simstudy.core.errors import InputError, unknown
from simstudy.core.mathematics import plain_text
from simstudy.render.plots import (
    data,  # noqa: F401 (they fill KINDS)
    intervals,  # noqa: F401 (they fill KINDS)
    points,  # noqa: F401 (they fill KINDS)
    replicates,  # noqa: F401 (they fill KINDS)
    resampling,  # noqa: F401 (they fill KINDS)
)
from simstudy.render.plots.choice import draw_performance
from simstudy.render.plots.grid import MEASURE, METHOD, TARGET
from simstudy.render.plots.kinds import KINDS, Subset
from simstudy.render.plots.look import Look
from simstudy.render.plots.measured import Measures, measure_title
from simstudy.render.plots.style import MOST_COLOURS, styled
from simstudy.store.folder import StoredRun

_MOST_MAIN_FIGURES = 4
_MOST_MAIN_PANELS = 8
_LISTS = ("measure", "facet")
_SCALES = ("linear", "log", "free")


def plot(
    run: StoredRun,
    kind: str | None = None,
    *,
    where: str | None = None,
    method: str | Sequence[str] = (),
    target: str | Sequence[str] = (),
    title: str | None = None,
    width: float | None = None,
    height: float | None = None,
    figsize: Sequence[float] | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    **options: Any,
) -> Figure:
    """Draw a run. Without a kind, the options and the grid decide."""
    if figsize is not None:
        if np.shape(figsize) != (2,) or width or height:
            raise InputError("`figsize` is a width and a height in inches, in place of those two")
        width, height = figsize
    axes = [] if ax is None else np.ravel(np.array(ax, object)).tolist()
    look = Look(run.presentation.labels, title, width, height, axes)
    given = {name: value for name, value in options.items() if value not in (None, (), [])}
    given |= {name: as_list(given[name]) for name in _LISTS if name in given}
    if given.get("scale", "log") not in _SCALES:
        raise InputError(f"--scale: {unknown('scale', given['scale'], _SCALES)}")
    if given.get("count", 1) < 1:
        raise InputError(f"--count must be at least 1, not {given['count']}")
    kind = kind or _implied_kind(run, given)
    if kind not in KINDS:
        raise InputError(f"--kind: {unknown('kind', kind, KINDS)}")
    with styled(look):
        return KINDS[kind].figure(Subset(run, where, as_list(method), as_list(target)), **given)


def main_figures(run: StoredRun, width: float | None = None) -> list[tuple[str, Figure]]:
    """A titled picture of each leading measure."""
    with styled(Look(run.presentation.labels, width=width)):
        try:
            measures = Measures.of(Subset(run))
        except InputError:  # no measure has a value yet
            return []
        return [
            (plain_text(measure_title(name)), _main_figure(measures, name))
            for name in measures.names[:_MOST_MAIN_FIGURES]
        ]


def _main_figure(measures: Measures, name: str) -> Figure:
    grid = measures.grid.only(MEASURE, [name])
    methods = grid.labels(METHOD)
    shown = replace(measures, grid=grid.only(METHOD, methods[:MOST_COLOURS]))
    sheet = draw_performance(shown, most_panels=_MOST_MAIN_PANELS)
    if len(methods) > MOST_COLOURS:
        sheet.note(f"The first {MOST_COLOURS} of {len(methods)} methods.")
    return sheet.finish()


def _implied_kind(run: StoredRun, options: dict[str, Any]) -> str:
    """Factors on the axes ask for measures, and other expressions for data."""
    if not options and is_solution(run):
        return "solution"
    factors = [*run.layout.factor_names, METHOD, TARGET]
    if "measure" not in options and any(options.get(side, METHOD) not in factors for side in "xy"):
        return "scatter" if "y" in options else "predictive" if "observed" in options else "sample"
    if "y" in options:
        return "heatmap"
    return "curve" if options.keys() & {"x", "colour", "facet"} else "performance"
