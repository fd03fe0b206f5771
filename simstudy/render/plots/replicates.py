"""The estimates and p-values of single replicates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from simstudy.core.arrays import Floats
from simstudy.core.errors import InputError
from simstudy.measures.apply import apply_measure
from simstudy.render.plots.grid import METHOD, TARGET, Grid
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.marks import (
    BEYOND,
    bulk,
    draw_histogram,
    mark_interval,
    mark_value,
    quantiles,
    say_empty,
)
from simstudy.render.plots.measured import Measures, ideal_of, measure_title, pens_for
from simstudy.render.plots.performance import Roles
from simstudy.render.plots.scales import dodges, log_scale, name_ticks
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.stored import Draws, Stored, chosen_field, failed_tally, pen_of
from simstudy.render.plots.style import INK, MUTED, NOMINAL, TRUTH, Pen, titled
from simstudy.render.thinning import spaced
from simstudy.store.cells import applicable_measures, cells_for

_MOST_BOXES = 36  # in a panel
_MOST_OUTLIERS = 200  # drawn for one box
_MOST_POINTS = 5000
_KOLMOGOROV_95 = 1.358


@kind
def box(
    subset: Subset, *, field: str | None = None, x: str | None = None, facet: Sequence[str] = ()
) -> Sheet:
    """Box plots of the estimates, by a factor and by method."""
    field = chosen_field(subset, field)
    stored = Stored.having(subset, field)
    roles = Roles.of(stored.grid, x, None if METHOD in (x, *facet) else METHOD, facet)
    facets = [*roles.facets] if roles.colour == METHOD else [*roles.facets, roles.colour]
    stored = stored.thinned([roles.x, METHOD], _MOST_BOXES, "boxes in a panel")
    stored, sheet, panels = stored.panels(
        f"{_title(field)} by {titled(roles.x)}", facets, (3.4, 2.5)
    )
    grid = stored.grid
    heading, levels = grid.cases(roles.x, [n for n in grid.along(roles.x) if n not in facets])
    apart = [] if METHOD in (roles.x, *facets) else list(pens_for(sheet, grid, METHOD, False))
    shifts = dict(zip(apart, dodges(max(1, len(apart)), 0.8), strict=False))
    for axes, panel in zip(sheet.axes, panels, strict=True):
        boxes = []
        for cell in panel.groups([roles.x, METHOD]):
            at = np.searchsorted(grid.present(roles.x), cell.codes(roles.x)[0])
            at += shifts.get(cell.codes(METHOD)[0], 0)
            if len(draws := stored.read(cell, [field], sheet)):
                boxes.append(
                    _draw_box(axes, at, 0.8 / max(1, len(apart)), draws, field, pen_of(cell))
                )
                if field == "estimate" and draws.fixed_truth is not None:
                    reach = np.array([-0.5, 0.5]) / max(1, len(apart))
                    axes.plot(at + reach, [draws.fixed_truth] * 2, linewidth=1, **TRUTH.line)
                    sheet.key("truth", TRUTH.key())
        _fit_boxes(sheet, axes, boxes)
        name_ticks(axes.xaxis, levels)
        axes.set_xlim(-0.5, len(grid.present(roles.x)) - 0.5)
        axes.grid(False, axis="x")
    sheet.label(heading, _title(field))
    return sheet


def _draw_box(
    axes: Axes, at: float, room: float, draws: Draws, field: str, pen: Pen
) -> tuple[Floats, Floats]:
    """Tukey's box. Gives the ends of its whiskers, and its outliers."""
    values = draws.fields[field]
    low, median, high = quantiles(values, [0.25, 0.5, 0.75], draws.weights if draws.exact else None)
    reach = np.nan_to_num(1.5 * (high - low), posinf=0)
    near = (values >= low - reach) & (values <= high + reach)
    ends, outliers = np.array([values[near].min(), values[near].max()]), np.sort(values[~near])
    stats = {"q1": low, "med": median, "q3": high, "whislo": ends[0], "whishi": ends[1]}
    axes.bxp(
        [stats | {"fliers": outliers[spaced(len(outliers), _MOST_OUTLIERS)]}],
        [at],
        widths=0.75 * room,
        patch_artist=True,
        showcaps=False,
        showfliers=not draws.exact,  # every possible outcome would be one
        manage_ticks=False,
        boxprops={"facecolor": (pen.colour, 0.4), "edgecolor": pen.colour},
        whiskerprops={"color": pen.colour},
        medianprops={"color": pen.colour, "linewidth": 1.6},
        flierprops={"marker": ".", "markersize": 3, "mfc": (pen.colour, 0.4), "mec": "none"},
    )
    axes.plot(at, median, **pen.rings)  # which tells the methods apart in grey
    return ends, outliers[: 0 if draws.exact else None]


