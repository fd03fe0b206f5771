"""Replicates computed and measured in memory, for questions that come before a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.engine.spans import Span
from simstudy.engine.worker import Worker
from simstudy.measures.cells import Cells, NullLevels
from simstudy.measures.registry import Measure
from simstudy.store.block import Block
from simstudy.store.layout import Layout

_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class Trial:
    """One method's and target's replicates in some scenarios."""

    method: str
    target: str
    scenarios: Ints
    cells: Cells
    columns: Mapping[str, Floats]


def blocks_of(worker: Worker, span: Span) -> list[Block]:
    blocks, left = [], [span]
    while left and not worker.stop.is_set():
        report = worker.perform(left)
        blocks += report.blocks
        left = report.left
    return blocks


def pieces(span: Span) -> Iterator[Span]:
    """The span in groups of scenarios that fit in memory."""
    step = max(1, _ROWS_AT_ONCE // span.stop)
    for start in range(0, len(span.scenarios), step):
        yield replace(span, scenarios=span.scenarios[start : start + step])


def try_span(worker: Worker, layout: Layout, span: Span, measure: Measure) -> list[Trial]:
    """The outputs that a measure applies to, in a span that starts at replicate 0."""
    trials = _trials(worker, layout, span, measure)
    if not measure.null:
        return trials

    @cache
    def null_cells(scenario: int) -> dict[tuple[str, str], Cells]:
        design = worker.design
        if scenario < 0 or not (methods := design.methods_in(scenario)):
            return {}
        stop = int(design.replicates[scenario]) if design.study.exact else span.stop
        own = replace(span, scenarios=np.array([scenario]), methods=methods, stop=stop)
        return {(t.method, t.target): t.cells for t in _trials(worker, layout, own, measure)}

    return [
        _with_null(trial, slice(row, row + 1), {measure.null: null})
        for trial in trials
        for row, scenario in enumerate(layout.null_scenarios(measure)[trial.scenarios].tolist())
        if (null := null_cells(scenario).get((trial.method, trial.target)))
    ]


def _with_null(trial: Trial, rows: slice, nulls: Mapping[NullLevels, Cells]) -> Trial:
    cells = replace(trial.cells.part(rows), nulls=nulls)
    columns = {name: values[rows] for name, values in trial.columns.items()}
    return replace(trial, scenarios=trial.scenarios[rows], cells=cells, columns=columns)


def _trials(worker: Worker, layout: Layout, span: Span, measure: Measure) -> list[Trial]:
    blocks = blocks_of(worker, span)
    outputs: dict[tuple[str, str], list[Block]] = {}
    for block in blocks:
        outputs.setdefault((block.method, block.target), []).append(block)
    placed = {key: _placed(span, own) for key, own in outputs.items()}
    found = {key: _cells(layout, span, *arrays, measure) for key, arrays in placed.items()}
    dropped = _dropped(span, [block for block in blocks if block.method in layout.dropping])
    trials = []
    for (method, target), cells in found.items():
        baseline = found.get((layout.baseline, target)) or found.get((layout.baseline, ""))
        if cells is not None and (baseline or not measure.needs_baseline):
            rule, columns = layout.rule_for(method), placed[method, target][0]
            cells = replace(cells, baseline=baseline, on_failure=rule, dropped=dropped)
            trials.append(Trial(method, target, span.scenarios, cells, columns))
    return trials


def _dropped(span: Span, blocks: Sequence[Block]) -> Bools | None:
    """The replicates in which any of the blocks has an error."""
    flags = np.zeros((len(span.scenarios), span.stop), bool)
    for block in blocks:
        if block.errors is not None:
            flags[_places(span, block)] |= block.errors.astype(bool)
    return flags if flags.any() else None


def _places(span: Span, block: Block) -> tuple[Ints, Ints]:
    rows = np.searchsorted(span.scenarios, block.ranges.scenarios).repeat(block.ranges.counts)
    return rows, block.ranges.replicates()


def _placed(span: Span, blocks: Sequence[Block]) -> tuple[dict[str, Floats], Bools]:
    """Each column, and the failures, shaped (scenarios, replicates)."""
    shape = (len(span.scenarios), span.stop)
    names = {name for block in blocks for name in block.columns}
    columns, failed = {name: np.full(shape, np.nan) for name in names}, np.ones(shape, bool)
    for block in blocks:
        places = _places(span, block)
        failed[places] = False if block.errors is None else block.errors.astype(bool)
        for name, values in block.columns.items():
            columns[name][places] = values
    return columns, failed


def _cells(
    layout: Layout, span: Span, columns: Mapping[str, Floats], failed: Bools, measure: Measure
) -> Cells | None:
    names = {field: layout.column_of(field) for field in measure.fields}
    if {*names.values()} - columns.keys() or (measure.needs_truth and "truth" not in columns):
        return None
    return Cells(
        {field: columns[name] for field, name in names.items()},
        columns.get("truth"),
        failed,
        layout.nominal("significance", span.scenarios),
        layout.nominal("confidence", span.scenarios),
        weights=columns.get("weight"),
        proportion_interval=layout.proportion_interval,
    )
