"""A measure of many cells, with its Monte Carlo error."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.measures.cells import Cells
from simstudy.measures.estimate import Estimate, Uncertainty
from simstudy.measures.measure import Measure
from simstudy.measures.sample import Sample

_VALUES_AT_ONCE = 1 << 20  # enough to dwarf the interpreter, and it bounds the temporaries


@dataclass(frozen=True, eq=False)
class Measured:
    """For each cell: the value, its Monte Carlo SE and 95% limits, and counts of replicates."""

    value: Floats
    mcse: Floats
    lower: Floats
    upper: Floats
    used: Ints
    failed: Ints


@np.errstate(all="ignore")
def apply_measure(measure: Measure, cells: Cells) -> Measured:
    """Measure each cell, leaving out and counting the replicates that lack a needed value."""
    parts = [_measured(sample, estimate) for _, sample, estimate in _estimates(measure, cells)]
    columns = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Measured(*(column[:, 0] for column in columns))


@np.errstate(all="ignore")
def influence(measure: Measure, cells: Cells) -> Floats:
    """Each replicate's part in the Monte Carlo error, shaped (cells, replicates).

    A row's SD over the root of its length is the measure's SE, and that of the difference of two
    rows from the same data is the SE of the difference. A left-out replicate has 0, and so has
    every outcome of an exact run. A cell with too few replicates for an SE has `nan`.
    """
    terms = np.zeros(cells.failed.shape)
    if cells.weights is None:
        for rows, _, estimate in _estimates(measure, cells):
            known = (estimate.used > 1) & np.isfinite(estimate.value)
            scale = np.where(known, cells.failed.shape[1] / estimate.used, np.nan)
            np.multiply(estimate.influence(), scale, out=terms[rows])
    return terms


def estimate_of(measure: Measure, cells: Cells) -> tuple[Sample, Estimate]:
    """The replicates that a measure can use, and its formula's result for them."""
    sample = Sample(cells, _needed(measure, cells))
    return sample, measure.formula(sample, *measure.arguments)


def _estimates(measure: Measure, cells: Cells) -> Iterator[tuple[slice, Sample, Estimate]]:
    count, replicates = cells.failed.shape
    step = max(1, _VALUES_AT_ONCE // max(1, replicates))
    for start in range(0, max(count, 1), step):
        rows = slice(start, start + step)
        yield rows, *estimate_of(measure, cells if count <= step else cells.part(rows))


def _measured(sample: Sample, estimate: Estimate) -> tuple[Any, ...]:
    value, used = estimate.value, np.empty(estimate.value.shape, np.int64)
    used[:] = estimate.used.astype(np.int64)
    error = _certain(value) if sample.exact else estimate.uncertainty()
    return value, *error, used, sample.possible - used


def _needed(measure: Measure, cells: Cells) -> list[Floats]:
    needed = [
        cells.spread_values if measure.is_spread and field == "estimate" else cells.field(field)
        for field in measure.fields
    ]
    if measure.needs_truth:
        needed.append(cells.given_truth())
    if measure.needs_baseline:
        needed.append(cells.given_baseline().spread_values)
    return needed


def _certain(value: Floats) -> Uncertainty:
    return Uncertainty(np.where(np.isnan(value), np.nan, 0.0), value, value)
