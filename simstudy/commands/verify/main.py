"""Checking a run from its folder alone: its files, its summary, and replicates computed again."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from simstudy.core.errors import Problems, RunError, SimstudyError
from simstudy.core.run_files import BOOTSTRAPS_FILE, STUDY_FILE, SUMMARY_FILE
from simstudy.engine.code_record import CodeRecord, labelled_versions
from simstudy.engine.execute import Options, compute
from simstudy.engine.prepare import Prepared, prepare
from simstudy.engine.provenance import installed_version, machine, packages
from simstudy.engine.recheck import Agreement, Recheck, sample
from simstudy.engine.recording import Recording
from simstudy.engine.work import spans_for
from simstudy.engine.worker import Worker
from simstudy.providers.child.digests import digest
from simstudy.store.arrow import to_numpy
from simstudy.store.block import Block, Ranges, Work, up_to
from simstudy.store.fingerprints import Fingerprints
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout
from simstudy.store.reusable import StoredResults
from simstudy.store.summary import bootstrap_measures
from simstudy.study.design import Design

_RANGES = 50
_REPLICATES = 200  # of each method, in all
_COSTLY_REPLICATES = 40


@dataclass(frozen=True)
class Verification:
    """What `verify` found.

    Attributes
    ----------
    faults
        What is wrong with the folder's files.
    methods
        How many replicates of each were compared, differed in the last bits, and differed more.
    environment
        Whatever is not as it was, each as it was then and as it is now.
    """

    run: StoredRun
    faults: list[str]
    methods: Mapping[str, Agreement]
    environment: Mapping[str, tuple[str, str]]

    @property
    def passed(self) -> bool:
        return not self.faults and not any(found.different for found in self.methods.values())

    def __bool__(self) -> bool:
        return self.passed


def verify_run(run: StoredRun, everything: bool, options: Options) -> Verification:
    run.check_has_study()
    if run.status == "running":
        raise RunError(f"{run.folder} is still running. Verify it once it has stopped")
    results = StoredResults(run)
    results.check_parts()
    faults = [*results.faults.values(), *_edited_modules(run)]
    if run.complete and not results.faults:
        faults += _unlike_summary(run)
    recheck, inputs, versions = Recheck(results), {}, {}
    try:
        Fingerprints.load(run.folder)
        with prepare(run.folder / STUDY_FILE, jobs=options.jobs) as prepared:
            _check_same_design(prepared, run)
            work = _chosen(results, everything, prepared.design.costly)
            _compute_as_stored(prepared, run, work, recheck, options)
            if run.complete and not faults:
                faults += _unlike_bootstraps(run, prepared)
            code = CodeRecord(prepared)
            inputs = dict.fromkeys(code.changed_environment(run), ("as recorded", "changed"))
            versions = dict(labelled_versions(prepared.code.versions()))
    except SimstudyError as error:
        faults.append(f"the study cannot be run again from its folder: {error}")
    methods = {m: recheck.methods[m] for m in run.layout.methods if m in recheck.methods}
    return Verification(run, faults, methods, _environment_changes(run, versions) | inputs)


def _compute_as_stored(
    prepared: Prepared, run: StoredRun, work: Work, recheck: Recheck, options: Options
) -> None:
    """Compute the fields that the run stored, which need not be those that it would store now."""
    then, now = _stored_columns(run, recheck.results), Recording.of(prepared).fields
    by_lacking: dict[frozenset[str], dict[str, Ranges]] = {}
    for method, ranges in work.items():
        fields = frozenset(filter(None, map(run.layout.field_of, then[method])))
        by_lacking.setdefault(fields.difference(now.get(method, ())), {})[method] = ranges
    for lacking, own in by_lacking.items():
        keeping = _keeping(prepared, lacking) if lacking else prepared
        if spans := spans_for(keeping, own):
            compute(keeping, spans, _OnlyColumns(then, recheck), options)


def _stored_columns(run: StoredRun, results: StoredResults) -> dict[str, set[str]]:
    """Each method's, with those that it was to store but never gave a value for."""
    planned = Recording.recorded(run.record).fields
    return {
        method: {name for group in results.groups(method) for name in group.columns}
        | set(map(run.layout.column_of, planned.get(method, ())))
        for method in run.layout.methods
    }


