"""A table of estimates made by another program, stored as a run so that the same measures apply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simstudy.commands.summarize.columns import Sources, coded, crossed, find_sources, read_results
from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, Problems, unknown
from simstudy.library.inference.t_result import t_result
from simstudy.measures.registry import parse_measure
from simstudy.store.block import Block, Ranges
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout, definitions_of
from simstudy.store.writer import PartWriter
from simstudy.study.model import Factor, Scenarios
from simstudy.study.names import LEVEL_SETTINGS, RESULT_COLUMNS
from simstudy.tables.csv import check_distinct

_FEW_LEVELS = 50  # a column with no more may well be a factor


@dataclass(frozen=True)
class ImportOptions:
    """How to read a table that has a row for each replicate and method.

    Attributes
    ----------
    columns
        What gives each of `LABELS` and `NUMBERS`, by default the column of that name.
    by
        The columns that tell scenarios apart.
    null
        The value that p-values test, where they are made from `se`.
    """

    columns: Sources = field(default_factory=dict)
    by: Sequence[str] = ()
    measures: Sequence[str] = ()
    baseline: str | None = None
    null: float = 0.0
    significance: float = 0.05
    confidence: float = 0.95


def import_results(frame: pd.DataFrame, options: ImportOptions, out: Path, name: str) -> StoredRun:
    frame = frame.rename(columns=str).reset_index(drop=True)
    check_distinct(frame.columns)
    _check_options(frame, options)
    sources = find_sources(frame, options.columns, options.by)
    results = read_results(frame, sources)
    _refuse_impossible(results.numbers, results.rows)
    keys = pd.DataFrame({"method": results.methods.codes, "target": results.targets.codes})
    scenarios, scenario = _scenarios(frame, options.by)
    keys["scenario"] = scenario[results.rows]
    keys["replicate"] = _replicates(frame, results.rows, keys, sources.get("replicate", ()))
    numbers, methods, targets = results.numbers, results.methods.levels, results.targets.levels
    cell = np.asarray(keys.groupby(["method", "target", "scenario"]).ngroup())
    given = _given_in_cell([x for role, x in numbers.items() if role != "truth"], cell)
    if not given.any():
        raise InputError("every result is missing")
    layout = _layout(scenarios, methods, keys[given], options)
    notes = [
        *_filled_in(numbers, layout, keys["scenario"].to_numpy(), cell, options),
        *_cautions(frame, keys[given], sources, options),
        *_left_out(keys[~given], methods),
    ]
    read_from = {role: x[0] if len(x) == 1 else list(x) for role, x in sources.items()}
    record = {"description": f"Results from {name}", "overrides": [], "imported": read_from}
    run = StoredRun.create(out, name, layout, record)
    writer = PartWriter(run, ())
    writer.add(_blocks(keys[given], numbers, cell, methods, targets, layout))
    writer.flush()
    run.finish()
    run.update(notes=[*notes, *run.record["notes"]])
    return run


def _check_options(frame: pd.DataFrame, options: ImportOptions) -> None:
    problems = Problems()
    if frame.empty:
        problems.add("", "there are no rows")
    for name in options.by:
        if name not in frame:
            problems.add("by", unknown("column", name, frame.columns))
        elif name in RESULT_COLUMNS:
            problems.add("by", f"{name!r} names a column of the results. Rename it")
    for name in LEVEL_SETTINGS:
        if not 0 < getattr(options, name) < 1:
            problems.add(name, f"it must lie between 0 and 1, not {getattr(options, name)}")
    problems.raise_any()


def _refuse_impossible(numbers: Mapping[str, Floats], rows: Ints) -> None:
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
            raise InputError(f"row {rows[wrong.argmax()] + 1}: {message}")


def _given_in_cell(columns: Sequence[Floats], cell: Ints) -> Bools:
    """The rows in whose method, target and scenario any of these columns holds a value."""
    present = np.any([~np.isnan(values) for values in columns], axis=0) if columns else cell < 0
    return np.asarray(np.bincount(cell, present) > 0)[cell]


def _scenarios(frame: pd.DataFrame, by: Sequence[str]) -> tuple[Scenarios, Ints]:
    columns = {name: coded(frame[name]) for name in by}
    table, scenario = crossed(list(columns.values()), len(frame))
    factors = tuple(Factor(name, tuple(column.levels)) for name, column in columns.items())
    return Scenarios(factors, table), scenario


def _replicates(frame: pd.DataFrame, rows: Ints, keys: pd.DataFrame, names: Sequence[Any]) -> Ints:
    """Numbers from 0 in each scenario: by the table's ids, or else by the order of the rows."""
    if not names:
        return np.asarray(keys.groupby(list(keys.columns)).cumcount(), np.int64)
    for name in names:
        if frame[name].hasnans:
            raise InputError(f"row {frame[name].isna().argmax() + 1}: {name!r} is missing")
    ids = pd.Series(crossed([coded(frame[n], sort=True) for n in names], len(frame))[1][rows])
    if (again := keys.assign(id=ids).duplicated()).any():
        row = rows[again.argmax()]
        raise InputError(
            f"row {row + 1}: {', '.join(f'{name} {frame[name][row]}' for name in names)} occurs "
            "twice for one method and scenario. Name the columns that tell such rows apart, with "
            "`method`, `target` or `by`"
        )
    return np.asarray(ids.groupby(keys["scenario"]).rank("dense"), np.int64) - 1


