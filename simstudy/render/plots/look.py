"""What the user asks of a picture besides its content: labels, size, title and place."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Real

from matplotlib.axes import Axes

from simstudy.core.errors import InputError
from simstudy.study.presentation import Labels

_LEAST_INCHES, _MOST_INCHES = 1, 30


@dataclass(frozen=True)
class Look:
    """A `width` in inches makes a figure for a paper. `axes` are the user's own to draw in."""

    labels: Labels = field(default_factory=Labels)
    title: str | None = None
    width: float | None = None
    height: float | None = None
    axes: Sequence[Axes] = ()

    def __post_init__(self) -> None:
        for option, inches in (("width", self.width), ("height", self.height)):
            if inches is not None and not (
                isinstance(inches, Real) and _LEAST_INCHES <= float(inches) <= _MOST_INCHES
            ):
                raise InputError(
                    f"--{option} is in inches, from {_LEAST_INCHES} to {_MOST_INCHES}, "
                    f"not {inches!r}"
                )
        if self.height and not self.width:
            raise InputError("--height needs --width")
        if self.axes and self.width:
            raise InputError("`ax` lies in a figure that has its size. Leave out the size")
        if not all(isinstance(axes, Axes) for axes in self.axes):
            raise InputError("`ax` must be Matplotlib axes, or a list of them")


#: Set by `styled` beside Matplotlib's own settings, and for as long.
LOOK: ContextVar[Look | None] = ContextVar("look", default=None)


def current_look() -> Look:
    return LOOK.get() or Look()
