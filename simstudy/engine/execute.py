"""Running a study into a run folder."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.core.git import git_state
from simstudy.core.paths import check_writable
from simstudy.core.run_files import LOG_FILE
from simstudy.engine.backends.choice import BackendChoice
from simstudy.engine.code_record import CodeRecord
from simstudy.engine.computing import Computation, Sink
from simstudy.engine.identity import identify
from simstudy.engine.precision import Stage, fill_in_stages
from simstudy.engine.prepare import Prepared, StudySource, prepare
from simstudy.engine.progress import progress_meter
from simstudy.engine.provenance import machine, packages
from simstudy.engine.reuse import Reuse
from simstudy.engine.spans import Span
from simstudy.engine.stream_advice import redrawn_scenarios, varying_truths
from simstudy.engine.work import Shard, results_in, spans_for
from simstudy.store.block import Work
from simstudy.store.folder import StoredRun, new_run
from simstudy.store.layout import Layout
from simstudy.store.locate import runs_in
from simstudy.store.record import RecordedRun, check_tags
from simstudy.store.snapshot import snapshot, write_snapshot
from simstudy.store.writer import PartWriter
from simstudy.study.missing_data import missing_data_notes


@dataclass(frozen=True)
class Options:
    """How to run a study. None of it changes a number.

    Attributes
    ----------
    progress
        Show the progress bar, and say what is resumed and reused.
    fresh
        Take nothing from earlier runs.
    command
        The words that started the run, for its record.
    sweep_place
        The run's place in a sweep.
    new_folder
        Make a run even if an earlier one is just the same.
    """

    out: Path = Path("outputs")
    jobs: int | None = None
    progress: bool = True
    backend: BackendChoice = field(default_factory=BackendChoice)
    fresh: bool = False
    tags: Sequence[str] = ()
    shard: Shard | None = None
    command: Sequence[str] = ("simstudy.run",)
    sweep_place: Mapping[str, Any] | None = None
    new_folder: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None and not (isinstance(self.jobs, Integral) and self.jobs >= 1):
            raise InputError(f"jobs: give 1 or more, or None for every core, not {self.jobs!r}")

    @property
    def threads(self) -> int | None:
        """How many of the jobs call the user's Python from this process."""
        return self.jobs if self.backend.uses_threads else 1


def run_study(source: StudySource, overrides: Sequence[str], options: Options) -> StoredRun:
    check_writable("--out", options.out)
    with prepare(source, overrides, options.threads) as prepared:
        return run_prepared(prepared, options)


def run_prepared(prepared: Prepared, options: Options) -> StoredRun:
    """Go on with, or keep, the run of this very study. Or else make a new one."""
    check_tags(options.tags, prepared.design.study.name, options.out)
    with ThreadPoolExecutor(1) as background, ExitStack() as locks:
        attempt = _Attempt(prepared, options, background)
        if run := attempt.made_before():
            return run
        attempt.reuse.explain_untracked()
        run, left = attempt.open(locks)
        attempt.code_record.save(run)
        with attempt.resumable(run):
            attempt.fill(run, left)
    attempt.reuse.explain_untracked()
    if prepared.printed.characters:
        attempt.say(f"What your code printed is in {run.folder / LOG_FILE}")
    return run


def compute(prepared: Prepared, spans: Sequence[Span], sink: Sink, options: Options) -> None:
    """Compute spans for a sink that is no run."""
    name, total = prepared.design.study.name, sum(span.cost for span in spans)
    backend = options.backend.open(prepared, options.jobs)
    with (
        progress_meter(name, total, options.progress) as meter,
        closing(Computation(prepared, backend, sink, meter, Counter())) as computation,
    ):
        computation.compute(spans)


