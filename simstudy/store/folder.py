"""A run's folder: its record, its replicates and its summary."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.errors import InputError, RunError
from simstudy.store.files import replacing
from simstudy.store.layout import Layout
from simstudy.store.reader import ReplicateReader
from simstudy.store.summary import Summary, summarize_replicates

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
RECORD_FILE = "run.json"
STUDY_FILE = "study.yaml"
SUMMARY_FILE = "summary.parquet"
REPLICATES_FOLDER = "replicates"


class StoredRun:
    """A run, read from its folder alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / RECORD_FILE
        try:
            self.record: dict[str, Any] = json.loads(path.read_bytes())
            version = self.record["format_version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RunError(f"{path} is damaged or missing: {error}") from error
        if version != FORMAT_VERSION:
            raise InputError(f"{folder} has format version {version}. Upgrade simstudy to read it")

    @classmethod
    def create(cls, out: Path, name: str, layout: Layout, record: Mapping[str, Any]) -> Self:
        """Make the folder of a new run, which is partial until it is finished."""
        try:
            folder, started = _new_folder(out / name)
            (folder / REPLICATES_FOLDER).mkdir()
            saved = layout.save(folder)
        except OSError as error:
            raise RunError(f"cannot write in {out}: {error.strerror or error}") from error
        identity = {"id": folder.name, "study": name, "started": started.isoformat()}
        header = {"format_version": FORMAT_VERSION, "status": "partial", **identity}
        _write_record(folder, {**header, **record, "layout": saved})
        return cls(folder)

    @property
    def id(self) -> str:
        return str(self.record["id"])

    @property
    def name(self) -> str:
        """The study's name."""
        return str(self.record["study"])

    @property
    def complete(self) -> bool:
        return bool(self.record["status"] == "complete")

    @cached_property
    def layout(self) -> Layout:
        try:
            return Layout.load(self.folder, self.record["layout"])
        except (OSError, pa.ArrowException) as error:
            raise RunError(f"{self.folder} is damaged: {error}") from error

    @cached_property
    def reader(self) -> ReplicateReader:
        return ReplicateReader(self.folder / REPLICATES_FOLDER, self.layout)

    def summarize(self, measures: Sequence[str] | None = None) -> Summary:
        """The stored summary, or one made now for other measures or for a partial run."""
        if measures or not self.complete:
            made = summarize_replicates(self.reader, measures)
            return Summary(_plain(made.table), made.notes)
        try:
            table = pq.ParquetFile(self.folder / SUMMARY_FILE).read()
        except (OSError, pa.ArrowException) as error:
            raise RunError(f"{self.folder / SUMMARY_FILE} is damaged or missing") from error
        return Summary(table, self.record["notes"])

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row for each scenario, method, target and measure."""
        frame: pd.DataFrame = self.summarize().table.to_pandas()
        return frame

    def replicates(self, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """Every replicate's results, by scenario, method, target and replicate."""
        from simstudy.store.frames import replicate_frame

        return replicate_frame(self.reader, columns)

    def update(self, **entries: Any) -> None:
        self.record |= entries
        _write_record(self.folder, self.record)

    def finish(self, **entries: Any) -> None:
        """Summarise the replicates and mark the run complete."""
        vars(self).pop("reader", None)  # it may have been made before the last parts
        summary = summarize_replicates(self.reader)
        with replacing(self.folder / SUMMARY_FILE) as temporary:
            pq.write_table(summary.table, temporary, store_schema=False)
        finished = datetime.now(UTC).isoformat()
        self.update(status="complete", finished=finished, notes=summary.notes, **entries)


def _plain(table: pa.Table) -> pa.Table:
    """Text as text, which is how the stored summary reads back."""
    types = [getattr(field.type, "value_type", field.type) for field in table.schema]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))


def _new_folder(parent: Path) -> tuple[Path, datetime]:
    """Ids sort by time, down to a fraction of a second."""
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        now = datetime.now(UTC)
        folder = parent / f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 16:04x}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder, now


def _write_record(folder: Path, record: Mapping[str, Any]) -> None:
    with replacing(folder / RECORD_FILE) as temporary:
        temporary.write_text(json.dumps(record, indent=2), encoding="utf-8")
