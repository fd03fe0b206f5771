"""The distribution of some values, drawn as a histogram with marks on it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from simstudy.core.arrays import Floats
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import INK, MUTED, Pen

OBSERVED = Pen(INK, "")
BEYOND = "Beyond the axes: {}."
FAILED = "Left out as failed: {}."
MISSING = "Left out as missing: {}."
_MOST_SPIKES = 60
_SMALL_SAMPLE = 500  # in which an outlier is worth more room


def quantiles(
    values: Floats, levels: list[float] | Floats, weights: Floats | None = None
) -> Floats:
    """Quantiles that are among the values, so that weights and infinite values do no harm."""
    return np.asarray(np.quantile(values, levels, method="inverted_cdf", weights=weights))


def bulk(values: Floats, weights: Floats | None = None, reach: float = 0) -> tuple[float, float]:
    """The range of the values, less outliers so far off that they would flatten the rest."""
    finite = np.isfinite(values)
    if not finite.any():
        return 0, 1
    values, weights = values[finite], None if weights is None else weights[finite]
    least, low, high, most = quantiles(values, [1e-7, 0.05, 0.95, 1 - 1e-7], weights)
    reach = reach or (1.5 if len(values) > _SMALL_SAMPLE else 4)
    margin = reach * (high - low) or np.inf
    inside = values[(values >= max(least, low - margin)) & (values <= min(most, high + margin))]
    return float(inside.min()), float(inside.max())


def draw_histogram(
    sheet: Sheet,
    axes: Axes,
    values: Floats,
    colour: str,
    weights: Floats | None = None,
    spikes: bool | None = None,
) -> bool:
    """Draw a density, or else the shares of a few distinct values, and tell if it was those."""
    if not np.isfinite(values).any():
        say_empty(axes)
        return False
    low, high = bulk(values, weights)
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights
    inside = (values >= low) & (values <= high)
    if weights is None and not inside.all():
        sheet.tally(BEYOND, int((~inside).sum()), "value")
    elif (lost := shares[~inside].sum()) > 1e-4:
        sheet.note(f"Outcomes beyond the axes have a probability of {lost:.2g}.")
    values, shares = values[inside], shares[inside]
    grain = (high - low) * 1e-9 or 1  # values that differ by rounding are one value
    _, first, which = np.unique(np.rint((values - low) / grain), True, True)
    distinct = values[first]
    if spikes is None:
        repeated = weights is not None or len(values) >= 3 * len(distinct) or low == high
        spikes = len(distinct) <= _MOST_SPIKES and repeated
    if spikes:
        thickness = np.clip(80 / len(distinct), 1.5, 8)
        axes.vlines(distinct, 0, np.bincount(which, shares), colour, lw=thickness, alpha=0.6)
        axes.margins(x=0.1)
        axes.locator_params("x", integer=bool((distinct % 1 == 0).all()))
    else:
        edges = _edges(distinct, len(values))
        heights = np.histogram(values, edges, weights=shares)[0] / np.diff(edges)
        # The outline shows even where the bars are thinner than a dot, on a shared axis.
        axes.stairs(heights, edges, fill=True, fc=colour, ec=colour, lw=0.8, alpha=0.55)
    axes.set_ylabel("Share" if spikes else "Density")
    axes.locator_params(nbins=5)
    sheet.rest_on_zero(axes)
    return spikes


def mark_value(sheet: Sheet, axes: Axes, value: float | None, label: str, pen: Pen) -> None:
    if value is not None and np.isfinite(value):
        axes.axvline(value, **pen.line)
        axes.update_datalim([(value, 0)])
        axes.autoscale_view()
        sheet.key(label, pen.key())


def mark_interval(sheet: Sheet, axes: Axes, lower: float, upper: float, label: str) -> None:
    """Shade an interval. An infinite limit reaches the edge of what is drawn so far."""
    if not np.isnan([lower, upper]).any():
        edges = np.where(np.isfinite([lower, upper]), [lower, upper], axes.get_xlim())
        axes.axvspan(*edges, color=MUTED, alpha=0.15, linewidth=0, zorder=0)
        sheet.key(label, Patch(color=MUTED, alpha=0.2))


def say_empty(axes: Axes, message: str = "no values") -> None:
    axes.text(0.5, 0.5, message, ha="center", va="center", color=MUTED, transform=axes.transAxes)


def _edges(distinct: Floats, count: int) -> Floats:
    """Bins that each hold equally many possible values, where those are evenly spaced."""
    low, high = distinct[0], distinct[-1]
    if len(distinct) == 1:
        return np.array([low - 0.5, low + 0.5])
    bins, gaps = int(np.clip(2.5 * count ** (1 / 3), 6, 70)), np.diff(distinct)
    step = gaps.min()
    if high - low < 5000 * step and np.allclose(gaps / step, np.rint(gaps / step), 0, 1e-3):
        width = step * max(1, round((high - low) / bins / step))
        return np.asarray(low - step / 2 + width * np.arange((high - low + step / 2) // width + 2))
    return np.linspace(low, high, bins + 1)
