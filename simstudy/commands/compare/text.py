"""A comparison as tables and sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from simstudy.commands.compare.main import Comparison
from simstudy.render.tables.display import Display, one_line
from simstudy.render.tables.numbers import counted, plain_number, with_error
from simstudy.render.tables.printing import print_remark, print_table, terminal_width
from simstudy.render.tables.terminal import fits

SCREEN_ROWS = 25
_LONGEST_SETTING = 60
_STRIKING = 6  # standard errors, at which a reader would wonder at a cell without a mark


def print_comparison(comparison: Comparison, style: str, every: bool = False) -> None:
    most = None if every or style != "table" else SCREEN_ROWS
    width = terminal_width() if style == "table" else None
    print_table(comparison.cells, style, comparison_displays(comparison, most, width))
    print_remark("\n".join(["", *comparison_remarks(comparison, most)]), style)


def comparison_displays(
    comparison: Comparison, most: int | None = None, width: int | None = None
) -> Iterator[Display]:
    """What changed, then the first `most` cells."""
    if changes := comparison.details.changes:
        cells = {
            "in": [change.part for change in changes],
            "what": [change.key for change in changes],
            "A": [shortened(change.a, change.b) for change in changes],
            "B": [shortened(change.b, change.a) for change in changes],
        }
        yield Display(cells, "What changed", keys=2)
    if len(table := comparison.cells.slice(0, most)):
        choices = [_differences(table, comparison.factors, sides) for sides in ("AB", "A", "")]
        yield next((d for d in choices if width is None or fits(d, width)), choices[-1])


def _differences(table: pa.Table, factors: Sequence[str], sides: str) -> Display:
    """The differences, then the values of some `sides`."""
    keys, common = key_columns(table, factors)
    gaps, errors, changed = (table[n].to_pylist() for n in ("difference", "mcse", "changed"))
    rows = list(zip(gaps, errors, changed, strict=True))
    cells = {"B - A": [with_error(gap, mcse) + ("*" if flag else "") for gap, mcse, flag in rows]}
    for side in sides:
        cells[side] = [plain_number(value, 4) for value in table[side.lower()].to_pylist()]
    notes = ["* Changed."] if any(changed) else []
    if not sides:
        notes.append("--format csv also has A and B.")
    if any(not flag and abs(gap) > _STRIKING * mcse > 0 for gap, mcse, flag in rows):
        notes.append("Some SEs rest on too few replicates or events to show a change.")
    title = f"Differences (Monte Carlo SE), largest first{common}"
    return Display({**keys, **cells}, title, len(keys), notes)


def comparison_remarks(comparison: Comparison, most: int | None = None) -> list[str]:
    a, b = comparison.names
    lines = [f"A is {a} and B is {b}.", *comparison.details.one_sided, *comparison.details.notes]
    if most is not None and len(comparison.cells) > most:
        lines.append(f"This shows the first {most} cells. For the rest, add --all.")
    verdict = [comparison_verdict(comparison)] if len(comparison.cells) else []
    return [*map(one_line, lines), *verdict]


def comparison_verdict(comparison: Comparison) -> str:
    cells = counted(len(comparison.cells), "shared cell")
    if not (comparison.differing or any(comparison.cells["difference"].to_pylist())):
        return f"Nothing changed: the values of {cells} are the same."
    verdict = (
        f"{f'{comparison.changed:,}' if comparison.changed else 'None'} of {cells} changed by more "
        "than Monte Carlo error (1% chance of any false alarm)."
    )
    if not comparison.differing:
        return verdict
    most = counted(max(comparison.cells["differing"].to_pylist()), "replicate")
    where = "1 cell" if comparison.differing == 1 else f"each of {comparison.differing:,} cells"
    bound = "" if comparison.differing == 1 else "up to "
    return f"{verdict}\nOn the same random numbers, the results differ in {bound}{most} of {where}."


def key_columns(table: pa.Table, factors: Sequence[str]) -> tuple[dict[Any, list[Any]], str]:
    """The columns that tell cells apart, and the end of a title for what all have in common."""
    columns = {name: table[name].to_pylist() for name in (*factors, "method", "target", "measure")}
    varying = [name for name, cells in columns.items() if len(set(cells)) > 1] or ["measure"]
    common = [f"{n} = {c[0]}" for n, c in columns.items() if n not in varying and c[0] != ""]
    ending = f", for {', '.join(common)}" if common else ""
    # A pair as the heading keeps a factor apart from any column of the result.
    return {("", name): columns[name] for name in varying}, ending


def shortened(text: str, other: str) -> str:
    """A long setting, from a little before the place where the two part."""
    if len(text) <= _LONGEST_SETTING:
        return text or "-"
    pairs = zip(text, other, strict=False)
    same = next((at for at, (x, y) in enumerate(pairs) if x != y), min(len(text), len(other)))
    start = max(0, min(same - _LONGEST_SETTING // 3, len(text) - _LONGEST_SETTING))
    stop = start + _LONGEST_SETTING
    return ("..." if start else "") + text[start:stop] + ("..." if stop < len(text) else "")
