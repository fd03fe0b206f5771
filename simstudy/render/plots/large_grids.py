"""Measures over more scenarios than curves can show."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch

from simstudy.core.arrays import Floats
from simstudy.core.errors import InputError
from simstudy.core.values import row_groups
from simstudy.measures.variation import REST
from simstudy.render.plots.fitting import OPTIONAL
from simstudy.render.plots.grid import MEASURE, METHOD, TARGET, Grid
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.look import current_look
from simstudy.render.plots.measured import Measures, pens_for
from simstudy.render.plots.performance import (
    MOST_PANELS,
    USUAL_PANELS,
    by_length,
    check_roles,
    panel_columns,
)
from simstudy.render.plots.scales import LevelAxis, dodges, name_ticks, spans_decades
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import FAINT, INK, MUTED, NOMINAL, text, titled
from simstudy.render.summary.variation import variation_of
from simstudy.render.tables.numbers import counted
from simstudy.render.thinning import spaced

MOST_STEPS = 1000
MOST_TILES = 1_000_000  # in one panel
_MOST_PRINTED_TILES = 8  # along a side
_MARKED_STEPS = 8
_NOTABLE_SHARE = 0.05
_MOST_BINS = 60  # along a factor of an overview


@kind
def heatmap(
    subset: Subset,
    *,
    measure: Sequence[str] = (),
    x: str | None = None,
    y: str | None = None,
    facet: Sequence[str] = (),
) -> Sheet:
    """One measure as colour, over two factors."""
    measures = _single(subset, measure, "heatmap")
    check_roles(measures.grid, x=[x], y=[y], facet=facet)
    spare = [*by_length(measures.grid), METHOD, TARGET]
    x = x or next(name for name in [*spare, MEASURE] if name not in (y, *facet))
    y = y or next(name for name in [*spare, MEASURE] if name not in (x, *facet))
    return draw_heatmap(measures, x, y, facet)


def draw_heatmap(measures: Measures, x: str, y: str, facet: Sequence[str] = ()) -> Sheet:
    grid = measures.grid
    facets = [*facet, *(name for name in grid.undetermined([x, y]) if name not in facet)]
    grid.at_most(MOST_PANELS, facets, "panels")
    across, up = grid.present(x), grid.present(y)
    if len(across) * len(up) > MOST_TILES:
        raise InputError(f"{x} and {y} have too many levels. Narrow them: {grid.narrowing([x, y])}")
    panels = grid.groups(facets)
    sheet = Sheet(
        measures.title(f"{titled(x)} and {titled(y)}"),
        len(panels),
        panel_columns(grid, facets),
        (3.3, 2.7),
    )
    shades, norm = _shading(measures)
    (x_title, x_levels), (y_title, y_levels) = (
        grid.cases(name, [n for n in grid.along(name) if n not in (x, y, *facets)])
        for name in (x, y)
    )
    for axes, panel in zip(sheet.axes, panels, strict=True):
        tiles = np.full((len(up), len(across)), np.nan)
        places = np.searchsorted(up, panel.codes(y)), np.searchsorted(across, panel.codes(x))
        tiles[places] = measures.value[panel.rows]
        image = axes.imshow(
            tiles, shades, norm, aspect="auto", origin="lower", interpolation="none"
        )
        if max(tiles.shape) <= _MOST_PRINTED_TILES:
            _print_tiles(axes, tiles, shades(norm(tiles)))
        name_ticks(axes.xaxis, x_levels, 8)
        name_ticks(axes.yaxis, y_levels)
        axes.tick_params(labelleft=sheet.axes.index(axes) % sheet.columns == 0)
        if not grid[y].ordered:  # names read downwards, as in a table
            axes.invert_yaxis()
        axes.grid(False)
        sheet.name(axes, panel.describe(facets))
    label = text(measures.axis_title(grid))
    bar = sheet.figure.colorbar(image, ax=sheet.axes, label=label, format="%g", aspect=30)
    if measures.definitions[grid.label(MEASURE)].is_proportion:
        bar.ax.set_ylim(*np.clip(bar.ax.get_ylim(), 0, 1))
    ideal = measures.ideal[grid.rows]
    if np.ptp(ideal) == 0 and min(bar.ax.get_ylim()) < ideal[0] < max(bar.ax.get_ylim()):
        bar.ax.axhline(ideal[0], color="white", linewidth=2.6)  # which shows on dark shades
        bar.ax.axhline(ideal[0], color=INK, linewidth=1)
        sheet.note(f"The line on the colour bar is at {ideal[0]:g}.")
    sheet.label(x_title, None if y in (METHOD, TARGET) else y_title)
    measures.annotate(sheet)
    if np.isfinite(measures.value[grid.rows]).sum() < tiles.size * len(panels):
        sheet.note("Grey tiles have no value.")
    return sheet


def _shading(measures: Measures) -> tuple[mpl.colors.Colormap, Normalize]:
    """Two hues around the nominal level, unless the values lie far to one side, as power does.

    Print gets one ramp from dark to light, since in grey the two hues look alike.
    """
    values, ideal = (v[measures.grid.rows] for v in (measures.value, measures.ideal))
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    name, norm = "viridis", Normalize(values.min(), values.max())
    is_power = [measures.definitions[name].kind for name in measures.names] == [
        "rejection"
    ] and values.max() > 4 * ideal[0]
    if np.ptp(ideal) == 0 and not is_power and not current_look().width:
        reach = np.abs(values - ideal[0]).max() or 1e-3
        name, norm = "RdBu", Normalize(ideal[0] - reach, ideal[0] + reach)
    elif np.isnan(ideal[0]) and spans_decades(values):
        norm = LogNorm(values.min(), values.max())
    return mpl.colormaps[name].with_extremes(bad=FAINT), norm


def _print_tiles(axes: Axes, tiles: Floats, colours: Floats) -> None:
    dark = colours[..., :3] @ [0.3, 0.59, 0.11] < 0.5
    for row, column in np.argwhere(np.isfinite(tiles)):
        ink = "white" if dark[row, column] else INK
        value = (
            f"{tiles[row, column]:.3g}"
            if abs(tiles[row, column]) >= 0.1
            else f"{tiles[row, column]:.2g}"
        )
        axes.text(
            column, row, value, color=ink, ha="center", va="center", fontsize=6.5, label=OPTIONAL
        )


@kind
def nested_loop(subset: Subset, *, measure: Sequence[str] = (), scale: str | None = None) -> Sheet:
    """One measure through all scenarios in turn, above steps that show each factor's level."""
    return draw_nested_loop(_single(subset, measure, "nested-loop"), scale)


