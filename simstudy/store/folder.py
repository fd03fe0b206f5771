"""A run's folder: its record, its replicates and its summary."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.catalogue import Catalogue
from simstudy.core.errors import InputError, RunError, naming
from simstudy.core.run_files import (
    BOOTSTRAPS_FILE,
    PROGRESS_FILE,
    RECORD_FILE,
    REPLICATES_FOLDER,
    STUDY_FILE,
    SUMMARY_FILE,
)
from simstudy.measures.cells import failure_rule
from simstudy.store.arrow import reporting_damage, with_nans, with_nulls
from simstudy.store.block import Work
from simstudy.store.bootstraps import Bootstraps
from simstudy.store.files import replacing, write_file, write_json, writing
from simstudy.store.inventory import changed_parts, part_checksums, part_paths
from simstudy.store.layout import Layout
from simstudy.store.lock import holding
from simstudy.store.reader import ReplicateReader
from simstudy.store.record import FORMAT_VERSION, RecordedRun
from simstudy.store.summary import (
    Summary,
    bootstrap_measures,
    check_measures_apply,
    summarize_replicates,
)
from simstudy.store.tallies import Tally
from simstudy.study.presentation import KEYS, Presentation
from simstudy.study.yaml_text import parse_yaml, read_text

if TYPE_CHECKING:
    import pandas as pd

_ADVICE = "Run the study again, which computes only what is lost."

Read = TypeVar("Read")


class StoredRun(RecordedRun):
    """A run, read from its folder alone."""

    @staticmethod
    def create(out: Path, name: str, layout: Layout, record: Mapping[str, Any]) -> "StoredRun":
        """Make a run for results that no study file stands behind."""
        with new_run(out, name, layout, record, {}) as run:
            return run

    @cached_property
    def layout(self) -> Layout:
        with reporting_damage(self.folder):
            return Layout.load(self.folder, self.record["layout"])

    def use_code(self, catalogue: Catalogue) -> None:
        """Give the user's measures their functions, which `until` and `finish` call."""
        self.layout = replace(self.layout, code=catalogue.measures)

    def counting_failures(self, on_failure: str | None) -> Self:
        """The same results, in which every method's failures are counted by another rule."""
        if on_failure is None:
            return self
        with naming("on_failure"):
            rule = failure_rule(on_failure)
        other, rules = type(self)(self.folder), dict.fromkeys(self.layout.methods, rule)
        other.layout = replace(self.layout, on_failure={} if rule == "drop" else rules)
        return other

    @property
    def readers(self) -> list[ReplicateReader]:
        """One for each run that this object stands for."""
        return [self.reader]

    @cached_property
    def reader(self) -> ReplicateReader:
        self._refuse_damaged()
        reader = self.open_reader()
        stored = replace(self.layout, on_failure=self.record["layout"].get("on_failure", {}))
        if self.complete and self.layout.user_measures and self.layout.dropping == stored.dropping:
            reader.bootstraps = Bootstraps.load(self.folder / BOOTSTRAPS_FILE)
        return reader

    def open_reader(self, most: int | None = None) -> ReplicateReader:
        """A reader of the parts that there are now."""
        return ReplicateReader(self.folder / REPLICATES_FOLDER, self.layout, self.id, most)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The resolved study as plain data. Results made elsewhere have none."""
        path = self.folder / STUDY_FILE
        return {} if "imported" in self.record else parse_yaml(read_text(path), path)

    @cached_property
    def presentation(self) -> Presentation:
        """The study's labels, figures and tables."""
        path = self.folder / STUDY_FILE
        lines = read_text(path).splitlines() if path.is_file() else []
        # A study of many cases takes long to parse, and most have none of these keys.
        declared = any(line.partition(":")[0] in KEYS for line in lines)
        return Presentation.of_config(self.config) if declared else Presentation()

    def check_has_study(self) -> None:
        if "fingerprints" not in self.record:
            raise InputError(f"{self.folder} holds results made elsewhere, and no study to run")

    def part_faults(self) -> dict[Path, str]:
        """The parts that are not as they were when the run finished."""
        recorded = self.record.get("parts")
        return {} if recorded is None else changed_parts(self.folder / REPLICATES_FOLDER, recorded)

    def summarize(self, measures: Sequence[str] | None = None) -> Summary:
        """The stored summary, or one made now for other measures or for a partial run."""
        recounted = self.layout.on_failure != self.record["layout"].get("on_failure", {})
        if measures or recounted or not self.complete:
            return self.summarize_anew(measures)
        self._refuse_damaged()
        try:
            with reporting_damage(path := self.folder / SUMMARY_FILE):
                table = pq.ParquetFile(path, page_checksum_verification=True).read()
        except RunError as error:
            raise RunError(f"{path} is damaged or missing. {_ADVICE}") from error
        return Summary(with_nans(table), self.record["notes"])

    def summarize_anew(self, measures: Sequence[str] | None = None) -> Summary:
        def made_from(reader: ReplicateReader) -> Summary:
            cautions = check_measures_apply(reader, measures, self._kept) if measures else []
            made = summarize_replicates(reader, measures)
            return Summary(_plain(made.table), made.notes + cautions)

        return self._read_with_retry(made_from)

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row for each scenario, method, target and measure."""
        frame: pd.DataFrame = self.summarize().table.to_pandas()
        return frame

    def replicates(self, columns: Sequence[str] | None = None) -> "pd.DataFrame":
        """Every replicate's results, by scenario, method, target and replicate."""
        from simstudy.store.frames import replicate_frame

        names = [columns] if isinstance(columns, str) else columns
        return self._read_with_retry(lambda reader: replicate_frame(reader, names))

    def tallies(self) -> list[Tally]:
        """The errors and then the warnings, each with the commonest first."""
        return self._read_with_retry(ReplicateReader.tallies)

    def check_holds(self, work: Work) -> None:
        for method, ranges in work.items():
            if lacking := ranges.without(self.reader.reached(method)).rows:
                raise RunError(f"{self.folder} lacks {lacking:,} results of {method}")

    def finish(
        self,
        work: Work | None = None,
        stops: list[int] | None = None,
        **entries: Any,
    ) -> None:
        """Mark the run as having done its work. Unless it is a shard, summarise it first.

        `stops` are the counts at which `until` stopped the scenarios.
        """
        if stops is not None:
            self.layout = replace(self.layout, stops=stops)
            entries["layout"] = self.record["layout"] | {"stops": stops}
        vars(self).pop("reader", None)  # it may have been made before the last parts
        self.check_holds(work or {})
        with ThreadPoolExecutor(1) as background:
            checksums = background.submit(part_checksums, self.folder / REPLICATES_FOLDER)
            if not self.record.get("shard"):
                errors = self._write_bootstraps() if self.layout.user_measures else []
                entries["notes"] = [*errors, *self._write_summary().notes]
        status = "shard" if self.record.get("shard") else "complete"
        finished = datetime.now(UTC).isoformat()
        self.update(status=status, finished=finished, parts=checksums.result(), **entries)
        with writing(self.folder):
            (self.folder / PROGRESS_FILE).unlink(missing_ok=True)

    def _write_bootstraps(self) -> list[str]:
        self.reader.bootstraps, errors = bootstrap_measures(self.reader)
        self.reader.bootstraps.save(self.folder / BOOTSTRAPS_FILE)
        return errors

    def _write_summary(self) -> Summary:
        summary = summarize_replicates(self.reader)
        with replacing(self.folder / SUMMARY_FILE) as temporary:
            table = with_nulls(summary.table)
            pq.write_table(table, temporary, store_schema=False, write_page_checksum=True)
        return summary

    @property
    def _kept(self) -> list[str] | None:
        recording = self.record.get("fingerprints", {}).get("recording", {})
        kept: list[str] | None = recording.get("kept")
        return kept

    def _read_with_retry(self, read: Callable[[ReplicateReader], Read]) -> Read:
        """Start again if the process that works on the run joins its small parts meanwhile."""
        folder = self.folder / REPLICATES_FOLDER
        while True:
            paths = self.reader.paths if "reader" in vars(self) else part_paths(folder)
            try:
                return read(self.reader)
            except RunError:
                now = set(part_paths(folder))
                if now >= set(paths) or now <= set(paths):
                    raise
                vars(self).pop("reader", None)

    def _refuse_damaged(self) -> None:
        if faults := self.part_faults():
            raise RunError("\n".join([*faults.values(), _ADVICE]))


@contextmanager
def new_run(
    out: Path,
    name: str,
    layout: Layout,
    record: Mapping[str, Any],
    files: Mapping[str, bytes],
) -> Iterator[StoredRun]:
    """Make a partial run, held in the block. Its record comes last, so no run lacks the rest."""
    with writing(out / name):
        folder, started = _new_folder(out / name)
    with ExitStack() as stack:
        try:
            stack.enter_context(holding(folder))
            with writing(folder):
                (folder / REPLICATES_FOLDER).mkdir()
                saved = layout.save(folder)
            for place, content in files.items():
                write_file(folder / place, content)
            identity = {"id": folder.name, "study": name, "started": started.isoformat()}
            header = {"format_version": FORMAT_VERSION, "status": "partial", **identity}
            write_json(folder / RECORD_FILE, {**header, **record, "layout": saved})
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        yield StoredRun(folder)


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
