"""A study packed for another process, and what that process does with it."""

import re
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from simstudy.core.errors import Problems, RunError
from simstudy.core.values import Value
from simstudy.engine.blas import one_blas_thread
from simstudy.engine.prepare import Prepared
from simstudy.engine.provenance import processor
from simstudy.engine.spans import Span
from simstudy.engine.worker import Report, Worker
from simstudy.providers.shipping import PackedCode, WorkerReads, merge_worker_reads
from simstudy.store.snapshot import write_snapshot
from simstudy.study.design import Design
from simstudy.study.model import Study

_PRINTS_IN_ANSWER = 1000
_LACKING = re.compile(r"\b(ModuleNotFoundError|ImportError|FileNotFoundError): ")


@dataclass(frozen=True)
class PackedStudy:
    """All that a worker needs. The data sets travel as values, and the user's modules as source."""

    study: Study
    datasets: dict[str, Value]
    code: PackedCode

    @staticmethod
    def of(prepared: Prepared, shared_disk: bool) -> "PackedStudy":
        design = prepared.design
        return PackedStudy(design.study, design.datasets, PackedCode.of(prepared.code, shared_disk))


@dataclass(frozen=True)
class TaskReply:
    """A task's report, and what the user's code did besides giving results."""

    report: Report
    activity: dict[str, WorkerReads]
    printed: str
    worker: str
    processor: str

    def open(self, prepared: Prepared) -> Report:
        """Add the activity to the run's own, unless it read something that differs here."""
        merge_worker_reads(prepared.code, self.activity, self.worker)
        prepared.printed.add(self.printed)
        prepared.processors.add(self.processor)
        return self.report


class Session:
    """A `PackedStudy`, ready to compute. Several threads may use it at once."""

    def __init__(self, packed: PackedStudy, name: str, folder: Path | None = None) -> None:
        self._name = name
        self._printed: deque[str] = deque(maxlen=_PRINTS_IN_ANSWER)
        self._packed_code, self._folder = packed.code, folder and folder.resolve()
        if self._folder is not None:
            write_snapshot(self._folder, packed.code.files)
        with ExitStack() as stack:
            stack.enter_context(one_blas_thread())
            study = packed.study
            code = packed.code.open(
                self._folder, study.timeout, not study.exact, self._printed.append
            )
            self._code = stack.enter_context(code)
            problems = Problems()
            design = Design(packed.study, code.catalogue, problems, packed.datasets)
            problems.raise_any()
            self._stack = stack.pop_all()
        self._worker = Worker(design)
        self._printed.clear()  # what importing prints is on record already

    def perform(self, spans: Sequence[Span]) -> TaskReply:
        report = self._worker.perform(spans)
        if self._folder is not None:
            self._refuse_lacking(report)
        activity = self._packed_code.activity(self._code, self._folder)
        return TaskReply(report, activity, _drain(self._printed), self._name, processor())

    def close(self) -> None:
        self._worker.stop.set()
        self._stack.close()

    def _refuse_lacking(self, report: Report) -> None:
        """What a machine lacks must not pass for a failure of the method."""
        for block in report.blocks:
            for error in () if block.errors is None else set(block.errors) - {None}:
                if _LACKING.search(error):
                    raise RunError(
                        f"{self._name} lacks something that methods.{block.method} needs: {error}. "
                        "Workers get the study's `datasets` and `depends`, its code, the modules "
                        "that it names in import statements, and the files that the pilot read"
                    )


def _drain(texts: deque[str]) -> str:
    drained = []
    try:
        while True:
            drained.append(texts.popleft())
    except IndexError:
        return "".join(drained)
