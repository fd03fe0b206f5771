"""Running a study into a run folder."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simstudy.engine.backends.choice import BackendChoice
from simstudy.engine.prepare import Prepared, StudySource, prepare
from simstudy.engine.progress import progress_bar
from simstudy.engine.schedule import work_through
from simstudy.engine.spans import Span
from simstudy.engine.stopping import held
from simstudy.engine.worker import Report
from simstudy.store.folder import REPLICATES_FOLDER, StoredRun
from simstudy.store.layout import Layout
from simstudy.store.snapshot import snapshot, write_snapshot
from simstudy.store.writer import PartWriter


@dataclass(frozen=True)
class Options:
    """How to run a study. None of it changes a number."""

    out: Path = Path("outputs")
    jobs: int | None = None
    progress: bool = True
    backend: BackendChoice = field(default_factory=BackendChoice)


def run_study(source: StudySource, overrides: Sequence[str], options: Options) -> StoredRun:
    with prepare(
        source, overrides, options.jobs if options.backend.uses_threads else 1
    ) as prepared:
        began, study = time.perf_counter(), prepared.design.study
        layout = Layout.of(prepared.design)
        record = {"description": study.description, "overrides": list(overrides)}
        run = StoredRun.create(options.out, study.name, layout, record)
        write_snapshot(run.folder, snapshot(study, prepared.code.sources))
        writer = PartWriter(run.folder / REPLICATES_FOLDER, layout, _columns(prepared, layout))
        method_seconds = compute(prepared, prepared.spans(), writer, options)
        if study.python:
            write_snapshot(run.folder, snapshot(study, prepared.code.sources))
    run.finish(seconds=time.perf_counter() - began, method_seconds=method_seconds)
    return run


def compute(
    prepared: Prepared, spans: Sequence[Span], writer: PartWriter, options: Options
) -> dict[str, float]:
    """Compute and store spans, and give each method's seconds. Finished work is always saved."""
    method_seconds: Counter[str] = Counter()
    name, total = prepared.design.study.name, sum(span.cost for span in spans)
    with (
        options.backend.open(prepared, options.jobs) as backend,
        held(),
        progress_bar(name, total, options.progress) as advance,
    ):

        def deliver(reports: list[Report]) -> None:
            for report in reports:
                advance(report.cost)
                method_seconds.update(report.method_seconds)
            writer.add(block for report in reports for block in report.blocks)

        try:
            work_through(spans, backend, deliver, prepared.design.costly)
        finally:
            writer.flush()
    return dict(method_seconds)


def _columns(prepared: Prepared, layout: Layout) -> set[str]:
    outputs = prepared.survey.outputs.values()
    columns = {layout.column_of(f) for targets in outputs for fs in targets.values() for f in fs}
    has_truth = any(method.truth is not None for method in prepared.design.lines.methods.values())
    return columns | ({"truth"} if has_truth else set())
