"""Listing runs, and finding one from what the user calls it."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from simstudy.core.errors import InputError, RunError, SimstudyError, unknown
from simstudy.core.git import commit_named
from simstudy.core.paths import given_path
from simstudy.core.run_files import (
    LABELS_FILE,
    RECORD_FILE,
    REPLICATES_FOLDER,
    SCENARIOS_FILE,
    SUMMARY_FILE,
)
from simstudy.core.shell import command_text
from simstudy.store.record import RecordedRun, labels_in

_MOST_NAMED = 10


class _UnknownName(InputError):
    """No study, tag or id has the name."""


def runs_in(
    folder: Path, depth: int = 1, on_fault: Callable[[SimstudyError], object] = lambda error: None
) -> list[RecordedRun]:
    """The runs of a study's folder, or at depth 2 of all studies, latest first."""
    runs = []
    for path in folder.glob("*/" * depth + RECORD_FILE):
        try:
            runs.append(RecordedRun(path.parent))
        except SimstudyError as error:
            on_fault(error)
    return sorted(runs, key=lambda run: (run.last_started, run.id), reverse=True)


def list_runs(
    out: Path,
    study: str | None = None,
    tags: Sequence[str] = (),
    status: str | None = None,
    since: str | None = None,
    text: str | None = None,
    on_fault: Callable[[SimstudyError], object] = lambda error: None,
) -> list[RecordedRun]:
    """The runs that pass every filter, latest first. `since` is an ISO time in UTC."""
    runs = _with_labels(runs_in(out, 2, on_fault), on_fault)
    if study is not None and runs and study not in (names := sorted({run.name for run in runs})):
        raise InputError(f"in {out}: {unknown('study', study, names)}")
    return [
        run
        for run in runs
        if study in (None, run.name)
        and (not tags or set(tags) <= set(run.tags))
        and (status is None or status == run.status)
        and (since is None or run.last_started >= since)
        and (text is None or text.casefold() in _searched(run).casefold())
    ]


def find_run(name: str | Path, out: Path) -> Path:
    """The folder of one run: a folder, an id or its start or last part, a tag, study or commit."""
    folders = find_runs(name, out)
    if len(folders) > 1 and name not in labels_in(folders[0])["tags"]:
        raise InputError(
            f"{len(folders)} runs were made at {name}: {_named(folders)}. "
            "Give an id, or STUDY@COMMIT for those of one study"
        )
    if len(folders) > 1:
        hint = f"Give an id, or {name}~0 for the latest"
        raise InputError(f"{len(folders)} runs have the tag {name!r}: {_named(folders)}. {hint}")
    return folders[0]


def find_runs(name: str | Path, out: Path) -> list[Path]:
    """As `find_run`, but a tag or a commit gives all its runs, earliest first."""
    path, out = given_path("run", name), given_path("out", out)
    if os.path.isfile(path / RECORD_FILE):  # noqa: PTH113 (Path's raises for a long name)
        return [path]
    stepped = re.fullmatch(r"(.+)~(\d{1,9})", str(name))
    try:
        kind, runs = _lookup(stepped[1] if stepped else str(name), out)
    except _UnknownName:
        if not (runs := _made_at(str(name), out)):
            raise
        return [run.folder for run in reversed(runs)]
    if stepped is None:
        return [run.folder for run in (reversed(runs) if kind == "tag" else runs[:1])]
    if (steps := int(stepped[2])) >= len(runs):
        raise InputError(f"there is no {name}: the earliest is {stepped[1]}~{len(runs) - 1}")
    if kind != "tag":
        _refuse_unreadable_later(runs[steps])
    return [runs[steps].folder]


def find_deletable(name: str | Path, out: Path) -> Path:
    """As `find_run`, but a folder or an id also finds a run whose record cannot be read."""
    path = given_path("run", name)
    if os.path.isdir(path) and _looks_like_run(path):  # noqa: PTH112
        return path
    named = [folder for folder in out.glob("*/*/") if str(name) in _folder_ids(folder)]
    if len(named) == 1 and _looks_like_run(named[0]):
        return named[0]
    run = RecordedRun(find_run(name, out))
    if run.repeats and str(name) not in _ids(run):  # the user may take it for a second copy
        raise InputError(
            f"{name} is the only copy of {run.id}, which was run {len(run.occasions)} times "
            "unchanged. To delete it, give that id"
        )
    return run.folder


def _looks_like_run(folder: Path) -> bool:
    """Another program's folder may well hold a `run.json`, but not beside these."""
    return (folder / REPLICATES_FOLDER).is_dir() and (folder / SCENARIOS_FILE).is_file()


def history(name: str | Path, out: Path) -> list[RecordedRun]:
    """A study's or a tag's runs, latest first, or else the one run that a name stands for."""
    if "~" not in str(name) and not os.path.isfile(Path(name) / RECORD_FILE):  # noqa: PTH113
        kind, runs = _lookup(str(name), out)
        return runs[:1] if kind == "id" else runs
    return [RecordedRun(find_run(name, out))]


