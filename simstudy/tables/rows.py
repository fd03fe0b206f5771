"""Which record is the header, and which are the rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError
from simstudy.tables.records import HEAD, Records
from simstudy.tables.spelling import MISSING, is_number

_SUMMARY_ROW = re.compile(r"(?i)(grand )?totals?:?")


class Body(NamedTuple):
    """The columns' names (empty where there is none) and cells, and the line of each row."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: Ints
    delimiter: str


def find_body(blocks: Iterator[Records]) -> Body:
    """Find the header in the first block, and gather the rows below it."""
    first = next((block for block in blocks if block.filled_sizes.any()), None)
    if first is None or not (kept := _without_stated_delimiter(first)).size:
        raise InputError("the file is empty")
    position, names = _header(first, kept[:HEAD])
    header_line = first.lines[kept[position]]
    if position + 1 == len(kept):
        raise InputError(f"there are no rows below the header in line {header_line}")
    pieces, lines = [], []
    for records in chain([first], blocks):
        below = records.lines >= first.lines[kept[position + 1]]
        # With one column, spreadsheets and pandas write a missing value as a blank row.
        rows = np.flatnonzero(below & (records.filled_sizes >= bool(records.delimiter)))
        _check_sizes(records, rows, len(names), header_line)
        pieces.append(records.columns(rows, len(names)))
        lines.append(records.lines[rows].astype(np.int32))
    _check_first_row(first, kept[position + 1])
    columns = [pa.chunked_array(chunks) for chunks in zip(*pieces, strict=True)]
    body = Body(names, columns, np.concatenate(lines), first.delimiter)
    if not body.delimiter:
        count = np.flatnonzero(pc.not_equal(columns[0], "").to_numpy())[-1] + 1
        return body._replace(columns=[columns[0][:count]], lines=body.lines[:count])
    _check_last_row(body)
    return body


def _without_stated_delimiter(records: Records) -> Ints:
    """The records that are not blank, less Excel's first line `sep=;`."""
    kept = np.flatnonzero(records.filled_sizes)
    is_stated = records[kept[0]][:1] in (["sep="], [f"sep={records.delimiter}"])
    return kept[1:] if is_stated else kept


def _header(records: Records, head: Ints) -> tuple[int, list[str]]:
    """The first record that is as wide as the table. What stands above it is a title."""
    rows = [records[record] for record in head]
    size = _usual(records.sizes[head])
    reach = _usual(records.filled_sizes[head][records.sizes[head] == size])
    fitting = [at for at, row in enumerate(rows) if max(reach, min(size, 2)) <= len(row) <= size]
    at = next((at for at in fitting if not _is_comment(rows[at], rows[at + 1 :])), 0)
    names, above = rows[at], rows[at - 1] if at else []
    short_above = at > 0 and len(above) == records.sizes[head[at - 1]] == size - 1
    if short_above and _starts_with_row_name(records, head[at:], rows[at:]):
        return at - 1, ["", *above]
    if _heads_numbers(names, rows[at + 1 :]):
        return at, names
    if len(above) > 1 and (head[at] == head[at - 1] + 1 or any(map(is_number, names))):
        return at - 1, above  # a header that does not fit its rows, which is reported later
    if any(map(is_number, names)):
        raise InputError(
            f"line {records.lines[head[at]]}: the header should name the columns, but holds the "
            f"number {next(filter(is_number, names))!r}. Add a row of names that are not numbers"
        )
    return at, names


def _usual(counts: Ints) -> int:
    """The commonest count, and the largest of those that tie. Lone cells may all be notes."""
    tally = Counter(counts.tolist())
    return int(max(tally, key=lambda count: (count > 1, tally[count], count)))


def _is_comment(row: list[str], below: list[list[str]]) -> bool:
    return row[0].startswith("#") and bool(below) and not _holds_numbers(below[0])


def _holds_numbers(row: list[str]) -> bool:
    return not row[0].startswith("#") and any(map(is_number, row))


def _heads_numbers(names: list[str], below: list[list[str]]) -> bool:
    """Whether some word heads a column of numbers."""
    return any(
        is_number(cell) and not is_number(name) and name not in MISSING
        for row in below[:5]
        for name, cell in zip(names, row, strict=False)
    )


def _starts_with_row_name(records: Records, head: Ints, rows: list[list[str]]) -> bool:
    """R's `write.table` gives the row names no cell in the header."""
    if _heads_numbers(rows[0], rows[1:]) or not any(map(is_number, rows[0])):
        return False
    # Unquoted, the extra cell may as well come from a decimal comma or a space in a value.
    line = records.lines[head[0]]
    quoted = line <= len(records.head) and records.head[line - 1].startswith('"')
    distinct = len({row[0] for row in rows}) == len(rows)
    return distinct and (quoted or records.delimiter not in ", ")


def _check_sizes(records: Records, rows: Ints, count: int, header_line: int) -> None:
    misfits = rows[(records.sizes[rows] < count) | (records.filled_sizes[rows] > count)]
    if not misfits.size:
        return
    cells = records[misfits[0]]
    size = max(len(cells), min(records.sizes[misfits[0]], count))
    fix = (
        f"Name every column, and quote values that hold {records.delimiter!r}"
        if size > count
        else "Write NA for a missing value, and remove notes"
    )
    raise InputError(
        f"line {records.lines[misfits[0]]}: {records.delimiter.join(cells)[:80]!r} has {size} "
        f"{'cell' if size == 1 else 'cells'}, but the header in line {header_line} has {count}. "
        f"{fix}"
    )


def _check_first_row(records: Records, row: int) -> None:
    """Dashes for units, or a rule under the header, would pass for missing values."""
    if re.fullmatch("-+" if records.delimiter else "-{2,}", "".join(records[row])):
        raise InputError(
            f"line {records.lines[row]}: a row of dashes stands below the header. "
            f"Remove it, or write NA for missing values"
        )


def _check_last_row(body: Body) -> None:
    """Spreadsheets pad a total or a footnote to the table's width, so that it passes for a row."""
    lines = body.lines[-HEAD:]
    *firsts, last = body.columns[0][-HEAD:].to_pylist()
    if len(lines) < 3 or len(body.names) < 2 or is_number(last):
        return
    is_total = _SUMMARY_ROW.fullmatch(last) and last not in firsts
    filled = [pc.not_equal(column[-HEAD:], "").to_numpy() for column in body.columns[1:]]
    wide = np.any(filled, axis=0)
    after_gap = wide.any() and (np.diff(lines[np.flatnonzero(wide)[-1] :]) > 1).any()
    is_note = not wide[-1] and (after_gap or re.match(r"(?i)#|\*|(source|note)s?\b", last))
    if is_total or is_note:
        raise InputError(
            f"line {lines[-1]}: {last[:80]!r} looks like a "
            f"{'total' if is_total else 'note'} below the table. "
            f"Remove it, or rename it if it is data"
        )
