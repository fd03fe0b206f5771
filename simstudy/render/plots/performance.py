"""Measures against the factors of a study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from simstudy.core.arrays import Floats
from simstudy.core.errors import InputError
from simstudy.render.plots.grid import MEASURE, METHOD, TARGET, Grid
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.measured import Measures, pens_for
from simstudy.render.plots.scales import LevelAxis, Side, dodges
from simstudy.render.plots.sheet import Sheet, columns_for, most_columns
from simstudy.render.plots.style import MOST_COLOURS, NOMINAL, PALETTE, Pen, pen_at, text, titled
from simstudy.render.summary.options import is_fraction
from simstudy.render.thinning import spaced

MOST_PANELS = 36
USUAL_PANELS = 12
MOST_LOLLIPOPS = 150  # in one panel
_USUAL_MEASURES = 3
_MOST_MARKERS, _SPARSE_MARKERS = 25, 7  # on one line, and on a line with more points


@dataclass(frozen=True)
class Roles:
    """Which dimension of a curve goes where."""

    x: str
    colour: str
    facets: list[str]

    @classmethod
    def of(
        cls, grid: Grid, x: str | None = None, colour: str | None = None, facet: Sequence[str] = ()
    ) -> Self:
        """Targets that are given no other role get panels, since their scales may differ."""
        check_roles(grid, x=[x], colour=[colour], facet=facet)
        x = x or next(iter(by_length(grid, [colour, *facet])), METHOD)
        if colour is None:
            others = [
                name for name in grid.undetermined([x]) if name not in (MEASURE, TARGET, *facet)
            ]
            few = [name for name in others if len(grid.present(name)) <= len(PALETTE) + 4]
            many = grid.count(others) > 3
            colour = few[-1] if few and many and METHOD not in grid.varying() else METHOD
        # Cells on one line must differ in x alone, or in what moves along with it.
        taken = [x, colour, MEASURE, *facet]
        apart = {*grid.undetermined([x]), TARGET}
        rest = [name for name in grid.varying(taken) if name in apart]
        return cls(x, colour, [*facet, *rest])


@kind
def curve(
    subset: Subset,
    *,
    measure: Sequence[str] = (),
    x: str | None = None,
    colour: str | None = None,
    facet: Sequence[str] = (),
    scale: str | None = None,
) -> Sheet:
    """A measure against a factor, with Monte Carlo bands and the nominal level."""
    measures = Measures.of(subset, measure)
    roles = Roles.of(measures.grid, x, colour, facet)
    return draw_curves(fitted(measures, measure, roles.facets), roles, scale)


def draw_curves(measures: Measures, roles: Roles, scale: str | None = None) -> Sheet:
    grid = measures.grid
    # Where other factors change with x, a line would claim a trend that x alone may not have.
    along = [n for n in grid.factors if n not in (roles.x, roles.colour, *roles.facets)]
    axis = LevelAxis.of_cases(grid, roles.x, along)
    sheet, panels = measure_panels(measures, roles.facets, titled(roles.x), "y", scale)
    joined = grid[roles.x].ordered and roles.x != roles.colour and not along
    pens = pens_for(sheet, grid, roles.colour, joined)
    apart = not (joined or axis.numeric or roles.x == roles.colour)
    shifts = dict(zip(pens, dodges(len(pens), 0.5 if apart else 0), strict=True))
    sheet.share("x")
    for axes, panel in zip(sheet.axes, panels, strict=True):
        ruled = measures.draw_ideal(sheet, axes, "y", panel)
        for line in panel.groups([roles.colour]):
            line, code = line.take(np.argsort(line.codes(roles.x))), line.codes(roles.colour)[0]
            at = axis.at(line) + shifts[code]
            _draw_line(axes, measures, line, at, pens[code], joined, min(0.2, 0.6 / len(pens)))
            if not ruled:
                nominal = NOMINAL.line if joined else NOMINAL.dots
                nominal["marker"] = "_"
                axes.plot(at, measures.ideal[line.rows], **nominal, linewidth=1)
        axis.mark(axes)
    sheet.label(x=grid.cases(roles.x, along)[0] if along else roles.x)
    measures.annotate(sheet, "Bands" if joined else "Bars")
    sheet.note(*_coinciding(measures, roles.colour))
    return sheet


def _draw_line(
    axes: Axes, measures: Measures, line: Grid, at: Floats, pen: Pen, joined: bool, opacity: float
) -> None:
    value, lower, upper = (v[line.rows] for v in (measures.value, measures.lower, measures.upper))
    known = np.pad(np.isfinite(value) & joined, 1)
    alone = ~known[:-2] & ~known[2:]  # a band needs a neighbour
    axes.vlines(at[alone], lower[alone], upper[alone], color=pen.colour, linewidth=1)
    marked = alone.copy()
    marked[spaced(len(line), len(line) if len(line) <= _MOST_MARKERS else _SPARSE_MARKERS)] = True
    rings = pen.rings | {"markersize": 2} if marked.sum() >= 100 else pen.rings
    axes.plot(at[marked], value[marked], **rings)
    if joined:
        dense = len(line) > 2000
        axes.fill_between(at, lower, upper, color=pen.colour, alpha=opacity, lw=0, rasterized=dense)
        axes.plot(at, value, **pen.line)


def _coinciding(measures: Measures, name: str) -> Iterator[str]:
    """A sentence for each set of series that have the same values throughout."""
    grid, alike = measures.grid, dict[bytes, list[str]]()
    for label, own in zip(grid.shown(name), grid.groups([name]), strict=True):
        places = [own.codes(other) for other in grid.varying([name])]
        values = measures.value[own.rows].astype(np.float32)
        if np.isfinite(values).any():
            alike.setdefault(np.array([*places, values]).tobytes(), []).append(label)
    yield from (f"The same values: {' and '.join(same)}." for same in alike.values() if same[1:])


@kind
def lollipop(
    subset: Subset,
    *,
    measure: Sequence[str] = (),
    facet: Sequence[str] = (),
    scale: str | None = None,
) -> Sheet:
    """A row for each scenario, with each method's distance from the nominal level or from 0."""
    measures = Measures.of(subset, measure)
    check_roles(measures.grid, facet=facet)
    return draw_lollipops(fitted(measures, measure, facet), facet, scale)


