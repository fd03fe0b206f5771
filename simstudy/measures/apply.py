"""A measure of many cells, with its Monte Carlo error."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.measures.cells import Cells
from simstudy.measures.estimate import Estimate, Uncertainty
from simstudy.measures.measure import Measure
from simstudy.measures.sample import Sample, baseline_of, field_of, spread_values, truth_of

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
    numbers = np.empty((4, len(cells.failed), 1))
    counts = np.empty((2, len(cells.failed), 1), np.int64)
    for rows, sample, estimate in _estimates(measure, cells):
        value = estimate.value
        error = _certain(value) if sample.exact else estimate.uncertainty()
        parts = value, *error, sample.used, sample.failed
        for whole, part in zip((*numbers, *counts), parts, strict=True):
            whole[rows] = part
    value, mcse, lower, upper = numbers[..., 0]
    return Measured(value, mcse, lower, upper, *counts[..., 0])


@np.errstate(all="ignore")
def influence(measure: Measure, cells: Cells) -> Floats:
    """Each replicate's part in the Monte Carlo error, shaped (cells, replicates).

    A row's SD over the root of its length is the measure's SE, and that of the difference of two
    rows from the same data is the SE of the difference. A left-out replicate has 0, and so has
    every outcome of an exact run. A cell with too few replicates for an SE has `nan`.
    """
    terms = np.zeros(cells.failed.shape)
    if cells.weights is None:
        for rows, sample, estimate in _estimates(measure, cells):
            known = (sample.used > 1) & np.isfinite(estimate.value)
            scale = np.where(known, cells.failed.shape[1] / sample.used, np.nan)
            np.multiply(estimate.influence(), scale, out=terms[rows])
    return terms


def estimate_of(measure: Measure, cells: Cells) -> tuple[Sample, Estimate]:
    """The replicates that a measure can use, and its formula's result for them."""
    sample = Sample(cells, _needed(measure, cells))
    return sample, measure.formula(sample, *measure.arguments)


def _estimates(measure: Measure, cells: Cells) -> Iterator[tuple[slice, Sample, Estimate]]:
    count, replicates = cells.failed.shape
    step = max(1, _VALUES_AT_ONCE // max(1, replicates))
    for start in range(0, count, step):
        rows = slice(start, start + step)
        yield rows, *estimate_of(measure, cells.part(rows))


def _needed(measure: Measure, cells: Cells) -> Iterator[Floats]:
    yield from (field_of(cells, field) for field in measure.fields)
    if measure.needs_truth:
        yield truth_of(cells)
    if measure.is_spread and cells.truth_varies().any():
        yield spread_values(cells)
    if measure.needs_baseline:
        yield spread_values(baseline_of(cells))


def _certain(value: Floats) -> Uncertainty:
    return Uncertainty(np.where(np.isnan(value), np.nan, 0.0), value, value)
