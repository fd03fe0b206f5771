"""A figure of panels, with one title, one legend and notes."""

import io
import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.core.errors import InputError, unknown
from simstudy.render.destination import write_to
from simstudy.render.plots.scales import Side
from simstudy.render.plots.style import MUTED, styled, text
from simstudy.render.tables.numbers import counted

Arguments = ParamSpec("Arguments")

#: Each format, with the metadata to leave out so that a picture is saved as the same bytes.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_DOTS_PER_INCH = 150
_LEAST_WIDTH = 5.6  # inches, of all panels together
_LETTERS_PER_INCH = 13


class Picture(Figure):
    """A Matplotlib figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return picture_bytes(self, "png", 100)


class Sheet:
    """Panels that are filled row by row. `size` is that of one panel, in inches."""

    def __init__(
        self,
        title: str,
        panels: int = 1,
        columns: int | None = None,
        size: tuple[float, float] = (3.0, 2.3),
    ) -> None:
        self.columns = columns or columns_for(panels)
        rows = math.ceil(panels / self.columns)
        self._title = title
        self._width = max(_LEAST_WIDTH, size[0] * self.columns)
        self._height = size[1] * rows + 0.7 * (rows == 1)
        self.figure = Picture(layout="constrained")
        places = self.figure.add_gridspec(rows, self.columns)
        self.axes = [self.figure.add_subplot(places[place]) for place in range(panels)]
        self._keys: dict[str, Artist] = {}
        self._notes: dict[str, None] = {}
        self._tallies: Counter[tuple[str, str]] = Counter()
        self._grounded: list[Axes] = []
        self._margin = 0.0
        self.legend_title = ""

    def key(self, label: str, handle: Artist) -> None:
        """Add an entry to the legend, unless it is there."""
        self._keys.setdefault(label, handle)

    def note(self, *sentences: str) -> None:
        self._notes |= dict.fromkeys(filter(None, sentences))

    def tally(self, sentence: str, count: int, noun: str = "replicate") -> None:
        """Add to a count over all panels, which a note gives unless it stays 0."""
        self._tallies[sentence, noun] += count

    def rest_on_zero(self, axes: Axes) -> None:
        """Start the y axis at 0, once all that decides its top is drawn."""
        self._grounded.append(axes)

    def name_rows(self, labels: Sequence[str]) -> None:
        """Name the places 0, 1, ... down the left edge. The labels have been through `text`."""
        self._margin = _longest_line(labels) / _LETTERS_PER_INCH * 0.8
        for place, axes in enumerate(self.axes):
            first = place % self.columns == 0
            axes.set_yticks(range(len(labels) * first), labels if first else [])
            axes.set_ylim(len(labels) - 0.5, -0.5)
            axes.grid(False, axis="y")
            for row in range(1, len(labels), 2):
                axes.axhspan(row - 0.5, row + 0.5, color="#F5F5F5", linewidth=0, zorder=0)

    def name(self, axes: Axes, title: str) -> None:
        letters = int(self._width / self.columns * _LETTERS_PER_INCH * 0.85)
        axes.set_title(text(title, letters, 3))

    def label(self, x: str | None = None, y: str | None = None) -> None:
        """Name the axes along the bottom and the left edge."""
        for place, axes in enumerate(self.axes):
            if x and place + self.columns >= len(self.axes):
                axes.set_xlabel(text(x, 36, 2))
            if y and place % self.columns == 0:
                axes.set_ylabel(text(y, 30, 2))

    def share(self, axis: Side, groups: Sequence[Hashable] | None = None) -> None:
        """Give one range to the panels of each group, or to all."""
        leaders: dict[Hashable, Axes] = {}
        for axes, group in zip(self.axes, groups or [0] * len(self.axes), strict=True):
            if (leader := leaders.setdefault(group, axes)) is not axes:
                getattr(axes, f"share{axis}")(leader)
                leader.autoscale(axis=axis)

    def finish(self) -> Figure:
        for (sentence, noun), count in (+self._tallies).items():
            self.note(sentence.format(counted(count, noun)))
        for axes in self._grounded:
            axes.set_ylim(bottom=0)
        labels = [text(label, 28, 2) for label in self._keys]
        longest = _longest_line(labels)
        width = self._width + self._margin + (0.6 + longest / _LETTERS_PER_INCH if labels else 0)
        letters = int(width * _LETTERS_PER_INCH)
        title = text(self._title, int(letters * 0.85), 3)
        notes = text(" ".join(self._notes), int(letters * 1.2), 6)
        self.figure.suptitle(title, x=0.01, ha="left", fontsize=11)
        if notes:
            self.figure.supxlabel(notes, x=0.01, ha="left", fontsize=8, color=MUTED)
        if labels:
            handles, heading = list(self._keys.values()), text(self.legend_title, 24, 2)
            self.figure.legend(handles, labels, loc="outside right center", title=heading or None)
        height = max(self._height, 0.2 * len(labels) + 0.6)
        self.figure.set_size_inches(width, height + 0.5 + 0.16 * (title + notes).count("\n"))
        return self.figure


def finished(draw: Callable[Arguments, Sheet]) -> Callable[Arguments, Figure]:
    """Make a function that fills a sheet give a figure in our style."""

    @wraps(draw)
    def figure(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        with styled():
            return draw(*arguments, **keywords).finish()

    return figure


def _longest_line(labels: Sequence[str]) -> int:
    return max((len(line) for label in labels for line in label.split("\n")), default=0)


def columns_for(panels: int) -> int:
    return {4: 2, 7: 4, 8: 4}.get(panels, min(panels, 3) if panels < 10 else 4 + (panels > 24) * 2)


def picture_bytes(figure: Figure, form: str = "png", dpi: int = _DOTS_PER_INCH) -> bytes:
    """A figure as the content of a PNG, SVG or PDF file."""
    buffer = io.BytesIO()
    with styled():
        figure.savefig(buffer, format=form, dpi=dpi, metadata=FORMATS[form])
    return buffer.getvalue()


def format_of(path: Path) -> str:
    if (form := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"{path}: {unknown('picture format', form, FORMATS)}")
    return form


def save(figure: Figure, path: Path) -> None:
    """Write a figure in the format that the file's ending names."""
    write_to(path, picture_bytes(figure, format_of(path)))