def draw_lollipops(
    measures: Measures, facets: Sequence[str] = (), scale: str | None = None
) -> Sheet:
    grid = measures.grid
    if TARGET not in facets and measures.targets_apart:
        facets = [*facets, TARGET]
    names = grid.varying([METHOD, MEASURE, *facets])
    colours = len(grid.present(METHOD))
    sparse = 2 * grid.count([*names, METHOD]) <= colours * grid.count(names)
    if METHOD not in facets and (not names or sparse or colours > MOST_COLOURS):
        names = [*names, METHOD]
    methods = [] if METHOD in (*names, *facets) else grid.present(METHOD).tolist()
    grid.at_most(MOST_LOLLIPOPS, [*names, METHOD], "marks in a panel")
    labels = [row.describe(names) for row in grid.groups(names)]
    place = np.zeros(len(measures.value))
    place[grid.rows] = grid.places(names)
    height = 0.6 + len(labels) * max(0.32, 0.13 * len(methods) + 0.08)
    sheet, panels = measure_panels(measures, facets, "", "x", scale, (3.0, height))
    sheet.name_rows(labels)
    if methods:
        pens_for(sheet, grid, METHOD, joined=False)
    shifts = dict(zip(methods, dodges(max(1, len(methods))), strict=False))
    for axes, panel in zip(sheet.axes, panels, strict=True):
        ruled = measures.draw_ideal(sheet, axes, "x", panel)
        for cells in panel.groups([METHOD]):
            code, rows = cells.codes(METHOD)[0], cells.rows
            at, value, pen = place[rows] + shifts.get(code, 0), measures.value[rows], pen_at(code)
            if axes.get_xscale() != "log" and len(panel) > 1:
                start = np.nan_to_num(measures.ideal[rows])
                axes.hlines(at, start, value, color=pen.colour, linewidth=0.8, alpha=0.5)
            if not ruled:
                axes.plot(measures.ideal[rows], at, "|", color=NOMINAL.colour, markersize=9)
            limits = measures.lower[rows], measures.upper[rows]
            axes.hlines(at, *limits, color=pen.colour, linewidth=4, alpha=0.3)
            axes.plot(value, at, **pen.rings)
        if axes.get_xscale() != "log":
            axes.locator_params(axis="x", nbins=5)
    measures.annotate(sheet, "Thick bars")
    return sheet