def _lookup(name: str, out: Path) -> tuple[str, list[RecordedRun]]:
    """What kind of name it is, and the runs that `~` steps back through."""
    faults: list[SimstudyError] = []
    everything = runs_in(out, 2, faults.append)
    labelled = _with_labels(everything, faults.append)
    by_id = [run for run in everything if name in _ids(run)]
    kinds = {
        "study": [run for run in everything if name in (run.name, run.folder.parent.name)],
        "tag": [run for run in labelled if name in run.tags],
        "id": by_id,
    }
    if name and not any(kinds.values()):
        kinds["id"] = [run for run in everything if run.id.startswith(name)]
        if os.path.isdir(name):  # noqa: PTH112
            kinds["study"] = runs_in(Path(name), 1, faults.append)
    found = {kind: runs for kind, runs in kinds.items() if runs}
    if not found:
        names = {word: None for run in labelled for word in (run.name, *run.tags)}
        mistake = unknown("run", name, names) if everything else "there are no runs. See --out"
        if name.endswith((".yaml", ".yml")) and Path(name).stem in names:
            mistake = f"a run is named by its study, not its file. Write {Path(name).stem}"
        raise _UnknownName("\n".join([f"in {out}: {mistake}", *map(str, faults[:_MOST_NAMED])]))
    if len(found) > 1 or len(kinds["id"]) > 1:
        meant = [*kinds["id"], *kinds["tag"], *kinds["study"][:1]]
        raise InputError(f"{name!r} is ambiguous: {_named([run.folder for run in meant])}")
    kind, runs = found.popitem()
    if kind == "study":
        _refuse_unreadable_later(runs[0])
    if kind == "tag":
        _refuse_unreadable_tagged(name, out)
    if kind == "id":
        runs = [run for run in everything[everything.index(runs[0]) :] if run.name == runs[0].name]
    return kind, runs


def _made_at(name: str, out: Path) -> list[RecordedRun]:
    """The runs of `COMMIT` or `STUDY@COMMIT`: the latest for each study and set of overrides."""
    runs = [run for run in runs_in(out, 2) if not run.record.get("shard")]
    study, _, revision = name.partition("@")
    if own := [run for run in runs if run.name == study]:
        runs, name = own, revision
    # A hash needs no repository, which may have stayed behind when the runs were moved.
    if not (start := name if re.fullmatch(r"[0-9a-f]{7,64}", name) else commit_named(name)):
        return []
    states = [(run, own["git"]) for run in runs for own in run.occasions if own["git"]]
    states = [(run, git) for run, git in states if (git["commit"] or "").startswith(start)]
    clean: dict[tuple[str, ...], RecordedRun] = {}
    for run in (run for run, git in states if not git["dirty"]):
        clean.setdefault((run.name, *run.record["overrides"]), run)
    if states and not clean:
        edited = _named(list(dict.fromkeys(run.folder for run, _ in states)))
        raise InputError(f"every run at {name} had uncommitted changes. Give an id: {edited}")
    if not states and start != name:
        raise InputError(f"in {out}: no run was made at {name}, which is the commit {start[:7]}")
    return list(clean.values())


def _refuse_unreadable_later(latest: RecordedRun) -> None:
    """An earlier run must not stand in silently for a damaged one."""
    for folder in latest.folder.parent.iterdir():
        held = (os.path.isfile(folder / name) for name in (RECORD_FILE, SUMMARY_FILE))  # noqa: PTH113
        if folder.name > latest.folder.name and any(held):
            _refuse_unreadable(folder)


def _refuse_unreadable_tagged(tag: str, out: Path) -> None:
    """A tag must not stand silently for fewer runs than have it."""
    for path in out.glob(f"*/*/{LABELS_FILE}"):
        if tag in labels_in(path.parent)["tags"]:
            _refuse_unreadable(path.parent)


def _refuse_unreadable(folder: Path) -> None:
    try:
        RecordedRun(folder)
    except RunError as error:
        removal = command_text(["simstudy", "delete", str(folder)])
        raise RunError(f"{error}\nName another run by its id, or remove it: {removal}") from error


def _with_labels(
    runs: Sequence[RecordedRun], on_fault: Callable[[SimstudyError], object]
) -> list[RecordedRun]:
    """The runs whose tags and notes can be read."""
    sound = []
    for run in runs:
        try:
            _ = run.tags
            sound.append(run)
        except RunError as error:
            on_fault(error)
    return sound


def _ids(run: RecordedRun) -> tuple[str, ...]:
    return run.id, run.folder.name, f"{run.name}/{run.id}", run.id.rpartition("-")[2]


def _folder_ids(folder: Path) -> tuple[str, ...]:
    return folder.name, f"{folder.parent.name}/{folder.name}"


def _searched(run: RecordedRun) -> str:
    record = run.record
    return "\n".join([record.get("description", ""), *record.get("overrides", ()), *run.notes])


def _named(folders: Sequence[Path]) -> str:
    names = [f"{folder.parent.name}/{folder.name}" for folder in folders[:_MOST_NAMED]]
    return ", ".join([*names, "..."] if len(folders) > _MOST_NAMED else names)
