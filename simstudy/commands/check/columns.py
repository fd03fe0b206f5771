"""What each column of a published table holds, however its heading is typed."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from simstudy.core.errors import InputError, unknown
from simstudy.store.layout import Layout
from simstudy.tables.csv import ROW_NAMES, TextTable

LABELS = ("method", "target", "measure")
_KNOWN = (*LABELS, "value", "mcse", "replicates", "scale", "expect")
_FOR_THE_READER = ("note", "notes", "comment", "comments", "source", "page", "table", ROW_NAMES)
_FIGURE = r"[-+−<>]?[\d.,]*\d([eE][-+]?\d+)?\s*%?\s*(\([\d.,%]*\))?[*†‡]*"  # noqa: RUF001
_MISSPELT = 0.8  # the likeness to a known name at which a heading is taken for a slip


@dataclass(frozen=True)
class ReferenceColumns:
    """The `figures` are headed by a `method` or a `measure`, or are the one column `value`."""

    heading: str
    figures: list[str]
    ignored: list[str]


def spelt_as(word: str, choices: Iterable[str]) -> str:
    """The one choice that differs from a word in case and spacing alone, or else the word."""
    alike = {choice for choice in choices if _folded(choice) == _folded(word)}
    return alike.pop() if len(alike) == 1 else word


def measure_named(word: str, layout: Layout) -> str:
    name, bracket, arguments = word.partition("(")
    return spelt_as(name, layout.measure_names) + bracket + arguments


def with_our_headings(table: TextTable, layout: Layout) -> TextTable:
    ours = [*layout.factor_names, *layout.methods, *_KNOWN, *_FOR_THE_READER]
    columns = {}
    for typed, column in table.columns.items():
        name = spelt_as(typed, ours)
        name = name if name in ours else measure_named(typed, layout)
        if name != typed and (name in table.columns or name in columns):
            name = typed  # as where `N` stands beside `n`
        columns[name] = column
    return replace(table, columns=columns)


def sort_columns(table: TextTable, layout: Layout) -> ReferenceColumns:
    read = [*layout.factor_names, *_KNOWN]
    others = [n for n in table.names if n not in read]
    others = [n for n in others if n in layout.methods or n not in _FOR_THE_READER]
    if "value" in table.columns:
        heading, figures = "value", []
    elif "method" in table.columns or not set(others) & set(layout.methods):
        heading = "measure"
        figures = [n for n in others if n.partition("(")[0] in layout.measure_names]
    else:
        heading, figures = "method", [name for name in others if name in layout.methods]
    ignored = [name for name in others if name not in figures]
    _refuse_lost(table, ignored, read if heading == "value" else [*read, *layout.methods])
    if heading != "value" and not figures:
        raise InputError("there is no column `value`, and none named after a method or a measure")
    if len(figures) > 1 and "mcse" in table.columns:
        raise InputError("one `mcse` cannot serve several columns. Give a row for each cell")
    return ReferenceColumns(heading, figures or ["value"], ignored)


def _refuse_lost(table: TextTable, ignored: Sequence[str], choices: Sequence[str]) -> None:
    """Ignoring a column must not hide a slip in a heading, nor leave published figures out."""
    absent = [_folded(name) for name in choices if name not in table.columns]
    for name in ignored:
        figures = "value" not in table.columns and table.columns[name].matching(_FIGURE).any()
        if figures or difflib.get_close_matches(_folded(name), absent, cutoff=_MISSPELT):
            advice = unknown("column", name, choices)
            raise InputError(f"{advice}\nIf it is only for the reader, name it `note`")


def _folded(word: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "_", word.strip().casefold())