class _Attempt:
    """One process's part in a run."""

    def __init__(
        self, prepared: Prepared, options: Options, background: ThreadPoolExecutor
    ) -> None:
        self.prepared = prepared
        self.options = options
        self.study = prepared.design.study
        self._said: set[str] = set()
        self.began = time.perf_counter()
        self.git = background.submit(git_state, self.study.folder)
        self.identity = identify(prepared.design)
        self.code_record = CodeRecord(prepared)
        self.earlier = runs_in(options.out / self.study.name, 1, self._say_unread)
        self.reuse = Reuse(prepared, self.identity, self.code_record, self.earlier, self.say)
        self.shard = None if options.shard is None else str(options.shard)
        self.method_seconds: Counter[str] = Counter()
        whole = self.identity.fingerprints.work()
        self.wanted = options.shard.share(whole) if options.shard else whole

    def say(self, text: str) -> None:
        """Tell the user, but once only: each stage of a run may meet the same thing."""
        if self.options.progress and text not in self._said:
            self._said.add(text)
            print(text, file=sys.stderr)

    def made_before(self) -> StoredRun | None:
        options, place = self.options, self.options.sweep_place
        run = self.reuse.finished(place, self.shard, self.wanted) if place else None
        if not (run or options.fresh or options.new_folder or options.shard):
            run = None if place and place["fresh"] else self._repeated()
        if run and options.tags:
            run.tag(*options.tags)
        return run

    def _repeated(self) -> StoredRun | None:
        """The run of which a new one would be a copy, now marked as the latest."""
        options = self.options
        if (run := self.reuse.unchanged(self.study.overrides, self._files, self.wanted)) is None:
            return None
        now = datetime.now(UTC).isoformat()
        repeat = {"started": now, "command": list(options.command), "git": self.git.result()}
        sweep_place = options.sweep_place or run.record.get("sweep")
        run.update(repeats=[*run.repeats, repeat], sweep=sweep_place)
        self.say(f"Nothing has changed since {run.id}, which is kept. --fresh computes it again.")
        return run

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return snapshot(self.study) | self.identity.fingerprints.file()

    def open(self, locks: ExitStack) -> tuple[StoredRun, Work]:
        """The run to work in, held until `locks` closes, and what it lacks."""
        options, study, files = self.options, self.study, self._files
        if options.fresh:
            if unfinished := self.reuse.unfinished(self.shard):
                self.say(f"Starting again. Without --fresh, {unfinished[0].id} would go on.")
        elif resumed := self.reuse.resume(self.shard, self.wanted, locks):
            run, _ = resumed
            write_snapshot(run.folder, files)
            run.update(resumed=datetime.now(UTC).isoformat(), sweep=options.sweep_place)
            self.began -= run.record.get("seconds", 0)
            self.method_seconds.update(run.record.get("method_seconds", {}))
            return resumed
        else:
            self.reuse.explain_new_start(self.shard)
        design = self.prepared.design
        for advice in (*varying_truths(design), *redrawn_scenarios(design, self.earlier)):
            self.say(advice)
        layout, record = Layout.of(design), self._record()
        record["data_notes"] = missing_data_notes(design)
        made = new_run(options.out, study.name, layout, record, files)
        return locks.enter_context(made), self.wanted

    def fill(self, run: StoredRun, left: Work) -> None:
        if self.options.tags:
            run.tag(*self.options.tags)
        run.use_code(self.prepared.design.catalogue)
        columns = _columns(self.prepared, run.layout)
        writer = PartWriter(run, columns, lambda: self._save_sources(run))
        backend = self.options.backend.open(self.prepared, self.options.jobs)
        with (
            progress_meter(self.study.name, 0, self.options.progress, run.folder) as meter,
            closing(Computation(self.prepared, backend, writer, meter, self.method_seconds)) as job,
        ):

            def fill_stage(stage: Stage) -> None:
                lacking = {method: left[method].within(own) for method, own in stage.work.items()}
                lacking = self._take_reusable(run, lacking, writer)
                spans = spans_for(self.prepared, lacking)
                meter.total, later = stage.costs(self.prepared)
                meter.left = later + sum(span.cost for span in spans)
                job.compute(spans)
                writer.flush()

            done = fill_in_stages(run, self.wanted, fill_stage)
        self.reuse.say_taken()
        self._save_sources(run)
        run.finish(**done, **self._closing())
        self._save_sources(run)  # with what the user's measures have loaded and printed

    def _take_reusable(self, run: StoredRun, lacking: Work, writer: PartWriter) -> Work:
        """Copy what earlier runs have of some work, and give the rest."""
        lacking, taken = self.reuse.take(self._reusable(run), lacking, writer)
        if taken:
            run.update(reused=dict(Counter(run.record.get("reused")) + Counter(taken)))
        if taken and not self.study.until:  # whose many stages are told of together, at the end
            self.reuse.say_taken()
            self.say(f"Results left to compute: {results_in(lacking):,}.")
        return lacking

    @contextmanager
    def resumable(self, run: StoredRun) -> Iterator[None]:
        """If the block is cut short, record the time spent and tell how to go on."""
        try:
            yield
        except (KeyboardInterrupt, MemoryError, RunError) as error:
            with suppress(RunError):
                self.prepared.printed.save(run.folder)
                run.update(**self._closing())
            again = "the same command without --fresh" if self.options.fresh else "the same command"
            advice = f"The finished work is saved in {run.folder}. To go on, run {again}."
            if isinstance(error, RunError):
                raise RunError(f"{error}\n{advice}") from error
            error.add_note(advice)
            raise

    def _reusable(self, run: StoredRun) -> list[RecordedRun]:
        """A run or a sweep that began with `--fresh` takes nothing from before, even if resumed."""
        begun = (run.record, self.options.sweep_place or {})
        since = max((own["started"] for own in begun if own.get("fresh")), default="")
        others = [r for r in self.earlier if r.id != run.id and r.record["started"] > since]
        return [] if self.options.fresh else others

    def _say_unread(self, error: Exception) -> None:
        self.say(f"Not used: {error}")

    def _save_sources(self, run: StoredRun) -> None:
        self.code_record.save(run)
        if not self.prepared.processors <= set(recorded := run.record.get("processors", ())):
            run.update(processors=sorted(self.prepared.processors.union(recorded)))
        self.prepared.printed.save(run.folder)

    def _closing(self) -> dict[str, Any]:
        return {
            "git": self.git.result(),
            "seconds": time.perf_counter() - self.began,
            "method_seconds": dict(self.method_seconds),
        }

    def _record(self) -> dict[str, Any]:
        study, identity = self.study, self.identity
        return {
            "description": study.description,
            "seed": study.seed,
            "replicates": None if study.exact else study.replicates,
            "command": list(self.options.command),
            "overrides": list(study.overrides),
            "fresh": self.options.fresh,
            "shard": self.shard,
            "sweep": self.options.sweep_place,
            "git": self.git.result() if self.git.done() else None,
            "packages": packages(),
            "machine": machine(),
            "processors": sorted(self.prepared.processors),
            "fingerprints": {
                "study": identity.study,
                "methods": identity.recipes,
                "recording": asdict(self.reuse.recording),
            },
        }


def _columns(prepared: Prepared, layout: Layout) -> set[str]:
    outputs = prepared.survey.outputs.values()
    columns = {layout.column_of(f) for targets in outputs for fs in targets.values() for f in fs}
    design = prepared.design
    for _, scenarios in design.variants():
        first = int(scenarios[0])
        columns |= {
            column for m in design.methods_in(first) for _, column in design.counted(first, m)
        }
    return columns | ({"truth"} if design.has_truth else set())
