"""A delimited file split into records, before any of them is taken for the header.

The file is read in blocks of lines, so that only its cells are ever held in memory whole.
"""

import csv
import gzip
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TextIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError
from simstudy.tables.spelling import MISSING, QUOTE_MARK, is_number

HEAD = 200  # how many lines decide the layout
_DELIMITERS = "\t;,|"  # the first wins a tie, since commas also stand in numbers
_BLOCK = 2_000_000  # characters
_NOT_TEXT = "this is not UTF-8 text. Save it as CSV UTF-8"
_QUOTED_MISSING = re.compile(f'"(?<!"")({"|".join(filter(None, MISSING))})"(?!")')

#: The cells, each record's size, and the number of lines before each record and after the last.
_Split: TypeAlias = tuple[pa.Array, Ints, Ints]


@dataclass(frozen=True, eq=False)
class Records:
    """The trimmed cells of some records in reading order, with each one's size and first line.

    The delimiter is empty for a file of one column. `head` holds the file's first lines.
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
    def filled_sizes(self) -> Ints:
        """Each record's size, not counting empty cells at its end."""
        filled = np.flatnonzero(pc.not_equal(self.cells, "").to_numpy(zero_copy_only=False))
        last = np.append(-1, filled)[np.searchsorted(filled, self.starts + self.sizes)]
        return np.asarray(np.maximum(last + 1 - self.starts, 0))

    def __getitem__(self, record: int) -> list[str]:
        cells = self.cells.slice(self.starts[record], self.filled_sizes[record])
        return [cell.replace(QUOTE_MARK, "") for cell in cells.to_pylist()]

    def columns(self, records: Ints, count: int) -> list[pa.Array]:
        starts = self.starts[records]
        # Copied, since `take` leaves spare room that would add half to a large file's memory.
        return [pa.concat_arrays([self.cells.take(starts + column)]) for column in range(count)]


def read_records(path: Path) -> Iterator[Records]:
    """The records of a file, which may be compressed by gzip, a block at a time."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from _blocks(file)
    except UnicodeDecodeError as error:
        raise InputError(_NOT_TEXT) from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', '') or error}") from error


def _blocks(file: TextIO) -> Iterator[Records]:
    text, first_line = _next_block(file), 1
    head = text.split("\n", HEAD)[:HEAD]
    delimiter = _delimiter([line for line in head if line.strip()])
    separator, marks_quoted = delimiter or "\0", _quotes_mark_text(head)
    while text:
        if marks_quoted:
            text = _QUOTED_MISSING.sub(rf'"\1{QUOTE_MARK}"', text)
        lines = pc.split_pattern(pa.array([text.removesuffix("\n")], pa.string()), "\n").flatten()
        split = _split_simply(lines, separator)
        cells, sizes, ends = split or _split_quoted(lines.to_pylist(), file, separator, first_line)
        yield Records(cells, sizes, first_line + ends[:-1], delimiter, head)
        text, first_line = _next_block(file), first_line + int(ends[-1])


def _next_block(file: TextIO) -> str:
    return _normalized(file.read(_BLOCK) + "".join(islice(file, HEAD)))


def _normalized(text: str) -> str:
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    # An accent can be stored in two ways, which must not make two levels.
    return unicodedata.normalize("NFC", text)


def _quotes_mark_text(head: list[str]) -> bool:
    """Whether `"NA"` is a word, as R writes it. A program that quotes all cells means missing."""
    lines = [line for line in head if '"' in line] or head  # a title is seldom quoted
    outside_quotes = (re.sub(r'"[^"]*"', "", line) for line in lines)
    return any(map(re.compile(r"\w").search, outside_quotes)) or ":text" in "".join(head)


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
    return cells, sizes, np.arange(len(lines) + 1)


def _split_quoted(
    lines: list[str], rest: Iterable[str], delimiter: str, first_line: int, strict: bool = False
) -> _Split:
    """Split by the rules of quoting. A cell that is open after `lines` goes on in `rest`."""
    taken: list[str] = []

    def each_line() -> Iterator[str]:
        for line in chain(lines, map(_normalized, rest)):
            taken.append(line.removesuffix("\n"))
            yield f"{taken[-1]}\n"

    reader = csv.reader(each_line(), delimiter=delimiter, skipinitialspace=True, strict=strict)
    cells: list[str] = []
    sizes, ends = [], [0]
    try:
        while ends[-1] < len(lines):
            record = next(reader) or [""]
            cells += record
            sizes.append(len(record))
            ends.append(reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"line {first_line + ends[-1]}: a quote is not closed, or a cell is too long ({error})"
        ) from error
    # Spaces after a closing quote are harmless, but an unclosed quote swallows whole rows.
    if (len(sizes) < len(taken) or "\n" in cells[-1]) and not strict:
        return _split_quoted(taken, (), delimiter, first_line, strict=True)
    return pc.utf8_trim_whitespace(pa.array(cells, pa.string())), np.array(sizes), np.array(ends)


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
