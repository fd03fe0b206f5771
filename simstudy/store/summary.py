"""From stored replicates to the table of measures."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError
from simstudy.measures.apply import Measured, apply_measure
from simstudy.measures.cells import Cells
from simstudy.measures.registry import Measure, parse_measure, usual_measures
from simstudy.store.arrow import coded_texts, from_numpy
from simstudy.store.reader import ReplicateReader

_MOST_REPLICATES_IN_PARALLEL = 2_000_000  # larger cells take turns, to bound memory


@dataclass(frozen=True)
class Summary:
    """The long table, and what a reader of it should be told."""

    table: pa.Table
    notes: list[str]


@dataclass(frozen=True)
class _Rows:
    method: str
    target: str
    measure: str
    scenarios: Ints
    measured: Measured
    truth_varies: bool


def summarize_replicates(reader: ReplicateReader, names: Sequence[str] | None = None) -> Summary:
    """Apply measures, by default the run's own, to every cell that has their fields."""
    outputs, measures = outputs_of(reader), chosen_measures(reader, names)
    jobs = [
        (method, target, scenarios, applicable)
        for method, target in outputs
        if (applicable := applicable_measures(reader, method, target, measures))
        for scenarios in reader.chunks(method, target)
    ]
    threads = 2 if reader.layout.replicates <= _MOST_REPLICATES_IN_PARALLEL else 1
    with ThreadPoolExecutor(threads) as pool:
        found = [
            r for rows in pool.map(lambda job: list(_measure(reader, *job)), jobs) for r in rows
        ]
    table = _table(reader, outputs, [measure.name for measure in measures], found)
    return Summary(table, _notes(reader, measures, found))


def check_measures_apply(
    reader: ReplicateReader, names: Sequence[str], kept: Sequence[str] | None
) -> list[str]:
    """Refuse a measure that no method's stored fields allow, and name methods that may lack some.

    `kept` are the fields that the run was asked to store, or `None` for all.
    """
    outputs = outputs_of(reader)
    cautions = []
    for measure in chosen_measures(reader, names) if outputs else ():
        usable = {m for m, t in outputs if applicable_measures(reader, m, t, [measure])}
        unkept = ", ".join(f for f in measure.fields if kept is not None and f not in kept)
        advice = f"If a method gives it, run again with 'keep=[{unkept}]'" if unkept else ""
        lacking = [m for m, t in outputs if not reader.fields(m, t).issuperset(measure.fields)]
        if not usable:
            mistake = (
                f"no method of this run has stored what {measure.name} needs: {measure.needs}."
            )
            raise InputError(f"{mistake} {advice * bool(lacking)}".strip())
        if unkept and (left_out := ", ".join(dict.fromkeys(m for m in lacking if m not in usable))):
            cautions.append(f"{left_out} stored no {unkept} for {measure.name}. {advice}.")
    return cautions


def outputs_of(reader: ReplicateReader) -> list[tuple[str, str]]:
    """Each method with each of its targets."""
    return [(name, target) for name in reader.layout.methods for target in reader.targets(name)]


def chosen_measures(reader: ReplicateReader, names: Sequence[str] | None = None) -> list[Measure]:
    if names := names or reader.layout.measures:
        return list({measure.name: measure for measure in map(parse_measure, names)}.values())
    outputs = outputs_of(reader)
    given = {field for output in outputs for field in reader.fields(*output)}
    return usual_measures(given, any("truth" in reader.columns(*output) for output in outputs))


def applicable_measures(
    reader: ReplicateReader, method: str, target: str, measures: Sequence[Measure]
) -> list[Measure]:
    given, has_truth = reader.fields(method, target), "truth" in reader.columns(method, target)
    has_baseline = _baseline_target(reader, target) is not None
    return [
        measure
        for measure in measures
        if given.issuperset(measure.fields)
        and (has_truth or not measure.needs_truth)
        and (has_baseline or not measure.needs_baseline)
    ]


