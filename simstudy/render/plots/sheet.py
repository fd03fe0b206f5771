"""A figure of panels, with one title, one legend and notes."""

import io
import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from itertools import pairwise
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator

from simstudy.core.errors import InputError, unknown
from simstudy.core.mathematics import plain_text
from simstudy.render.destination import write_to
from simstudy.render.plots.fitting import fit_text, legend_below, wrap
from simstudy.render.plots.look import current_look
from simstudy.render.plots.scales import Side
from simstudy.render.plots.style import MUTED, styled, text, titled
from simstudy.render.tables.numbers import counted

Arguments = ParamSpec("Arguments")

#: Each format, with the metadata to leave out so that a picture is saved as the same bytes.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_DOTS_PER_INCH, _DOTS_IN_PRINT = 150, 300
_LEAST_WIDTH = 5.6  # inches, of all panels together
_LETTERS_PER_INCH = 13
_LETTERS_IN_PRINT = 17  # per inch, of the smallest type
_AXIS_ROOM, _LEAST_PANEL = 0.5, 1.3  # inches in print: for an axis's text, and across a panel
_HINT = re.compile(r"(?<!\S)--[a-z]")
_SAVING: dict[Any, Any] = {
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "ps.fonttype": 42,
    "svg.hashsalt": "simstudy",  # else each save has other ids
    "text.usetex": False,
}


class Picture(Figure):
    """A Matplotlib figure that shows in a notebook without pyplot.

    One for a paper has no notes on it. Its `subject` and `notes` are for a caption.
    """

    subject = ""
    notes = ""
    for_print = False

    @property
    def caption(self) -> str:
        return plain_text(f"{self.subject}. {self.notes}").strip()

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with mpl.rc_context(_SAVING), np.errstate(all="ignore"):
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        return picture_bytes(self, "png", 150 if self.for_print else 100)


