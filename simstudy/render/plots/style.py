"""Colours, type and text."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from simstudy.render.tables.display import one_line

#: Okabe and Ito's colours less their yellow, which is faint on white, and one of Paul Tol's.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#000000")
INK, MUTED, FAINT = "#222222", "#666666", "#BBBBBB"
MOST_COLOURS = 24  # the palette with each of three dashes

_MARKERS = "os^Dv<>PXph"
_DASHES = ("-", "--", ":")
_UNBROKEN_EQUALS = "\xa0=\xa0"  # keeps a level on its factor's line
_SETTINGS: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": FAINT,
    "axes.formatter.limits": (-5, 7),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.dpi": 100,
    "font.size": 9,
    "grid.color": "#ECECEC",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "simstudy",  # else each save has other ids
    "xtick.color": FAINT,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.color": FAINT,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 8,
}


@contextmanager
def styled() -> Iterator[None]:
    """Our settings in place of the user's, for the length of the block."""
    with matplotlib.style.context(["default", _SETTINGS]), np.errstate(all="ignore"):
        yield


def text(words: object, width: int = 48, lines: int = 1) -> str:
    """Text fit for a label: bounded in size, and never read as mathematics."""
    plain = one_line(str(words))
    if lines == 1 and len(plain) > width:  # names that differ do so as often at the end
        plain = f"{plain[: width // 2]}…{plain[-((width - 1) // 2) :]}"
    bound = plain.replace(" = ", _UNBROKEN_EQUALS)
    wrapped = textwrap.wrap(bound, width, max_lines=lines, placeholder="…", break_on_hyphens=False)
    return "\n".join(wrapped).replace("\xa0", " ").replace("$", r"\$")


@dataclass(frozen=True)
class Pen:
    """How one series is drawn. Shape and dashes tell series apart where colour does not."""

    colour: str
    marker: str = "o"
    dashes: str = "-"

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": self.dashes}

    @property
    def dots(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker, "linestyle": "none"}

    def key(self) -> Artist:
        return Line2D([], [], marker=self.marker, **self.line)


NOMINAL = Pen(MUTED, "", "--")
TRUTH = Pen(INK, "", "--")
DATA = Pen("#4C6A85")  # no method has this colour


def pen_at(place: int) -> Pen:
    """The pen of a study's method, by its place among all of them, so that subsets agree."""
    turn, colour = divmod(place, len(PALETTE))
    return Pen(PALETTE[colour], _MARKERS[place % len(_MARKERS)], _DASHES[turn % len(_DASHES)])


def ordered_pens(count: int) -> Sequence[Pen]:
    """Pens from dark to light, for the levels of a factor."""
    shades = mpl.colormaps["viridis"](np.linspace(0, 0.85, count))
    return [Pen(to_hex(shade), pen_at(place).marker) for place, shade in enumerate(shades)]
