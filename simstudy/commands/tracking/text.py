"""Runs as text: a list of them, and all that is known of one. No numerical library is needed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from simstudy.core.durations import duration
from simstudy.core.shell import command_text
from simstudy.providers.study_code import LANGUAGES
from simstudy.render.tables.display import Display, one_line
from simstudy.render.tables.numbers import counted
from simstudy.render.tables.printing import print_remark, print_table
from simstudy.store.record import RecordedRun

_LONGEST_CELL = 40
_MOST_LEVELS = 12


def run_columns(runs: Sequence[RecordedRun]) -> dict[str, list[Any]]:
    def recorded(key: str) -> list[Any]:
        return [run.record.get(key) for run in runs]

    progresses = [run.progress for run in runs]
    return {
        "id": [run.id for run in runs],
        "study": [run.name for run in runs],
        "status": [run.status for run in runs],
        **{key: recorded(key) for key in ("shard", "started", "seconds", "seed", "replicates")},
        "progress": [progress and progress.share for progress in progresses],
        "seconds_left": [progress and progress.seconds_left for progress in progresses],
        "overrides": [shlex.join(run.record.get("overrides", ())) for run in runs],
        "tags": [", ".join(run.tags) for run in runs],
        "notes": ["\n".join(run.notes) for run in runs],
        "folder": [str(run.folder) for run in runs],
    }


def print_runs(runs: Sequence[RecordedRun], style: str) -> None:
    columns = run_columns(runs)
    shown = {name: columns[name] for name in ("id", "study")}
    shown["status"] = list(map(_status, runs))
    shown["time"] = [seconds and duration(seconds) for seconds in columns["seconds"]]
    if any(progresses := [str(run.progress or "") for run in runs]):
        shown["progress"] = progresses
    for name in ("tags", "overrides", "notes"):
        if any(columns[name]):
            shown[name] = list(map(_cut, columns[name]))
    if runs or style in ("csv", "json"):
        print_table(columns, style, Display(shown, keys=1))
    if not runs:
        print_remark("No runs found.", style)


def print_run(run: RecordedRun) -> None:
    entries = [(heading, one_line(text)) for heading, text in run_entries(run, run.record)]
    width = max(len(heading) for heading, _ in entries)
    lines = [f"{heading:{width}}  {text}" for heading, text in entries]
    print_remark("\n".join(lines), "table", wrap=False)


def print_shards(runs: Sequence[RecordedRun], out: Path, style: str) -> None:
    """What ends `run --shard`, whose several runs are those of a sweep."""
    lines = [f"Shard {runs[0].record['shard']} is done. Once all are:"]
    for name in dict.fromkeys(run.name for run in runs):
        lines.append(f"  {command_text(['simstudy', 'merge', name, '--out', str(out)])}")
    lines += [f"Results: {run.folder}" for run in runs]
    print_remark("\n".join(lines), style, wrap=False)


def run_entries(run: RecordedRun, record: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The record in words, under headings."""
    return [(heading, text) for heading, text in _entries(run, record) if text]


def _entries(run: RecordedRun, record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    layout = record["layout"]
    yield from [("Run", run.id), ("Study", run.name), ("About", record["description"])]
    yield from [("Status", run.status), ("Shard", record.get("shard") or "")]
    yield "Progress", str(run.progress or "")
    yield from [("Folder", str(run.folder)), ("Tags", ", ".join(run.tags))]
    yield from (("Note", note) for note in run.notes)
    yield "Command", shlex.join(record.get("command", ()))
    yield "Overrides", shlex.join(record["overrides"])
    yield "Seed", str(record.get("seed", ""))
    count = run.replicates_in_words.rpartition(" ")[0]
    yield "Replicates", "exact" if layout.get("outcomes") else count
    yield (
        "Until",
        ", ".join(f"an SE of {se:g} for {m}" for m, se in layout.get("until", {}).items()),
    )
    yield from (("Factor", f"{f['name']}: {_levels(f['levels'])}") for f in layout["factors"])
    yield "Methods", ", ".join(layout["methods"])
    for key in ("started", "resumed", "finished"):
        if key in record:
            yield key.title(), local_time(record[key])
    for repeat in record.get("repeats", ()):
        git = f", at {_git(repeat['git'])}" if repeat["git"] else ""
        yield "Repeated", local_time(repeat["started"]) + git
    yield "Time", duration(record["seconds"]) if "seconds" in record else ""
    seconds = record.get("method_seconds", {})
    yield "Time by method", ", ".join(f"{m} {duration(s)}" for m, s in seconds.items())
    for other, count in record.get("reused", {}).items():
        yield "Reused", f"{counted(count, 'result')} from {other}"
    yield "Merged from", ", ".join(record.get("merged", ()))
    yield "Read from", ", ".join(f"{k}: {v}" for k, v in record.get("imported", {}).items())
    for key in LANGUAGES:
        yield f"{key.title()} files", ", ".join(record.get(key, {}).get("modules", ()))
    yield "Other inputs", ", ".join(sorted({*record.get("copied", ())} - {*run.code_files()}))
    yield "Data files", ", ".join(path.name for path in sorted(run.folder.glob("datasets/*")))
    yield "Git", _git(record["git"]) if "git" in record else ""
    for key in ("packages", "machine"):
        yield key.title(), ", ".join(f"{k} {v}" for k, v in record.get(key, {}).items())


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def _status(run: RecordedRun) -> str:
    """The status, with what sets the run apart from an ordinary one."""
    command = run.record.get("command", ())
    solved = "simstudy.solve" in command[:1] or "solve" in command[1:2]
    return " ".join(
        filter(None, [run.status, run.record.get("shard"), "(solve)" if solved else ""])
    )


def _git(state: Mapping[str, Any] | None) -> str:
    if state is None:
        return "none recorded"
    changes = "dirty (uncommitted changes)" if state["dirty"] else "clean"
    return f"{state['commit'] or 'no commit'} on {state['branch']}, {changes}"


def _levels(levels: Sequence[object]) -> str:
    more = f", ... ({len(levels):,} levels)" if len(levels) > _MOST_LEVELS else ""
    return ", ".join(map(str, levels[:_MOST_LEVELS])) + more


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
