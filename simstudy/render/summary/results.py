"""A run's summary as arrays that know each row's place in the design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError
from simstudy.measures.formulas import NEGLIGIBLE_TRUTH
from simstudy.measures.registry import Measure
from simstudy.store.arrow import from_numpy, level_label, to_numpy
from simstudy.store.folder import StoredRun
from simstudy.store.layout import Layout
from simstudy.store.reader import ReplicateReader
from simstudy.study.model import Scenarios, shown_as_text
from simstudy.study.selection import select

COVERAGES = ("coverage", "bias_eliminated_coverage")
_FEW_ROWS = 10_000  # coded in less time than Arrow takes to load its compute functions
_ROUNDING = 1e-9  # the limits of an exact value are the value itself


@dataclass(frozen=True, eq=False)
class Results:
    """The long table, with an entry in each array for each of its rows.

    Attributes
    ----------
    outputs
        Each method and target. `output` and `measure` hold positions in the lists.
    null, nulls
        The user's condition for the null hypothesis, and the scenarios that meet it.
    """

    run: StoredRun
    table: pa.Table
    notes: list[str]
    outputs: list[tuple[str, str]]
    definitions: list[Measure]
    scenario: Ints
    output: Ints
    measure: Ints
    null: str | None
    nulls: Bools | None

    @classmethod
    def of(
        cls,
        run: StoredRun,
        measures: Sequence[str] | None = None,
        where: str | None = None,
        null: str | None = None,
    ) -> Self:
        scenarios = run.layout.scenarios
        kept = None if where is None else kept_scenarios(scenarios, where)
        nulls = None if null is None else _selected(scenarios, null, "--null")
        summary = run.summarize(measures)
        table, scenario = summary.table, _scenario_of_rows(summary.table, scenarios)
        if kept is not None:
            table, scenario = table.filter(from_numpy(kept[scenario])), scenario[kept[scenario]]
        outputs, output = _outputs(table, run.layout.methods)
        asked = {m.name: m for m in map(run.layout.measure, measures or run.layout.measures or ())}
        names, measure = _measures(table, list(asked))
        found = [asked.get(name) or run.layout.measure(name) for name in names]
        return cls(
            run, table, summary.notes, outputs, found, scenario, output, measure, null, nulls
        )

    @property
    def measures(self) -> list[str]:
        return [measure.name for measure in self.definitions]

    def kinds(self, rows: Ints) -> Any:
        """The kind of each row's measure, such as `rejection` for `size: rejection(0.01)`."""
        return np.array([measure.kind for measure in self.definitions])[self.measure[rows]]

    @cached_property
    def nominal(self) -> Floats:
        """The level that a coverage or a size should have, and `nan` elsewhere."""
        layout, nominal = self.run.layout, np.full(len(self.table), np.nan)
        for place, measure in enumerate(self.definitions):
            # Among replicates that were picked by their results, no level was promised.
            if measure.kind in (*COVERAGES, "rejection") and measure.given is None:
                rows = np.flatnonzero(self.measure == place)
                rows = rows[self._null_holds(rows)] if measure.kind == "rejection" else rows
                nominal[rows] = nominal_of(measure, layout, self.scenario[rows])
        return nominal

    def _null_holds(self, rows: Ints) -> Bools:
        if self.nulls is not None:
            return self.nulls[self.scenario[rows]]
        holds = np.array([_true_nulls(self.run.reader, *output) for output in self.outputs])
        return np.asarray(holds[self.output[rows], self.scenario[rows]])

    def numbers(self, column: str, rows: Ints) -> Any:
        return to_numpy(self.table[column])[rows] if len(rows) else np.zeros(0)

    def off_nominal(self, rows: Ints) -> Bools:
        """Whether the nominal level lies outside the 95% Monte Carlo limits.

        Hardly any exact value is on its level, so there only the unsafe side counts.
        """
        nominal = self.nominal[rows]
        below = self.numbers("upper", rows) < nominal - _ROUNDING
        above = self.numbers("lower", rows) > nominal + _ROUNDING
        if is_exact(self.run):
            is_coverage = np.isin(self.kinds(rows), COVERAGES)
            return np.asarray(np.where(is_coverage, below, above))
        return np.asarray(below | above)


def nominal_of(measure: Measure, layout: Layout, scenarios: Ints) -> Floats | float:
    """The level of the intervals or tests whose rate a measure is, or else `nan`."""
    if measure.kind in COVERAGES:
        return layout.nominal("confidence", scenarios)
    if measure.kind in ("rejection", "adjusted_power"):
        return measure.probability or layout.nominal("significance", scenarios)
    return np.nan


def is_exact(run: StoredRun) -> bool:
    return run.layout.outcomes is not None


