"""The numbers in the cells of a published table, such as `.050`, `5.1%*` or `0.05 (0.01)`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from simstudy.core.arrays import Bools, Floats
from simstudy.core.errors import InputError, naming
from simstudy.tables.column import TextColumn, decimal_mark
from simstudy.tables.csv import TextTable

_MARKS = "*†‡ \N{NO-BREAK SPACE}"
_BRACKETED = re.compile(rf"([^(]*\d[%{_MARKS}]*)\(\s*([^()]*?)\s*\)([%{_MARKS}]*)")
_WITH_ERRORS = re.compile(r"(.+?)\s+\(\s*mc[\s_-]?se\s*\)", re.IGNORECASE)


class Figures(NamedTuple):
    """By row and column: the value, the unit of its last digit, its SE, and a `%` after it."""

    value: Floats
    places: Floats
    mcse: Floats
    percent: Bools


def without_error_marks(table: TextTable) -> tuple[TextTable, list[bool]]:
    """Headings such as `bias (mcse)` as `bias`, and for each column whether it had the mark."""
    matches = {name: _WITH_ERRORS.fullmatch(name) for name in table.names}
    columns = {m[1] if m else name: table.columns[name] for name, m in matches.items()}
    if len(columns) < len(matches):
        raise InputError("two columns have the same name, apart from `(mcse)`")
    return replace(table, columns=columns), list(map(bool, matches.values()))


def read_figures(table: TextTable, names: Sequence[str], with_errors: Collection[str]) -> Figures:
    """Brackets hold a Monte Carlo SE only in columns that say so, since many hold an SD."""
    with naming(table.path):
        printed, errors = zip(
            *(_split(table.columns[name], name in with_errors) for name in names), strict=True
        )
        bare = [_bare(column) for column in (*printed, *errors)]
        decimal = table.decimal
        if with_errors:  # such cells were not yet seen as numbers
            decimal = decimal_mark([*table.columns.values(), *bare], "\t")
    split = replace(table, columns={str(i): c for i, c in enumerate(bare)}, decimal=decimal)
    values, mcses = split.names[: len(names)], split.names[len(names) :]
    return Figures(
        np.column_stack([split.numbers(name) for name in values]),
        np.column_stack([split.last_places(name) for name in values]),
        np.column_stack([split.numbers(name) for name in mcses]),
        np.column_stack([column.matching(f".*%[{_MARKS}]*") for column in printed]),
    )


def _split(column: TextColumn, with_errors: bool) -> tuple[TextColumn, TextColumn]:
    """The cells without what is in brackets, and that."""
    pairs = []
    for row, cell in enumerate(column.cells.to_pylist()):
        match = _BRACKETED.fullmatch(cell)
        value, error = (match[1] + match[3], match[2]) if match else (cell, "")
        if match and (doubt := _doubt(column.name, value, error, with_errors)):
            raise InputError(f"{column.first(np.arange(len(column.cells)) == row)} {doubt}")
        pairs.append((value, error))
    values, errors = (pa.chunked_array([[pair[side] for pair in pairs]]) for side in (0, 1))
    return replace(column, cells=values), replace(column, cells=errors)


def _doubt(heading: str, value: str, error: str, with_errors: bool) -> str | None:
    if not with_errors:
        return (
            "has a second figure in brackets, which may be a Monte Carlo SE, an SD or something "
            f"else. If it is the Monte Carlo SE, name the column '{heading} (mcse)'. "
            "If not, remove it"
        )
    in_last_digits = re.search(r"[.,]\d", value) and re.fullmatch(r"0*[1-9]\d*", error)
    if in_last_digits or ("%" in error and "%" not in value):
        return "may give its SE in other units than its value. Write both alike: 0.050 (0.003)"
    return None


def _bare(column: TextColumn) -> TextColumn:
    cells = [cell.rstrip(f"%{_MARKS}") for cell in column.cells.to_pylist()]
    return replace(column, cells=pa.chunked_array([cells]))
