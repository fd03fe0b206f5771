"""The time and disk that a study will take, from timing a little of it."""

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from simstudy.commands.common.trial import blocks_of
from simstudy.core.arrays import Floats
from simstudy.engine.prepare import Prepared
from simstudy.engine.spans import Span
from simstudy.engine.worker import Worker
from simstudy.store.block import Block, combine
from simstudy.store.layout import Layout
from simstudy.store.parts import write_part

_MOST_TIMED = 16
_SECONDS_TIMED = 0.5
_GROWTH = 4
_TIMES_ONE_ROW = 3
_SECONDS_OF_SLOW_ROW = 0.5
_USUAL_MEASURES = 5
_SECONDS_TO_STORE_BYTE = 4e-9  # writing it, and reading it back for the summary
_BYTES_OF_HEADERS = 40
_BYTES_OF_RECORD = 10_000
_BYTES_OF_SUMMARY_ROW = 35


@dataclass(frozen=True)
class Cost:
    """`outputs` gives the fields of each method and target, as the timed replicates showed."""

    compute_seconds: float
    replicate_bytes: float
    other_bytes: float
    jobs: int
    outputs: dict[tuple[str, str], list[str]]

    def seconds(self, times: float = 1) -> float:
        """For `times` the study's replicates."""
        storing = self.replicate_bytes * _SECONDS_TO_STORE_BYTE
        return times * (self.compute_seconds / self.jobs + storing)

    def bytes(self, times: float = 1) -> int:
        return round(times * self.replicate_bytes + self.other_bytes)


def estimate_cost(prepared: Prepared, jobs: int) -> Cost:
    spans, layout = prepared.spans(), Layout.of(prepared.design)
    shares = _representatives(spans)
    seconds = results = cells = 0.0
    blocks: list[Block] = []
    for span, times in shares:
        each, timed = _time_rows(prepared.worker, span, _SECONDS_TIMED / len(shares))
        seconds += each * span.rows * times
        blocks += timed
    combined = combine(blocks)
    targets = {m: max(1, sum(block.method == m for block in combined)) for m in layout.methods}
    for span in spans:
        outputs = sum(targets[method] for method in span.methods)
        results, cells = results + span.rows * outputs, cells + len(span.scenarios) * outputs
    summary = cells * (len(layout.measures or ()) or _USUAL_MEASURES) * _BYTES_OF_SUMMARY_ROW
    fields = {
        (block.method, block.target): list(filter(None, map(layout.field_of, block.columns)))
        for block in combined
    }
    stored = results * _bytes_of_result(combined, layout)
    return Cost(seconds, stored, summary + _BYTES_OF_RECORD, jobs, fields)


def _representatives(spans: Sequence[Span]) -> list[tuple[Span, float]]:
    """One span from each of some groups of like cost, with how many such it stands for."""
    if len(spans) <= _MOST_TIMED:
        return [(span, 1.0) for span in spans]
    ordered = sorted(spans, key=lambda span: (span.methods, span.row_cost))
    costs: Floats = np.array([span.cost for span in ordered], float)
    chance = np.random.default_rng(0)  # even steps could meet one level of a factor every time
    chosen = []
    for group in np.array_split(np.arange(len(ordered)), _MOST_TIMED):
        place = chance.choice(group, p=costs[group] / costs[group].sum())
        chosen.append((ordered[place], costs[group].sum() / costs[place]))
    return chosen


def _time_rows(worker: Worker, span: Span, seconds: float) -> tuple[float, list[Block]]:
    """The seconds of one row, in a piece that is large enough to tell or is the whole span.

    A batch has a cost of its own, so a piece must also take much longer than a single row does.
    """
    rows, enough = 1, math.inf
    while True:
        count = min(len(span.scenarios), rows)
        places = np.arange(count) * len(span.scenarios) // count
        piece = replace(span, scenarios=span.scenarios[places], stop=min(span.stop, rows // count))
        taken, blocks = _timed(worker, piece)
        is_whole = piece.rows == span.rows
        if rows == 1 or taken > enough or is_whole:
            taken = min(taken, _timed(worker, piece)[0])  # the first may have compiled or loaded
        if rows == 1:
            enough = max(seconds / _GROWTH, min(_TIMES_ONE_ROW * taken, _SECONDS_OF_SLOW_ROW))
        if taken > enough or is_whole:
            return taken / piece.rows, blocks
        rows *= _GROWTH


def _timed(worker: Worker, span: Span) -> tuple[float, list[Block]]:
    began = time.perf_counter()
    blocks = blocks_of(worker, span)
    return time.perf_counter() - began, blocks


def _bytes_of_result(blocks: Sequence[Block], layout: Layout) -> float:
    """What the columns take in a real part, without the headers that a small one is full of."""
    columns = sorted({name for block in blocks for name in block.columns})
    with tempfile.TemporaryDirectory() as folder:
        write_part(path := Path(folder) / "part.parquet", blocks, layout, columns, run="")
        footer = pq.read_metadata(path)
    sizes = []
    for group in map(footer.row_group, range(footer.num_row_groups)):
        chunks = map(group.column, range(group.num_columns))
        size = sum(max(0, chunk.total_compressed_size - _BYTES_OF_HEADERS) for chunk in chunks)
        sizes.append(size / group.num_rows)
    return float(np.mean(sizes))
