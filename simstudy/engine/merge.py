"""Joining shards into one run. It computes nothing, and runs none of the user's Python."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.engine.printed import Printed
from simstudy.engine.work import Shard, results_in
from simstudy.store.block import Work
from simstudy.store.fingerprints import Fingerprints
from simstudy.store.folder import StoredRun, new_run
from simstudy.store.inventory import part_paths
from simstudy.store.locate import history
from simstudy.store.names import LOG_FILE, REPLICATES_FOLDER
from simstudy.store.parts import number_columns
from simstudy.store.record import RecordedRun, check_tags
from simstudy.store.snapshot import stored_snapshot
from simstudy.store.stock import Stock
from simstudy.store.writer import PartWriter

_INHERITED = ("description", "seed", "replicates", "overrides", "git", "machine", "fingerprints")
_MOST_NAMED = 30


def find_shards(names: Sequence[str | Path], out: Path) -> list[StoredRun]:
    """A study's name or a tag stands for its latest shard and all others of the same study."""
    folders: dict[Path, Path] = {}
    for name in names:
        if len(runs := history(name, out)) > 1:
            if not (shards := [run for run in runs if run.record.get("shard")]):
                raise InputError(f"{name} has no shards. Make them with `run --shard I/N`")
            runs = [run for run in shards if _difference(shards[0], run) is None]
        folders |= {run.folder.resolve(): run.folder for run in runs}
    return [StoredRun(folder) for folder in folders.values()]


def merge_shards(
    shards: Sequence[StoredRun], out: Path, tags: Sequence[str] = (), command: Sequence[str] = ()
) -> StoredRun:
    began, first = time.perf_counter(), shards[0]
    check_tags(tags, first.name, out)
    _refuse_different(shards)
    fingerprints = Fingerprints.load(first.folder)
    stocks, left = [Stock(shard) for shard in shards], fingerprints.work()
    for stock in stocks:
        stock.read_through()
        left = {method: ranges.without(stock.held(method)) for method, ranges in left.items()}
    if results_in(left):
        raise RunError(_missing(stocks, fingerprints.work(), left))
    files = {place: x for shard in shards for place, x in stored_snapshot(shard).items()}
    record = _record(shards) | {"command": list(command) or ["simstudy.merge"]}
    with new_run(out, first.name, first.layout, record, files | fingerprints.file()) as run:
        parts = [path for stock in stocks for path in _sound_parts(stock)]
        columns = {name for path in parts for name in number_columns(path)}
        writer = PartWriter(run.folder / REPLICATES_FOLDER, first.layout, columns)
        left = fingerprints.work()
        for stock in stocks:
            left = stock.copy(left, writer)
        writer.flush()
        _join_logs(shards, run.folder)
        seconds = sum(shard.record.get("seconds", 0) for shard in shards)
        run.finish(fingerprints.work(), seconds=seconds + time.perf_counter() - began)
        if tags:
            run.tag(*tags)
    return run


def _refuse_different(shards: Sequence[StoredRun]) -> None:
    """Shards may have loaded different modules, so each is compared with the first to load one."""
    firsts: dict[tuple[str, str], StoredRun] = {}
    for shard in shards:
        shard.check_has_study()
        python = shard.record.get("python", {})
        keys = [(kind, name) for kind in ("modules", "packages") for name in python.get(kind, ())]
        for other in dict.fromkeys([shards[0], *(firsts.setdefault(key, shard) for key in keys)]):
            if reason := _difference(other, shard):
                raise InputError(
                    f"{other.folder} and {shard.folder} are of different studies: {reason}"
                )


def _difference(a: RecordedRun, b: RecordedRun) -> str | None:
    def versions(run: RecordedRun) -> dict[str, Any]:
        modules = run.record.get("python", {}).get("modules", {})
        return {**run.record["packages"], **{p: module["digest"] for p, module in modules.items()}}

    ours, theirs = versions(a), versions(b)
    if changed := [name for name in ours if theirs.get(name, ours[name]) != ours[name]]:
        return f"they differ in {', '.join(changed)}"
    if a.record["fingerprints"]["study"] != b.record["fingerprints"]["study"]:
        return "their study files, overrides or data differ"
    return None


def _missing(stocks: Sequence[Stock], whole: Work, left: Work) -> str:
    lines = [f"{results_in(left):,} of {results_in(whole):,} results are missing."]
    given = [Shard.parse(text) for stock in stocks if (text := stock.run.record.get("shard"))]
    count, lacking = given[0].count if given else 1, []
    for shard in (Shard(number + 1, count) for number in range(count)):
        if any(ranges.within(left[method]).rows for method, ranges in shard.share(whole).items()):
            lacking.append(f"{shard}{' (incomplete)' * (shard in given)}")
        if len(lacking) > _MOST_NAMED:
            lacking[-1] = "..."
            break
    lines += [f"Run these shards, then merge again: {', '.join(lacking)}"] * bool(given)
    return "\n".join(lines + [fault for stock in stocks for fault in stock.faults.values()])


def _record(shards: Sequence[StoredRun]) -> dict[str, Any]:
    record = {key: shards[0].record.get(key) for key in _INHERITED}
    record["packages"] = {k: v for shard in shards for k, v in shard.record["packages"].items()}
    if loaded := [shard.record["python"] for shard in shards if "python" in shard.record]:
        record["python"] = loaded[0] | {
            kind: {name: entry for python in loaded for name, entry in python[kind].items()}
            for kind in ("modules", "packages")
        }
    method_seconds: Counter[str] = Counter()
    for shard in shards:
        method_seconds.update(shard.record.get("method_seconds", {}))
    return record | {"method_seconds": method_seconds, "merged": [shard.id for shard in shards]}


def _sound_parts(stock: Stock) -> list[Path]:
    paths = part_paths(stock.run.folder / REPLICATES_FOLDER)
    return [path for path in paths if path not in stock.faults]


def _join_logs(shards: Sequence[StoredRun], folder: Path) -> None:
    printed = Printed()
    for path in filter(Path.is_file, (shard.folder / LOG_FILE for shard in shards)):
        printed.add(path.read_text("utf-8", "replace"))
    printed.save(folder)
