"""The Parquet files of replicates.

A part has a row group for each method and target. Its footer lists the ranges of replicates in
each group, so that a reader finds a cell without reading the factors' columns. It also names the
run, so that another run's part is never taken for one's own.
"""

import json
import os
import shutil
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.arrays import Bools, Floats, Ints, Objects
from simstudy.store.arrow import (
    coded_texts,
    from_messages,
    from_numbers,
    from_numpy,
    is_valid,
    reporting_damage,
    to_codes,
    to_numpy,
)
from simstudy.store.block import Block, Ranges
from simstudy.store.files import replacing
from simstudy.store.layout import Layout

_FOOTER_KEY, _CHECKSUM_KEY, _RUN_KEY = b"simstudy", b"simstudy.crc32", b"simstudy.run"
_AFTER_FOOTER = 8  # bytes: its length, and "PAR1"
_MESSAGES = ("error", "warning")
# fastparquet and nanoparquet misread deltas of 64-bit integers, and fastparquet any wide ones.
_MOST_IN_DELTAS = 2**22


@dataclass(frozen=True, eq=False)
class _Footer:
    """A part's parsed footer, which grows with its groups and so must not be parsed for each."""

    metadata: pq.FileMetaData
    file_size: int  # which tells if the part has since been written again, with more columns


@dataclass(frozen=True, eq=False)
class Group:
    """A row group, as its part's footer describes it.

    Attributes
    ----------
    run
        The id of the run that the part belongs to.
    columns
        The number columns that hold at least one value.
    failed, warned
        How many rows have an error, and a warning.
    """

    path: Path
    run: str
    position: int
    method: str
    target: str
    ranges: Ranges
    columns: Sequence[str]
    failed: int
    warned: int
    footer: "_Footer"

    def read(self, columns: Collection[str]) -> pa.Table:
        with _reading(self.path, self.footer) as file:
            return file.read_row_group(self.position, list(columns), use_threads=False)

    def numbers(self, columns: Collection[str]) -> dict[str, np.ndarray[Any, Any]]:
        """Read those of `columns` that hold a value. `error` comes as flags, if any row failed."""
        held = [
            name for name in columns if name in self.columns or (name == "error" and self.failed)
        ]
        table = self.read(held) if held else {}
        return {name: (is_valid if name == "error" else to_numpy)(table[name]) for name in held}

    def count(self, kind: str) -> int:
        """How many rows have an `error` or a `warning`."""
        return self.failed if kind == "error" else self.warned

    def messages(self, kind: str) -> tuple[list[str], Ints, Bools]:
        """The distinct messages, that of each row that has one, and which rows those are."""
        with _reading(self.path, self.footer, coded=[kind]) as file:
            return to_codes(file.read_row_group(self.position, [kind], use_threads=False)[kind])

    def check(self) -> None:
        """Read every page, and see that the rows are those that the footer lists."""
        with _reading(self.path, self.footer) as file:
            table = file.read_row_group(self.position, use_threads=False)
            if not np.array_equal(to_numpy(table["replicate"]), self.ranges.replicates()):
                raise ValueError("its rows are not those that it lists")

    def block(self) -> Block:
        def texts(kind: str) -> Objects:
            return np.array(self.read([kind])[kind].to_pylist(), object)

        errors, warnings = (texts(kind) if self.count(kind) else None for kind in _MESSAGES)
        columns = self.numbers(self.columns)
        return Block(self.method, self.target, self.ranges, columns, errors, warnings)


def write_part(
    path: Path, blocks: Sequence[Block], layout: Layout, columns: Sequence[str], run: str
) -> None:
    """Write a row group for each block. All parts of a run must have the same number `columns`."""
    first = _table(blocks[0], layout, columns)
    texts = [field.name for field in first.schema if pa.types.is_dictionary(field.type)]
    # Random numbers do not compress, and trying doubles the time.
    random = {name for name in columns if all(_looks_random(b.columns.get(name)) for b in blocks)}
    # Without their statistics, pandas reads these through fastparquet as garbled floats.
    whole = [f.name for f in first.schema if f.type in (pa.int64(), pa.int32(), pa.bool_())]
    narrow = all(block.ranges.stops.max() <= _MOST_IN_DELTAS for block in blocks)
    with (
        replacing(path) as temporary,
        pq.ParquetWriter(
            temporary,
            first.schema,
            compression={n: "none" if n in random else "snappy" for n in first.column_names},
            use_dictionary=texts,
            column_encoding={"replicate": "DELTA_BINARY_PACKED" if narrow else "PLAIN"},
            write_statistics=whole,
            write_page_checksum=True,
            write_batch_size=65536,
            store_schema=False,  # so that text reads back as text, not as categories
        ) as writer,
    ):
        for block in blocks:
            table = first if block is blocks[0] else _table(block, layout, columns)
            writer.write_table(table, row_group_size=len(table))
        footer = json.dumps(list(map(_describe, blocks))).encode()
        checksum = str(zlib.crc32(footer))
        writer.add_key_value_metadata({_FOOTER_KEY: footer, _CHECKSUM_KEY: checksum, _RUN_KEY: run})


