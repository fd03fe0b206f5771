"""A published table, read as cells of a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, Problems, suggest, unknown
from simstudy.measures.registry import MEASURES, Measure, parse_measure
from simstudy.store.arrow import level_label
from simstudy.store.reader import ReplicateReader
from simstudy.store.summary import applicable_measures, chosen_measures
from simstudy.study.model import Factor, Level
from simstudy.tables.csv import ROW_NAMES, TextTable, naming, read_csv

_LABELS = ("method", "target", "measure")
_KNOWN = (*_LABELS, "value", "mcse", "replicates", "scale", "expect", "note", "source")
_EXPECTATIONS = {"": False, "na": False, "agrees": False, "differs": True}
_MOST_MISTAKES = 10


@dataclass(frozen=True)
class Defaults:
    """What holds for the rows of a table that do not say. `replicates` is `inf` for exact."""

    replicates: float | None = None
    measure: str | None = None
    scale: float | None = None


@dataclass(frozen=True, eq=False)
class Reference:
    """An entry for each published cell, in the run's own units. `nan` is not given.

    Attributes
    ----------
    rounding
        How far printing may have moved the value.
    scale
        What the table multiplied by, such as 100.
    """

    scenarios: Ints
    methods: list[str]
    targets: list[str]
    measures: list[Measure]
    value: Floats
    rounding: Floats
    mcse: Floats
    replicates: Floats
    scale: Floats
    differs: Bools


def read_reference(path: Path, reader: ReplicateReader, defaults: Defaults) -> Reference:
    """Read a long or wide table. A row that names no cell of the run, or several, is an error."""
    table = read_csv(path)
    with naming(path):
        factors = [f for f in reader.layout.scenarios.factors if f.name in table.columns]
        heading, names = _value_columns(table, reader)
        scenarios = _scenarios(table, reader, factors)
    table, percent = _without_percent_signs(table, names)
    value = np.column_stack([table.numbers(name) for name in names])
    # A blank in a wide table is no cell. A long table's row is one, and must have its value.
    rows, columns = np.nonzero(~np.isnan(value) | (heading == "value"))
    places = np.column_stack([table.last_places(name) for name in names])[rows, columns]
    mcse, replicates, scale = (
        _optional(table, name, default)[rows]
        for name, default in [("mcse", None), *vars(defaults).items()]
        if name != "measure"
    )
    scale = np.where(percent[rows, columns], 100.0, np.where(np.isnan(scale), 1.0, scale))
    labels = {name: _labels(table, name, rows) for name in (*_LABELS, "expect")}
    labels[heading] = [names[column] for column in columns]
    value, lines = value[rows, columns] / scale, table.lines[rows]
    with naming(path):
        methods, targets, measures = _cells(reader, scenarios[rows], labels, lines, defaults)
        differs = _differs(labels["expect"], lines)
        reference = Reference(
            scenarios[rows],
            methods,
            targets,
            measures,
            value,
            rounding=places / scale / 2,
            mcse=mcse / scale,
            replicates=replicates,
            scale=scale,
            differs=differs,
        )
        _refuse_impossible(reference, lines)
    return replace(reference, rounding=_rounding(reference, places))


def _value_columns(table: TextTable, reader: ReplicateReader) -> tuple[str, list[str]]:
    """What the headings of the figures say (nothing but `value` in a long table), and which."""
    layout = reader.layout
    others = [n for n in table.names if n not in (*layout.factor_names, *_KNOWN, ROW_NAMES)]
    if "value" in table.columns:
        heading, stray = "value", others
    elif others and ("method" in table.columns or not set(others) & set(layout.methods)):
        heading, stray = "measure", [n for n in others if n.partition("(")[0] not in MEASURES]
    else:
        heading, stray = "method", [name for name in others if name not in layout.methods]
    if stray:
        wide = () if heading == "value" else layout.methods
        raise InputError(unknown("column", stray[0], [*layout.factor_names, *wide, *_KNOWN]))
    if heading != "value" and not others:
        raise InputError("there is no column `value`, and none named after a method or a measure")
    if len(others) > 1 and "mcse" in table.columns:
        raise InputError("one `mcse` cannot serve several columns. Give a row for each cell")
    return heading, others or ["value"]


def _without_percent_signs(table: TextTable, names: Sequence[str]) -> tuple[TextTable, Bools]:
    columns, signed = dict(table.columns), []
    for name in names:
        signed.append(columns[name].matching(".*%"))
        bare = pc.utf8_rtrim(columns[name].cells, "% \N{NO-BREAK SPACE}")
        columns[name] = replace(columns[name], cells=bare)
    return replace(table, columns=columns), np.column_stack(signed)


def _optional(table: TextTable, name: str, default: float | None) -> Floats:
    given = table.numbers(name) if name in table.columns else np.full(len(table), np.nan)
    return np.where(np.isnan(given), np.nan if default is None else default, given)


def _labels(table: TextTable, name: str, rows: Ints) -> list[str]:
    texts = table.text(name) if name in table.columns else [""] * len(table)
    return [texts[row] for row in rows]


def _scenarios(table: TextTable, reader: ReplicateReader, factors: Sequence[Factor]) -> Ints:
    """The scenario of each row, from as many factors as it takes to tell them apart."""
    design, names = reader.layout.scenarios, reader.layout.factor_names
    codes = design.codes[:, [names.index(factor.name) for factor in factors]]
    candidates: dict[tuple[int, ...], list[int]] = {}
    for scenario, key in enumerate(map(tuple, codes.tolist())):
        candidates.setdefault(key, []).append(scenario)
    wanted = np.array([_codes(table, factor) for factor in factors], int).reshape(-1, len(table))
    found = []
    for row, key in enumerate(map(tuple, wanted.T.tolist())):
        if len(matching := candidates.get(key, [])) == 1:
            found.append(matching[0])
        elif matching:
            varies = np.ptp(design.codes[matching], axis=0) > 0
            raise InputError(
                f"line {table.lines[row]} fits {len(matching):,} scenarios. Add a column for "
                + ", ".join(name for name, flag in zip(names, varies, strict=True) if flag)
            )
        else:
            levels = ", ".join(f"{f.name}={table.text(f.name)[row]}" for f in factors)
            raise InputError(f"line {table.lines[row]}: the run has no scenario with {levels}")
    return np.array(found, np.int64)


def _codes(table: TextTable, factor: Factor) -> list[int]:
    by_label = {level_label(level): code for code, level in enumerate(factor.levels)}
    by_key = {_key(level_label(level), "."): code for level, code in _unworded(factor.levels)}
    texts = table.text(factor.name)
    codes = {text: by_label.get(text, by_key.get(_key(text, table.decimal))) for text in set(texts)}
    for text, line in zip(texts, table.lines, strict=True):
        if codes[text] is None:
            raise InputError(f"line {line}: {unknown(f'level of {factor.name}', text, by_label)}")
    return [codes[text] or 0 for text in texts]


def _unworded(levels: Sequence[Level]) -> list[tuple[Level, int]]:
    return [(level, code) for code, level in enumerate(levels) if not isinstance(level, str)]


def _key(text: str, decimal: str) -> tuple[str, ...]:
    """A number, truth value or list however it is typed: `.50`, `TRUE`, `[4, 8]` or `4 8`."""
    text = re.sub(r"(?<=\d),(?=\d)", ".", text) if decimal == "," else text
    words = re.findall(r"[^\s,;()\[\]\"']+", re.sub(r"^c\(", "(", text).lower())
    return tuple(map(_word, words))


def _word(word: str) -> str:
    try:
        return format(float(word.replace("\N{MINUS SIGN}", "-")) + 0.0, ".12g")
    except ValueError:
        return word


def _cells(
    reader: ReplicateReader,
    scenarios: Ints,
    labels: dict[str, list[str]],
    lines: Ints,
    defaults: Defaults,
) -> tuple[list[str], list[str], list[Measure]]:
    if not len(lines):
        raise InputError("the table holds no figures")
    problems = Problems()
    resolved: dict[tuple[str, ...], tuple[str, str, Measure, set[int]]] = {}
    seen: dict[tuple[Any, ...], int] = {}
    cells = []
    keys = zip(*(labels[name] for name in _LABELS), strict=True)
    for key, scenario, line in zip(keys, scenarios.tolist(), lines.tolist(), strict=True):
        with problems.at(f"line {line}"):
            if key not in resolved:
                resolved[key] = _resolve(reader, key[0], key[1], key[2] or defaults.measure)
            method, target, measure, reached = resolved[key]
            if scenario not in reached:
                described = reader.layout.scenarios.describe(scenario)
                raise InputError(f"the run has no results for {method} where {described}")
            if (cell := (scenario, method, target, measure.name)) in seen:
                raise InputError(f"it names the same cell as line {seen[cell]}")
            seen[cell] = line
            cells.append((method, target, measure))
        if len(problems.found) >= _MOST_MISTAKES:
            break
    problems.raise_any()
    return [c[0] for c in cells], [c[1] for c in cells], [c[2] for c in cells]


def _resolve(
    reader: ReplicateReader, method: str, target: str, name: str | None
) -> tuple[str, str, Measure, set[int]]:
    """A cell's labels, each of which may be left out where the run has only one."""
    method = _among("method", method, reader.layout.methods)
    targets = reader.targets(method)
    if not targets:
        raise InputError(f"the run has no results for {method}")
    target = _among("target", "" if target == "NA" and targets == [""] else target, targets)
    measure = parse_measure(
        name or _among("measure", "", [m.name for m in chosen_measures(reader)])
    )
    if not applicable_measures(reader, method, target, [measure]):
        raise InputError(
            f"the run did not store what {measure.name} needs for {method}. "
            f"Add it to the study's `measures`, or check that the method gives it"
        )
    reached = {int(scenario) for chunk in reader.chunks(method, target) for scenario in chunk}
    return method, target, measure, reached