def _keeping(prepared: Prepared, fields: Collection[str]) -> Prepared:
    study = prepared.design.study
    study = replace(study, keep=(*study.keep, *sorted(fields)))
    design = Design(study, prepared.code.catalogue, Problems())
    return replace(prepared, design=design, worker=Worker(design))


@dataclass(frozen=True)
class _OnlyColumns:
    """Hands blocks on with no more than some columns of each method."""

    columns: Mapping[str, Collection[str]]
    recheck: Recheck

    def add(self, blocks: Iterable[Block]) -> None:
        self.recheck.add(map(self._reduced, blocks))

    def flush(self) -> None:
        """Nothing is held back."""

    def _reduced(self, block: Block) -> Block:
        kept = self.columns[block.method]
        return replace(block, columns={n: x for n, x in block.columns.items() if n in kept})


def _chosen(results: StoredResults, everything: bool, costly: bool) -> Work:
    """Methods that hold the same replicates get the same sample, and so share their data."""
    held = {method: results.held(method) for method in results.layout.methods}
    if everything:
        return held
    replicates, samples = _COSTLY_REPLICATES if costly else _REPLICATES, dict[bytes, Ranges]()
    return {
        method: samples.setdefault(
            np.concatenate(ranges).tobytes(),
            sample(ranges, min(_RANGES, replicates // 2), replicates),
        )
        for method, ranges in held.items()
    }


def _check_same_design(prepared: Prepared, run: StoredRun) -> None:
    def described(layout: Layout) -> list[object]:
        applies = [(method, flags.tobytes()) for method, flags in layout.applies.items()]
        levels = [(factor.name, factor.levels) for factor in layout.scenarios.factors]
        return [levels, layout.scenarios.codes.tobytes(), applies, layout.most.tobytes()]

    if described(Layout.of(prepared.design)) != described(run.layout):
        raise RunError(f"{STUDY_FILE} has other scenarios, methods or replicates than the results")


def _edited_modules(run: StoredRun) -> Iterator[str]:
    for place, then in run.code_files().items():
        if not (path := run.folder / place).is_file():
            yield f"{path} is missing"
        elif digest(path.read_bytes()) != then:
            yield f"{path} was edited after the run"


def _unlike_summary(run: StoredRun) -> Iterator[str]:
    try:
        run.check_holds(up_to(Fingerprints.load(run.folder).work(), run.layout.planned))
        stored, made = run.summarize().table, run.summarize_anew().table
    except RunError as error:
        yield str(error)
        return
    same_shape = stored.shape == made.shape and stored.column_names == made.column_names
    if not same_shape or not all(map(_agree, stored.columns, made.columns)):
        yield f"{run.folder / SUMMARY_FILE} is not the summary of the stored replicates"


def _unlike_bootstraps(run: StoredRun, prepared: Prepared) -> Iterator[str]:
    with_code = StoredRun(run.folder)
    with_code.use_code(prepared.design.catalogue)
    made, _ = bootstrap_measures(with_code.open_reader())
    if not made.agree_with(run.reader.bootstraps):
        yield f"{run.folder / BOOTSTRAPS_FILE} is not what the study's own measures give"


def _agree(a: pa.ChunkedArray, b: pa.ChunkedArray) -> bool:
    if len(a) and a.type == b.type == pa.float64():
        return np.allclose(to_numpy(a), to_numpy(b), rtol=1e-9, atol=1e-12, equal_nan=True)
    return not len(a) or bool(a.equals(b))


def _environment_changes(run: StoredRun, loaded: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    then = run.record["packages"] | run.record["machine"]
    others = {name: installed_version(name) for name in run.record["packages"].keys() - packages()}
    now = packages() | others | dict(loaded) | machine()
    if processors := run.record.get("processors"):
        then["processor"] = " and ".join(processors)
    return {
        name: (str(then[name]), str(now.get(name) or "not installed"))
        for name in then
        if then[name] != now.get(name)
    }
