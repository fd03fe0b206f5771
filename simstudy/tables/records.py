"""A delimited file split into records, before any of them is taken for the header."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError
from simstudy.tables.spelling import is_number

HEAD = 200  # how many lines decide the layout
_DELIMITERS = "\t;,|"  # the first wins a tie, since commas also stand in numbers
_CELLS_AT_ONCE = 100_000
_NOT_TEXT = "this is not UTF-8 text. Save it as CSV UTF-8"


@dataclass(frozen=True, eq=False)
class Records:
    """Every cell in reading order, trimmed, with each record's size and first line.

    The delimiter is empty for a file of one column.
    """

    cells: pa.ChunkedArray
    sizes: Ints
    lines: Ints
    delimiter: str
    head: list[str]

    @cached_property
    def starts(self) -> Ints:
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def reaches(self) -> Ints:
        """How far each record goes, not counting empty cells at its end."""
        filled = np.flatnonzero(pc.not_equal(self.cells, "").to_numpy())
        last = np.append(-1, filled)[np.searchsorted(filled, self.starts + self.sizes)]
        return np.maximum(last + 1 - self.starts, 0)

    def __getitem__(self, record: int) -> list[str]:
        cells: list[str] = self.cells.slice(self.starts[record], self.reaches[record]).to_pylist()
        return cells

    def columns(self, records: Ints, count: int) -> list[pa.Array]:
        cells, starts = self.cells.combine_chunks(), self.starts[records]
        return [cells.take(starts + column) for column in range(count)]


def read_records(path: Path) -> Records:
    head = list(islice(_lines(path), HEAD))
    if any("\0" in line for line in head):
        raise InputError(_NOT_TEXT)
    delimiter = _delimiter([line for line in head if line.strip()])
    cells, sizes, ends = _split(path, delimiter, strict=False)
    # Spaces after a closing quote are harmless, but an unclosed quote swallows whole rows.
    if ends[-1] > len(sizes):
        _split(path, delimiter, strict=True)
    return Records(pc.utf8_trim_whitespace(cells), sizes, ends[:-1] + 1, delimiter, head)


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(_NOT_TEXT) from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error


def _split(path: Path, delimiter: str, strict: bool) -> tuple[pa.ChunkedArray, Ints, Ints]:
    """The cells, each record's size, and 0 followed by each record's last line."""
    reader = csv.reader(
        _lines(path), delimiter=delimiter or "\0", skipinitialspace=True, strict=strict
    )
    chunks, sizes, ends = [], array("q"), array("q", [0])
    cells: list[str] = []
    try:
        for record in reader:
            cells += record
            sizes.append(len(record))
            ends.append(reader.line_num)
            if len(cells) > _CELLS_AT_ONCE:
                chunks.append(pa.array(cells, pa.large_string()))
                cells.clear()
    except csv.Error as error:
        raise InputError(
            f"line {ends[-1] + 1}: a quote is not closed, or a cell is too long ({error})"
        ) from error
    chunks.append(pa.array(cells, pa.large_string()))
    return pa.chunked_array(chunks), np.array(sizes), np.array(ends)


def _delimiter(lines: list[str]) -> str:
    if lines and (stated := re.fullmatch(r'"?sep=([\t;,| ])"?\n?', lines[0])):
        return stated[1]
    candidates = _DELIMITERS
    if all(is_number(line.strip()) for line in lines if "," in line):
        candidates = candidates.replace(",", "")  # one column of decimal commas
    best = max(candidates, key=lambda delimiter: _regularity(lines, delimiter))
    if _regularity(lines, best) > -len(lines):
        return best
    return " " if _holds_spaced_numbers(lines) else ""


def _regularity(lines: list[str], delimiter: str) -> int:
    """Rows of the usual size less those of another, from the first of the usual size on."""
    sizes = [len(record) for record in _preview(lines, delimiter)]
    split = Counter(size for size in sizes if size > 1)
    # A header may follow long notes, and one stray delimiter does not make a table.
    if not split or (split.total() * 2 <= len(sizes) and min(sizes[-2:]) < 2):
        return -len(lines)
    usual, count = split.most_common(1)[0]
    return 2 * count - (len(sizes) - sizes.index(usual))


def _holds_spaced_numbers(lines: list[str]) -> bool:
    records = _preview([line.strip() for line in lines], " ")
    return any(len(record) > 1 and not any(map(is_number, record)) for record in records) and all(
        len(record) > 1 and any(map(is_number, record)) for record in records[-2:]
    )


def _preview(lines: list[str], delimiter: str) -> list[list[str]]:
    records: list[list[str]] = []
    with suppress(csv.Error):  # reported, with its line, when the whole file is split
        records.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return records
