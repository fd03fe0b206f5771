"""Cells by their factors, method, target and measure: what a picture spreads over its parts."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, unknown
from simstudy.core.shell import quoted
from simstudy.core.values import row_groups
from simstudy.render.plots.look import current_look
from simstudy.render.plots.style import titled
from simstudy.render.thinning import spaced
from simstudy.store.arrow import level_label
from simstudy.study.model import Factor, Level, Scenarios

METHOD, TARGET, MEASURE = "method", "target", "measure"
MOST_NAMED_CASES = 12


@dataclass(frozen=True, eq=False)
class Dimension:
    """Levels in the order of drawing, and each cell's place among them."""

    levels: Sequence[Level]
    codes: Ints

    @classmethod
    def of(cls, levels: Sequence[Level], codes: Ints) -> Self:
        """Numbers are put in rising order. Other levels keep that of the study."""
        if not _are_numbers(levels):
            return cls(levels, codes)
        order = np.argsort(np.array(levels, np.float64))
        return cls([levels[place] for place in order], np.argsort(order)[codes])

    @property
    def ordered(self) -> bool:
        return _are_numbers(self.levels)

    @property
    def numbers(self) -> Floats | None:
        """The levels as places on an axis, unless one is infinite or no number."""
        values = np.array(self.levels, np.float64) if self.ordered else np.array([math.nan])
        return values if np.isfinite(values).all() else None

    def label(self, code: int) -> str:
        level = self.levels[code]
        return f"{level:.6g}" if isinstance(level, float) else level_label(level)


