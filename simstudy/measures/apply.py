"""A measure of many cells, with its Monte Carlo error."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.measures.cells import Cells
from simstudy.measures.estimate import Estimate, Uncertainty
from simstudy.measures.measure import Measure
from simstudy.measures.sample import Sample, either, missing_in, without

_VALUES_AT_ONCE = 1 << 18  # enough to dwarf the interpreter, and it bounds the temporaries


@dataclass(frozen=True, eq=False)
class Measured:
    """For each cell: the value, its Monte Carlo SE and 95% limits, and counts of replicates.

    A replicate is `used`, or `failed` (even if it counts as a miss), or excluded by `given`.
    """

    value: Floats
    mcse: Floats
    lower: Floats
    upper: Floats
    used: Ints
    failed: Ints


@np.errstate(all="ignore")
def apply_measure(measure: Measure, cells: Cells) -> Measured:
    """Measure each cell, and count the replicates that lack a needed value."""
    parts = [_measured(sample, estimate) for _, sample, estimate in _estimates(measure, cells)]
    return Measured(*(np.concatenate(column)[:, 0] for column in zip(*parts, strict=True)))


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


def sample_of(measure: Measure, cells: Cells) -> Sample:
    """The replicates that a measure can use."""
    return _sample(measure, cells, _expression_values(measure, cells))


def estimate_of(measure: Measure, cells: Cells) -> tuple[Sample, Estimate]:
    """The replicates that a measure can use, and its formula's result for them."""
    values = _expression_values(measure, cells)
    sample = _sample(measure, cells, values)
    level = [] if measure.probability is None else [measure.probability]
    options: dict[str, Any] = {}
    if measure.null:
        options["null"] = sample_of(measure, cells.nulls[measure.null])
    if measure.is_users:
        options["stored"] = cells.bootstraps.get(measure.definition)
    return sample, measure.formula(sample, *values, *level, **options)


def _expression_values(measure: Measure, cells: Cells) -> list[Floats]:
    return [] if measure.expression is None else [measure.expression.values(cells)]


def _sample(measure: Measure, cells: Cells, values: list[Floats]) -> Sample:
    excluded, undecided = _excluded(measure, cells)
    missing = missing_in([*values, *_needed(measure, cells)], cells.failed.shape)
    # The failure rate is a method's own, whatever other methods did.
    left_out = either(undecided, None if measure.kind == "failure" else cells.dropped)
    counts = measure.counts_failures and cells.on_failure == "count"
    misses = without(missing, left_out) if counts else None
    return Sample(cells, excluded, either(missing, left_out), misses)


def _excluded(measure: Measure, cells: Cells) -> tuple[Bools | None, Bools | None]:
    """The replicates that a measure is not about, and those for which that cannot be told."""
    # An impossible outcome is no failure, and its infinite values must not count.
    excluded = either(cells.excluded, None if cells.weights is None else cells.weights == 0)
    if measure.given is None:
        return excluded, None
    holds = measure.given.values(cells)
    return either(excluded, holds == 0), missing_in([holds], holds.shape)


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


def _estimates(measure: Measure, cells: Cells) -> Iterator[tuple[slice, Sample, Estimate]]:
    count, replicates = cells.failed.shape
    step = max(1, _VALUES_AT_ONCE // max(1, replicates))
    for start in range(0, max(count, 1), step):
        rows = slice(start, start + step)
        yield rows, *estimate_of(measure, cells if count <= step else cells.part(rows))


def _measured(sample: Sample, estimate: Estimate) -> tuple[Any, ...]:
    value = estimate.value
    error = _certain(value) if sample.exact else estimate.uncertainty()
    counts = sample.successes().used, sample.count(sample.failed)
    return value, *error, *(count.astype(np.int64) for count in counts)


def _certain(value: Floats) -> Uncertainty:
    return Uncertainty(np.where(np.isnan(value), np.nan, 0.0), value, value)
