"""Collecting finished blocks into parts."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simstudy.core.result import RESULT_FIELDS
from simstudy.core.run_files import REPLICATES_FOLDER
from simstudy.store.block import Block, combine
from simstudy.store.files import TEMPORARY_FILES, remove_file
from simstudy.store.folder import StoredRun
from simstudy.store.inventory import part_name, part_numbers, part_paths
from simstudy.store.parts import copy_part, number_columns, read_groups, write_part

ROWS_IN_PART = 1_000_000
SECONDS_UNSAVED = 2.0
_ROWS_IN_SMALL_PART = 50_000
_SMALL_PARTS_TO_JOIN = 32
# Each method and target has a row group in every part, so with many a part must hold more.
_GROUPS_IN_USUAL_PART = 500
_ROWS_FOR_SMALL_GROUP = 100
_GROUPS_TO_JOIN = 40_000


@dataclass
class _Unsaved:
    """The next part. Writing it twice, as after Ctrl-C in a flush, only replaces its file."""

    number: int
    blocks: list[Block] = field(default_factory=list)
    outputs: set[tuple[str, str]] = field(default_factory=set)
    rows: int = 0
    since: float = field(default_factory=time.monotonic)

    @property
    def is_due(self) -> bool:
        most_rows = ROWS_IN_PART * max(1, len(self.outputs) / _GROUPS_IN_USUAL_PART)
        most_seconds = SECONDS_UNSAVED * max(1, len(self.outputs) / _GROUPS_IN_USUAL_PART)
        return self.rows >= most_rows or time.monotonic() - self.since >= most_seconds


class PartWriter:
    """Writes a part whenever enough rows or seconds have gathered, after those already there.

    `columns` are the number columns expected. Should a block bring another, the earlier parts
    are written again with it, since pandas takes the columns of a folder from its first file.
    `before_part` saves whatever the rows about to be written depend on.
    """

    def __init__(
        self, run: StoredRun, columns: Iterable[str], before_part: Callable[[], None] = lambda: None
    ) -> None:
        self.folder = folder = run.folder / REPLICATES_FOLDER
        self.layout = run.layout
        self._id = run.id
        self._before_part = before_part
        self._small: list[Path] = []  # the latest parts, as long as they have been small
        paths = part_paths(folder)
        self._remove({*folder.glob(TEMPORARY_FILES), *folder.glob("part-*.parquet")} - {*paths})
        self._unsaved = _Unsaved(max((part_numbers(path).stop for path in paths), default=0))
        self._widen({*columns, *(name for path in paths for name in number_columns(path))})

    def add(self, blocks: Iterable[Block]) -> None:
        """Take some blocks, all or none. A replicate's targets must come in one call."""
        unsaved, added = self._unsaved, list(blocks)
        unsaved.blocks += added
        unsaved.rows += sum(block.rows for block in added)
        unsaved.outputs.update((block.method, block.target) for block in added)
        if unsaved.is_due:
            self.flush()

    def flush(self) -> None:
        unsaved = self._unsaved
        if not unsaved.blocks:
            return
        self._before_part()
        blocks = combine(unsaved.blocks)
        if fresh := {name for block in blocks for name in block.columns}.difference(self.columns):
            self._widen(fresh.union(self.columns))
        path = self.folder / part_name(unsaved.number)
        write_part(path, blocks, self.layout, self.columns, self._id)
        self._unsaved = _Unsaved(unsaved.number + 1)
        self._small = [*self._small, path] if _is_small(blocks) else []
        count = len(self._small)
        if count >= _SMALL_PARTS_TO_JOIN or (count > 1 and count * len(blocks) >= _GROUPS_TO_JOIN):
            self._join_small()

    def adopt(self, part: Path) -> None:
        """Take another run's part whole. A link would let damage to one run reach the other."""
        self.flush()
        self._before_part()
        copy_part(part, self.folder / part_name(self._unsaved.number), self._id)
        self._small, self._unsaved = [], _Unsaved(self._unsaved.number + 1)

    def _join_small(self) -> None:
        """Replace the small parts by one. Its name tells readers to skip any that are left."""
        small, self._small = self._small, []
        blocks = combine([block for path in small for block in _blocks(path)])
        name = part_name(part_numbers(small[0])[0], part_numbers(small[-1])[-1])
        write_part(self.folder / name, blocks, self.layout, self.columns, self._id)
        self._remove(small)
        if _is_small(blocks):
            self._small = [self.folder / name]

    def _widen(self, columns: set[str]) -> None:
        ordered = _ordered(columns)
        for path in part_paths(self.folder):
            if number_columns(path) != ordered:
                write_part(path, _blocks(path), self.layout, ordered, self._id)
        self.columns: Sequence[str] = ordered

    def _remove(self, paths: Iterable[Path]) -> None:
        for path in paths:
            remove_file(path)


def _is_small(blocks: Sequence[Block]) -> bool:
    rows = sum(block.rows for block in blocks)
    return rows < max(_ROWS_IN_SMALL_PART, _ROWS_FOR_SMALL_GROUP * len(blocks))


def _blocks(path: Path) -> list[Block]:
    return [group.block() for group in read_groups(path)]


def _ordered(columns: Iterable[str]) -> list[str]:
    usual = {name: place for place, name in enumerate(RESULT_FIELDS)}
    return sorted(set(columns), key=lambda name: (usual.get(name, len(usual)), name))