def draw_nested_loop(measures: Measures, scale: str | None = None) -> Sheet:
    grid = measures.grid
    names = sorted(_factors_and_target(grid), key=lambda name: len(grid.present(name)))
    grid.at_most(MOST_STEPS, names, "steps")
    place = np.zeros(len(measures.value), np.int64)
    place[grid.rows] = grid.places(names)
    edges = np.arange(place.max() + 2)

    def steps(cells: Grid, values: Floats) -> Floats:
        heights = np.full(len(edges), np.nan)
        heights[place[cells.rows]] = values
        return heights.repeat(2)[:-2]

    size, heights = (8.5, 1.7 + 0.22 * len(names)), [3, 0.48 * len(names)]
    sheet = Sheet(measures.title("scenario"), 2, 1, size, heights)
    top, bottom = sheet.axes
    measures.scale(top, "y", grid, scale)
    at, pens = edges.repeat(2)[1:-1], pens_for(sheet, grid, METHOD)
    for line in grid.groups([METHOD]):
        pen = pens[line.codes(METHOD)[0]]
        lower, upper = (steps(line, v[line.rows]) for v in (measures.lower, measures.upper))
        top.fill_between(at, lower, upper, color=pen.colour, alpha=0.2, linewidth=0)
        top.plot(at, steps(line, measures.value[line.rows]), linewidth=1.1, **pen.line)
        marked = line.rows[np.argsort(place[line.rows])][spaced(len(line), _MARKED_STEPS)]
        top.plot(place[marked] + 0.5, measures.value[marked], **pen.rings)
    if not measures.draw_ideal(sheet, top, "y", grid):
        top.plot(at, steps(grid, measures.ideal[grid.rows]), linewidth=1, **NOMINAL.line)
    for row, name in enumerate(names):
        rank = grid.places([name])
        bottom.plot(at, steps(grid, 0.45 * rank / rank.max() - row), color=MUTED, linewidth=1)
        levels = text(f"{titled(name)}: {', '.join(grid.shown(name))}", sheet.letters)
        bottom.text(0, 0.54 - row, levels, size=mpl.rcParams["xtick.labelsize"])
    bottom.set(xlim=(0, edges[-1]), ylim=(0.9 - len(names), 0.9))
    bottom.set_axis_off()
    top.set(xlim=(0, edges[-1]), xticks=[], ylabel=text(measures.axis_title(grid)))
    measures.annotate(sheet, "Bands")
    return sheet


@kind
def overview(subset: Subset, *, measure: Sequence[str] = (), scale: str | None = None) -> Sheet:
    """One measure against each factor, most important first: its quartiles over the others."""
    return draw_overview(_single(subset, measure, "overview"), scale)


