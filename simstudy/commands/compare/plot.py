"""The pictures of `compare` and `check`: each cell's gap, and whether chance explains it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from simstudy.commands.check.main import AGREES, DIFFERS, DISAGREES, NO_RESULT, NOT_SHOWN, Check
from simstudy.commands.compare.main import Comparison
from simstudy.core.arrays import Floats, Ints
from simstudy.core.errors import InputError
from simstudy.render.plots.grid import MEASURE, METHOD, TARGET, Dimension, Grid
from simstudy.render.plots.measured import measure_title
from simstudy.render.plots.sheet import Sheet, finished
from simstudy.render.plots.style import INK, MUTED, NOMINAL, Pen
from simstudy.store.arrow import to_numpy
from simstudy.study.model import Level

_CALM, _ALARM = Pen("#999999", "o", ""), Pen(INK, "D", "")
_VERDICT_PENS = {
    AGREES: _CALM,
    DIFFERS: Pen(MUTED, "x", ""),
    NOT_SHOWN: Pen(INK, "s", ""),
    DISAGREES: _ALARM,
    NO_RESULT: Pen(INK, "", ""),
}
_MOST_ROWS = 40
_MOST_MEASURES = 9
_MOST_BARS = 2000


@dataclass(frozen=True, eq=False)
class _Gaps:
    """Each cell's gap from its `base` value. `verdict` is a place among `pens`."""

    grid: Grid
    base: Floats
    gap: Floats
    reach: Floats
    verdict: Ints
    pens: Mapping[str, Pen]


@finished
def comparison_figure(comparison: Comparison) -> Sheet:
    table, (a, b) = comparison.cells, comparison.names
    if not len(table):
        raise InputError("no cell is shared, so there is nothing to draw")
    base, gap, mcse = (to_numpy(table[name]) for name in ("a", "difference", "mcse"))
    changed = np.array(table["changed"].to_pylist(), np.int64)
    pens = {"within chance": _CALM, "changed": _ALARM}
    gaps = _Gaps(_grid(table, comparison.factors), base, gap, 1.96 * mcse, changed, pens)
    sheet = _draw(gaps, f"{comparison.changed:,} of {len(table):,} cells changed", "A", "B minus A")
    sheet.note(f"A is {a}, and B is {b}.", "Bars are 95% Monte Carlo limits of single cells;")
    sheet.note("the verdicts allow for the number of cells.")
    return sheet


@finished
def check_figure(check: Check) -> Sheet:
    table = check.cells
    base, ours, reach = (to_numpy(table[name]) for name in ("published", "ours", "detectable"))
    verdict = np.array([[*_VERDICT_PENS].index(word) for word in table["verdict"].to_pylist()])
    gaps = _Gaps(_grid(table, check.factors), base, ours - base, reach, verdict, _VERDICT_PENS)
    title = f"{check.study} against its reference: {check.source}"
    sheet = _draw(gaps, title, "published", "ours minus published")
    sheet.note("Bars reach as far as rounding and the Monte Carlo error of both sides could.")
    if check.details.too_small:
        sheet.note("The run is too small for agreement to mean much.")
    if check.details.misfit.found:
        sheet.note("Taken together, the gaps are too large for chance.")
    return sheet


def _grid(table: pa.Table, factors: Sequence[str]) -> Grid:
    dimensions = {}
    for name in (*factors, METHOD, TARGET, MEASURE):
        column, places = table[name].to_pylist(), dict[Level, int]()
        codes = np.array([places.setdefault(level, len(places)) for level in column])
        dimensions[name] = Dimension.of(list(places), codes)
    return Grid(dimensions, np.arange(len(table)))


def _draw(gaps: _Gaps, title: str, base_label: str, gap_label: str) -> Sheet:
    """A panel for each measure: a named row for each cell if they are few, else a scatter."""
    grid = gaps.grid
    names, every = grid.varying([MEASURE]) or [METHOD], grid.groups([MEASURE])
    panels, rows = every[:_MOST_MEASURES], grid.count(names)
    named = rows <= _MOST_ROWS and (len(panels) <= 4 or rows <= 12)
    size = (2.8, 0.7 + 0.2 * rows) if named else (3.2, 2.6)
    sheet = Sheet(title, len(panels), len(panels) if named and len(panels) <= 4 else None, size)
    at = grid.places(names).astype(np.float64) if named else gaps.base
    for axes, panel in zip(sheet.axes, panels, strict=True):
        _draw_cells(sheet, axes, gaps, panel.rows, at, named)
        sheet.name(axes, measure_title(panel.label(MEASURE)))
        axes.locator_params(axis="x", nbins=4)
    if named:
        sheet.name_rows([row.describe(names) for row in grid.groups(names)], 60, 1)
    sheet.label(*((gap_label,) if named else (base_label, gap_label)))
    sheet.tally("Not drawn for lack of a value: {}.", int((~np.isfinite(gaps.gap)).sum()), "cell")
    if len(panels) < len(every):
        sheet.note(f"The first {len(panels)} of {len(every)} measures.")
    return sheet


def _draw_cells(sheet: Sheet, axes: Axes, gaps: _Gaps, rows: Ints, at: Floats, named: bool) -> None:
    (axes.axvline if named else axes.axhline)(0, linewidth=1, **NOMINAL.line)
    for code, (verdict, pen) in enumerate(gaps.pens.items()):
        if not len(own := rows[gaps.verdict[rows] == code]):
            continue
        gap, reach = gaps.gap[own], gaps.reach[own]
        if len(rows) <= _MOST_BARS:
            bars = axes.hlines if named else axes.vlines
            bars(at[own], gap - reach, gap + reach, pen.colour, lw=1, alpha=1 if named else 0.4)
        else:
            sheet.note(f"Past {_MOST_BARS:,} cells, a panel has no bars.")
        places = (gap, at[own]) if named else (at[own], gap)
        axes.plot(
            *places, markersize=4 if named else 3, rasterized=len(own) > _MOST_BARS, **pen.dots
        )
        sheet.key(f"{verdict} ({(gaps.verdict == code).sum():,})", pen.key())
