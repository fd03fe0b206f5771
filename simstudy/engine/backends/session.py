"""A study packed for another process, and what that process does with it."""

import re
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from simstudy.core.errors import Problems, RunError
from simstudy.core.values import Value
from simstudy.engine.backends.environment import environment, require_same
from simstudy.engine.blas import one_blas_thread
from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.engine.worker import Report, Worker
from simstudy.providers.python.library import Activity, UserCode
from simstudy.providers.python.reachable import reachable_modules
from simstudy.store.snapshot import module_places, write_snapshot
from simstudy.study.design import Design
from simstudy.study.model import Study

_PRINTS_IN_ANSWER = 1000
_LACKING = re.compile(r"\b(ModuleNotFoundError|ImportError|FileNotFoundError): ")


@dataclass(frozen=True)
class Parcel:
    """All that a worker needs. The data sets travel as values, and the user's modules as source."""

    study: Study
    datasets: dict[str, Value]
    modules: dict[Path, bytes]
    places: dict[Path, str]  # where each module goes on a worker that has another disk

    @staticmethod
    def of(prepared: Prepared, shared_disk: bool) -> "Parcel":
        study, modules = prepared.design.study, prepared.code.sources
        if shared_disk:
            return Parcel(study, prepared.design.datasets, modules, {})
        modules = reachable_modules(modules)
        return Parcel(study, prepared.design.datasets, modules, module_places(study, modules))


@dataclass(frozen=True)
class TaskReply:
    """A task's report, and what the user's Python did besides giving results."""

    report: Report
    activity: Activity
    worker: str

    def open(self, code: UserCode) -> Report:
        """Add the activity to the run's own, unless it loaded other versions of packages."""
        known = code.imported_files().distributions
        if news := dict(self.activity.distributions.items() - known.items()):
            require_same(environment(news), news, self.worker)
        code.absorb(self.activity)
        return self.report


class Session:
    """A parcel, unpacked. Several threads may use it at once."""

    def __init__(self, parcel: Parcel, name: str, folder: Path | None = None) -> None:
        self._name = name
        self._away = folder is not None
        self._printed: deque[str] = deque(maxlen=_PRINTS_IN_ANSWER)
        moved = {} if folder is None else _unpack(parcel, folder.resolve())
        self._origins = {there: here for here, there in moved.items()}
        files = [moved.get(file.resolve(), file) for file in parcel.study.python]
        with ExitStack() as stack:
            stack.enter_context(one_blas_thread())
            code = UserCode(files, parcel.study.timeout, on_output=self._printed.append)
            self._code = stack.enter_context(code)
            code.may_draw = not parcel.study.exact
            code.pin({} if moved else parcel.modules)
            problems = Problems()
            design = Design(parcel.study, code.catalogue, problems, parcel.datasets)
            problems.raise_any()
            self._stack = stack.pop_all()
        self._worker = Worker(design)
        self._printed.clear()  # what importing prints is on record already

    def perform(self, spans: Sequence[Span]) -> TaskReply:
        report = self._worker.perform(spans)
        if self._away:
            self._refuse_lacking(report)
        activity = self._code.activity(_drain(self._printed))
        sources = {self._origins.get(path, path): text for path, text in activity.sources.items()}
        return TaskReply(report, replace(activity, sources=sources), self._name)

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
                        "Workers get the study's `datasets`, its `python` files and the modules "
                        "that those name in import statements"
                    )


def _unpack(parcel: Parcel, folder: Path) -> dict[Path, Path]:
    write_snapshot(folder, {place: parcel.modules[path] for path, place in parcel.places.items()})
    return {path: folder / place for path, place in parcel.places.items()}


def _drain(texts: deque[str]) -> str:
    drained = []
    try:
        while True:
            drained.append(texts.popleft())
    except IndexError:
        return "".join(drained)
