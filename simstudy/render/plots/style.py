"""Colours, type and text."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from simstudy.core.mathematics import MathText, converted
from simstudy.render.plots.look import LOOK, Look, current_look
from simstudy.render.tables.display import one_line

#: Okabe and Ito's colours less their yellow, which is faint on white, and one of Paul Tol's.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#000000")
INK, MUTED, FAINT = "#222222", "#666666", "#BBBBBB"
MOST_COLOURS = 24  # series that a legend can still tell apart

_MARKERS = "os^Dv<>PXph"
_DASHES: tuple[Any, ...] = (
    "-",
    (0, (5, 1.3)),
    (0, (1, 1.1)),
    (0, (4, 1.1, 1, 1.1)),
    (0, (4, 1.1, 1, 1.1, 1, 1.1)),
    (0, (2.2, 2.2)),
    (0, (9, 2.5)),
)
_UNBROKEN_EQUALS = "\xa0=\xa0"  # keeps a level on its factor's line
_STAND_INS = 0xF0000  # private characters, which hold a formula's place while text is wrapped
#: Ours go as a whole if the user's style has any, for it may want what is Matplotlib's default.
_FRAME: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#ECECEC",
    "xtick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.color": FAINT,
    "ytick.labelcolor": INK,
}
_SETTINGS: dict[str, Any] = {
    "axes.formatter.limits": (-5, 7),
    "axes.formatter.useoffset": False,
    "axes.titlesize": "medium",
    "font.size": 9,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}
_IN_PRINT: dict[str, Any] = {
    "axes.linewidth": 0.6,
    "axes.titlepad": 4,
    "font.size": 8,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markeredgewidth": 0.8,
    "lines.markersize": 4,
    "xtick.labelsize": 7,
    "xtick.major.size": 2.5,
    "ytick.labelsize": 7,
    "ytick.major.size": 2.5,
}
_FRAME_IN_PRINT = dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], MUTED)
_AS_TEXT: dict[Any, Any] = {"text.usetex": False, "text.parse_math": True}


@contextmanager
def styled(look: Look | None = None) -> Iterator[None]:
    """For the length of the block, our settings where the user's style has none of its own."""
    look, own = look or current_look(), {key for key in mpl.rcParams if _is_users(key)}
    frame = _FRAME | _FRAME_IN_PRINT if look.width else _FRAME
    ours = _SETTINGS | _IN_PRINT if look.width else _SETTINGS
    if own.isdisjoint(["axes.facecolor", *_FRAME]):
        ours = ours | frame
    if "font.size" in own:
        ours = ours | dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], "small")
    settings: dict[Any, Any] = {} if look.axes else {key: ours[key] for key in ours.keys() - own}
    outer = LOOK.set(look)
    try:
        with mpl.rc_context(settings | _AS_TEXT), np.errstate(all="ignore"):
            yield
    finally:
        LOOK.reset(outer)


def _is_users(key: Any) -> bool:
    # Reading the backend would load pyplot.
    return key != "backend" and bool(mpl.rcParams[key] != mpl.rcParamsDefault[key])


def titled(factor: str) -> str:
    """What readers see for a factor."""
    return current_look().labels.of("factors", factor)


def text(words: object, width: int = 48, lines: int = 1) -> str:
    """Text fit for a label: bounded in size, with no mathematics but that of the study's labels."""
    formulas: dict[str, str] = {}

    def stand_in(formula: MathText) -> str:
        formulas[sign := chr(_STAND_INS + len(formulas))] = f"${formula.tex}$"
        return sign * min(len(formula.plain), 8)

    plain = converted(one_line(str(words)), str, stand_in)
    if lines == 1 and len(plain) > width:  # names that differ do so as often at the end
        plain = f"{plain[: width // 2]}…{plain[-((width - 1) // 2) :]}"
    bound = plain.replace(" = ", _UNBROKEN_EQUALS)
    wrapped = textwrap.wrap(bound, width, max_lines=lines, placeholder="…", break_on_hyphens=False)
    shown = "\n".join(wrapped).replace("\xa0", " ").replace("$", r"\$")
    for sign, formula in formulas.items():
        shown = shown.replace(sign, formula, 1).replace(sign, "")
    return shown


@dataclass(frozen=True)
class Pen:
    """How one series is drawn. Shape and dashes tell series apart where colour does not."""

    colour: str
    marker: str = "o"
    dashes: Any = "-"

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": self.dashes}

    @property
    def dots(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker, "linestyle": "none"}

    @property
    def rings(self) -> dict[str, Any]:
        """Open markers, through which another series at the same place is still seen."""
        return self.dots | {"markerfacecolor": "none"}

    def key(self) -> Artist:
        return Line2D([], [], **self.rings | self.line)


NOMINAL = Pen(MUTED, "", "--")
TRUTH = Pen(INK, "", "--")
DATA = Pen("#4C6A85")  # no method has this colour


def pen_at(place: int) -> Pen:
    """The pen of a study's method, by its place among all of them, so that subsets agree."""
    own = mpl.rcParams["axes.prop_cycle"].by_key() if _is_users("axes.prop_cycle") else {}
    colours = [to_hex(colour) for colour in own.get("color", PALETTE)]
    return Pen(*(choices[place % len(choices)] for choices in (colours, _MARKERS, _DASHES)))


def ordered_pens(count: int) -> Sequence[Pen]:
    """Pens from dark to light, for the levels of a factor."""
    shades = mpl.colormaps["viridis"](np.linspace(0, 0.85, count))
    return [replace(pen_at(place), colour=to_hex(shade)) for place, shade in enumerate(shades)]