def measure_panels(
    measures: Measures,
    facets: Sequence[str],
    by: str,
    side: Side,
    scale: str | None,
    size: tuple[float, float] = (3.0, 2.3),
) -> tuple[Sheet, list[Grid]]:
    """A panel for each measure and combination of facets, with the measure on one `side`."""
    grid, names = measures.grid, [MEASURE, *facets]
    grid.at_most(MOST_PANELS, names, "panels")
    if panel_columns(grid, names) > most_columns() >= panel_columns(grid, names[::-1]):
        names.reverse()  # a narrow figure has rows for what a wide one has columns for
    panels = grid.groups(names)
    sheet = Sheet(measures.title(by), len(panels), panel_columns(grid, names), size)
    # Targets may be on scales of their own, unless the measure has no unit.
    ranges = [
        (
            p.label(MEASURE),
            TARGET in facets
            and not is_fraction(measures.definitions[p.label(MEASURE)])
            and p.label(TARGET),
            scale == "free" and place,
        )
        for place, p in enumerate(panels)
    ]
    sheet.share(side, ranges)
    titles = list(map(measures.axis_title, panels))
    for place, (axes, panel, key) in enumerate(zip(sheet.axes, panels, ranges, strict=True)):
        named = [name for name in facets if name != TARGET or not measures.names_target(panel)]
        sheet.name(axes, panel.describe(named))
        if side == "x" or place % sheet.columns == 0 or titles[place] != titles[place - 1]:
            getattr(axes, f"set_{side}label")(text(titles[place], 30, 3))
        alike = [p.rows for p, other in zip(panels, ranges, strict=True) if other == key]
        measures.scale(axes, side, Grid(grid.dimensions, np.concatenate(alike)), scale)
    return sheet, panels


def panel_columns(grid: Grid, names: Sequence[str]) -> int:
    """As many columns as make each row and each column of panels stand for a level."""
    varying, panels = [name for name in names if name in grid.varying()], grid.count(names)
    for start in range(1, len(varying)):
        columns = grid.count(varying[start:])
        if columns <= 6 and columns * grid.count(varying[:start]) == panels <= 6 * columns:
            return columns
    return columns_for(panels)


def fitted(measures: Measures, named: Sequence[str], facets: Sequence[str]) -> Measures:
    """The measures that were named, or else as many as there is room for."""
    room = USUAL_PANELS // measures.grid.count(facets)
    return measures if named else measures.first(min(_USUAL_MEASURES, room))


def by_length(grid: Grid, besides: Sequence[str | None] = ()) -> list[str]:
    """The varying factors, those that make the best axis first: numbers, with many levels."""
    names = [name for name in grid.factors if name not in besides]
    return sorted(names, key=lambda n: (-_is_scale(grid, n), -len(grid.present(n))))


def check_roles(grid: Grid, **roles: Sequence[str | None]) -> None:
    for option, names in roles.items():
        grid.check(f"--{option}", names)
    named = [name for names in roles.values() for name in names if name]
    for name in named:
        if named.count(name) > 1:
            raise InputError(f"{name} is named twice among --{', --'.join(roles)}")


def _is_scale(grid: Grid, name: str) -> bool:
    return grid[name].ordered and len(grid.present(name)) > 2
