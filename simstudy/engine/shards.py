"""Which shards belong together."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.engine.code_record import ADVICE, untracked_in
from simstudy.providers.study_code import LANGUAGES
from simstudy.store.folder import StoredRun
from simstudy.store.locate import history, runs_in
from simstudy.store.record import RecordedRun
from simstudy.study.override_syntax import expand_sweeps

_MOST_NAMED = 5


def find_shards(names: Sequence[str | Path], out: Path) -> list[list[StoredRun]]:
    """The shards of one run, or those of each run of a sweep in its order.

    A study's name or a tag stands for its latest shard and all others of the same study or sweep.
    """
    folders = {run.folder.resolve(): run.folder for name in names for run in _meant(name, out)}
    shards = [StoredRun(folder) for folder in folders.values()]
    by_study: dict[str, list[StoredRun]] = {}
    for shard in shards:
        shard.check_has_study()
        by_study.setdefault(shard.record["fingerprints"]["study"], []).append(shard)
    groups = _in_sweep_order(list(by_study.values())) or [shards]
    for group in groups:
        _refuse_different(group)
    return groups


def _meant(name: str | Path, out: Path) -> list[RecordedRun]:
    runs = history(name, out)
    if not (shards := [run for run in runs if run.record.get("shard")]):
        if len(runs) > 1:
            raise InputError(f"{name} has no shards. Make them with `run --shard I/N`")
        return runs
    if len(runs) == 1 and name not in (runs[0].name, *runs[0].tags):
        return runs
    latest = _latest_of_sweep(shards, out) or shards[:1]
    return [run for run in shards if any(_difference(one, run) is None for one in latest)]


def _latest_of_sweep(shards: Sequence[RecordedRun], out: Path) -> list[RecordedRun]:
    """The latest shard of each run of the sweep that the latest shards belong to, if they do."""
    alike = [run for run in shards if _difference(shards[0], run) is None]
    current = {run.record["shard"]: run for run in reversed(alike)}  # the latest of each share
    if not (
        sweep_places := [
            _sweep_place(run) for run in alike if _sweep_place(run) and run in current.values()
        ]
    ):
        return []
    # Each share is started by a command of its own. Older commands may have run an older study.
    overrides = sweep_places[0]["overrides"]
    starts = {
        _sweep_place(run)["started"]
        for run in alike
        if _sweep_place(run).get("overrides") == overrides
    }
    made = {
        _sweep_place(run)["number"]
        for run in runs_in(out, 2)
        if _sweep_place(run).get("started") in starts
    }
    _refuse_never_started(overrides, made)
    swept = [run for run in shards if _sweep_place(run).get("started") in starts]
    return list({_sweep_place(run)["number"]: run for run in reversed(swept)}.values())


def _refuse_never_started(overrides: Sequence[str], made: set[int]) -> None:
    sweep = expand_sweeps(overrides)
    if lacking := [shlex.join(own) for number, own in enumerate(sweep, 1) if number not in made]:
        named = "; ".join(lacking[:_MOST_NAMED] + (["..."] if len(lacking) > _MOST_NAMED else []))
        raise RunError(
            f"{len(lacking):,} of the sweep's {len(sweep):,} runs have no shards: {named}\n"
            "Give each shard its command again, then merge again"
        )


def _in_sweep_order(groups: list[list[StoredRun]]) -> list[list[StoredRun]] | None:
    """Groups that are different runs of one sweep, in order. Any others give `None`."""
    places = [
        {
            tuple(place["overrides"]): place["number"]
            for place in map(_sweep_place, reversed(group))
            if place
        }
        for group in groups
    ]
    for sweep in places[0]:
        by_number = {own[sweep]: g for own, g in zip(places, groups, strict=True) if sweep in own}
        if len(by_number) == len(groups):
            return [by_number[number] for number in sorted(by_number)]
    return None


def _sweep_place(run: RecordedRun) -> dict[str, Any]:
    return run.record.get("sweep") or {}


def _refuse_different(shards: Sequence[StoredRun]) -> None:
    """Shards may have read different things, so each is compared with the first to read one."""
    firsts: dict[str, StoredRun] = {}
    for shard in shards:
        _refuse_untracked(shard)
        earlier = (firsts.setdefault(name, shard) for name in _versions(shard))
        for other in dict.fromkeys([shards[0], *earlier]):
            if reason := _difference(other, shard):
                raise InputError(
                    f"{other.folder} and {shard.folder} are of different studies: {reason}"
                )


def _refuse_untracked(shard: StoredRun) -> None:
    entries = {key: shard.record.get(key, {}).get("untracked", {}) for key in LANGUAGES}
    functions = [(key, name) for key, names in entries.items() for name in names]
    if reason := untracked_in(shard.record, functions):
        raise InputError(
            f"{shard.folder} cannot be merged: {reason}. {ADVICE}, and run the shards again"
        )


def _versions(run: RecordedRun) -> dict[str, Any]:
    """Code counts by the study's fingerprint, except in a run that lists nothing as `copied`."""
    return {
        **run.record["packages"],
        **(run.code_inputs() if run.record.get("copied") else run.code_files()),
    }


def _difference(a: RecordedRun, b: RecordedRun) -> str | None:
    def differing(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
        return ", ".join(name for name in ours if theirs.get(name, ours[name]) != ours[name])

    if changed := differing(_versions(a), _versions(b)):
        return f"they differ in {changed}"
    if a.record["fingerprints"]["study"] == b.record["fingerprints"]["study"]:
        return None
    edited = differing(a.code_files(), b.code_files())
    return f"they differ in {edited}" if edited else "their study files, overrides or data differ"
