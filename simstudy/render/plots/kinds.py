"""The kinds of picture, and the decorator that defines one."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure

from simstudy.core.arrays import Bools
from simstudy.core.errors import InputError
from simstudy.render.plots.grid import METHOD, TARGET, Grid
from simstudy.render.plots.look import current_look
from simstudy.render.plots.sheet import Sheet
from simstudy.render.summary.results import kept_scenarios
from simstudy.store.folder import StoredRun

Drawing = TypeVar("Drawing", bound=Callable[..., Sheet])


@dataclass(frozen=True)
class Subset:
    """The part of a run to draw."""

    run: StoredRun
    where: str | None = None
    methods: Sequence[str] = ()
    targets: Sequence[str] = ()

    def scenarios(self) -> Bools:
        every = self.run.layout.scenarios
        if self.where is None:
            return np.ones(len(every), bool)
        return kept_scenarios(every, self.where)

    def of(self, grid: Grid) -> Grid:
        return grid.only(METHOD, self.methods).only(TARGET, self.targets)


@dataclass(frozen=True)
class PlotKind:
    """A function of a `Subset`, whose keyword parameters are the options that it takes."""

    name: str
    draw: Callable[..., Sheet]

    @property
    def options(self) -> list[str]:
        return list(inspect.signature(self.draw).parameters)[1:]

    def figure(self, subset: Subset, **options: object) -> Figure:
        for option in options:
            if option not in self.options:
                taken = ", ".join(f"--{name}" for name in ["where", *self.options])
                raise InputError(f"--kind {self.name} has no use for --{option}. It takes {taken}")
        sheet = self.draw(subset, **options)
        if not subset.run.complete:
            sheet.note("This run is partial.")
        figure = sheet.finish()
        if not current_look().axes:
            figure.set_label(self.name)
        return figure


KINDS: dict[str, PlotKind] = {}


def kind(draw: Drawing) -> Drawing:
    """Make a function a kind of picture, under its own name."""
    name = draw.__name__.rstrip("_").replace("_", "-")
    KINDS[name] = PlotKind(name, draw)
    return draw
