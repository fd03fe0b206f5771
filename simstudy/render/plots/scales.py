"""Where levels and values go on an axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from simstudy.core.arrays import Floats
from simstudy.core.mathematics import plain_text
from simstudy.render.plots.grid import MOST_NAMED_CASES, Grid
from simstudy.render.plots.look import current_look
from simstudy.render.plots.style import text

Side = Literal["x", "y"]
_MOST_NAMED_NUMBERS = 8


@dataclass(frozen=True, eq=False)
class LevelAxis:
    """A dimension along the x axis. `places` has an entry for each of its levels."""

    name: str
    places: Floats
    ticks: Floats
    labels: Sequence[str]
    numeric: bool
    log: bool

    @classmethod
    def of(cls, grid: Grid, name: str) -> Self:
        dimension, present = grid[name], grid.present(name)
        if (numbers := dimension.numbers) is not None:
            used = numbers[present]
            labels = grid.shown(name) if len(used) <= _MOST_NAMED_NUMBERS else []
            return cls(name, numbers, used, labels, True, _is_geometric(used))
        places = np.zeros(len(dimension.levels))
        places[present] = np.arange(len(present))
        return cls(name, places, places[present], grid.shown(name), False, False)

    @classmethod
    def of_cases(cls, grid: Grid, name: str, along: Sequence[str]) -> Self:
        """Evenly spaced places, each named by the levels of all the factors that move together."""
        if not along or len(grid.present(name)) > MOST_NAMED_CASES:
            return cls.of(grid, name)
        places = np.zeros(len(grid[name].levels))
        places[grid.present(name)] = ticks = np.arange(len(grid.present(name)), dtype=np.float64)
        return cls(name, places, ticks, grid.cases(name, along)[1], False, False)

    def at(self, cells: Grid) -> Floats:
        return self.places[cells.codes(self.name)]

    def mark(self, axes: Axes) -> None:
        if not self.numeric:
            name_ticks(axes.xaxis, self.labels)
            axes.set_xlim(-0.5, len(self.labels) - 0.5)
            axes.grid(False, axis="x")
            return
        if self.log:
            log_scale(axes, "x", self.ticks)
        shown = np.log(self.ticks) if self.log else self.ticks
        longest = max(map(len, map(plain_text, self.labels)), default=0)
        if longest and (np.diff(shown) >= np.ptp(shown) * 0.03 * longest).all():
            axes.set_xticks(self.ticks, list(map(text, self.labels)))


def name_ticks(axis: Axis, labels: Sequence[str], most: int = 12) -> None:
    """Name the places 0, 1, ..., or an even choice of them, slanted where they would touch."""
    shown = range(0, len(labels), -(-len(labels) // most))
    letters, lines = (14, 4) if current_look().width else (24, 1)
    names = [text(labels[place], letters, lines) for place in shown]
    axis.set_ticks(shown, names)
    longest = max(min(len(plain_text(labels[place])), letters) for place in shown)
    if axis is axis.axes.xaxis and len(names) * (longest + 1) > 36:
        for label in axis.get_ticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")


def log_scale(axes: Axes, side: Side, values: Floats) -> None:
    """A log axis with plain numbers on it."""
    getattr(axes, f"set_{side}scale")("log")
    axis, positive = getattr(axes, f"{side}axis"), values[np.isfinite(values) & (values > 0)]
    ends = np.array([positive.min(), positive.max()] if len(positive) else [1, 10])
    axes.update_datalim(np.c_[ends, ends], side == "x", side == "y")  # an empty one cannot be drawn
    axes.autoscale(axis=side)
    decades = np.ptp(np.log10(ends))
    steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.7 else (1, 1.5, 2, 3, 4, 5, 6, 8)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def spans_decades(values: Floats) -> bool:
    finite = values[np.isfinite(values)]
    return bool(len(finite) and finite.min() > 0 and finite.max() > 50 * finite.min())


def dodges(count: int, width: float = 0.7) -> Floats:
    """Offsets that set marks side by side around one place."""
    return (np.arange(count) - (count - 1) / 2) * width / count


def _is_geometric(levels: Floats) -> bool:
    """Whether the levels are spaced more evenly on a log scale."""
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < 8 * levels[0]:
        return False
    linear, log = (np.diff(v).max() / np.ptp(v) for v in (levels, np.log(levels)))
    return bool(log < linear)
