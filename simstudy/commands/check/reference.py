"""A published table, read as cells of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.commands.check.columns import (
    LABELS,
    measure_named,
    sort_columns,
    spelt_as,
    with_our_headings,
)
from simstudy.commands.check.figures import read_figures, without_error_marks
from simstudy.commands.check.levels import scenarios_of
from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, Problems, naming, suggest, unknown
from simstudy.measures.registry import Measure
from simstudy.store.cells import applicable_measures, chosen_measures
from simstudy.store.reader import ReplicateReader
from simstudy.tables.csv import TextTable, read_csv

_EXPECTATIONS = {"": False, "na": False, "agrees": False, "differs": True}
_MOST_MISTAKES = 10


@dataclass(frozen=True)
class Defaults:
    """What holds for the rows of a table that do not say. `replicates` is `inf` for exact."""

    replicates: float | None = None
    measure: str | None = None
    scale: float | None = None


@dataclass(frozen=True, eq=False)
class PublishedCells:
    """An entry for each published cell, in the run's own units. `nan` is not given.

    Attributes
    ----------
    rounding
        How far printing may have moved the value.
    scale
        What the table multiplied by, such as 100.
    ignored
        The columns that mean nothing to the run.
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
    ignored: list[str]


def read_reference(path: Path, reader: ReplicateReader, defaults: Defaults) -> PublishedCells:
    """Read a long or wide table. A row that names no cell of the run, or several, is an error."""
    typed = read_csv(path)
    with naming(path):
        table, marked = without_error_marks(typed)
        table = with_our_headings(table, reader.layout)
        found = sort_columns(table, reader.layout)
        heading, names = found.heading, found.figures
        scenarios = scenarios_of(table, reader.layout)
    figures = read_figures(table, names, set(compress(table.names, marked)))
    # A blank in a wide table is no cell. A long table's row is one, and must have its value.
    rows, columns = np.nonzero(~np.isnan(figures.value) | (heading == "value"))
    value, places, own_mcse = (part[rows, columns] for part in figures[:3])
    mcse = np.where(np.isnan(own_mcse), _optional(table, "mcse", None)[rows], own_mcse)
    replicates = _optional(table, "replicates", defaults.replicates)[rows]
    scale = _optional(table, "scale", defaults.scale)[rows]
    scale = np.where(figures.percent[rows, columns], 100.0, np.where(np.isnan(scale), 1.0, scale))
    labels = {name: _labels(table, name, rows) for name in (*LABELS, "expect")}
    labels[heading] = [names[column] for column in columns]
    value, lines = value / scale, table.lines[rows]
    with naming(path):
        methods, targets, measures = _cells(reader, scenarios[rows], labels, lines, defaults)
        differs = _differs(labels["expect"], lines)
        reference = PublishedCells(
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
            ignored=found.ignored,
        )
        _refuse_impossible(reference, lines)
    return replace(reference, rounding=_rounding(reference, places))


def _optional(table: TextTable, name: str, default: float | None) -> Floats:
    given = table.numbers(name) if name in table.columns else np.full(len(table), np.nan)
    return np.where(np.isnan(given), np.nan if default is None else default, given)


def _labels(table: TextTable, name: str, rows: Ints) -> list[str]:
    texts = table.text(name) if name in table.columns else [""] * len(table)
    return [texts[row] for row in rows]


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
    keys = zip(*(labels[name] for name in LABELS), strict=True)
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
    measure = reader.layout.measure(
        measure_named(name, reader.layout)
        if name
        else _among("measure", "", [m.name for m in chosen_measures(reader)])
    )
    if not applicable_measures(reader, method, target, [measure]):
        raise InputError(
            f"the run did not store what {measure.name} needs for {method}. "
            f"Add it to the study's `measures`, or check that the method gives it"
        )
    reached = {int(scenario) for chunk in reader.chunks(method, target) for scenario in chunk}
    return method, target, measure, reached


def _among(what: str, word: str, choices: Sequence[str]) -> str:
    if (word := spelt_as(word, choices)) in choices:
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


def _refuse_impossible(reference: PublishedCells, lines: Ints) -> None:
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


def _rounding(reference: PublishedCells, places: Floats) -> Floats:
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
