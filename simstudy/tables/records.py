"""A delimited file split into records, before any of them is taken for the header."""

import csv
import re
import unicodedata
from array import array
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError
from simstudy.tables.spelling import is_number

HEAD = 200  # how many lines decide the layout
_DELIMITERS = "\t;,|"  # the first wins a tie, since commas also stand in numbers
_AT_ONCE = 100_000
_NOT_TEXT = "this is not UTF-8 text. Save it as CSV UTF-8"

_Split: TypeAlias = tuple[pa.Array, Ints, Ints]  # the first three attributes of `Records`


@dataclass(frozen=True, eq=False)
class Records:
    """Every cell in reading order, trimmed, with each record's size and first line.

    The delimiter is empty for a file of one column.
    """

    cells: pa.Array
    sizes: Ints
    lines: Ints
    delimiter: str
    head: list[str]

    @cached_property
    def starts(self) -> Ints:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @cached_property
    def reaches(self) -> Ints:
        """How far each record goes, not counting empty cells at its end."""
        filled = np.flatnonzero(pc.not_equal(self.cells, "").to_numpy(zero_copy_only=False))
        last = np.append(-1, filled)[np.searchsorted(filled, self.starts + self.sizes)]
        return np.asarray(np.maximum(last + 1 - self.starts, 0))

    def __getitem__(self, record: int) -> list[str]:
        cells: list[str] = self.cells.slice(self.starts[record], self.reaches[record]).to_pylist()
        return cells

    def columns(self, records: Ints, count: int) -> list[pa.Array]:
        starts = self.starts[records]
        return [self.cells.take(starts + column) for column in range(count)]


def read_records(path: Path) -> Records:
    lines = pc.split_pattern(pa.array([_read_text(path)], pa.large_string()), "\n").flatten()
    head = lines[:HEAD].to_pylist()
    delimiter = _delimiter([line for line in head if line.strip()])
    separator = delimiter or "\0"
    cells, sizes, starts = _split_simply(lines, separator) or _split_quoted(lines, separator)
    return Records(cells, sizes, starts, delimiter, head)


def _read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(_NOT_TEXT) from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    # An accent can be stored in two ways, which must not make two levels.
    return unicodedata.normalize("NFC", text)


def _split_simply(lines: pa.Array, delimiter: str) -> _Split | None:
    """Split at every delimiter, which is quick, unless a quoted cell holds more than plain text."""
    if delimiter == " ":
        return None
    records = pc.split_pattern(lines, delimiter)
    cells = pc.utf8_trim_whitespace(records.flatten())
    quoted = cells.filter(pc.starts_with(cells, '"'))
    if len(quoted):
        if not pc.all(pc.match_substring_regex(quoted, '^"[^"]*"$')).as_py():
            return None
        bare = pc.utf8_trim_whitespace(pc.ascii_trim(quoted, '"'))
        cells = pc.replace_with_mask(cells, pc.starts_with(cells, '"'), bare)
    sizes = np.diff(records.offsets.to_numpy()).astype(np.int64)
    return cells, sizes, np.arange(1, len(lines) + 1)


def _split_quoted(lines: pa.Array, delimiter: str, strict: bool = False) -> _Split:
    each_line = (
        f"{line}\n"
        for start in range(0, len(lines), _AT_ONCE)
        for line in lines[start : start + _AT_ONCE].to_pylist()
    )
    reader = csv.reader(each_line, delimiter=delimiter, skipinitialspace=True, strict=strict)
    chunks, sizes, ends = [], array("q"), array("q", [0])
    cells: list[str] = []
    try:
        for record in reader:
            cells += record or [""]
            sizes.append(len(record) or 1)
            ends.append(reader.line_num)
            if len(cells) > _AT_ONCE:
                chunks.append(pa.array(cells, lines.type))
                cells.clear()
    except csv.Error as error:
        raise InputError(
            f"line {ends[-1] + 1}: a quote is not closed, or a cell is too long ({error})"
        ) from error
    # Spaces after a closing quote are harmless, but an unclosed quote swallows whole rows.
    if len(sizes) < len(lines) and not strict:
        return _split_quoted(lines, delimiter, strict=True)
    joined = pa.concat_arrays([*chunks, pa.array(cells, lines.type)])
    return pc.utf8_trim_whitespace(joined), np.array(sizes), np.array(ends)[:-1] + 1


def _delimiter(lines: list[str]) -> str:
    if lines and (stated := re.fullmatch(r'"?sep=([\t;,| ])"?', lines[0])):
        return stated[1]
    candidates = _DELIMITERS
    if all(is_number(line.strip()) for line in lines if "," in line):
        candidates = candidates.replace(",", "")  # one column of decimal commas
    best = max(candidates, key=lambda delimiter: _regularity(lines, delimiter))
    if _regularity(lines, best) > -len(lines):
        return best
    if not _holds_spaced_numbers(lines):
        return ""
    if all(is_number(line.strip()) for line in lines[1:]):
        raise InputError(
            f"{lines[1].strip()!r} is ambiguous: a space may separate cells or thousands. "
            f"Save the file with commas between cells and no thousands separators"
        )
    return " "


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
    numeric = [any(map(is_number, record)) for record in records if len(record) > 1]
    is_split = all(len(record) > 1 for record in records[-2:])
    return is_split and not all(numeric) and numeric[-1]


def _preview(lines: list[str], delimiter: str) -> list[list[str]]:
    records: list[list[str]] = []
    with suppress(csv.Error):  # reported, with its line, when the whole file is split
        records.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return records
