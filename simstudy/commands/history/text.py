"""A history as a log, and as tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from simstudy.commands.common.cell_table import output_name
from simstudy.commands.compare.changes import Change
from simstudy.commands.compare.main import Comparison
from simstudy.commands.compare.text import SCREEN_ROWS, key_columns, shortened
from simstudy.commands.history.main import History, Version
from simstudy.commands.tracking.text import local_time
from simstudy.render.summary.text import extent
from simstudy.render.tables.display import Display, one_line
from simstudy.render.tables.numbers import counted, plain_number, with_error
from simstudy.render.tables.printing import displays_text, print_remark, print_table

_MOST_CHANGES = 8
_MOST_CELLS = 3
_SHORT_COMMIT = 7


def print_history(history: History, style: str, every: bool = False) -> None:
    if style == "table":
        print_remark(history_text(history, every), style, wrap=False)
        return
    columns = log_columns(history)
    shown = {name: columns[name] for name in ("version", "id", "tags", "changes", "cells", "moved")}
    print_table(columns, style, [Display(shown, keys=1), *_values(history, None)])
    for note in history.notes:
        print_remark(note, style)


def history_text(history: History, every: bool = False) -> str:
    entries = ["\n".join(map(one_line, _entry(history, v, every))) for v in history.versions]
    entries = [entry.replace("\n", "\n    ") for entry in entries]
    if values := list(_values(history, None if every else SCREEN_ROWS)):
        entries.append(displays_text(values, []).rstrip())
    remarks = list(history.notes)
    if any(version.comparison for version in history.versions):
        remarks.append("Moved: by more than Monte Carlo error (1% chance of a false alarm a step).")
    return "\n\n".join([*entries, *remarks])


def log_columns(history: History) -> dict[str, list[Any]]:
    rows = list(map(_row, history.versions))
    return {name: [row[name] for row in rows] for name in rows[0]}


def _row(version: Version) -> dict[str, Any]:
    run, found = version.run, version.comparison
    states = [own["git"] for own in version.occasions if own["git"]]
    git: dict[str, Any] = min(states, key=lambda state: state["dirty"], default={})
    return {
        "version": version.number,
        "id": run.id,
        "started": version.occasions[0]["started"],
        "status": run.status,
        "tags": ", ".join(run.tags),
        "commit": git.get("commit"),
        "dirty": git.get("dirty"),
        "notes": "\n".join(run.notes),
        "changes": "; ".join(map(_change, _changes(found))) if found else version.fault,
        "cells": found and len(found.cells),
        "moved": found and found.changed,
        "differing": found and found.differing,
    }


def _entry(history: History, version: Version, every: bool) -> Iterator[str]:
    run, (first, *repeats) = version.run, version.occasions
    tags = f"({', '.join(run.tags)})" if run.tags else ""
    status = "" if run.complete else run.status
    yield "  ".join(filter(None, [f"{version.number:<2}", run.id, tags, status]))
    yield _occasion(first)
    yield from (f"Note: {note}" for note in run.notes)
    if (earliest := next(v for v in history.versions if v.run is run)) is not version:
        yield f"Back to version {earliest.number}."
    if found := version.comparison:
        changes = _changes(found)
        shown = changes if every else changes[:_MOST_CHANGES]
        yield from map(_change, shown)
        if len(shown) < len(changes):
            yield f"--all adds {counted(len(changes) - len(shown), 'change')}."
        yield from _moves(found, None if every else _MOST_CELLS)
    else:
        yield f"Not compared: {version.fault}" if version.fault else f"{extent(run)}."
    if repeats:
        times = f" {len(repeats)} times, last" if len(repeats) > 1 else ""
        yield f"Repeated unchanged{times} on {_occasion(repeats[-1])}"


def _occasion(occasion: Mapping[str, Any]) -> str:
    time, git = local_time(occasion["started"]), occasion["git"]
    if not git or not git["commit"]:
        return time
    edits = " with uncommitted changes" if git["dirty"] else ""
    return f"{time}, at commit {git['commit'][:_SHORT_COMMIT]}{edits}"


def _changes(found: Comparison) -> list[Change]:
    """The log gives each version's commit already."""
    return [change for change in found.details.changes if not change.key.startswith("git.")]


def _change(change: Change) -> str:
    before, after = shortened(change.a, change.b), shortened(change.b, change.a)
    if change.a and change.b:
        return f"~ {change.key}: {before} -> {after}"
    return f"- {change.key}: {before}" if change.a else f"+ {change.key}: {after}"


def _moves(found: Comparison, most: int | None) -> Iterator[str]:
    cells = counted(len(found.cells), "shared cell")
    if not len(found.cells):
        yield "No cell is shared."
    elif found.changed:
        yield f"{found.changed:,} of {cells} moved:"
    elif found.differing:
        yield f"None of {cells} moved, but replicates differ in {found.differing:,}."
    else:
        same = not any(found.cells["difference"].to_pylist())
        yield f"No difference in {cells}." if same else f"None of {cells} moved."
    shown = found.cells.slice(0, min(found.changed, most or found.changed)).to_pylist()
    for cell in shown:
        output = output_name(cell["method"], cell["target"])
        levels = (
            f"{f}={plain_number(cell[f], 12) if isinstance(cell[f], float) else cell[f]}"
            for f in found.factors
        )
        name = ", ".join([f"{cell['measure']} of {output}", *levels])
        before, after = (plain_number(cell[side], 3) for side in "ab")
        yield f"* {name}: {before} -> {after}, by {with_error(cell['difference'], cell['mcse'])}"
    if len(shown) < found.changed:
        yield f"--all adds {counted(found.changed - len(shown), 'cell')}."


def _values(history: History, most: int | None) -> Iterator[Display]:
    """The named measures, with a row for each cell and a column for each version."""
    if not history.measures or not len(table := history.results.table):
        return
    *factors, version = history.stacked.layout.factor_names
    keys, common = key_columns(table, factors)
    rows: dict[tuple[Any, ...], dict[int, str]] = {}
    numbers = zip(*(table[name].to_pylist() for name in (version, "value", "mcse")), strict=True)
    for row, (number, value, mcse) in zip(zip(*keys.values(), strict=True), numbers, strict=True):
        rows.setdefault(row, {})[number] = with_error(value, mcse)
    shown = list(rows)[:most]
    cells = {key: [row[place] for row in shown] for place, key in enumerate(keys)}
    for own in history.versions:
        heading = " ".join([str(own.number), *own.run.tags[:1]])
        cells["version", heading] = [rows[row].get(own.number, "") for row in shown]
    notes = (
        [f"--all adds {counted(len(rows) - len(shown), 'row')}."] if len(rows) > len(shown) else []
    )
    yield Display(cells, f"Values (Monte Carlo SE){common}", len(keys), notes)
