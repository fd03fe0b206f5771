"""A long table as CSV or JSON, at full precision."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

Columns: TypeAlias = "Mapping[str, Sequence[Any] | np.ndarray[Any, Any]] | pa.Table"

_ROWS_AT_ONCE = 50_000
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_CSV_WORDS = {None: "", "nan": "NaN"}  # the spelling that R reads too
_JSON_WORDS = {None: "null", "nan": "null", "inf": '"Infinity"', "-inf": '"-Infinity"'}


def column_names(columns: Columns) -> list[str]:
    return list(columns if isinstance(columns, Mapping) else columns.column_names)


def plain_values(column: Any) -> list[Any]:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return list(column.to_pylist())
    return [value.item() if isinstance(value, np.generic) else value for value in column]


def csv_pieces(columns: Columns) -> Iterator[str]:
    yield ",".join(map(_csv_text, column_names(columns))) + "\n"
    for rows in _rows(columns, _csv_text, _CSV_WORDS):
        yield "\n".join(map(",".join, rows)) + "\n"


def json_pieces(columns: Columns) -> Iterator[str]:
    """An array with an object for each row."""
    entries = (json.dumps(name).replace("%", "%%") + ": %s" for name in column_names(columns))
    pattern = "{" + ", ".join(entries) + "}"
    yield "["
    for place, rows in enumerate(_rows(columns, json.dumps, _JSON_WORDS)):
        yield ("\n" if place == 0 else ",\n") + ",\n".join(pattern % row for row in rows)
    yield "\n]\n"


def _csv_text(text: str) -> str:
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = f"'{text}"  # or a spreadsheet would run it
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _rows(
    columns: Columns, quote: Callable[[str], str], words: Mapping[str | None, str]
) -> Iterator[Iterator[tuple[str, ...]]]:
    arrays = [columns[name] for name in column_names(columns)]
    for start in range(0, len(arrays[0]) if arrays else 0, _ROWS_AT_ONCE):
        texts = [_texts(array[start : start + _ROWS_AT_ONCE], quote, words) for array in arrays]
        yield zip(*texts, strict=True)


def _texts(column: Any, quote: Callable[[str], str], words: Mapping[str | None, str]) -> list[str]:
    if isinstance(column, pa.Array | pa.ChunkedArray) and pa.types.is_primitive(column.type):
        numbers = column.cast(pa.string()).to_pylist()  # several times as fast as repr
        return list(map(words.get, numbers, numbers))
    values = plain_values(column)
    quoted = {text: quote(text) for text in {v for v in values if isinstance(v, str)}}
    return [quoted[v] if isinstance(v, str) else _other(v, quote, words) for v in values]


def _other(value: Any, quote: Callable[[str], str], words: Mapping[str | None, str]) -> str:
    if value is None:
        return words[None]
    if isinstance(value, float) and not math.isfinite(value):
        return words.get(str(value), str(value))
    return str(value).lower() if isinstance(value, int | float) else quote(str(value))
