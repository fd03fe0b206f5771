"""A run's summary as text."""

import csv
import sys

from simstudy.store.folder import StoredRun


def print_summary(run: StoredRun, style: str, most_rows: int | None = None) -> None:
    table = run.summarize().table.slice(0, most_rows)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(table.column_names)
    writer.writerows(zip(*(column.to_pylist() for column in table.columns), strict=True))


def print_finished(run: StoredRun, style: str) -> None:
    print_summary(run, style, 30 if style == "table" else None)
    print(f"Results: {run.folder}", file=sys.stderr)
