"""From a table's columns, and the options that name them, to a row for each result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Kind
from simstudy.core.errors import InputError, naming, unknown
from simstudy.core.values import as_batch
from simstudy.language.standalone import evaluate
from simstudy.study.model import Level
from simstudy.tables.load import as_doubles, columns_of

LABELS = ("method", "target", "replicate")
NUMBERS = ("estimate", "se", "lower", "upper", "p_value", "df", "truth")
_SHARED = ("df", "truth")  # one column of these may serve several estimates
_BY_NAME = re.compile(r"\s*([^=,<>!()]+?)\s*=([^=,]+)(?:,|$)")

#: A column's name, an expression in the columns, a number, or one for each target or method.
Source: TypeAlias = str | float | Mapping[str, str | float]
Sources: TypeAlias = Mapping[str, Sequence[Source]]


@dataclass(frozen=True)
class Coded:
    """A column as its distinct values, and the position of each row's among them."""

    levels: list[Any]
    codes: Ints


@dataclass(frozen=True)
class ResultRows:
    """A row for each row of the table and each column of estimates. `rows` are the table's."""

    rows: Ints
    methods: Coded
    targets: Coded
    numbers: dict[str, Floats]


def find_sources(frame: pd.DataFrame, given: Sources, by: Sequence[str]) -> Sources:
    """What was given for each role, or else the column of that name."""
    sources = {
        role: given.get(role) or [role]
        for role in (*LABELS, *NUMBERS)
        if given.get(role) or (role in frame and role not in by)
    }
    for role in sources.keys() & LABELS:
        for name in sources[role]:
            if not isinstance(name, str) or name not in frame:
                raise InputError(f"{role}: {unknown('column', name, frame.columns)}")
    if not sources.keys() & {"estimate", "lower", "upper", "p_value"}:
        raise InputError(f"say which column is the `estimate`. Choices: {', '.join(frame.columns)}")
    return sources


def read_results(frame: pd.DataFrame, sources: Sources) -> ResultRows:
    """Stack the columns of a role that has several, each of which is then a method."""
    roles = [role for role in NUMBERS if role in sources]
    leading = next(role for role in roles if role not in _SHARED)
    names = list(map(str, sources[leading]))
    if len(set(names)) < len(names):
        raise InputError(f"{leading}: a column is given twice")
    rows = np.tile(np.arange(len(frame)), len(names))
    methods, targets = (_joined(frame, sources.get(role, ())) for role in ("method", "target"))
    if "method" in sources and "" in methods.levels:
        row = (methods.codes == methods.levels.index("")).argmax()
        raise InputError(f"row {row + 1}: the method is missing")
    if len(names) > 1:
        levels = [_join([method, name]) for name in names for method in methods.levels]
        codes = methods.codes[rows] + np.arange(len(names)).repeat(len(frame)) * len(methods.levels)
        methods = Coded(levels, codes)
    elif "method" not in sources:
        methods = Coded(["estimate"], methods.codes)
    found = ResultRows(rows, methods, Coded(targets.levels, targets.codes[rows]), {})
    for role in roles:
        with naming(role):
            found.numbers[role] = _stacked(frame, sources[role], role in _SHARED, found)
    return found


