"""Between NumPy and Arrow through raw buffers, since Arrow's own converters import pandas."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simstudy.core.arrays import Bools, Floats, Ints, Objects
from simstudy.core.errors import RunError
from simstudy.study.model import Level, list_text, shown_as_text


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Word the failure to read a file. Arrow's lack of memory says nothing against the file."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError) as error:
        raise RunError(f"{path} is damaged or missing: {error}") from error


def from_numpy(values: NDArray[Any], valid: Bools | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if valid is None else _bits(valid), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_numbers(values: Floats) -> pa.Array:
    """A column in which nan is null, since other tools count nan as a value."""
    missing = np.isnan(values)
    return from_numpy(values, ~missing if missing.any() else None)


def with_nulls(table: pa.Table) -> pa.Table:
    return _with_floats(table, from_numbers)


def with_nans(table: pa.Table) -> pa.Table:
    return _with_floats(table, from_numpy)


def _with_floats(table: pa.Table, convert: Callable[[Floats], pa.Array]) -> pa.Table:
    columns = [convert(to_numpy(c)) if c.type == pa.float64() and len(c) else c for c in table]
    return pa.Table.from_arrays(columns, table.column_names)


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def coded_texts(texts: Sequence[str], codes: NDArray[Any], valid: Bools | None = None) -> pa.Array:
    indices = from_numpy(codes.astype(np.int32, copy=False), valid)
    return pa.DictionaryArray.from_arrays(indices, from_texts(texts), safe=False)


def texts_at(texts: Sequence[str], positions: Ints) -> pa.Array:
    """`texts[positions]` as a dictionary column. `texts` may repeat."""
    distinct, codes = np.unique(np.array(texts, object), return_inverse=True)
    return coded_texts(distinct.tolist(), codes[positions])


def from_messages(messages: Objects | None, rows: int) -> pa.Array:
    """A column of text that is null wherever there is no message."""
    codes, given = np.zeros(rows, np.int32), np.zeros(rows, bool)
    distinct: dict[str, int] = {}
    if messages is not None:
        given = messages.astype(bool)
        codes[given] = [distinct.setdefault(text, len(distinct)) for text in messages[given]]
    return coded_texts(list(distinct) or [""], codes, given)


def from_levels(levels: Sequence[Level], codes: NDArray[Any], counts: Any = 1) -> pa.Array:
    """A factor's column, with each code repeated `counts` times. A list shows as text."""
    used, positions = np.unique(codes, return_inverse=True)
    if shown_as_text(levels):
        texts = [level_label(levels[code]) for code in used.tolist()]
        return coded_texts(texts, positions.astype(np.int32).repeat(counts))
    values = np.array(levels)
    values = values.astype(np.float64) if values.dtype.kind in "Ou" else values
    return from_numpy(values[codes].repeat(counts))


def level_label(level: Level) -> str:
    return str(level) if isinstance(level, str | None) else list_text(level)


def to_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    """A column of floats or integers, in which null becomes nan."""
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    size = array.type.byte_width
    dtype = np.float64 if array.type == pa.float64() else f"i{size}"
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * size)
    return np.where(is_valid(column), values, np.nan) if array.null_count else values


def to_codes(column: pa.ChunkedArray) -> tuple[list[str], Ints, Bools]:
    """A dictionary column's texts, the text of each row that is not null, and which those are."""
    array, given = column.combine_chunks(), is_valid(column)
    codes = np.frombuffer(array.indices.buffers()[1], np.int32, len(array), array.offset * 4)
    return array.dictionary.to_pylist(), codes[given].astype(np.int64), given


def is_valid(column: pa.ChunkedArray) -> Bools:
    flags = [np.ones(0, bool)]
    for chunk in column.chunks:
        if chunk.null_count in (0, len(chunk)):
            flags.append(np.full(len(chunk), not chunk.null_count))
        else:
            bits = np.unpackbits(np.frombuffer(chunk.buffers()[0], np.uint8), bitorder="little")
            flags.append(bits[chunk.offset : chunk.offset + len(chunk)].astype(bool))
    return np.concatenate(flags)


def _bits(flags: Bools) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