def _layout(
    scenarios: Scenarios, methods: list[str], keys: pd.DataFrame, options: ImportOptions
) -> Layout:
    baseline = methods[keys["method"].min()] if options.baseline is None else str(options.baseline)
    if baseline not in methods:
        raise InputError(f"baseline: {unknown('method', baseline, methods)}")
    applies = np.zeros((len(methods), len(scenarios)), bool)
    applies[keys["method"], keys["scenario"]] = True
    measures = [parse_measure(text) for text in options.measures]
    return Layout(
        scenarios,
        dict(zip(methods, applies, strict=True)),
        int(keys["replicate"].max()) + 1,
        tuple(measure.name for measure in measures) or None,
        options.significance,
        options.confidence,
        baseline,
        "wilson",
        definitions=definitions_of(measures),
    )


@np.errstate(all="ignore")
def _filled_in(
    numbers: dict[str, Floats], layout: Layout, scenario: Ints, cell: Ints, options: ImportOptions
) -> list[str]:
    """Add the intervals and p-values to the cells that lack them, and say so."""
    if not {"estimate", "se"} <= numbers.keys():
        return []

    def given(*roles: str) -> Bools:
        return _given_in_cell([numbers[role] for role in roles if role in numbers], cell)

    df = np.where(given("df"), numbers.get("df", np.inf), np.inf)
    confidence = layout.nominal("confidence", scenario)
    fields = {
        "Intervals": ("lower", "upper"),
        f"p-values for the null {options.null:g}": ("p_value",),
    }
    lacking = {what: given("se") & ~given(*names) for what, names in fields.items()}
    lacking = {what: rows for what, rows in lacking.items() if rows.any()}
    for level, (what, needed) in product(np.unique(confidence).tolist(), lacking.items()):
        if (rows := needed & (confidence == level)).any():
            estimate, se = numbers["estimate"][rows], numbers["se"][rows]
            result = t_result(estimate, se, df[rows], options.null, "two-sided", level)
            for name in fields[what]:
                numbers.setdefault(name, np.full(len(cell), np.nan))[rows] = result[name]
    how = "the t distribution" if "df" in numbers else "the normal distribution, as there is no df"
    if "df" in numbers and not given("df").all():
        how += ", or the normal one where df is blank"
    return [f"{' and '.join(lacking)} are made from the SE and {how}."] if lacking else []


def _left_out(keys: pd.DataFrame, methods: list[str]) -> Iterator[str]:
    if len(keys):
        names = ", ".join(methods[code] for code in keys["method"].unique())
        yield f"Where all of its results are blank, a method is taken not to apply: {names}."


def _cautions(
    frame: pd.DataFrame, keys: pd.DataFrame, sources: Sources, options: ImportOptions
) -> Iterator[str]:
    texts = [str(source) for given in sources.values() for source in given]
    used = [*texts, *re.findall(r"\w+", " ".join(texts)), *options.by]
    unused = frame.columns.difference(used, sort=False)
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
    cell: Ints,
    methods: list[str],
    targets: list[str],
    layout: Layout,
) -> Iterator[Block]:
    applies = {name: _given_in_cell([values], cell) for name, values in numbers.items()}
    ordered = keys.sort_values(list(keys.columns))
    for _, own in ordered.groupby(["method", "target"]):
        rows = own.index.to_numpy()
        ranges = Ranges(own["scenario"].to_numpy(), own["replicate"].to_numpy(), np.ones_like(rows))
        fields = {name: values[rows] for name, values in numbers.items() if name != "truth"}
        errors = np.full(len(rows), None, object)
        for name, values in reversed(fields.items()):
            errors[np.isnan(values) & applies[name][rows]] = f"{name} is missing"
        errors[np.isnan(list(fields.values())).all(axis=0)] = "the result is missing"
        columns = {layout.column_of(name): values for name, values in fields.items()}
        if "truth" in numbers:
            columns["truth"] = numbers["truth"][rows]
        method, target = methods[own["method"].iloc[0]], targets[own["target"].iloc[0]]
        yield Block(method, target, ranges.joined(), columns, errors if errors.any() else None)
