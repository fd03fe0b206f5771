"""Replicates computed and measured in memory, for questions that come before a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.arrays import Ints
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
    found = {key: _cells(layout, span, blocks, measure) for key, blocks in outputs.items()}
    trials = []
    for (method, target), cells in found.items():
        baseline = found.get((layout.baseline, target)) or found.get((layout.baseline, ""))
        if cells is not None and (baseline or not measure.needs_baseline):
            trials.append(Trial(method, target, span.scenarios, replace(cells, baseline=baseline)))
    return trials


def _cells(layout: Layout, span: Span, blocks: Sequence[Block], measure: Measure) -> Cells | None:
    given = {name for block in blocks for name in block.columns}
    columns = {field: layout.column_of(field) for field in measure.fields}
    if not given.issuperset([*columns.values(), *["truth"] * measure.needs_truth]):
        return None
    shape = (len(span.scenarios), span.stop)
    wanted = given & {*columns.values(), "truth", "weight"}
    arrays, failed = {name: np.full(shape, np.nan) for name in wanted}, np.ones(shape, bool)
    for block in blocks:
        rows = np.searchsorted(span.scenarios, block.ranges.scenarios).repeat(block.ranges.counts)
        places = rows, block.ranges.replicates()
        failed[places] = False if block.errors is None else block.errors.astype(bool)
        for name in wanted & block.columns.keys():
            arrays[name][places] = block.columns[name]
    return Cells(
        {field: arrays[name] for field, name in columns.items()},
        arrays.get("truth"),
        failed,
        layout.nominal("significance", span.scenarios),
        layout.nominal("confidence", span.scenarios),
        weights=arrays.get("weight"),
        proportion_interval=layout.proportion_interval,
    )