def _fit_boxes(sheet: Sheet, axes: Axes, boxes: Sequence[tuple[Floats, Floats]]) -> None:
    """Keep far outliers from flattening the boxes."""
    if not boxes:
        return say_empty(axes)
    ends, outliers = (np.concatenate(part) for part in zip(*boxes, strict=True))
    ends = ends[np.isfinite(ends)]
    if len(ends) and (span := np.ptp(ends)):
        bottom, top = axes.get_ylim()
        bottom, top = max(bottom, ends.min() - span / 2), min(top, ends.max() + span / 2)
        axes.set_ylim(bottom, top)
        sheet.tally(BEYOND, int(((outliers < bottom) | (outliers > top)).sum()), "value")
    return None


@kind
def histogram(subset: Subset, *, field: str | None = None) -> Sheet:
    """A histogram of each cell's estimates, with their middle 95% and the truth."""
    field = chosen_field(subset, field)
    stored = Stored.having(subset, field)
    stored, sheet, panels = stored.panels(_title(field), stored.grid.varying())
    scales = []  # methods without a common truth may estimate different things
    for axes, cell in zip(sheet.axes, panels, strict=True):
        draws = stored.read(cell, [field], sheet)
        known = draws.fixed_truth is not None and field == "estimate"
        scales.append((cell.describe(stored.grid.factors), draws.fixed_truth) if known else cell)
        values, weights = draws.fields[field], draws.weights if draws.exact else None
        draw_histogram(sheet, axes, values, pen_of(cell).colour, weights)
        if len(draws) and field == "estimate":
            lower, upper = quantiles(values, [0.025, 0.975], weights)
            mark_interval(sheet, axes, lower, upper, "middle 95%")
            mark_value(sheet, axes, draws.fixed_truth, "truth", TRUTH)
    sheet.share("x", scales)
    sheet.label(x=_title(field))
    return sheet


@kind
def running(subset: Subset, *, measure: Sequence[str] = ()) -> Sheet:
    """A measure against the number of replicates so far, with Monte Carlo bands."""
    if len(measure) > 1:
        raise InputError(f"--kind running shows one measure, not {', '.join(measure)}")
    run = subset.run
    chosen = run.layout.measure((measure or Measures.of(subset).names)[0])
    reader, title = run.reader, measure_title(chosen.name)
    stored = Stored.of(
        subset,
        lambda method, target: bool(applicable_measures(reader, method, target, [chosen])),
        f"what {chosen.name} needs",
    )
    stored.require_sequence("running")
    stored, sheet, panels = stored.panels(f"{title} so far", stored.grid.varying([METHOD]))
    pens_for(sheet, stored.grid, METHOD)
    for axes, panel in zip(sheet.axes, panels, strict=True):
        for cell in panel.groups([METHOD]):
            width, pen = max(1, stored.width(cell, sheet)), pen_of(cell)
            cells = cells_for(reader, *stored.place(cell), [chosen], width)
            counts = np.unique(np.geomspace(min(10, width), width, 120).round().astype(np.int64))
            found = [apply_measure(chosen, cells.first(count)) for count in counts]
            value, lower, upper = np.array([[f.value, f.lower, f.upper] for f in found])[..., 0].T
            axes.fill_between(counts, lower, upper, color=pen.colour, alpha=0.15, linewidth=0)
            axes.plot(counts, value, marker="o" * (len(counts) == 1), **pen.line)
            as_misses = chosen.counts_failures and cells.on_failure == "count"
            sheet.tally(failed_tally(run, as_misses), int(found[-1].failed[0]))
        if np.isfinite(ideal := np.max(ideal_of(chosen, run.layout, stored.place(panel)[2]))):
            axes.axhline(ideal, linewidth=1, **NOMINAL.line)
        log_scale(axes, "x", counts.astype(np.float64))
    sheet.label("Replicates", title)
    sheet.note("Bands are 95% Monte Carlo limits.")
    return sheet


