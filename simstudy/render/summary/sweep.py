"""The summaries of several runs as one table."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from simstudy.core.shell import command_text
from simstudy.render.summary.failures import failure_rules, rate_in_brackets
from simstudy.render.summary.results import Results
from simstudy.render.summary.text import SCREEN_LINES, notes_of
from simstudy.render.tables.display import Display
from simstudy.render.tables.numbers import with_error
from simstudy.render.tables.printing import print_remark, print_table
from simstudy.store.combined import combined_summary
from simstudy.store.folder import StoredRun


def print_combined(
    runs: Sequence[StoredRun],
    style: str,
    measures: Sequence[str] | None = None,
    where: str | None = None,
    most_rows: int | None = None,
) -> None:
    results = [Results.of(run, measures, where) for run in runs]
    table = combined_summary(runs, [own.table for own in results])
    print_table(table, style, _displays(table.slice(0, most_rows)))
    for own in results:
        for note in [*notes_of(own), *failure_rules(own.run)]:
            print_remark(f"{own.run.id}: {note}", style)
    if most_rows is not None and len(table) > most_rows:
        print_remark(f"This shows {most_rows} of {len(table):,} rows.", style)


def print_swept(runs: Sequence[StoredRun], style: str) -> None:
    """What ends `run -m`."""
    print_combined(runs, style, most_rows=SCREEN_LINES if style == "table" else None)
    folders = [str(run.folder) for run in runs]
    lines = ["", *(f"Results: {folder}" for folder in folders)]
    lines += [f"As one table: {command_text(['simstudy', 'summary', *folders])}"]
    print_remark("\n".join(lines), style, wrap=False)


def _displays(table: pa.Table) -> Iterator[Display]:
    """A row for each run, scenario and output, and a column for each measure."""
    columns = table.to_pydict()
    keys = table.column_names[: table.column_names.index("measure")]
    keys = [key for key in keys if key != "target" or any(columns[key])]
    rows: dict[tuple[object, ...], dict[str, str]] = {}
    for place, row in enumerate(zip(*(columns[key] for key in keys), strict=True)):
        cell = with_error(columns["value"][place], columns["mcse"][place])
        cell += rate_in_brackets(columns["used"][place], columns["failed"][place])
        rows.setdefault(row, {})[columns["measure"][place]] = cell
    cells = {("", key): [row[place] for row in rows] for place, key in enumerate(keys)}
    for measure in dict.fromkeys(columns["measure"]):
        heading = f"{measure} (measure)" if measure in keys else measure
        cells["", heading] = [found.get(measure, "") for found in rows.values()]
    notes = ["Monte Carlo standard errors are in parentheses."]
    if any(columns["failed"]):
        notes.append("Failure rates are in square brackets.")
    yield Display(cells, keys=len(keys), notes=notes)