def _looks_random(values: Floats | None) -> bool:
    """Whether the first values are mostly distinct, as a truth or degrees of freedom are not."""
    return values is not None and 2 * len(np.unique(first := values[:64])) > len(first)


def copy_part(source: Path, path: Path, run: str) -> None:
    """Copy a part for another run. All ids have one length, so nothing in the file moves."""
    before = read_groups(source)[0].run.encode()
    with replacing(path) as temporary:
        shutil.copyfile(source, temporary)
        with temporary.open("r+b") as file:
            start = file.seek(
                -pq.read_metadata(source).serialized_size - _AFTER_FOOTER, os.SEEK_END
            )
            footer = file.read()
            file.seek(start + footer.index(before, footer.rindex(_RUN_KEY)))
            file.write(run.encode())


def read_groups(path: Path) -> list[Group]:
    with reporting_damage(path):
        size = path.stat().st_size
    with _reading(path) as file:
        footer = _Footer(file.metadata, size)
        entries = file.metadata.metadata
        if zlib.crc32(entries[_FOOTER_KEY]) != int(entries[_CHECKSUM_KEY]):
            raise ValueError("its footer has changed")
        described = json.loads(entries[_FOOTER_KEY])
        sizes = [file.metadata.row_group(place).num_rows for place in range(file.num_row_groups)]
        if sizes != [sum(group["ranges"][2]) for group in described]:
            raise ValueError("its rows are not those that it lists")
        for group in described:
            group["ranges"] = Ranges(*np.array(group["ranges"], np.int64))
        run = entries[_RUN_KEY].decode()
        return [
            Group(path, run, position, **group, footer=footer)
            for position, group in enumerate(described)
        ]


def number_columns(path: Path) -> list[str]:
    with _reading(path) as file:
        names: list[str] = file.schema_arrow.names
        return names[names.index("replicate") + 1 : names.index("error")]


@contextmanager
def _reading(
    path: Path, footer: _Footer | None = None, coded: Sequence[str] = ()
) -> Iterator[pq.ParquetFile]:
    with reporting_damage(path), pa.OSFile(str(path)) as source:
        metadata = footer.metadata if footer and footer.file_size == source.size() else None
        yield pq.ParquetFile(
            source, metadata=metadata, read_dictionary=coded, page_checksum_verification=True
        )


def _table(block: Block, layout: Layout, columns: Sequence[str]) -> pa.Table:
    rows = block.rows
    zeros = np.zeros(rows, np.int32)
    arrays = layout.factor_columns(block.ranges.scenarios, block.ranges.counts)
    arrays["method"] = coded_texts([block.method], zeros)
    arrays["target"] = coded_texts([block.target], zeros)
    arrays["replicate"] = from_numpy(block.ranges.replicates(np.int32))
    for name in columns:
        values = block.columns.get(name)
        arrays[name] = pa.nulls(rows, pa.float64()) if values is None else from_numbers(values)
    arrays["error"] = from_messages(block.errors, rows)
    arrays["warning"] = from_messages(block.warnings, rows)
    nullable = {*columns, *_MESSAGES}  # no others, since it slows the writing of a column
    fields = [pa.field(name, a.type, name in nullable) for name, a in arrays.items()]
    return pa.Table.from_arrays(list(arrays.values()), schema=pa.schema(fields))


def _describe(block: Block) -> dict[str, object]:
    def has_value(values: np.ndarray[Any, Any]) -> bool:
        return not np.isnan(values[0]) or not np.isnan(values).all()

    return {
        "method": block.method,
        "target": block.target,
        "ranges": [column.tolist() for column in block.ranges],
        "columns": [name for name, values in block.columns.items() if has_value(values)],
        "failed": _given(block.errors),
        "warned": _given(block.warnings),
    }


def _given(messages: Objects | None) -> int:
    return 0 if messages is None else int(np.count_nonzero(messages))