def kept_scenarios(scenarios: Scenarios, where: str) -> Bools:
    """The scenarios that `--where` keeps, of which there must be some."""
    if not (kept := _selected(scenarios, where, "--where")).any():
        raise InputError(f"--where: no scenario has {where}")
    return kept


def _selected(scenarios: Scenarios, condition: str, option: str) -> Bools:
    try:
        return select(scenarios, condition)
    except InputError as error:
        raise InputError(f"{option}: {error}") from error


def _coded(column: pa.ChunkedArray) -> tuple[list[Any], Ints]:
    """A column's distinct values in order of appearance, and each row's place among them."""
    if len(column) <= _FEW_ROWS:
        places: dict[Any, int] = {}
        codes = [places.setdefault(value, len(places)) for value in column.to_pylist()]
        return list(places), np.array(codes, np.int64)
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(
        pa.chunked_array([encoded.indices.cast("int64")])
    )


def _scenario_of_rows(table: pa.Table, scenarios: Scenarios) -> Ints:
    if not scenarios.factors or not len(table):
        return np.zeros(len(table), np.int64)
    codes = np.empty((len(table), len(scenarios.factors)), np.int64)
    for place, factor in enumerate(scenarios.factors):
        labels = map(level_label, factor.levels) if shown_as_text(factor.levels) else factor.levels
        code_of = {label: code for code, label in enumerate(labels)}
        distinct, positions = _coded(table[factor.name])
        codes[:, place] = np.array([code_of[level] for level in distinct])[positions]
    first = np.append(True, (codes[1:] != codes[:-1]).any(axis=1))
    scenario_of = {tuple(row): place for place, row in enumerate(scenarios.codes.tolist())}
    found = np.array([scenario_of[tuple(row)] for row in codes[first].tolist()], np.int64)
    return np.asarray(found[np.cumsum(first) - 1])


def _outputs(table: pa.Table, order: Sequence[str]) -> tuple[list[tuple[str, str]], Ints]:
    (methods, method), (targets, target) = _coded(table["method"]), _coded(table["target"])
    _, first, output = np.unique(
        method * len(targets) + target, return_index=True, return_inverse=True
    )
    rank = {name: place for place, name in enumerate(order)}
    ranked = np.lexsort((first, np.array([rank[methods[method[row]]] for row in first])))
    outputs = [(methods[method[row]], targets[target[row]]) for row in first[ranked]]
    return outputs, np.argsort(ranked)[output]


def _measures(table: pa.Table, order: Sequence[str]) -> tuple[list[str], Ints]:
    found, measure = _coded(table["measure"])
    names = [name for name in dict.fromkeys([*order, *found]) if name in found]
    return names, np.array([names.index(name) for name in found], np.int64)[measure]


def common_truth(readers: Sequence[ReplicateReader], methods: Sequence[str], target: str) -> float:
    """The truth of a target, if it is the same in every replicate and scenario, or else `nan`."""
    found = set[float]()
    by_target = (reader.groups.get(method, {}) for reader in readers for method in methods)
    for group in (group for groups in by_target for group in groups.get(target, ())):
        if "truth" not in group.columns:
            return np.nan
        truths = group.numbers(["truth"])["truth"]
        found |= {np.fmin.reduce(truths), np.fmax.reduce(truths)}
        if len(found) > 1:
            return np.nan
    return found.pop() if found else np.nan


def _true_nulls(reader: ReplicateReader, method: str, target: str) -> Bools:
    """The scenarios in which a test's truth is its null value, in every replicate that works."""
    largest = np.full(len(reader.layout.scenarios), np.nan)
    for group in reader.groups[method].get(target, ()):
        if {"truth", "p_value"} <= set(group.columns):
            stored = group.numbers(["truth", "null", "estimate", "error"])
            null = np.nan_to_num(stored.get("null", 0.0))
            gaps = np.abs(stored["truth"] - null) - _ROUNDING * np.abs(null)
            gaps = np.where(stored.get("error", False), np.nan, gaps)
            ranges = group.ranges
            errors = stored.get("estimate", stored["truth"]) - stored["truth"]
            rounding = NEGLIGIBLE_TRUTH * _typical_sizes(errors, ranges.offsets)
            np.fmax.at(largest, ranges.scenarios, np.fmax.reduceat(gaps, ranges.offsets) - rounding)
    return np.asarray(largest <= 0)


@np.errstate(all="ignore")
def _typical_sizes(values: Floats, starts: Ints) -> Floats:
    """The geometric mean of each run's absolute values, which a few wild ones hardly move."""
    usable = np.isfinite(logs := np.log(np.abs(values)))
    totals = np.add.reduceat(np.where(usable, logs, 0), starts)
    return np.asarray(np.nan_to_num(np.exp(totals / np.add.reduceat(usable, starts, dtype=int))))
