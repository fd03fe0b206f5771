"""A table of estimates made by another program, stored as a run so that the same measures apply."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.arrays import Floats, Ints
from simstudy.core.errors import InputError, Problems, unknown
from simstudy.library.inference.t_result import t_result
from simstudy.measures.registry import parse_measure
from simstudy.store.block import Block, Ranges
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout, definitions_of
from simstudy.store.writer import PartWriter
from simstudy.study.model import Factor, Level, Scenarios
from simstudy.study.names import LEVEL_SETTINGS, RESULT_COLUMNS
from simstudy.tables.csv import check_distinct

LABELS = ("method", "target", "replicate")
NUMBERS = ("estimate", "se", "lower", "upper", "p_value", "df", "truth")
_CONSTANTS = ("df", "truth")
_ONLY_METHOD = "estimate"
_FEW_LEVELS = 50  # a column with no more may well be a factor


@dataclass(frozen=True)
class Reading:
    """How to read a table that has a row for each replicate and method.

    Attributes
    ----------
    columns
        The column for each of `LABELS` and `NUMBERS`, by default the one of that name.
        `truth` and `df` may be numbers.
    by
        The columns that tell scenarios apart.
    null
        The value that p-values test, where they are made from `se`.
    """

    columns: Mapping[str, str | float | None] = field(default_factory=dict)
    by: Sequence[str] = ()
    measures: Sequence[str] = ()
    baseline: str | None = None
    null: float = 0.0
    significance: float = 0.05
    confidence: float = 0.95


def import_results(frame: pd.DataFrame, reading: Reading, out: Path, name: str) -> StoredRun:
    frame = frame.rename(columns=str).reset_index(drop=True)
    check_distinct(frame.columns)
    _check_reading(frame, reading)
    sources = _sources(frame, reading)
    numbers = {role: _numbers(frame, sources[role]) for role in NUMBERS if role in sources}
    _refuse_impossible(numbers)
    scenarios, scenario = _scenarios(frame, reading.by)
    methods, method = _labels(frame, sources.get("method"), _ONLY_METHOD)
    targets, target = _labels(frame, sources.get("target"), "")
    keys = pd.DataFrame({"method": method, "target": target, "scenario": scenario})
    keys["replicate"] = _replicates(frame, keys, sources.get("replicate"))
    layout = _layout(scenarios, methods, keys, reading)
    notes = [
        *_filled_in(numbers, layout, scenario, reading),
        *_cautions(frame, keys, sources, reading),
    ]
    record = {"description": f"Results from {name}", "overrides": [], "imported": sources}
    run = StoredRun.create(out, name, layout, record)
    writer = PartWriter(run, ())
    writer.add(_blocks(keys, numbers, methods, targets, layout))
    writer.flush()
    run.finish()
    run.update(notes=[*notes, *run.record["notes"]])
    return run


def _check_reading(frame: pd.DataFrame, reading: Reading) -> None:
    problems = Problems()
    if frame.empty:
        problems.add("", "there are no rows")
    for name in reading.by:
        if name not in frame:
            problems.add("by", unknown("column", name, frame.columns))
        elif name in RESULT_COLUMNS:
            problems.add("by", f"{name!r} names a column of the results. Rename it")
    for name in LEVEL_SETTINGS:
        if not 0 < getattr(reading, name) < 1:
            problems.add(name, f"it must lie between 0 and 1, not {getattr(reading, name)}")
    problems.raise_any()


def _sources(frame: pd.DataFrame, reading: Reading) -> dict[str, str | float]:
    sources: dict[str, str | float] = {}
    for role in (*LABELS, *NUMBERS):
        given = reading.columns.get(role)
        if given is None:
            sources |= {role: role} if role in frame and role not in reading.by else {}
        elif isinstance(given, str) and given in frame:
            sources[role] = given
        elif role in _CONSTANTS and not pd.isna(number := pd.to_numeric(given, errors="coerce")):
            sources[role] = float(number)
        else:
            raise InputError(f"{role}: {unknown('column', given, frame.columns)}")
    if not sources.keys() & {"estimate", "lower", "upper", "p_value"}:
        raise InputError(f"say which column is the `estimate`. Choices: {', '.join(frame.columns)}")
    return sources


def _numbers(frame: pd.DataFrame, source: str | float) -> Floats:
    if not isinstance(source, str):
        return np.full(len(frame), source)
    numbers = pd.to_numeric(frame[source], errors="coerce")
    if (stray := numbers.isna() & frame[source].notna()).any():
        row = int(stray.argmax())
        raise InputError(f"row {row + 1}: {frame[source][row]!r} in {source!r} is not a number")
    return np.array(numbers.to_numpy(np.float64, na_value=np.nan))


def _refuse_impossible(numbers: Mapping[str, Floats]) -> None:
    se, p_value, df, lower, upper = (
        numbers.get(role, np.full(1, np.nan)) for role in ("se", "p_value", "df", "lower", "upper")
    )
    for wrong, message in (
        (se < 0, "the standard error is negative"),
        ((p_value < 0) | (p_value > 1), "the p-value is not between 0 and 1"),
        (df <= 0, "the degrees of freedom are not positive"),
        (lower > upper, "the lower limit is above the upper"),
    ):
        if wrong.any():
            raise InputError(f"row {wrong.argmax() + 1}: {message}")


def _coded(frame: pd.DataFrame, name: str, sort: bool = False) -> tuple[list[Level], Ints]:
    column = frame[name]
    codes, distinct = pd.factorize(column, sort=sort or pd.api.types.is_numeric_dtype(column))
    if (codes < 0).any():
        raise InputError(f"row {(codes < 0).argmax() + 1}: {name!r} is missing")
    if column.dtype == np.float32:  # Stata's default type, in which 0.1 is 0.10000000149
        return [_level(float(str(value))) for value in np.asarray(distinct, np.float32)], codes
    return list(map(_level, distinct.tolist())), codes


def _level(value: Any) -> Level:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int) else str(value)


def _labels(frame: pd.DataFrame, source: Any, default: str) -> tuple[list[str], Ints]:
    if source is None:
        return [default], np.zeros(len(frame), np.int64)
    if not default and not pd.api.types.is_numeric_dtype(frame[source]):
        frame = frame[[source]].astype(object).fillna("")  # a method may have no targets
    levels, codes = _coded(frame, source)
    return list(map(str, levels)), codes


def _scenarios(frame: pd.DataFrame, by: Sequence[str]) -> tuple[Scenarios, Ints]:
    coded = {name: _coded(frame, name) for name in by}
    scenario = np.zeros(len(frame), np.int64)
    for levels, codes in coded.values():
        scenario = pd.factorize(scenario * len(levels) + codes, sort=True)[0]
    firsts = np.unique(scenario, return_index=True)[1]
    table = np.array([codes[firsts] for _, codes in coded.values()], np.int64)
    factors = tuple(Factor(name, tuple(levels)) for name, (levels, _) in coded.items())
    return Scenarios(factors, table.reshape(-1, len(firsts)).T), scenario


def _replicates(frame: pd.DataFrame, keys: pd.DataFrame, source: Any) -> Ints:
    """Numbers from 0 in each scenario: by the table's ids, or else by the order of the rows."""
    if source is None:
        return np.asarray(keys.groupby(list(keys.columns)).cumcount(), np.int64)
    ids = pd.Series(_coded(frame, source, sort=True)[1])
    if (again := keys.assign(id=ids).duplicated()).any():
        row = int(again.argmax())
        raise InputError(
            f"row {row + 1}: {source} {frame[source][row]} occurs twice for one method and "
            f"scenario. Name the columns that tell such rows apart, with `method`, `target` or `by`"
        )
    return np.asarray(ids.groupby(keys["scenario"]).rank("dense"), np.int64) - 1


