"""The rows that a run holds, for use in another run or for checking."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.errors import RunError
from simstudy.core.run_files import REPLICATES_FOLDER
from simstudy.store.block import Block, Ranges, Work, pairs_between
from simstudy.store.folder import StoredRun
from simstudy.store.inventory import misplaced_parts, part_paths
from simstudy.store.layout import Layout
from simstudy.store.parts import Group, number_columns, read_groups
from simstudy.store.record import FORMAT_VERSION
from simstudy.store.tallies import Tally, tally
from simstudy.store.writer import ROWS_IN_PART, PartWriter


class StoredResults:
    """The rows of a run's undamaged parts, in the scenarios and columns of `layout`.

    Parameters
    ----------
    origins
        The methods on offer, each with the run's own scenario for each of the layout's, or -1.
        By default the layout is the run's own, and everything is on offer.

    Attributes
    ----------
    faults
        The parts found so far to be missing, damaged or repeated. They are passed over.
    """

    def __init__(
        self,
        run: StoredRun,
        layout: Layout | None = None,
        origins: Mapping[str, Ints] | None = None,
    ) -> None:
        self.run = run
        self.layout = layout or run.layout
        same = np.arange(len(self.layout.scenarios))
        self.origins = dict(dict.fromkeys(run.layout.methods, same) if origins is None else origins)
        self._orders = {m: np.argsort(own, kind="stable") for m, own in self.origins.items()}
        self._sorted = {m: self.origins[m][order] for m, order in self._orders.items()}
        self._block = lru_cache(maxsize=4)(self._read)
        self.faults = run.part_faults()
        self._parts: dict[Path, list[Group]] = {}
        for path in part_paths(run.folder / REPLICATES_FOLDER):
            try:
                self._parts[path] = [] if path in self.faults else read_groups(path)
            except RunError as error:
                self.faults[path] = str(error)
        groups = [group for _, own in self._intact_parts() for group in own]
        self._of_method = _by_method(groups)
        self.faults |= misplaced_parts(groups, run.layout, run.id)

    def groups(self, method: str) -> list[Group]:
        return [group for group in self._of_method.get(method, ()) if group.path not in self.faults]

    def held(self, method: str) -> Ranges:
        return Ranges.chained(
            [self.placed(method, g.ranges)[0] for g in self.groups(method)]
        ).union()

    def placed(self, method: str, ranges: Ranges) -> tuple[Ranges, Ints]:
        """The run's own ranges in the layout's scenarios, and the range that each comes from."""
        known, own = self._sorted[method], ranges.scenarios
        source, place = pairs_between(known.searchsorted(own), known.searchsorted(own, "right"))
        return ranges.pick(source)._replace(scenarios=self._orders[method][place]), source

    def blocks(self, method: str, wanted: Ranges) -> list[Block]:
        """A method's stored rows within `wanted`, whose ranges are sorted and disjoint."""
        return self._take(self.groups(method), wanted)

    def failures(self, method: str) -> list[Tally]:
        """A method's errors, in the run's own scenarios."""
        try:
            return tally(self.groups(method), "error")
        except RunError:
            self.check_parts()  # which sets the damaged parts aside
            return tally(self.groups(method), "error")

    def check_parts(self) -> None:
        """Check every page of every part."""
        for path, _ in self._intact_parts():
            self._is_whole(path)

    def copy(
        self,
        wanted: Work,
        writer: PartWriter,
        adapt: Callable[[list[Block]], list[Block]] | None = None,
    ) -> Work:
        """Write the stored rows of `wanted`, changed by `adapt`, and return the work not found."""
        left = dict(wanted)
        for path, groups in self._intact_parts():
            if adapt is None and self._fits(path, left, writer) and self._is_whole(path):
                writer.adopt(path)
                _remove_done(left, groups)
                continue
            for method, own in _by_method(g for g in groups if g.method in self.origins).items():
                found = Ranges.chained([self.placed(method, g.ranges)[0] for g in own]).union()
                for ranges in _in_pieces(found.within(left[method]), ROWS_IN_PART // len(own)):
                    blocks = self._take(own, ranges)
                    blocks = [
                        _without_empty_columns(b, writer)
                        for b in (adapt(blocks) if adapt else blocks)
                    ]
                    writer.add(blocks)
                    _remove_done(left, blocks)
        return left

    def _intact_parts(self) -> list[tuple[Path, list[Group]]]:
        return [(path, groups) for path, groups in self._parts.items() if path not in self.faults]

    def _is_whole(self, path: Path) -> bool:
        try:
            for group in self._parts[path]:
                group.check()
        except RunError as error:
            self.faults[path] = str(error)
        return path not in self.faults

    def _fits(self, path: Path, wanted: Work, writer: PartWriter) -> bool:
        """Whether a part is wanted whole, and would be written just as it is."""
        groups, earlier = self._parts[path], self.run.layout
        if self.run.record["format_version"] != FORMAT_VERSION:
            return False
        for group in groups:
            scenarios = group.ranges.scenarios
            if (
                group.method not in self.origins
                or group.ranges.within(wanted[group.method]).rows < group.ranges.rows
                or not np.array_equal(self.placed(group.method, group.ranges)[0][0], scenarios)
            ):
                return False
        scenarios = np.unique(np.concatenate([group.ranges.scenarios for group in groups]))
        before, now = (list(x.factor_columns(scenarios).items()) for x in (earlier, self.layout))
        return before == now and number_columns(path) == writer.columns

    def _take(self, groups: Sequence[Group], wanted: Ranges) -> list[Block]:
        taken = []
        for group in groups:
            placed, source = self.placed(group.method, group.ranges)
            pieces, whole = placed.pieces_within(wanted)
            if not pieces.rows:
                continue
            firsts = group.ranges.offsets[source[whole]] + pieces.starts - placed.starts[whole]
            try:
                block = self._block(group)
            except RunError as error:
                self.faults[group.path] = str(error)
            else:
                rows = pieces._replace(starts=firsts).replicates()
                taken.append((group.path, block.take(rows, pieces)))
        return [block for path, block in taken if path not in self.faults]

    def _read(self, group: Group) -> Block:
        block, earlier = group.block(), self.run.layout
        fields = {name: earlier.field_of(name) for name in block.columns}
        names = {name: self.layout.column_of(f) if f else name for name, f in fields.items()}
        return replace(block, columns={names[name]: x for name, x in block.columns.items()})


def _by_method(groups: Iterable[Group]) -> dict[str, list[Group]]:
    found: dict[str, list[Group]] = {}
    for group in groups:
        found.setdefault(group.method, []).append(group)
    return found


def _remove_done(work: Work, done: Sequence[Block] | Sequence[Group]) -> None:
    ranges: dict[str, list[Ranges]] = {}
    for piece in done:
        ranges.setdefault(piece.method, []).append(piece.ranges)
    for method, own in ranges.items():
        work[method] = work[method].without(Ranges.chained(own))


def _in_pieces(ranges: Ranges, rows: int) -> Iterator[Ranges]:
    piece = ranges.offsets // max(rows, 1)
    return (ranges.pick(piece == number) for number in np.unique(piece))


def _without_empty_columns(block: Block, writer: PartWriter) -> Block:
    """Drop the columns that are all missing, unless the writer has them already."""
    columns = block.columns.items()
    kept = {name: x for name, x in columns if name in writer.columns or not np.isnan(x).all()}
    return replace(block, columns=kept)
