"""Which measures apply to a run's methods, and the cells that they need of its replicates."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.measures.bootstrapped import UserFormula
from simstudy.measures.cells import Cells
from simstudy.measures.registry import Measure, usual_measures
from simstudy.store.block import LINE
from simstudy.store.reader import ReplicateReader
from simstudy.study.measures import has_null_levels

_DROPPED: WeakKeyDictionary[ReplicateReader, Ints] = WeakKeyDictionary()


def outputs_of(reader: ReplicateReader) -> list[tuple[str, str]]:
    """Each method with each of its targets."""
    return [(name, target) for name in reader.layout.methods for target in reader.targets(name)]


def chosen_measures(reader: ReplicateReader, names: Sequence[str] | None = None) -> list[Measure]:
    """The measures named, or else the run's own, or else the usual ones."""
    if names := names or reader.layout.measures:
        return list({found.name: found for found in map(reader.layout.measure, names)}.values())
    given = set(filter(None, map(reader.layout.field_of, reader.all_columns)))
    return usual_measures(given, "truth" in reader.all_columns)


def applicable_measures(
    reader: ReplicateReader, method: str, target: str, measures: Sequence[Measure]
) -> list[Measure]:
    return [
        measure
        for measure in measures
        if has_inputs(reader, method, target, measure)
        and (not measure.is_users or _is_computable(reader, method, target, measure))
    ]


def has_inputs(reader: ReplicateReader, method: str, target: str, measure: Measure) -> bool:
    return (
        reader.fields(method, target).issuperset(measure.fields)
        and (not measure.needs_truth or "truth" in reader.columns(method, target))
        and (not measure.needs_baseline or _baseline_target(reader, target) is not None)
        and has_null_levels(reader.layout.scenarios, measure)
    )


def _is_computable(reader: ReplicateReader, method: str, target: str, measure: Measure) -> bool:
    """Whether a user's measure has its code, or else has its values stored."""
    has_code = isinstance(measure.formula, UserFormula) and measure.formula.function is not None
    return has_code or (method, target, measure.definition) in reader.bootstraps.values


def cells_for(
    reader: ReplicateReader,
    method: str,
    target: str,
    scenarios: Ints,
    measures: Sequence[Measure],
    width: int,
) -> Cells:
    """What some measures need of the first `width` replicates, other methods' included."""
    cells = _own_cells(reader, method, target, scenarios, measures, width)
    if any(measure.needs_baseline for measure in measures):
        other = _baseline_target(reader, target) or ""
        baseline = reader.cells(reader.layout.baseline, other, scenarios, ["estimate"], width)
        cells = replace(cells, baseline=baseline)
    nulls = {}
    for measure in measures:
        if measure.null and measure.null not in nulls:
            alike = [other for other in measures if other.null == measure.null]
            null_scenarios = reader.layout.null_scenarios(measure)[scenarios]
            nulls[measure.null] = _null_cells(reader, method, target, null_scenarios, alike)
    keys = {measure.definition: (method, target, measure.definition) for measure in measures}
    stored = reader.bootstraps
    bootstraps = {
        name: stored.of(key, scenarios) for name, key in keys.items() if key in stored.values
    }
    return replace(cells, nulls=nulls, bootstraps=bootstraps)


def has_values(cells: Cells, measure: Measure) -> Bools:
    """Whether each field that a measure needs has a value somewhere in each cell."""
    needed = [cells.field(field) for field in measure.fields]
    if measure.needs_truth:
        needed.append(cells.given_truth())
    if measure.needs_baseline:
        needed.append(cells.given_baseline().field("estimate"))
    return np.asarray(np.logical_and.reduce([~np.isnan(x).all(axis=1) for x in needed]))


def mark_dropped(reader: ReplicateReader, scenarios: Ints, width: int) -> Bools | None:
    """The replicates in which a method with `on_failure: drop_all` failed, if there are any."""
    if reader not in _DROPPED:
        found = [p for method in reader.layout.dropping for p in _failed_places(reader, method)]
        _DROPPED[reader] = np.unique(np.concatenate([np.zeros(0, np.int64), *found]))
    if not len(places := _DROPPED[reader]):
        return None
    flags = np.zeros((len(scenarios), width), bool)
    for row, first in zip(flags, (scenarios * LINE).tolist(), strict=True):
        start, stop = places.searchsorted([first, first + width])
        row[places[start:stop] - first] = True
    return flags


def _own_cells(
    reader: ReplicateReader,
    method: str,
    target: str,
    scenarios: Ints,
    measures: Sequence[Measure],
    width: int,
) -> Cells:
    needed = {field for measure in measures for field in measure.fields}
    with_truth = any(measure.needs_truth or measure.is_spread for measure in measures)
    counts_failed = any(measure.kind == "failure" for measure in measures)
    required = _required_fields(reader, method, target) if counts_failed else set()
    cells = reader.cells(method, target, scenarios, needed | required, width, with_truth)
    if required:
        np.logical_or(cells.failed, _lacking(cells, required), out=cells.failed)
    dropped = mark_dropped(reader, scenarios, width)
    return replace(cells, on_failure=reader.layout.rule_for(method), dropped=dropped)


def _null_cells(
    reader: ReplicateReader, method: str, target: str, scenarios: Ints, measures: Sequence[Measure]
) -> Cells:
    """All the replicates of some scenarios, which may repeat, or be -1 for a cell without any."""
    distinct, positions = np.unique(np.maximum(scenarios, 0), return_inverse=True)
    width = int(reader.widths(method)[distinct].max(initial=1))
    cells = _own_cells(reader, method, target, distinct, measures, width).part(positions)
    absent = ~reader.present(method, distinct, width)[positions] | (scenarios < 0)[:, np.newaxis]
    return replace(cells, excluded=absent)


def _failed_places(reader: ReplicateReader, method: str) -> Iterator[Ints]:
    """Where any of a method's targets failed, with the scenarios laid end to end."""
    for target, groups in reader.groups[method].items():
        for group in groups:
            if group.failed:
                yield group.ranges.places()[group.numbers(["error"])["error"]]
        if not (required := _required_fields(reader, method, target)):
            continue
        for scenarios in reader.chunks(method, target):
            width = int(reader.widths(method)[scenarios].max())
            cells = reader.cells(method, target, scenarios, required, width, with_truth=False)
            rows, replicates = np.nonzero(_lacking(cells, required) & ~cells.failed)
            yield scenarios[rows] * LINE + replicates


def _required_fields(reader: ReplicateReader, method: str, target: str) -> set[str]:
    """The fields of a target that the run's own measures need."""
    needed = {field for measure in chosen_measures(reader) for field in measure.fields}
    return needed & reader.fields(method, target)


def _lacking(cells: Cells, fields: Collection[str]) -> Bools:
    """The replicates without a field that others of their cell have.

    Not all have an error: a batch in which no replicate gave a field could not know it lacked one.
    """
    flags = np.zeros(cells.failed.shape, bool)
    for missing in (np.isnan(cells.fields[field]) for field in fields):
        flags |= missing & ~missing.all(axis=1, keepdims=True)
    return flags


def _baseline_target(reader: ReplicateReader, target: str) -> str | None:
    baseline = reader.layout.baseline
    return next((t for t in (target, "") if "estimate" in reader.fields(baseline, t)), None)