@dataclass(frozen=True, eq=False)
class Grid:
    """Some cells. `rows` are their positions in every array that describes all cells."""

    dimensions: Mapping[str, Dimension]
    rows: Ints

    @classmethod
    def of(cls, scenarios: Scenarios, scenario: Ints, **others: Dimension) -> Self:
        factors = {
            factor.name: Dimension.of(factor.levels, scenarios.codes[scenario, place])
            for place, factor in enumerate(scenarios.factors)
        }
        return cls(factors | others, np.arange(len(scenario)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Dimension:
        return self.dimensions[name]

    @property
    def factors(self) -> list[str]:
        """The study's factors that vary among these cells."""
        return self.varying([METHOD, TARGET, MEASURE])

    def varying(self, besides: Collection[str | None] = ()) -> list[str]:
        return [n for n in self.dimensions if n not in besides and np.ptp(self.codes(n))]

    def codes(self, name: str) -> Ints:
        return self[name].codes[self.rows]

    def present(self, name: str) -> Ints:
        return np.flatnonzero(np.bincount(self.codes(name)))

    def labels(self, name: str) -> list[str]:
        return [self[name].label(code) for code in self.present(name)]

    def shown(self, name: str) -> list[str]:
        """The levels as readers see them, through the study's labels."""
        names = self.labels(name)
        return list(map(current_look().labels.of_all(_group(name), names).__getitem__, names))

    def label(self, name: str) -> str:
        """The level of the first cell."""
        return self[name].label(self[name].codes[self.rows[0]])

    def take(self, kept: Bools | Ints) -> Self:
        return replace(self, rows=self.rows[kept])

    def only(self, name: str, wanted: Sequence[str]) -> Self:
        """The cells with one of these levels, or all if none is named."""
        if not wanted:
            return self
        code_of = dict(zip(self.labels(name), self.present(name), strict=True))
        for label in wanted:
            if label not in code_of:
                raise InputError(f"--{name}: {unknown(name, label, filter(None, code_of))}")
        return self.take(np.isin(self.codes(name), [code_of[label] for label in wanted]))

    def places(self, names: Sequence[str]) -> Ints:
        """For each cell, the rank of its combination of levels."""
        places = np.zeros(len(self), np.int64)
        for name in names:
            merged = places * len(self[name].levels) + self.codes(name)
            places = np.unique(merged, return_inverse=True)[1]
        return places

    def count(self, names: Sequence[str]) -> int:
        return int(self.places(names).max()) + 1

    def groups(self, names: Sequence[str]) -> list[Self]:
        return [self.take(np.sort(rows)) for rows in row_groups([self.places(names)])]

    def thinned(self, names: Sequence[str], most: int) -> Self:
        """The cells of evenly spaced combinations of levels."""
        places = self.places(names)
        return self.take(np.isin(places, spaced(int(places.max()) + 1, most)))

    def undetermined(self, by: Sequence[str]) -> list[str]:
        """The other dimensions that vary, less those that only move along with `by`."""
        count = self.count(by)
        return [name for name in self.varying(by) if self.count([*by, name]) > count]

    def along(self, name: str) -> list[str]:
        """The factors that only change together with this one, as in a study's `cases`."""
        apart = self.undetermined([name])
        return [other for other in self.factors if other != name and other not in apart]

    def cases(self, name: str, along: Sequence[str] | None = None) -> tuple[str, list[str]]:
        """An axis's title and labels, which name the factors that change along with this one."""
        along = self.along(name) if along is None else along
        others = ", ".join(map(titled, along))
        if not along or len(self.present(name)) > MOST_NAMED_CASES:
            return f"{titled(name)} (with {others})" if along else titled(name), self.shown(name)
        labels = [
            ", ".join(case.shown(n)[0] for n in (name, *along)) for case in self.groups([name])
        ]
        return f"{titled(name)}, {others}", labels

    def describe(self, names: Sequence[str]) -> str:
        """The first cell's levels, such as `n = 10, welch`."""
        bare = (METHOD, TARGET, MEASURE)
        levels = {n: current_look().labels.of(_group(n), self.label(n)) for n in names}
        parts = (level if n in bare else f"{titled(n)} = {level}" for n, level in levels.items())
        return ", ".join(filter(None, parts))

    def constants(self) -> str:
        """What all these cells share, but for the measure."""
        fixed = set(self.dimensions).difference(self.varying(), [MEASURE])
        return self.describe([name for name in self.dimensions if name in fixed])

    def check(self, option: str, names: Sequence[str | None]) -> None:
        choices = [name for name in self.dimensions if name != MEASURE]
        for name in names:
            if name is not None and name not in choices:
                raise InputError(f"{option}: {unknown('factor', name, choices)}")

    def narrowing(self, names: Sequence[str]) -> str:
        """An option that would fix the one of these dimensions with the most levels."""
        name = max(names, key=lambda name: len(self.present(name)))
        level = self[name].levels[self.present(name)[-1]]
        if name in (METHOD, TARGET, MEASURE):
            return f"--{name} {quoted(str(level))}"
        alone = Scenarios((Factor(name, (level,)),), np.zeros((1, 1), np.int64))
        return f"--where {quoted(alone.condition(0))}"

    def at_most(self, most: int, names: Sequence[str], noun: str) -> None:
        """Refuse a picture with too many of something to be read."""
        if (count := self.count(names)) > most:
            spread = ", ".join(name for name in names if name in self.varying())
            raise InputError(
                f"this picture would have {count:,} {noun} (by {spread}), and at most {most:,} "
                f"can be read. Narrow it, as with {self.narrowing(names)}"
            )


def output_dimensions(
    methods: Sequence[str], outputs: Sequence[tuple[str, str]], output: Ints
) -> dict[str, Dimension]:
    """The method and the target of cells, given the place of each in `outputs`."""
    targets = {target: code for code, target in enumerate(dict.fromkeys(t for _, t in outputs))}
    places = {method: code for code, method in enumerate(methods)}
    codes = np.array([(places[m], targets[t]) for m, t in outputs], np.int64)[output]
    return {METHOD: Dimension(methods, codes[:, 0]), TARGET: Dimension(list(targets), codes[:, 1])}


def _group(name: str) -> str:
    """What stands before a level in a label's key."""
    return f"{name}s" if name in (METHOD, TARGET, MEASURE) else name


def _are_numbers(levels: Sequence[Level]) -> bool:
    return all(type(level) in (int, float) for level in levels)
