"""Two expressions of a study against each other."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.render.plots.data import replicates_for
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.marks import FAILED, MISSING
from simstudy.render.plots.regenerated import codes, flat, regenerate
from simstudy.render.plots.scales import name_ticks
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import DATA, INK, PALETTE, Pen, pen_at, text, titled
from simstudy.render.tables.numbers import counted, plain_number
from simstudy.render.thinning import spaced

_MOST_POINTS = 50_000
_MOST_LINES = 1000
_POINTS_ON_A_LINE = 1000


@kind
def scatter(
    subset: Subset,
    *,
    x: str | None = None,
    y: str | None = None,
    colour: str | None = None,
    replicate: int = 0,
    count: int | None = None,
) -> Sheet:
    """Two vectors of one replicate, or two numbers over many replicates."""
    if x is None or y is None:
        raise InputError("--kind scatter needs two expressions of the study: --x and --y")
    texts = {"--x": x, "--y": y} | ({"--colour": colour} if colour else {})
    with regenerate(subset) as study:
        sheet, pens = study.sheet(f"{y} against {x}", (3.2, 3.0)), dict[str, Pen]()
        for axes, scenario in zip(sheet.axes, study.scenarios, strict=True):
            replicates = replicates_for(study, sheet, scenario, texts, replicate, count)
            batches = scenario.many(texts, replicates)
            columns = _aligned(dict(zip(texts, batches, strict=True)))
            known = np.flatnonzero(np.isfinite(columns).all(axis=0))
            sheet.tally(MISSING, columns.shape[1] - len(known), "point")
            if len(known) > _MOST_POINTS:
                sheet.note(f"An even choice of {_MOST_POINTS:,} points.")
            columns = columns[:, known[spaced(len(known), _MOST_POINTS)]]
            if colour:
                _draw_coloured(sheet, axes, columns, batches[2], colour, pens)
            else:
                axes.scatter(*columns, color=DATA.colour, **_dots(columns.shape[1]))
            for axis, batch in zip((axes.xaxis, axes.yaxis), batches, strict=False):
                if batch.kind is Kind.TEXT:
                    name_ticks(axis, batch.levels)
                    axes.margins(0.2)
            if np.allclose(axes.get_xlim(), axes.get_ylim(), 0, 0.1 * np.ptp(axes.get_xlim())):
                axes.set_aspect("equal")
        sheet.label(x, y)
        return sheet


def _aligned(batches: dict[str, Batch]) -> Floats:
    """A row for each expression. A single number serves all elements of its replicate."""
    if any(batch.ndim > 1 for batch in batches.values()):
        raise InputError("a matrix cannot be drawn. Pick a column, as in z[:, 0]")
    vectors = [batch for batch in batches.values() if batch.ndim]
    if not vectors:
        return np.array([batch.data for batch in batches.values()])
    sizes = np.array([batch.sizes for batch in vectors])
    sound = sizes.all(axis=0)  # a failed replicate has no elements
    if np.ptp(sizes[:, sound], axis=0).any():
        raise InputError(f"{', '.join(batches)} must give vectors of one length")
    common = sizes[0] * sound
    return np.array(
        [
            codes(b.like(b.data, common)) if b.ndim else b.data.repeat(common)
            for b in batches.values()
        ]
    )


def _draw_coloured(
    sheet: Sheet, axes: Axes, columns: Floats, source: Batch, name: str, pens: dict[str, Pen]
) -> None:
    """Few values get a pen each, the same in all panels. Many numbers get a colour bar."""
    across, up, values = columns
    distinct, dots = np.unique(values), _dots(len(values))
    if len(distinct) > len(PALETTE):
        if source.kind is Kind.TEXT:
            raise InputError(f"--colour: {name} has {len(distinct)} levels, and {len(PALETTE)} fit")
        sheet.figure.colorbar(axes.scatter(across, up, c=values, **dots), label=text(titled(name)))
        return
    sheet.legend_title = titled(name)
    for value in distinct:
        words = {Kind.TEXT: source.levels, Kind.TRUTH: ("false", "true")}.get(source.kind)
        label = words[int(value)] if words else plain_number(value)
        pen, own = pens.setdefault(label, pen_at(len(pens))), values == value
        axes.scatter(across[own], up[own], color=pen.colour, marker=pen.marker, **dots)
        sheet.key(label, Line2D([], [], **pen.dots))


def _dots(count: int, opacity: float = 0.7) -> dict[str, Any]:
    size = float(np.clip(400 / np.sqrt(count + 1), 2, 20))
    return {"s": size, "alpha": opacity, "linewidths": 0, "rasterized": count > 5000}


@kind
def lines(
    subset: Subset,
    *,
    x: str | None = None,
    y: str | None = None,
    observed: str | None = None,
    replicate: int = 0,
    count: int = 50,
) -> Sheet:
    """A line for each replicate, such as the fitted curves of posterior draws."""
    if y is None:
        raise InputError("--kind lines needs --y, a vector in each replicate")
    if count > _MOST_LINES:
        raise InputError(f"--count: at most {_MOST_LINES} lines can be drawn")
    texts = {"--x": x or f"arange(length({y}))", "--y": y}
    with regenerate(subset) as study:
        sheet, replicates = study.sheet(f"{y} by replicate"), study.replicates(replicate, count)
        for axes, scenario in zip(sheet.axes, study.scenarios, strict=True):
            batches = scenario.many(texts, replicates)
            if not all(batch.ndim == 1 and batch.kind is not Kind.TEXT for batch in batches):
                raise InputError("--kind lines needs --x and --y to be vectors of numbers")
            for row in np.arange(len(replicates))[:, np.newaxis]:
                across, up = _aligned({o: b.take(row) for o, b in zip(texts, batches, strict=True)})
                order = _along(across)
                opacity = min(1, 2 / np.sqrt(len(replicates)))
                axes.plot(across[order], up[order], color=DATA.colour, lw=0.8, alpha=opacity)
                sheet.tally(FAILED, int(not len(across)))
            if observed is not None:
                _draw_observed(sheet, axes, scenario.fixed("--observed", observed))
        sheet.note(f"{counted(len(replicates), 'replicate')} from number {replicate}.")
        sheet.label(x or "Position", y)
        return sheet


def _along(across: Floats) -> Ints:
    """The points of a line in order: of very many, one for each stretch of the axis."""
    order = np.argsort(across)[: np.count_nonzero(~np.isnan(across))]
    if len(order) <= _POINTS_ON_A_LINE:
        return order
    ordered = across[order]
    stops = np.linspace(ordered[0], ordered[-1], _POINTS_ON_A_LINE)
    return order[np.unique(np.searchsorted(ordered[:-1], stops))]


def _draw_observed(sheet: Sheet, axes: Axes, pair: Batch) -> None:
    if pair.ndim != 2 or pair.shape[0] != 2:
        raise InputError("--observed must give two vectors of one length, as in '[x, y]'")
    points = flat("--observed", pair).reshape(2, -1)[:, spaced(pair.shape[1], _MOST_POINTS)]
    axes.scatter(*points, color=INK, **_dots(points.shape[1], 0.3))
    sheet.key("observed", Pen(INK, "o", "").key())