class Sheet:
    """Panels that are filled row by row.

    `size` is that of one panel on a screen, in inches, and `heights` are the rows' proportions.
    """

    def __init__(
        self,
        title: str,
        panels: int = 1,
        columns: int | None = None,
        size: tuple[float, float] = (3.0, 2.3),
        heights: Sequence[float] | None = None,
    ) -> None:
        self._look = look = current_look()
        self.columns = _narrowed(columns or columns_for(panels), panels)
        self._rows = rows = math.ceil(panels / self.columns)
        self._title = title
        self._width = look.width or max(_LEAST_WIDTH, size[0] * self.columns)
        self._height = size[1] * rows + 0.7 * (rows == 1)
        if look.width:
            natural = min(
                (look.width - _AXIS_ROOM) / self.columns * size[1] / size[0], 1.2 * size[1]
            )
            on_a_page = min(1.3 * look.width, 7.5) / rows
            self._height = rows * max(min(natural, on_a_page), 0.6 * size[1]) + 0.35
        self.figure: Figure
        if look.axes:
            self.axes = _users_axes(look.axes, panels)
            self.figure = self.axes[0].figure.figure
            place = self.axes[0].get_subplotspec()
            self.columns = min(panels, place.get_geometry()[1]) if place else 1
        else:
            self.figure = Picture(layout="constrained")
            places = self.figure.add_gridspec(rows, self.columns, height_ratios=heights)
            self.axes = [self.figure.add_subplot(places[place]) for place in range(panels)]
        self._size = size
        self._keys: dict[str, Artist] = {}
        self._notes: dict[str, None] = {}
        self._tallies: Counter[tuple[str, str]] = Counter()
        self._grounded: list[Axes] = []
        self._margin = 0.0
        self.legend_title = ""

    @property
    def letters(self) -> int:
        """About how many small letters fit across all panels."""
        return int((self._width - _AXIS_ROOM) * _LETTERS_IN_PRINT)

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

    def name_rows(self, names: Sequence[str], letters: int = 44, lines: int = 2) -> None:
        """Name the places 0, 1, ... down the left edge."""
        if self._look.width:
            letters, lines = int(0.42 * self.letters), 4
        labels = [text(name, letters, lines) for name in names]
        if self._look.width:
            tallest = max(label.count("\n") + 1 for label in labels)
            needed = max(0.85 * self._size[1], 0.6 + len(labels) * (0.12 * tallest + 0.06))
            self._height = self._rows * needed
        self._margin = _longest_line(labels) / _LETTERS_PER_INCH * 0.8
        for place, axes in enumerate(self.axes):
            own = labels if place % self.columns == 0 else []
            axes.set_yticks(range(len(own)), own)
            axes.set_ylim(len(labels) - 0.5, -0.5)
            axes.grid(False, axis="y")
            for row in range(1, len(labels), 2):
                axes.axhspan(row - 0.5, row + 0.5, color=MUTED, alpha=0.07, linewidth=0, zorder=0)

    def name(self, axes: Axes, title: str) -> None:
        letters = int(self._width / self.columns * _LETTERS_PER_INCH * 0.85)
        if title:
            axes.set_title(text(title, 200 if self._look.width else letters, 3))

    def label(self, x: str | None = None, y: str | None = None) -> None:
        """Name the axes along the bottom and the left edge."""
        for place, axes in enumerate(self.axes):
            if x and place + self.columns >= len(self.axes):
                axes.set_xlabel(text(titled(x), 36, 3))
            if y and place % self.columns == 0:
                axes.set_ylabel(text(titled(y), 30, 3))

    def share(self, axis: Side, groups: Sequence[Hashable] | None = None) -> None:
        """Give one range to the panels of each group, or to all."""
        leaders: dict[Hashable, Axes] = {}
        for axes, group in zip(self.axes, groups or [0] * len(self.axes), strict=True):
            leader = leaders.setdefault(group, axes)
            if leader not in getattr(axes, f"get_shared_{axis}_axes")().get_siblings(axes):
                getattr(axes, f"share{axis}")(leader)
                leader.autoscale(axis=axis)

    def finish(self) -> Figure:
        for (sentence, noun), count in (+self._tallies).items():
            self.note(sentence.format(counted(count, noun)))
        for axes in self._grounded:
            axes.set_ylim(bottom=0)
        labels = [text(label, 28, 3) for label in self._keys]
        heading = text(self.legend_title, 40, 2)
        title = self._look.title and self._look.labels.within(self._look.title)
        if isinstance(self.figure, Picture) and not self._look.axes:
            self.figure.subject, self.figure.for_print = self._title, bool(self._look.width)
            self.figure.notes = " ".join(note for note in self._notes if not _HINT.search(note))
        if self._look.axes:
            self._finish_in_axes(labels, heading, title)
        elif self._look.width:
            self._finish_for_print(labels, heading, title)
        else:
            self._finish_for_screen(labels, heading, self._title if title is None else title)
        return self.figure

    def _finish_in_axes(self, labels: list[str], heading: str, title: str | None) -> None:
        if labels:
            self.axes[0].legend(list(self._keys.values()), labels, title=heading or None)
        if title and len(self.axes) == 1:
            self.axes[0].set_title(text(title, 80, 3))
        elif title:
            self.axes[0].figure.suptitle(text(title, 80, 3))

    def _finish_for_print(self, labels: list[str], heading: str, title: str | None) -> None:
        figure, height = self.figure, self._height
        figure.set_size_inches(self._width, height)
        if title:
            heading_text = figure.suptitle(text(title, 300), fontsize="large")
            wrap(heading_text, 0.97 * figure.bbox.width)
            height += heading_text.get_window_extent().height / figure.dpi
        if labels:
            height += legend_below(figure, list(self._keys.values()), labels, heading)
        figure.set_size_inches(self._width, self._look.height or round(height, 2))
        for left, axes in pairwise(self.axes):
            if self.axes.index(axes) % self.columns and axes.get_shared_y_axes().joined(left, axes):
                axes.tick_params(labelleft=False)
        for axes in self.axes:  # a small panel would get as few as two numbers
            if type(locator := axes.yaxis.get_major_locator()) is AutoLocator:
                locator.set_params(min_n_ticks=3)
        fit_text(figure, self.axes, may_grow=not self._look.height)

    def _finish_for_screen(self, labels: list[str], heading: str, title: str) -> None:
        longest = _longest_line(labels)
        width = self._width + self._margin + (0.6 + longest / _LETTERS_PER_INCH if labels else 0)
        letters = int(width * _LETTERS_PER_INCH)
        title = text(title, int(letters * 0.85), 3)
        notes = text(" ".join(self._notes), int(letters * 1.2), 6)
        if title:
            self.figure.suptitle(title, x=0.01, ha="left", fontsize="large")
        if notes:
            self.figure.supxlabel(notes, x=0.01, ha="left", fontsize=8, color=MUTED)
        if labels:
            handles = list(self._keys.values())
            self.figure.legend(handles, labels, loc="outside right center", title=heading or None)
        height = max(self._height, 0.2 * len(labels) + 0.6)
        height += 0.5 + 0.16 * (title + notes).count("\n")
        scale = mpl.rcParams["font.size"] / 9  # the sizes above are for type of 9 points
        self.figure.set_size_inches(width * scale, height * scale)


def most_columns() -> int:
    """How many panels fit side by side."""
    width = current_look().width
    return 6 if width is None else max(1, int((width - _AXIS_ROOM) / _LEAST_PANEL))


def _narrowed(columns: int, panels: int) -> int:
    """Columns that fit, and that if possible keep the panels of a row together."""
    most = min(columns, most_columns())
    even = max(count for count in range(1, most + 1) if columns % count == 0)
    return even if even > 1 or panels <= 3 else most


def _users_axes(given: Sequence[Axes], panels: int) -> list[Axes]:
    if len(given) != panels:
        raise InputError(
            f"this picture has {counted(panels, 'panel')}, and `ax` has {len(given)}. Give a list "
            "of as many axes, or narrow the picture with --measure and --where"
        )
    return list(given)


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


def picture_bytes(figure: Figure, form: str = "png", dpi: int | None = None) -> bytes:
    """A figure as the content of a PNG, SVG or PDF file."""
    buffer = io.BytesIO()
    dpi = dpi or (_DOTS_IN_PRINT if getattr(figure, "for_print", False) else _DOTS_PER_INCH)
    with mpl.rc_context({"savefig.bbox": "standard"}):  # "tight" would change the width
        figure.savefig(buffer, format=form, dpi=dpi, metadata=FORMATS[form])
    return buffer.getvalue()


def format_of(path: Path) -> str:
    if (form := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"{path}: {unknown('picture format', form, FORMATS)}")
    return form


def save(figure: Figure, path: Path) -> None:
    """Write a figure in the format that the file's ending names."""
    write_to(path, picture_bytes(figure, format_of(path)))