@kind
def p_values(subset: Subset) -> Sheet:
    """The distribution function of the p-values, which under the null is the diagonal."""
    stored = Stored.having(subset, "p_value")
    names = stored.grid.varying([METHOD])
    stored, sheet, panels = stored.panels("Distribution of the p-values", names, (2.8, 2.6))
    pens_for(sheet, stored.grid, METHOD)
    levels = np.linspace(0, 1, 1001)
    for axes, panel in zip(sheet.axes, panels, strict=True):
        sampled = []
        for cell in panel.groups([METHOD]):
            if len(draws := stored.read(cell, ["p_value"], sheet)):
                bins = np.searchsorted(levels, draws.fields["p_value"])
                shares = np.bincount(bins, draws.weights, len(levels))[: len(levels)].cumsum()
                pen, first = pen_of(cell), 60 * int(cell.codes(METHOD)[0] % 4 + 1)
                axes.plot(levels, shares, **pen.rings | pen.line, markevery=(first, 250))
                sampled += [] if draws.exact else [len(draws)]
        axes.plot([0, 1], [0, 1], linewidth=1, **NOMINAL.line)
        sheet.key("uniform", NOMINAL.key())
        if sampled:
            reach = _KOLMOGOROV_95 / np.sqrt(min(sampled))
            axes.fill_between(levels, levels - reach, levels + reach, color=MUTED, alpha=0.2, lw=0)
            sheet.key("95% band if uniform", Patch(color=MUTED, alpha=0.2))
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1])
    sheet.label("p", "Share of p-values up to p")
    return sheet


@kind
def versus(
    subset: Subset, *, x: str | None = None, y: str | None = None, field: str | None = None
) -> Sheet:
    """One method against another, replicate by replicate."""
    subset = replace(subset, methods=[x, y] if x and y else subset.methods)
    field = chosen_field(subset, field)
    stored = Stored.having(subset, field)
    spare = [name for name in stored.grid.labels(METHOD) if name not in (x, y)]
    pair = [name or (spare.pop(0) if spare else "") for name in (x, y)]
    if not all(pair) or pair[0] == pair[1]:
        raise InputError(f"--kind versus needs two methods that give {field}")
    grid = stored.grid.only(METHOD, pair)
    lone = all(len(own.present(TARGET)) == 1 for own in grid.groups([METHOD]))
    names = grid.factors if lone else grid.varying([METHOD])
    places = grid.places(names)
    if not len(grid := grid.take(np.bincount(places)[places] == 2)):
        raise InputError(f"{pair[0]} and {pair[1]} share no scenario and target")
    across, up = (grid.only(METHOD, [name]).shown(METHOD)[0] for name in pair)
    title = f"{_title(field)}: {up} against {across}"
    stored, sheet, panels = replace(stored, grid=grid).panels(title, names, (2.8, 2.6))
    for axes, panel in zip(sheet.axes, panels, strict=True):
        _draw_pairs(sheet, axes, stored, [panel.only(METHOD, [name]) for name in pair], field)
    sheet.key("equal", NOMINAL.key())
    sheet.label(across, up)
    return sheet


def _draw_pairs(sheet: Sheet, axes: Axes, stored: Stored, pair: list[Grid], field: str) -> None:
    a, b = (stored.read(cell, [field], sheet, _MOST_POINTS) for cell in pair)
    _, in_a, in_b = np.intersect1d(a.numbers, b.numbers, return_indices=True)
    if not len(in_a):
        return say_empty(axes)
    if a.exact:
        likeliest = np.argsort(-a.weights[in_a])[:_MOST_POINTS]
        in_a, in_b = in_a[likeliest], in_b[likeliest]
    elif stored.subset.run.layout.replicates > _MOST_POINTS:
        sheet.note(f"The first {_MOST_POINTS:,} replicates.")
    across, up = a.fields[field][in_a], b.fields[field][in_b]
    weights = a.weights[in_a] if a.exact else None
    sizes = 5 if weights is None else 150 * weights / weights.max()
    axes.scatter(
        across, up, sizes, INK, alpha=0.5 if len(up) < 500 else 0.25, lw=0, rasterized=True
    )
    (left, right), (bottom, top) = bulk(across, weights, 3), bulk(up, weights, 3)
    low, high = min(left, bottom), max(right, top)
    margin = 0.05 * (high - low) or 0.5
    axes.set(xlim=(low - margin, high + margin), ylim=(low - margin, high + margin))
    axes.axline((low, low), slope=1, linewidth=1, **NOMINAL.line)
    beyond = (np.minimum(across, up) < low - margin) | (np.maximum(across, up) > high + margin)
    return sheet.tally(BEYOND, 0 if a.exact else int(beyond.sum()), "value")


def _title(field: str) -> str:
    return {"p_value": "p-value", "se": "SE", "df": "df"}.get(field, field.capitalize())
