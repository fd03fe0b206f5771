"""Joining shards into one run. Of the user's code it runs only the measures."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simstudy.core.builtin import BUILTIN
from simstudy.core.catalogue import Catalogue
from simstudy.core.errors import RunError
from simstudy.core.run_files import LOG_FILE, REPLICATES_FOLDER, STUDY_FILE
from simstudy.engine.precision import Stage, fill_in_stages
from simstudy.engine.prepare import load_design
from simstudy.engine.printed import Printed
from simstudy.engine.shards import find_shards
from simstudy.engine.work import Shard, results_in
from simstudy.providers.study_code import LANGUAGES
from simstudy.store.block import Work
from simstudy.store.fingerprints import Fingerprints
from simstudy.store.folder import StoredRun, new_run
from simstudy.store.inventory import part_paths
from simstudy.store.parts import number_columns
from simstudy.store.record import check_tags
from simstudy.store.reusable import StoredResults
from simstudy.store.snapshot import stored_snapshot
from simstudy.store.writer import PartWriter

_INHERITED = ("data_notes", "description", "seed", "replicates", "overrides", "git", "fingerprints")
_MOST_NAMED = 30


def merge_runs(
    names: Sequence[str | Path], out: Path, tags: Sequence[str] = (), command: Sequence[str] = ()
) -> list[StoredRun]:
    """One run, or one for each run of a sweep. None is made unless all are whole."""
    groups = find_shards(names, out)
    check_tags(tags, groups[0][0].name, out)
    shard_results, gaps = [[StoredResults(shard) for shard in shards] for shards in groups], []
    for own in shard_results:
        if gap := _missing(own):
            overrides = shlex.join(own[0].run.record["overrides"])
            gaps.append(f"with {overrides}: {gap}" if len(groups) > 1 else gap)
    if gaps:
        raise RunError("\n".join(gaps))
    return [_merge(own, out, tags, command) for own in shard_results]


def _merge(
    shard_results: Sequence[StoredResults], out: Path, tags: Sequence[str], command: Sequence[str]
) -> StoredRun:
    began, shards = time.perf_counter(), [results.run for results in shard_results]
    first = shards[0]
    fingerprints = Fingerprints.load(first.folder)
    files = {place: x for shard in shards[::-1] for place, x in stored_snapshot(shard).items()}
    record = _record(shards) | {"command": list(command) or ["simstudy.merge"]}
    with (
        _catalogue_of(first) as catalogue,
        new_run(out, first.name, first.layout, record, files | fingerprints.file()) as run,
    ):
        run.use_code(catalogue)
        parts = [path for results in shard_results for path in _sound_parts(results)]
        columns = {name for path in parts for name in number_columns(path)}
        writer = PartWriter(run, columns)

        def copy(stage: Stage) -> None:
            left = stage.work
            for results in shard_results:
                left = results.copy(left, writer)
            writer.flush()

        done = fill_in_stages(run, fingerprints.work(), copy)
        _join_logs(shards, run.folder)
        seconds = sum(shard.record.get("seconds", 0) for shard in shards)
        run.finish(**done, seconds=seconds + time.perf_counter() - began)
        if tags:
            run.tag(*tags)
    return run


@contextmanager
def _catalogue_of(shard: StoredRun) -> Iterator[Catalogue]:
    """The shard's own code is loaded only if the study has measures in it."""
    layout = shard.layout
    if any(layout.measure(name).is_users for name in (*(layout.measures or ()), *layout.until)):
        with load_design(shard.folder / STUDY_FILE) as (design, _):
            yield design.catalogue
    else:
        yield BUILTIN


def _missing(shard_results: Sequence[StoredResults]) -> str | None:
    left = whole = Fingerprints.load(shard_results[0].run.folder).work()
    for results in shard_results:
        results.check_parts()
        left = {method: ranges.without(results.held(method)) for method, ranges in left.items()}
    return _describe_missing(shard_results, whole, left) if results_in(left) else None


def _describe_missing(shard_results: Sequence[StoredResults], whole: Work, left: Work) -> str:
    lines = [f"{results_in(left):,} of {results_in(whole):,} results are missing."]
    given = [
        Shard.parse(text) for results in shard_results if (text := results.run.record.get("shard"))
    ]
    count, lacking = given[0].count if given else 1, []
    for shard in (Shard(number + 1, count) for number in range(count)):
        if any(ranges.within(left[method]).rows for method, ranges in shard.share(whole).items()):
            lacking.append(f"{shard} (incomplete)" if shard in given else str(shard))
        if len(lacking) > _MOST_NAMED:
            lacking[-1] = "..."
            break
    if given:
        lines.append(f"Run these shards, then merge again: {', '.join(lacking)}")
    return "\n".join(
        lines + [fault for results in shard_results for fault in results.faults.values()]
    )


def _record(shards: Sequence[StoredRun]) -> dict[str, Any]:
    record = {key: shards[0].record.get(key) for key in _INHERITED}
    record["packages"] = {k: v for shard in shards for k, v in shard.record["packages"].items()}
    for key in LANGUAGES:
        if entries := [shard.record[key] for shard in shards if key in shard.record]:
            record[key] = _joined(entries)
    for key in ("copied", "processors"):
        record[key] = sorted({name for shard in shards for name in shard.record.get(key, ())})
    record["works_in_folder"] = any(shard.record.get("works_in_folder") for shard in shards)
    method_seconds: Counter[str] = Counter()
    for shard in shards:
        method_seconds.update(shard.record.get("method_seconds", {}))
    machines = {shard.id: shard.record["machine"] for shard in shards}
    shared = shards[0].record["machine"].items()
    record["machine"] = {k: v for k, v in shared if all(m.get(k) == v for m in machines.values())}
    return record | {"method_seconds": method_seconds, "merged": machines}


def _joined(entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The shards' records of one language, as that of a run which did all their work."""
    joined = entries[0] | {"unlucky": sorted({n for e in entries for n in e.get("unlucky", ())})}
    for kind in ("modules", "packages", "inputs"):
        joined[kind] = {
            name: x for entry in entries[::-1] for name, x in entry.get(kind, {}).items()
        }
    return joined


def _sound_parts(results: StoredResults) -> list[Path]:
    paths = part_paths(results.run.folder / REPLICATES_FOLDER)
    return [path for path in paths if path not in results.faults]


def _join_logs(shards: Sequence[StoredRun], folder: Path) -> None:
    printed = Printed()
    for path in filter(Path.is_file, (shard.folder / LOG_FILE for shard in shards)):
        printed.add(path.read_text("utf-8", "replace"))
    printed.save(folder)