def draw_overview(measures: Measures, scale: str | None = None) -> Sheet:
    grid = measures.grid
    shares = _shares(measures)
    every = sorted(_factors_and_target(grid), key=lambda name: -_weight(shares, name))
    for name in list(every):  # factors that only change together share a panel
        if name in every:
            every = [n for n in every if n not in grid.along(name) or name not in grid.along(n)]
    names = every[:USUAL_PANELS]
    scenarios = counted(grid.count(grid.factors), "scenario")
    sheet = Sheet(measures.title(f"each factor, over {scenarios}"), len(names))
    pens = pens_for(sheet, grid, METHOD)
    sheet.share("y")
    for axes, name in zip(sheet.axes, names, strict=True):
        along = grid.along(name)
        axis = LevelAxis.of_cases(grid, name, along)
        measures.scale(axes, "y", grid, scale)
        measures.draw_ideal(sheet, axes, "y", grid)
        for line, shift in zip(grid.groups([METHOD]), dodges(len(pens), 0.5), strict=True):
            pen = pens[line.codes(METHOD)[0]]
            at, low, median, high = _ranges(axis, line, measures.value[line.rows])
            if axis.numeric:
                axes.fill_between(at, low, high, color=pen.colour, alpha=0.15, linewidth=0)
                axes.plot(at, median, **pen.line)
            else:
                axes.vlines(at + shift, low, high, color=pen.colour, alpha=0.3, linewidth=4)
            if not axis.numeric or len(at) < 20:
                axes.plot(at + shift * (not axis.numeric), median, **pen.rings)
        axis.mark(axes)
        axes.set_xlabel(text(grid.cases(name, along)[0]))
        if (name,) in shares:
            in_pairs = _weight(shares, name) - shares[name,]
            sheet.name(axes, f"explains {shares[name,]:z.0%}, and {in_pairs:z.0%} in pairs")
        if len(axis.ticks) > _MOST_BINS:
            sheet.note(f"Neighbouring levels of {name} are pooled.")
    sheet.key("middle half of scenarios", Patch(color=MUTED, alpha=0.2))
    sheet.label(y=measures.axis_title(grid))
    sheet.note("Medians over the other factors.", f"For detail, add {grid.narrowing(names)}.")
    if len(names) < len(every):
        which = "most important" if shares else "first"
        sheet.note(f"The {len(names)} {which} of {len(every)} factors.")
    others = [(f, share) for f, share in shares.items() if len(f) == 2 or f == (METHOD,)]
    if large := [
        f"{' with '.join(map(titled, f))} {s:.0%}" for f, s in others if s >= _NOTABLE_SHARE
    ][:4]:
        sheet.note(f"Shares of the variation: {', '.join(large)}.")
    if abs(shared := shares.get((), 0)) >= _NOTABLE_SHARE:
        sheet.note(f"Factors that vary together share another {shared:.0%}.")
    measures.annotate(sheet)
    return sheet


def _shares(measures: Measures) -> dict[tuple[str, ...], float]:
    """Those that `effects` gives factors and pairs, where it can. `()` has what they share."""
    subset, name = measures.subset, measures.grid.label(MEASURE)
    try:
        found = variation_of(subset.run, name, subset.where, subset.methods, subset.targets)
    except InputError:
        return {}
    return {own.factors: own.share for own in found.shares if own.term != REST}


def _weight(shares: Mapping[tuple[str, ...], float], name: str) -> float:
    return sum(share for factors, share in shares.items() if name in factors)


def _ranges(axis: LevelAxis, line: Grid, values: Floats) -> Floats:
    """For each level, or run of levels: its place, and the quartiles."""
    at = axis.at(line)
    bins = np.searchsorted(axis.ticks, at) * min(_MOST_BINS, len(axis.ticks)) // len(axis.ticks)
    found = []
    for rows in row_groups([bins]):
        known = values[rows][np.isfinite(values[rows])]
        quartiles = np.quantile(known, [0.25, 0.5, 0.75]) if len(known) else [np.nan] * 3
        found.append([np.median(at[rows]), *quartiles])
    return np.array(found).T


def _factors_and_target(grid: Grid) -> list[str]:
    if not (names := grid.varying([METHOD, MEASURE])):
        raise InputError("no factor varies here. Try --kind lollipop")
    return names


def _single(subset: Subset, names: Sequence[str], name: str) -> Measures:
    if len(names) > 1:
        raise InputError(f"--kind {name} shows one measure, not {', '.join(names)}")
    return Measures.of(subset, names).first(1).on_one_scale()
