"""A run's stored replicates, as many of them as a picture needs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.errors import InputError, unknown
from simstudy.render.plots.grid import METHOD, Grid, output_dimensions
from simstudy.render.plots.kinds import Subset
from simstudy.render.plots.look import current_look
from simstudy.render.plots.marks import FAILED
from simstudy.render.plots.performance import USUAL_PANELS, panel_columns
from simstudy.render.plots.sheet import Sheet
from simstudy.render.plots.style import Pen, pen_at
from simstudy.render.summary.failures import failed_units
from simstudy.render.summary.results import is_exact
from simstudy.render.tables.numbers import counted
from simstudy.store.cells import mark_dropped
from simstudy.store.folder import StoredRun

MOST_READ = 5_000_000  # replicates in one picture


@dataclass(frozen=True, eq=False)
class Draws:
    """One cell's replicates that have every field asked for. The weights sum to 1."""

    fields: dict[str, Floats]
    truth: Floats | None
    weights: Floats
    numbers: Ints
    exact: bool

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def fixed_truth(self) -> float | None:
        known = self.truth is not None and len(self) and np.ptp(self.truth) == 0
        return float(self.truth[0]) if known and self.truth is not None else None


@dataclass(frozen=True, eq=False)
class Stored:
    """The cells that have some fields, with each one's scenario and output."""

    subset: Subset
    grid: Grid
    scenario: Ints
    outputs: Sequence[tuple[str, str]]
    output: Ints
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, subset: Subset, suits: Callable[[str, str], bool], needs: str) -> Self:
        layout, reader, kept = subset.run.layout, subset.run.reader, subset.scenarios()
        outputs = [(m, t) for m in layout.methods for t in reader.targets(m) if suits(m, t)]
        own = [np.flatnonzero(kept & (reader.counts(method) > 0)) for method, _ in outputs]
        if not any(map(len, own)):
            raise InputError(f"no method here gives {needs}")
        scenario, output = np.concatenate(own), np.arange(len(own)).repeat(list(map(len, own)))
        others = output_dimensions(layout.methods, outputs, output)
        grid = subset.of(Grid.of(layout.scenarios, scenario, **others))
        return cls(subset, grid, scenario, outputs, output)

    @classmethod
    def having(cls, subset: Subset, *fields: str) -> Self:
        reader = subset.run.reader
        stores = "The run stores what its measures and `keep` name"
        needs = f"{' and '.join(fields)}. {stores}" if fields else "any result yet"
        return cls.of(subset, lambda *output: reader.fields(*output) >= {*fields}, needs)

    def thinned(self, names: Sequence[str], most: int, noun: str = "panels") -> Self:
        """At most so many combinations of levels, with a note on how to see the others."""
        grid, total = self.grid, self.grid.count(names)
        if total <= most:
            return self
        # Each scenario that is shown keeps all its methods, if there is room.
        factors = [name for name in names if name in grid.factors]
        room = most // grid.count([name for name in names if name not in factors])
        shown = (
            grid.thinned(factors, room) if room else grid.thinned(factors, 1).thinned(names, most)
        )
        note = f"{shown.count(names)} of {total:,} {noun}."
        hint = f"Pick others, as with {grid.narrowing(names)}."
        return replace(self, grid=shown, notes=(*self.notes, note, hint))

    def panels(
        self, title: str, names: Sequence[str], size: tuple[float, float] = (3.0, 2.3)
    ) -> tuple[Self, Sheet, list[Grid]]:
        """What is shown, and a named panel for each of its combinations of levels."""
        shown = self.thinned(names, USUAL_PANELS)
        panels, shared = shown.grid.groups(names), self.grid.constants()
        title += shared and f" ({shared})"
        sheet = Sheet(title, len(panels), panel_columns(shown.grid, names), size)
        for axes, panel in zip(sheet.axes, panels, strict=True):
            sheet.name(axes, panel.describe(names))
        sheet.note(*shown.notes, "Weighted by probability." if is_exact(self.subset.run) else "")
        if current_look().width and not is_exact(self.subset.run):  # for the caption
            sheet.note(f"{self.subset.run.replicates_in_words}.")
        return shown, sheet, panels

    def place(self, cell: Grid) -> tuple[str, str, Ints]:
        """A cell's method, target and scenario, as the reader takes them."""
        method, target = self.outputs[int(self.output[cell.rows[0]])]
        return method, target, self.scenario[cell.rows[:1]]

    def width(self, cell: Grid, sheet: Sheet, most: int | None = None) -> int:
        """How many of a cell's first replicates to read. All outcomes of an exact run count."""
        run, (method, _, scenario) = self.subset.run, self.place(cell)
        width = int(run.reader.counts(method)[scenario[0]])
        if not is_exact(run) and width > (limit := most or MOST_READ // len(self.grid)):
            width = limit
            sheet.note("" if most else f"The first {counted(limit, 'replicate')} of each.")
        present = run.reader.present(method, scenario, width)[0]
        return width if present.all() else int(present.argmin())

    def read(
        self, cell: Grid, fields: Collection[str], sheet: Sheet, most: int | None = None
    ) -> Draws:
        run, width = self.subset.run, self.width(cell, sheet, most)
        cells = run.reader.cells(*self.place(cell), fields, width)
        weights = np.ones(width) if cells.weights is None else cells.weights[0]
        known = ~np.isnan([cells.fields[name][0] for name in fields]).any(axis=0)
        if "lower" in fields and cells.truth is not None and not np.isnan(cells.truth).all():
            known &= ~np.isnan(cells.truth[0])  # such an interval neither covers nor misses
        if (dropped := mark_dropped(run.reader, self.place(cell)[2], width)) is not None:
            known &= ~dropped[0]
        kept = np.flatnonzero(known & (weights > 0))
        if failed := int((~known & (weights > 0)).sum()):
            sheet.tally(failed_tally(run), failed)
        truth = None if cells.truth is None else cells.truth[0, kept]
        return Draws(
            {name: cells.fields[name][0, kept] for name in fields},
            None if truth is None or np.isnan(truth).all() else truth,
            weights[kept] / weights[kept].sum(),
            kept,
            cells.weights is not None,
        )

    def require_sequence(self, kind: str) -> None:
        if is_exact(self.subset.run):
            raise InputError(
                f"an exact run has no sequence of replicates for --kind {kind}. "
                "Try --kind histogram or zip"
            )


def failed_tally(run: StoredRun, as_misses: bool = False) -> str:
    """The sentence that counts a picture's failed replicates."""
    if not (as_misses or run.layout.dropping):
        return FAILED
    return failed_units(run, as_misses).replace("{", "{{").replace("}", "}}") + ": {}."


def pen_of(cell: Grid) -> Pen:
    return pen_at(int(cell.codes(METHOD)[0]))


def chosen_field(subset: Subset, field: str | None) -> str:
    """The field that is named, or else the most telling one that the methods have."""
    stored, reader = Stored.having(subset), subset.run.reader
    outputs = [stored.outputs[place] for place in np.unique(stored.output[stored.grid.rows])]
    given = sorted({name for output in outputs for name in reader.fields(*output)})
    if not given:
        raise InputError("every replicate failed, so there is nothing to draw")
    if field is not None and field not in given:
        raise InputError(f"--field: {unknown('stored field', field, given)}")
    return field or next(n for n in ("estimate", "p_value", "statistic", *given) if n in given)