def _stacked(
    frame: pd.DataFrame, given: Sequence[Source], shared: bool, found: ResultRows
) -> Floats:
    count = len(found.rows) // len(frame)
    if shared and (by_name := _by_name(frame, given)):
        return _for_each_name(frame, by_name, found)
    if len(given) != count and not (shared and len(given) == 1):
        raise InputError(f"give one for each column of estimates: {count}, not {len(given)}")
    columns = [_numbers(frame, source) for source in given]
    return np.concatenate(columns * (count // len(given)))


def _by_name(frame: pd.DataFrame, given: Sequence[Source]) -> dict[str, str | float]:
    """The entries of mappings and of texts such as `trt=-0.5,fv=0.75`, if all are such."""
    entries: dict[str, str | float] = {}
    for source in given:
        if isinstance(source, Mapping):
            pairs = [(str(name), value) for name, value in source.items()]
        elif isinstance(source, str) and source not in frame and not _BY_NAME.sub("", source):
            pairs = _BY_NAME.findall(source)
        else:
            return {}
        for name, value in pairs:
            if name in entries:
                raise InputError(f"{name} is given twice")
            entries[name] = value
    return entries


def _for_each_name(
    frame: pd.DataFrame, by_name: Mapping[str, str | float], found: ResultRows
) -> Floats:
    named = found.targets if by_name.keys() & set(found.targets.levels) else found.methods
    values = np.full(len(found.rows), np.nan)
    for name, source in by_name.items():
        if name not in named.levels:
            choices = filter(None, [*found.targets.levels, *found.methods.levels])
            problem = unknown("target or method", name, choices)
            raise InputError(f"{problem} Name the column that holds it with `target` or `method`")
        own = named.codes == named.levels.index(name)
        values[own] = _numbers(frame, source)[found.rows[own]]
    return values


def _numbers(frame: pd.DataFrame, source: Source) -> Floats:
    if isinstance(source, str) and source in frame:
        numbers = pd.to_numeric(frame[source], errors="coerce")
        if (stray := numbers.isna() & frame[source].notna()).any():
            row = int(stray.argmax())
            raise InputError(f"row {row + 1}: {frame[source][row]!r} in {source!r} is not a number")
        return as_doubles(numbers)
    if re.fullmatch(
        r"(?!inf$|pi$)[^\W\d][\w. ]*", text := str(source).strip().replace("Inf", "inf")
    ):
        raise InputError(unknown("column", source, frame.columns))
    value, faults = evaluate(text, columns_of(frame[[name for name in frame if str(name) in text]]))
    if faults.errors is not None:
        raise InputError(faults.errors[0])
    batch = as_batch(value).as_codes()
    if batch.kind is Kind.TEXT or batch.row(0).shape not in ((), (len(frame),)):
        raise InputError(f"{source} must give a number for each row")
    return np.broadcast_to(batch.row(0), len(frame)).copy()


def coded(column: "pd.Series[Any]", sort: bool = False) -> Coded:
    """Numbers are sorted, and other values keep their order unless `sort`. Missing is `None`."""
    if pd.api.types.is_float_dtype(column):
        column = pd.Series(as_doubles(column))
    codes, distinct = pd.factorize(column, sort=sort or pd.api.types.is_numeric_dtype(column))
    levels = list(map(_level, distinct.tolist()))
    if (codes < 0).any():
        return Coded([*levels, None], np.where(codes < 0, len(levels), codes))
    return Coded(levels, codes)


def crossed(columns: Sequence[Coded], rows: int) -> tuple[Ints, Ints]:
    """The combinations that occur, as a row of codes each, and each row's combination."""
    combination = np.zeros(rows, np.int64)
    for column in columns:
        combination = pd.factorize(combination * len(column.levels) + column.codes, sort=True)[0]
    firsts = np.unique(combination, return_index=True)[1]
    table = np.array([column.codes[firsts] for column in columns], np.int64)
    return table.reshape(-1, len(firsts)).T, combination


def _level(value: Any) -> Level:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int) else str(value)


def _joined(frame: pd.DataFrame, names: Sequence[Source]) -> Coded:
    """A name for each combination of some columns, which is empty if there are none."""
    columns = [coded(frame[str(name)]) for name in names]
    table, codes = crossed(columns, len(frame))
    words = [
        _join([column.levels[code] for column, code in zip(columns, row, strict=True)])
        for row in table
    ]
    if len(set(words)) < len(words):
        raise InputError(f"two combinations of {' and '.join(map(str, names))} have one name")
    return Coded(words, codes)


def _join(parts: Sequence[Level]) -> str:
    return " / ".join(str(part) for part in parts if part not in (None, ""))
