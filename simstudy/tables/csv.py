"""The one reader for CSV files, as people, spreadsheets and R save them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.core.arrays import Floats, Ints
from simstudy.core.errors import InputError, naming, unknown
from simstudy.tables.column import TEXT_MARK, TextColumn, decimal_mark
from simstudy.tables.records import Records, read_records
from simstudy.tables.rows import find_body

if TYPE_CHECKING:
    import pandas as pd

ROW_NAMES = "rownames"


@dataclass(frozen=True, eq=False)
class TextTable:
    """A file's cells as they were printed. Errors name the file, the line and the cell.

    Attributes
    ----------
    lines
        The line of the file, from 1, in which each row starts.
    decimal
        The decimal mark, `.` or `,`.
    """

    path: Path
    columns: dict[str, TextColumn]
    lines: Ints
    decimal: str

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, name: str) -> list[str]:
        """A column's cells as printed, without quotes or padding."""
        with naming(self.path):
            return list(self._column(name).printed.to_pylist())

    def numbers(self, name: str) -> Floats:
        """A column that must hold numbers, with `nan` for missing."""
        numbers = self._plain_numbers(name).cast(pa.float64())
        return np.array(numbers.to_numpy(zero_copy_only=False))

    def last_places(self, name: str) -> Floats:
        """The unit of each number's last printed digit: 0.001 for `.050`, and 1 for `95`."""
        cells = self._plain_numbers(name).fill_null("nan").to_pylist()
        powers = (Decimal(cell).as_tuple().exponent for cell in cells)
        return np.array([float(f"1e{at}") if isinstance(at, int) else np.nan for at in powers])

    def into_frame(self) -> "pd.DataFrame":
        """Each column as whole numbers, numbers, truth values or text.

        This empties the table, so that a large file is not held twice.
        """
        import pandas as pd

        nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        typed = {}
        for name in self.names:
            values = self.columns.pop(name).typed(self.decimal)
            pa.default_memory_pool().release_unused()
            typed[name] = values.to_pandas(types_mapper=nullable.get if values.null_count else None)
        return pd.DataFrame(typed, copy=False)

    def _plain_numbers(self, name: str) -> pa.ChunkedArray:
        with naming(self.path):
            return pa.chunked_array(list(self._column(name).plain_numbers(self.decimal)))

    def _column(self, name: str) -> TextColumn:
        if name not in self.columns:
            raise InputError(unknown("column", name, self.columns))
        return self.columns[name]


def read_csv(path: str | Path) -> TextTable:
    """Read a delimited UTF-8 file, finding its delimiter, header and decimal mark."""
    with naming(path):
        return text_table(Path(path), read_records(Path(path)))


def text_table(path: Path, blocks: Iterator[Records]) -> TextTable:
    body = find_body(blocks)
    columns = _named(body.names, body.columns, body.lines)
    decimal = decimal_mark(columns, body.delimiter)
    return TextTable(path, {column.name: column for column in columns}, body.lines, decimal)


def check_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Give each its own name")


def _named(names: list[str], cells: list[pa.ChunkedArray], lines: Ints) -> list[TextColumn]:
    columns = []
    for position, (heading, values) in enumerate(zip(names, cells, strict=True)):
        # NumPy's savetxt writes the header as a comment.
        heading = re.sub(r"^# (?=\w+$)", "", heading) if position == 0 else heading
        name = heading.removesuffix(TEXT_MARK).strip()
        if name:
            columns.append(TextColumn(name, values, lines, marked_text=heading.endswith(TEXT_MARK)))
        elif (filled := pc.index(pc.not_equal(values, ""), True).as_py()) < 0:
            continue
        elif position > 0:
            raise InputError(
                f"line {lines[filled]}: {values[filled].as_py()[:80]!r} stands in column "
                f"{position + 1}, which has no name. Name every column in one header row"
            )
        elif not _numbers_the_rows(values):
            columns.append(TextColumn(ROW_NAMES, values, lines, marked_text=True))
    check_distinct(column.name for column in columns)
    return columns


def _numbers_the_rows(cells: pa.ChunkedArray) -> bool:
    """R counts rows from 1 and pandas from 0."""
    return any(
        cells.equals(pa.chunked_array([np.arange(len(cells)) + first]).cast(cells.type))
        for first in (0, 1)
    )
