"""From stored replicates to the table of measures."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa

from simstudy.core.arrays import Floats, Ints
from simstudy.core.errors import InputError
from simstudy.core.result import RESULT_FIELDS
from simstudy.measures.apply import Measured, apply_measure, sample_of
from simstudy.measures.bootstrapped import NEEDS_CODE, UserFormula
from simstudy.measures.cells import Cells
from simstudy.measures.registry import Measure
from simstudy.store.arrow import coded_texts, from_numpy, texts_at
from simstudy.store.bootstraps import Bootstraps, Key
from simstudy.store.cells import (
    applicable_measures,
    cells_for,
    chosen_measures,
    has_inputs,
    has_values,
    outputs_of,
)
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
    jobs = _jobs(reader, measures)
    threads = 2 if reader.layout.replicates <= _MOST_REPLICATES_IN_PARALLEL else 1
    with ThreadPoolExecutor(threads) as pool:
        found = [
            r for rows in pool.map(lambda job: list(_measure(reader, *job)), jobs) for r in rows
        ]
    table = _table(reader, outputs, [measure.name for measure in measures], found)
    return Summary(table, _notes(reader, measures, found))


@np.errstate(all="ignore")
def bootstrap_measures(reader: ReplicateReader) -> tuple[Bootstraps, list[str]]:
    """Run those of a run's measures that are the user's code, and word the errors they give."""
    users = {m.definition: m for m in chosen_measures(reader) if m.is_users}
    values: dict[Key, dict[int, Floats]] = {}
    notes: dict[str, str] = {}
    for method, target, scenarios, applicable in _jobs(reader, list(users.values())):
        for own, cells in _computed_cells(reader, method, target, scenarios, applicable):
            for measure in applicable:
                assert isinstance(measure.formula, UserFormula)
                found, errors = measure.formula.resampled(sample_of(measure, cells))
                by_scenario = values.setdefault((method, target, measure.definition), {})
                by_scenario.update(zip(own.tolist(), found, strict=True))
                for error in errors:
                    note = f"The measure {measure.name} failed on replicates of {method}: {error}"
                    notes.setdefault(measure.name, note)
    return Bootstraps(values), list(notes.values())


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
        unkept = [field for field in measure.fields if kept is not None and field not in kept]
        advice = _advice_on_keeping(measure, unkept)
        lacking = [m for m, t in outputs if not reader.fields(m, t).issuperset(measure.fields)]
        if not usable and _lacks_code(reader, measure):
            raise InputError(f"{measure.name} {NEEDS_CODE}.")
        if not usable:
            mistake = (
                f"no method of this run has stored what {measure.name} needs: {measure.needs}."
            )
            advice = _advice_on_factors(reader, measure) or (advice if lacking and unkept else "")
            raise InputError(f"{mistake} {advice}".strip())
        if unkept and (left_out := ", ".join(dict.fromkeys(m for m in lacking if m not in usable))):
            cautions.append(
                f"{left_out} stored no {', '.join(unkept)} for {measure.name}. {advice}."
            )
    return cautions


def _advice_on_factors(reader: ReplicateReader, measure: Measure) -> str:
    if names := {*measure.fields} & {*reader.layout.factor_names} - {*RESULT_FIELDS}:
        return f"A measure cannot read the factor {min(names)}: use truth, or return it as a field."
    return ""


def _advice_on_keeping(measure: Measure, unkept: Sequence[str]) -> str:
    if set(unkept) <= set(RESULT_FIELDS):
        return f"If a method gives it, run again with 'keep=[{', '.join(unkept)}]'"
    return f"If a method gives it, add {measure.name} to the study's measures and run again"


def _jobs(
    reader: ReplicateReader, measures: Sequence[Measure]
) -> list[tuple[str, str, Ints, list[Measure]]]:
    """Each method and target, in chunks of scenarios, with the measures that apply."""
    return [
        (method, target, scenarios, applicable)
        for method, target in outputs_of(reader)
        if (applicable := applicable_measures(reader, method, target, measures))
        for scenarios in reader.chunks(method, target)
    ]


def _computed_cells(
    reader: ReplicateReader, method: str, target: str, scenarios: Ints, measures: Sequence[Measure]
) -> Iterator[tuple[Ints, Cells]]:
    """Scenarios and their cells, without the replicates that were never computed."""
    width = int(reader.widths(method)[scenarios].max())
    whole = cells_for(reader, method, target, scenarios, measures, width)
    if (reader.counts(method)[scenarios] >= width).all():
        yield scenarios, whole.with_shared_truth()
        return
    for row, flags in enumerate(reader.present(method, scenarios, width)):
        yield scenarios[[row]], whole.part(slice(row, row + 1)).only(flags).with_shared_truth()


def _measure(
    reader: ReplicateReader, method: str, target: str, scenarios: Ints, measures: Sequence[Measure]
) -> Iterator[_Rows]:
    for own, cells in _computed_cells(reader, method, target, scenarios, measures):
        varies = bool(cells.truth_varies.any())
        for measure in measures:
            measured = apply_measure(measure, cells)
            # As where a level's expression gives no interval: sound replicates, none with a value.
            applies = (measured.used > 0) | cells.failed.all(axis=1)
            if not applies.all():  # `given` and other methods' failures leave none without that
                applies |= has_values(cells, measure)
            if applies.any():
                kept = Measured(*(values[applies] for values in vars(measured).values()))
                yield _Rows(method, target, measure.name, own[applies], kept, varies)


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
    columns["method"] = texts_at([method for method, _ in outputs], output[order])
    columns["target"] = texts_at([target for _, target in outputs], output[order])
    columns["measure"] = coded_texts(measures, measure[order])
    for name in (field.name for field in fields(Measured)):
        empty = np.zeros(0, np.int64 if name in ("used", "failed") else np.float64)
        values = np.concatenate([empty, *(getattr(rows.measured, name) for rows in found)])
        columns[name] = from_numpy(values[order])
    if reader.layout.on_failure:
        rules = [reader.layout.rule_for(method) for method, _ in outputs]
        columns["on_failure"] = texts_at(rules, output[order])
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _lacks_code(reader: ReplicateReader, measure: Measure) -> bool:
    """Whether a user's measure would apply to some method, if only its function were at hand."""
    return measure.is_users and any(has_inputs(reader, *o, measure) for o in outputs_of(reader))


def _without_null(reader: ReplicateReader, measure: Measure, found: Sequence[_Rows]) -> str:
    """The first cell whose method does not run in a null scenario, in words, if there is one."""
    layout = reader.layout
    for rows in (rows for rows in found if rows.measure == measure.name):
        nulls = layout.null_scenarios(measure)[rows.scenarios]
        if len(lone := rows.scenarios[(nulls < 0) | ~layout.applies[rows.method][nulls]]):
            return f"for {rows.method} at {layout.scenarios.describe(int(lone.min()))}"
    return ""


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
        if measure.name not in measured and _lacks_code(reader, measure):
            notes.append(f"{measure.name} {NEEDS_CODE}.")
        elif measure.name not in measured and found:
            note = f"No method has what {measure.name} needs: {measure.needs}."
            notes.append(f"{note} {_advice_on_factors(reader, measure)}".strip())
        if measure.null and (lone := _without_null(reader, measure, found)):
            notes.append(f"{measure.name} is missing where there is no null scenario, as {lone}.")
    for method in reader.layout.methods:
        if method not in methods and reader.groups[method]:
            notes.append(f"None of the measures applies to {method}: it lacks a field or a truth.")
    return notes