def cells_for(
    reader: ReplicateReader,
    method: str,
    target: str,
    scenarios: Ints,
    measures: Sequence[Measure],
    width: int,
) -> Cells:
    """What some measures need of the first `width` replicates, the baseline's included."""
    needed = {field for measure in measures for field in measure.fields}
    with_truth = any(measure.needs_truth or measure.is_spread for measure in measures)
    required: set[str] = set()
    if any(measure.name == "failure" for measure in measures):
        required = {field for measure in chosen_measures(reader) for field in measure.fields}
        required &= reader.fields(method, target)
    cells = reader.cells(method, target, scenarios, needed | required, width, with_truth)
    # A batch in which no replicate gave a field could not know that it lacked one.
    for missing in (np.isnan(cells.fields[field]) for field in required):
        np.logical_or(cells.failed, missing & ~missing.all(axis=1, keepdims=True), out=cells.failed)
    if not any(measure.needs_baseline for measure in measures):
        return cells
    other = _baseline_target(reader, target) or ""
    baseline = reader.cells(reader.layout.baseline, other, scenarios, ["estimate"], width)
    return replace(cells, baseline=baseline)


def _baseline_target(reader: ReplicateReader, target: str) -> str | None:
    baseline = reader.layout.baseline
    return next((t for t in (target, "") if "estimate" in reader.fields(baseline, t)), None)


def _measure(
    reader: ReplicateReader, method: str, target: str, scenarios: Ints, measures: Sequence[Measure]
) -> Iterator[_Rows]:
    reached = reader.reached(method)
    width = int(reached.stops[np.isin(reached.scenarios, scenarios)].max())
    whole = cells_for(reader, method, target, scenarios, measures, width)
    parts = [(scenarios, whole)]
    if (reader.counts(method)[scenarios] < width).any():
        present = reader.present(method, scenarios, width)
        parts = [(scenarios[[i]], _only(whole, i, flags)) for i, flags in enumerate(present)]
    for own, stored in parts:
        cells = stored.with_shared_truth()
        varies = bool(cells.truth_varies.any())
        for measure in measures:
            measured = apply_measure(measure, cells)
            # As where a level's expression gives no interval: sound replicates, none with a value.
            applies = (measured.used > 0) | cells.failed.all(axis=1)
            if applies.any():
                kept = Measured(*(values[applies] for values in vars(measured).values()))
                yield _Rows(method, target, measure.name, own[applies], kept, varies)


def _only(cells: Cells, row: int, replicates: Bools) -> Cells:
    """One cell, without the replicates that were never computed."""

    def kept(values: Floats | Bools | None) -> Any:
        return None if values is None else values[row, replicates][np.newaxis]

    return replace(
        cells.part(slice(row, row + 1)),
        fields={name: kept(values) for name, values in cells.fields.items()},
        truth=kept(cells.truth),
        failed=kept(cells.failed),
        weights=kept(cells.weights),
        baseline=cells.baseline and _only(cells.baseline, row, replicates),
    )


def _table(
    reader: ReplicateReader,
    outputs: Sequence[tuple[str, str]],
    measures: Sequence[str],
    found: Sequence[_Rows],
) -> pa.Table:
    sizes = [len(rows.scenarios) for rows in found]
    places = {output: place for place, output in enumerate(outputs)}
    output = np.array([places[r.method, r.target] for r in found], np.int64).repeat(sizes)
    measure = np.array([measures.index(rows.measure) for rows in found], np.int64).repeat(sizes)
    scenario = np.concatenate([np.zeros(0, np.int64), *(rows.scenarios for rows in found)])
    order = np.lexsort((measure, output, scenario))
    columns = reader.layout.factor_columns(scenario[order])
    for name, texts in (("method", [m for m, _ in outputs]), ("target", [t for _, t in outputs])):
        distinct, codes = np.unique(np.array(texts, object), return_inverse=True)
        columns[name] = coded_texts(distinct.tolist(), codes[output[order]])
    columns["measure"] = coded_texts(measures, measure[order])
    for name in (field.name for field in fields(Measured)):
        empty = np.zeros(0, np.int64 if name in ("used", "failed") else np.float64)
        values = np.concatenate([empty, *(getattr(rows.measured, name) for rows in found)])
        columns[name] = from_numpy(values[order])
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _notes(
    reader: ReplicateReader, measures: Sequence[Measure], found: Sequence[_Rows]
) -> list[str]:
    notes = []
    if varying := dict.fromkeys(rows.method for rows in found if rows.truth_varies):
        notes.append(
            f"The truth varies by replicate for {', '.join(varying)}: "
            "spreads are those of the estimate minus the truth."
        )
    measured, methods = {rows.measure for rows in found}, {rows.method for rows in found}
    for measure in measures:
        if measure.name not in measured and found:
            notes.append(f"No method has what {measure.name} needs: {measure.needs}.")
    for method in reader.layout.methods:
        if method not in methods and reader.groups[method]:
            notes.append(f"None of the measures applies to {method}: it lacks a field or a truth.")
    return notes
