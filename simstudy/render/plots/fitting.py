"""Making the text of a figure fit a fixed size, by measuring it."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox

from simstudy.core.errors import InputError

OPTIONAL = "optional"  # the label of texts that a panel can do without
_WORD = re.compile(r"(?: = |\\\$|\$[^$]*\$|\S)+")
_NUMBER = re.compile("[-+\N{MINUS SIGN}]?[\\d.,]+(e[-+]?\\d+)?")
_LEAST_PANEL, _OVERHANG, _GAP = 0.4, 0.1, 0.03  # inches
_ROUNDS = 4
_GROWTH = (1, 1.25, 1.5)


def fit_text(figure: Figure, panels: Sequence[Axes], may_grow: bool) -> None:
    """Wrap, slant or thin out whatever would collide. Each change moves the panels a little."""
    for _ in range(_ROUNDS):
        _lay_out(figure, panels, may_grow)
        changes = [change for axes in figure.axes for change in _fit_panel(axes, figure.dpi)]
        if not any(changes):
            break
    optional = [[t for t in axes.texts if t.get_label() == OPTIONAL] for axes in panels]
    if any(_touch([t.get_window_extent() for t in own], _GAP * figure.dpi) for own in optional):
        for own in optional:
            for text in own:
                text.remove()


def legend_below(figure: Figure, handles: Sequence[Artist], labels: list[str], title: str) -> float:
    """Add a legend in as few rows as the width allows, and give its height in inches."""
    for rows in range(1, len(labels) + 1):
        legend = figure.legend(
            handles,
            labels,
            loc="outside lower center",
            ncols=math.ceil(len(labels) / rows),
            title=title or None,
            columnspacing=1.2,
            handletextpad=0.5,
            borderaxespad=0.1,
        )
        box = legend.get_window_extent()
        if box.width <= figure.bbox.width - 2 * _GAP * figure.dpi or rows == len(labels):
            break
        legend.remove()
    return float(box.height / figure.dpi)


def wrap(text: Text, room: float, upright: bool = False) -> bool:
    """Break a text into lines of at most `room` dots, and tell whether it changed."""

    def length(words: str) -> float:
        text.set_text(words)
        box = text.get_window_extent()
        return box.height if upright else box.width

    if not (before := text.get_text()) or length(before) <= room:
        return False
    words = _WORD.findall(before.replace("\n", " "))
    words = [part for w in words for part in (re.split("(?<= =) ", w) if length(w) > room else [w])]
    lines = words[:1]
    for word in words[1:]:
        if length(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    text.set_text("\n".join(lines))
    return text.get_text() != before


def _lay_out(figure: Figure, panels: Sequence[Axes], may_grow: bool) -> None:
    """Place the panels, in a taller figure if it may grow and the text leaves them too little."""
    width, height = figure.get_size_inches()
    for factor in _GROWTH if may_grow else (1,):
        figure.set_size_inches(width, factor * height)
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "constrained_layout not applied")
            figure.draw_without_rendering()
        least = min(min(axes.bbox.size) for axes in panels if axes.axison) / figure.dpi
        collapsed = any("constrained_layout" in str(w.message) for w in caught)
        if least >= _LEAST_PANEL and not collapsed:
            return
    raise InputError(
        f"this picture cannot be read at {width:.3g} by {height:.3g} inches. Give it more "
        "--width or --height, fewer panels with --where or shorter labels"
    )


def _fit_panel(axes: Axes, dpi: float) -> Iterator[bool]:
    across, up = (side + _OVERHANG * dpi for side in axes.bbox.size)
    yield wrap(axes.title, across)
    if axes.axison:
        yield wrap(axes.xaxis.label, across)
        yield wrap(axes.yaxis.label, up + _OVERHANG * dpi, upright=True)
        yield _part_ticks(axes.xaxis, _GAP * dpi)
        yield _part_ticks(axes.yaxis, 0)


def _part_ticks(axis: Axis, gap: float) -> bool:
    """Slant names that touch, and leave out some of the numbers that do."""
    low, high = sorted(axis.get_view_interval())
    places = axis.get_majorticklocs()
    ticks = zip(places, axis.get_major_ticks(len(places)), strict=True)
    shown = {
        at: tick.label1 for at, tick in ticks if low <= at <= high and tick.label1.get_visible()
    }
    boxes = {at: label.get_window_extent() for at, label in shown.items() if label.get_text()}
    if not _touch(list(boxes.values()), gap):
        return False
    if all(_NUMBER.fullmatch(shown[at].get_text()) for at in boxes):
        kept = list(boxes)[:1]
        for at in list(boxes)[1:]:
            if not _touch([boxes[kept[-1]], boxes[at]], gap):
                kept.append(at)
        axis.set_major_locator(FixedLocator(kept))
        return True
    first, *_ = shown.values()
    step = min(abs(b.x1 - a.x1) for a, b in pairwise(boxes.values()))
    angle = 40 if step > 2 * float(first.get_fontsize()) * axis.axes.figure.dpi / 72 else 90
    if axis is not axis.axes.xaxis or first.get_rotation() >= angle:
        return False
    for label in shown.values():
        label.set(rotation=angle, ha="right", rotation_mode="anchor")
        label.set_verticalalignment("center" if angle == 90 else "top")
    return True


def _touch(boxes: Sequence[Bbox], gap: float) -> bool:
    return any(a.padded(gap).overlaps(b) for a, b in pairwise(boxes))