def _layout(
    scenarios: Scenarios, methods: list[str], keys: pd.DataFrame, reading: Reading
) -> Layout:
    baseline = methods[0] if reading.baseline is None else str(reading.baseline)
    if baseline not in methods:
        raise InputError(f"baseline: {unknown('method', baseline, methods)}")
    applies = np.zeros((len(methods), len(scenarios)), bool)
    applies[keys["method"], keys["scenario"]] = True
    measures = [parse_measure(text) for text in reading.measures]
    return Layout(
        scenarios,
        dict(zip(methods, applies, strict=True)),
        int(keys["replicate"].max()) + 1,
        tuple(measure.name for measure in measures) or None,
        reading.significance,
        reading.confidence,
        baseline,
        "wilson",
        definitions=definitions_of(measures),
    )


@np.errstate(all="ignore")
def _filled_in(
    numbers: dict[str, Floats], layout: Layout, scenario: Ints, reading: Reading
) -> list[str]:
    """Add the intervals and p-values that the table lacks, and say so."""
    lacking = {
        "Intervals": () if numbers.keys() & {"lower", "upper"} else ("lower", "upper"),
        f"p-values for the null {reading.null:g}": () if "p_value" in numbers else ("p_value",),
    }
    made = [name for names in lacking.values() for name in names]
    if not made or not {"estimate", "se"} <= numbers.keys():
        return []
    df = numbers.get("df", np.full(len(scenario), np.inf))
    numbers |= {name: np.empty(len(scenario)) for name in made}
    confidence = layout.nominal("confidence", scenario)
    for level in np.unique(confidence).tolist():
        rows = confidence == level
        estimate, se = numbers["estimate"][rows], numbers["se"][rows]
        result = t_result(estimate, se, df[rows], reading.null, "two-sided", level)
        for name in made:
            numbers[name][rows] = result[name]
    what = " and ".join(words for words, names in lacking.items() if names)
    how = "the t distribution" if "df" in numbers else "the normal distribution, as there is no df"
    return [f"{what} are made from the SE and {how}."]


