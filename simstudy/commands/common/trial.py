"""Replicates computed and measured in memory, for questions that come before a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.engine.spans import Span
from simstudy.engine.worker import Worker
from simstudy.measures.cells import Cells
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
    outputs: dict[tuple[str, str], list[Block]] = {}
    for block in blocks_of(worker, span):
        outputs.setdefault((block.method, block.target), []).append(block)
    placed = {key: _placed(span, blocks) for key, blocks in outputs.items()}
    found = {key: _cells(layout, span, *arrays, measure) for key, arrays in placed.items()}
    trials = []
    for (method, target), cells in found.items():
        baseline = found.get((layout.baseline, target)) or found.get((layout.baseline, ""))
        if cells is not None and (baseline or not measure.needs_baseline):
            columns = placed[method, target][0]
            cells = replace(cells, baseline=baseline)
            trials.append(Trial(method, target, span.scenarios, cells, columns))
    return trials


def _placed(span: Span, blocks: Sequence[Block]) -> tuple[dict[str, Floats], Bools]:
    """Each column, and the failures, shaped (scenarios, replicates)."""
    shape = (len(span.scenarios), span.stop)
    names = {name for block in blocks for name in block.columns}
    columns, failed = {name: np.full(shape, np.nan) for name in names}, np.ones(shape, bool)
    for block in blocks:
        rows = np.searchsorted(span.scenarios, block.ranges.scenarios).repeat(block.ranges.counts)
        places = rows, block.ranges.replicates()
        failed[places] = False if block.errors is None else block.errors.astype(bool)
        for name, values in block.columns.items():
            columns[name][places] = values
    return columns, failed


def _cells(
    layout: Layout, span: Span, columns: Mapping[str, Floats], failed: Bools, measure: Measure
) -> Cells | None:
    names = {field: layout.column_of(field) for field in measure.fields}
    if {*names.values(), *["truth"] * measure.needs_truth} - columns.keys():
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
