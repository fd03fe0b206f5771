"""Reading a run's replicates back as cells, a bounded number of rows at a time."""

from collections.abc import Collection, Iterator
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.core.errors import RunError
from simstudy.measures.cells import Cells
from simstudy.store.block import Ranges, first_replicates
from simstudy.store.bootstraps import Bootstraps
from simstudy.store.inventory import misplaced_parts, part_paths
from simstudy.store.layout import Layout
from simstudy.store.parts import Group, read_groups
from simstudy.store.tallies import Tally, tally

_ROWS_AT_ONCE = 2_000_000


class ReplicateReader:
    """The replicates in a folder of parts. A scenario is its position in the layout.

    With `most`, only so many replicates of each scenario count as reached.
    """

    def __init__(self, folder: Path, layout: Layout, run: str, most: int | None = None) -> None:
        self._most = most
        self.layout = layout
        self.bootstraps = Bootstraps({})  # a complete run's, if it has measures of the user's
        self.paths = part_paths(folder)
        self.groups: dict[str, dict[str, list[Group]]] = {name: {} for name in layout.methods}
        groups = [group for path in self.paths for group in read_groups(path)]
        if faults := misplaced_parts(groups, layout, run):
            raise RunError("\n".join(faults.values()))
        for group in groups:
            self.groups[group.method].setdefault(group.target, []).append(group)
        self.reached = cache(self._reached)
        self.widths = cache(self._widths)
        self.targets = cache(self._targets)
        self._without_targets = cache(self._find_without_targets)

    def _targets(self, method: str) -> list[str]:
        """In the order that the method gives them."""

        def first_seen(target: str) -> tuple[int, int]:
            return min((g.ranges.scenarios.min(), g.position) for g in groups[target])

        groups = self.groups[method]
        named = [t for t in groups if t or len(groups) == 1 or self.fields(method, t)]
        return sorted(named, key=first_seen)

    def columns(self, method: str, target: str) -> set[str]:
        """The number columns in which a target has a value anywhere."""
        return {name for group in self.groups[method].get(target, ()) for name in group.columns}

    def fields(self, method: str, target: str) -> set[str]:
        return set(filter(None, map(self.layout.field_of, self.columns(method, target))))

    @cached_property
    def all_columns(self) -> set[str]:
        """The number columns in which any method has a value."""
        return {name for m, own in self.groups.items() for t in own for name in self.columns(m, t)}

    def _reached(self, method: str) -> Ranges:
        """The replicates that a method has been through."""
        groups = [group for groups in self.groups[method].values() for group in groups]
        reached = Ranges.chained([group.ranges for group in groups]).union()
        if self._most is None:
            return reached
        return reached.within(first_replicates(np.full(len(self.layout.scenarios), self._most)))

    def _widths(self, method: str) -> Ints:
        """For each scenario, one past the last replicate that a method has been through."""
        reached, widths = self.reached(method), np.zeros(len(self.layout.scenarios), np.int64)
        np.maximum.at(widths, reached.scenarios, reached.stops)
        return widths

    def counts(self, method: str) -> Ints:
        """How many replicates a method has been through in each scenario."""
        reached = self.reached(method)
        total = np.bincount(reached.scenarios, reached.counts, len(self.layout.scenarios))
        return total.astype(np.int64)

    def chunks(self, method: str, target: str) -> Iterator[Ints]:
        """A target's scenarios in groups that fit in memory, each lying in few parts."""
        listed = np.concatenate([self._scenarios(method, [target]), self._without_targets(method)])
        scenarios = listed[np.sort(np.unique(listed, return_index=True)[1])]
        if self.layout.stops is None:
            yield from in_chunks(scenarios, int(self.reached(method).stops.max()))
            return
        stops = self.layout.planned[scenarios]
        for stop in np.unique(stops).tolist():  # cells of one size are measured together
            yield from in_chunks(scenarios[stops == stop], stop)

    def _find_without_targets(self, method: str) -> Ints:
        """The scenarios in which a method with targets always failed, and so named none."""
        named = self._scenarios(method, self.targets(method))
        return np.setdiff1d(self._scenarios(method, [""]), named)

    def _scenarios(self, method: str, targets: Collection[str]) -> Ints:
        groups = [group for target in targets for group in self.groups[method].get(target, ())]
        return Ranges.chained([group.ranges for group in groups]).scenarios

    def present(self, method: str, scenarios: Ints, width: int) -> Bools:
        """Which of the first `width` replicates of each scenario have been computed."""
        flags = np.zeros((len(scenarios), width), bool)
        for row, start, stop, _ in _placed(self.reached(method), self._rows_of(scenarios), width):
            flags[row, start:stop] = True
        return flags

    def cells(
        self,
        method: str,
        target: str,
        scenarios: Ints,
        fields: Collection[str],
        width: int,
        with_truth: bool = True,
    ) -> Cells:
        """The first `width` replicates of each scenario. What was never stored is missing."""
        layout, shape = self.layout, (len(scenarios), width)
        names = [layout.column_of(field) for field in fields]
        names += self.columns(method, target) & ({"truth", "weight"} if with_truth else {"weight"})
        arrays = {name: np.full(shape, np.nan) for name in names}
        failed = np.ones(shape, bool)
        rows_of = self._rows_of(scenarios)
        for group in self.groups[method].get(target, ()):
            if places := _placed(group.ranges, rows_of, width):
                stored = group.numbers([*names, "error"])
                errors = stored.pop("error", None)
                for row, start, stop, offset in places:
                    source = slice(offset, offset + stop - start)
                    failed[row, start:stop] = False if errors is None else errors[source]
                    for name, values in stored.items():
                        arrays[name][row, start:stop] = values[source]
        return Cells(
            {field: arrays[layout.column_of(field)] for field in fields},
            arrays.get("truth"),
            failed,
            layout.nominal("significance", scenarios),
            layout.nominal("confidence", scenarios),
            weights=arrays.get("weight"),
            proportion_interval=layout.proportion_interval,
        )

    def tallies(self) -> list[Tally]:
        groups = [g for targets in self.groups.values() for own in targets.values() for g in own]
        return tally(groups, "error") + tally(groups, "warning")

    def _rows_of(self, scenarios: Ints) -> Ints:
        rows = np.full(len(self.layout.scenarios), -1)
        rows[scenarios] = np.arange(len(scenarios))
        return rows


def in_chunks(scenarios: Ints, replicates: int) -> Iterator[Ints]:
    """Scenarios in groups whose replicates fit in memory."""
    step = max(1, _ROWS_AT_ONCE // replicates)
    return (scenarios[start : start + step] for start in range(0, len(scenarios), step))


def _placed(ranges: Ranges, rows_of: Ints, width: int) -> list[list[int]]:
    """For each wanted range: its row, its first and last column, and its offset in the group."""
    rows = rows_of[ranges.scenarios]
    table = np.column_stack([rows, ranges.starts, np.minimum(ranges.stops, width), ranges.offsets])
    places: list[list[int]] = table[(rows >= 0) & (ranges.starts < width)].tolist()
    return places
