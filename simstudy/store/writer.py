"""Collecting finished blocks into parts."""

import time
from collections.abc import Iterable
from pathlib import Path

from simstudy.core.result import RESULT_FIELDS
from simstudy.store.block import Block, combine
from simstudy.store.layout import Layout
from simstudy.store.parts import read_groups, write_part

ROWS_IN_PART = 1_000_000
SECONDS_UNSAVED = 2.0


class PartWriter:
    """Writes a part whenever enough rows or seconds have gathered.

    `columns` are the number columns expected. Should a block bring another, the earlier parts
    are written again with it, since pandas takes the columns of a folder from its first file.
    """

    def __init__(self, folder: Path, layout: Layout, columns: Iterable[str]) -> None:
        self.folder = folder
        self.layout = layout
        self.columns = _ordered(columns)
        self._paths = sorted(folder.glob("part-*.parquet"))
        self._pending: list[Block] = []
        self._rows = 0
        self._saved_at = time.monotonic()

    def add(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._pending.append(block)
            self._rows += block.rows
        if self._rows >= ROWS_IN_PART or time.monotonic() - self._saved_at >= SECONDS_UNSAVED:
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        blocks = combine(self._pending)
        self._widen({name for block in blocks for name in block.columns})
        path = self.folder / f"part-{len(self._paths):06}.parquet"
        write_part(path, blocks, self.layout, self.columns)
        self._paths.append(path)
        self._pending, self._rows, self._saved_at = [], 0, time.monotonic()

    def _widen(self, columns: set[str]) -> None:
        if not columns.issubset(self.columns):
            self.columns = _ordered(columns.union(self.columns))
            for path in self._paths:
                blocks = [group.block() for group in read_groups(path)]
                write_part(path, blocks, self.layout, self.columns)


def _ordered(columns: Iterable[str]) -> list[str]:
    usual = {name: place for place, name in enumerate(RESULT_FIELDS)}
    return sorted(set(columns), key=lambda name: (usual.get(name, len(usual)), name))