def _among(what: str, word: str, choices: Sequence[str]) -> str:
    if word in choices:
        return word
    if word:
        raise InputError(unknown(what, word, filter(None, choices)))
    if len(choices) != 1:
        raise InputError(f"say which {what} is meant, in a column `{what}`. {suggest('', choices)}")
    return choices[0]


def _differs(words: Sequence[str], lines: Ints) -> Bools:
    for word, line in zip(words, lines, strict=True):
        if word.lower() not in _EXPECTATIONS:
            raise InputError(f"line {line}: {unknown('expect', word, ['agrees', 'differs'])}")
    return np.array([_EXPECTATIONS[word.lower()] for word in words])


def _refuse_impossible(reference: Reference, lines: Ints) -> None:
    shares = np.array([measure.is_proportion for measure in reference.measures])
    value, scale = reference.value, reference.scale
    for wrong, message in (
        (~(scale > 0) | np.isinf(scale), "`scale` must be a positive number"),
        (~np.isfinite(value), "the value must be a finite number"),
        (reference.replicates < 1, "`replicates` must be at least 1, or inf for an exact value"),
        ((reference.mcse < 0) | np.isinf(reference.mcse), "`mcse` must be 0 or a positive number"),
        (
            shares & ((value < 0) | (value > 1)),
            "a proportion lies between 0 and 1. For percentages, give `scale` as 100",
        ),
    ):
        if wrong.any():
            raise InputError(f"line {lines[wrong.argmax()]}: {message}")


def _rounding(reference: Reference, places: Floats) -> Floats:
    """Half a last digit. But a bare 0, or a rate of 1, has lost its zeros: it is no `0.4`.

    It is taken to be as fine as the measure's other figures, or else exact where that is the
    only sensible reading.
    """
    names = np.array([measure.name for measure in reference.measures])
    shares = np.array([measure.is_proportion for measure in reference.measures])
    bare = (places >= 1) & ((reference.value == 0) | (shares & (reference.value == 1)))
    rounding = reference.rounding.copy()
    for name in set(names[bare]):
        own, others = bare & (names == name), ~bare & (names == name)
        if others.any():
            rounding[own] = np.minimum(rounding[own], np.median(rounding[others]))
        else:
            rounding[own & (reference.scale == 1)] = 0.0
    return rounding
