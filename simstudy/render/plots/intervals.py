"""The confidence intervals of single replicates."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex, to_rgb

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError
from simstudy.render.plots.grid import TARGET, Grid
from simstudy.render.plots.kinds import Subset, kind
from simstudy.render.plots.marks import bulk, say_empty
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.stored import Draws, Stored, pen_of
from simstudy.render.plots.style import INK, NOMINAL, TRUTH, Pen

_LIMITS = ("lower", "upper")
_MOST_INTERVALS = 1000
_ZIP_LINES = 500
_FAR = 10_000  # margins past the bulk, which stands for infinity
_MISS = Pen(INK, "")


@kind
def intervals(subset: Subset, *, count: int = 100) -> Sheet:
    """The first 100 intervals, with those that miss the truth marked."""
    if count > _MOST_INTERVALS:
        raise InputError(f"--count: at most {_MOST_INTERVALS} intervals fit. Try --kind zip")
    stored = Stored.having(subset, *_LIMITS)
    stored.require_sequence("intervals")
    names = stored.grid.varying()
    count = min(count, subset.run.layout.replicates)
    stored, sheet, panels = stored.panels(f"The first {count} intervals", names, (3.0, 3.2))
    for axes, cell in zip(sheet.axes, panels, strict=True):
        if not len(draws := stored.read(cell, _LIMITS, sheet, count)):
            say_empty(axes)
            continue
        at = draws.numbers.astype(np.float64)
        _draw(sheet, axes, cell, draws, np.arange(len(draws)), at, min(3, 130 / count))
        axes.set_ylim(count, -1)
        if draws.truth is not None:
            missed = f"{_misses(draws).sum()} of {len(draws)} miss"
            sheet.name(axes, ": ".join(filter(None, [cell.describe(names), missed])))
    sheet.label(y="Replicate")
    _share_ranges(sheet, stored, panels)
    return sheet


@kind
def zip_(subset: Subset) -> Sheet:
    """All intervals, ranked by how nearly they miss the truth: the misses gather at the top."""
    reader = subset.run.reader
    stored = Stored.of(
        subset,
        lambda *output: reader.fields(*output) >= {*_LIMITS} and "truth" in reader.columns(*output),
        "an interval and has a truth",
    )
    names = stored.grid.varying()
    stored, sheet, panels = stored.panels(
        "Intervals, ranked by nearness to missing", names, (3, 2.8)
    )
    centiles = (np.arange(_ZIP_LINES) + 0.5) / _ZIP_LINES
    for axes, cell in zip(sheet.axes, panels, strict=True):
        draws = stored.read(cell, _LIMITS, sheet)
        if not len(draws) or draws.truth is None:
            say_empty(axes)
            continue
        misses = _misses(draws)
        order = np.lexsort((_nearness(draws, draws.truth), misses))
        picked = order[np.searchsorted(draws.weights[order].cumsum()[:-1], centiles)]
        _draw(sheet, axes, cell, draws, picked, 100 * centiles, 0.6)
        nominal = subset.run.layout.nominal("confidence", stored.place(cell)[2])[0]
        axes.axhline(100 * nominal, color=NOMINAL.colour, linestyle=":", linewidth=1.2)
        sheet.key("nominal coverage", Pen(NOMINAL.colour, "", ":").key())
        axes.set_ylim(0, 100)
        covered = f"{draws.weights[~misses].sum():.1%} cover"
        sheet.name(axes, ": ".join(filter(None, [cell.describe(names), covered])))
    sheet.label(y="Centile")
    _share_ranges(sheet, stored, panels)
    return sheet


def _misses(draws: Draws) -> Bools:
    if draws.truth is None:
        return np.zeros(len(draws), bool)
    return np.asarray((draws.fields["lower"] > draws.truth) | (draws.fields["upper"] < draws.truth))


def _nearness(draws: Draws, truth: Floats) -> Floats:
    """The truth's distance from the middle in half-widths, which ranks as |z| does.

    One-sided intervals rank by how far their one limit has passed the truth.
    """
    lower, upper = draws.fields["lower"] - truth, draws.fields["upper"] - truth
    bounded = np.isfinite(upper - lower) & (upper > lower)
    return np.where(bounded, abs(lower + upper) / (upper - lower), np.maximum(lower, -upper))


def _draw(
    sheet: Sheet, axes: Axes, cell: Grid, draws: Draws, picked: Ints, at: Floats, thickness: float
) -> None:
    """Where the truth varies by replicate, it is taken from each interval."""
    truth = draws.fixed_truth
    varies = draws.truth is not None and truth is None
    shift = draws.truth[picked] if draws.truth is not None and varies else 0
    limits = np.array([draws.fields[name][picked] - shift for name in _LIMITS])
    low, high = bulk(limits.ravel(), reach=2)
    margin = 0.05 * (high - low) or 0.5
    lower, upper = np.clip(limits, low - _FAR * margin, high + _FAR * margin)
    axes.update_datalim([(low, at.min()), (high, at.max())])
    axes.autoscale_view()
    misses = _misses(draws)[picked]
    pale = to_hex(0.45 + 0.55 * np.array(to_rgb(pen_of(cell).colour)))  # even where lines overlap
    for rows, colour in ((~misses, pale), (misses, _MISS.colour)):
        ends = np.stack([np.c_[lower, at], np.c_[upper, at]], axis=1)[rows]
        lines = LineCollection(list(ends), colors=[colour], linewidths=thickness)
        axes.add_collection(lines, autolim=False)  # long ones run off the edge
        # An interval without width would not show as a line.
        points = rows & (upper - lower < 0.02 * margin) & (lower >= low) & (upper <= high)
        axes.plot(lower[points], at[points], ".", color=colour, markersize=3)
    if draws.truth is not None:
        axes.axvline(truth or 0, linewidth=1, **TRUTH.line)
        sheet.key("misses", _MISS.key())
        sheet.key("truth", TRUTH.key())
    axes.set_xlabel("Interval minus the truth" if varies else "Interval")
    axes.grid(False, axis="y")


def _share_ranges(sheet: Sheet, stored: Stored, panels: list[Grid]) -> None:
    sheet.share("x", [cell.describe([*stored.grid.factors, TARGET]) for cell in panels])