def _cautions(
    frame: pd.DataFrame, keys: pd.DataFrame, sources: Mapping[str, Any], reading: Reading
) -> Iterator[str]:
    unused = frame.columns.difference([*map(str, sources.values()), *reading.by], sort=False)
    plain = frame[unused].select_dtypes(exclude="float").astype(str)
    levels = pd.concat([plain, frame[unused].select_dtypes("float")], axis=1).nunique()
    if pooled := [
        str(n) for n, count in levels.items() if 1 < count <= min(_FEW_LEVELS, len(frame) / 2)
    ]:
        yield f"Rows are pooled over {', '.join(pooled)}. To keep levels apart, use `by`."
    sizes = keys.groupby(["scenario", "method", "target"]).size()
    if (sizes.groupby("scenario").nunique() > 1).any():
        yield "Methods differ in their number of rows. A row that is absent is not a failure."
    if "replicate" not in sources and keys["method"].nunique() > 1:
        yield "Without a `replicate` column, methods are paired by the order of their rows."


def _blocks(
    keys: pd.DataFrame,
    numbers: Mapping[str, Floats],
    methods: list[str],
    targets: list[str],
    layout: Layout,
) -> Iterator[Block]:
    ordered = keys.sort_values(list(keys.columns))
    for _, own in ordered.groupby(["method", "target"]):
        rows = own.index.to_numpy()
        ranges = Ranges(own["scenario"].to_numpy(), own["replicate"].to_numpy(), np.ones_like(rows))
        fields = {name: values[rows] for name, values in numbers.items() if name != "truth"}
        errors = np.full(len(rows), None, object)
        for name, values in reversed(fields.items()):
            if not (missing := np.isnan(values)).all():
                errors[missing] = f"{name} is missing"
        errors[np.isnan(list(fields.values())).all(axis=0)] = "the result is missing"
        columns = {layout.column_of(name): values for name, values in fields.items()}
        columns |= {"truth": numbers["truth"][rows]} if "truth" in numbers else {}
        method, target = methods[own["method"].iloc[0]], targets[own["target"].iloc[0]]
        yield Block(method, target, ranges.joined(), columns, errors if errors.any() else None)
