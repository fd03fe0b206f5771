"""Counting a method's failures against the target, unless the study says how they count.

Leaving them out would find the size at which the trials that give an answer have enough power,
however few they are.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.commands.solve.curve import Point, Question
from simstudy.core.arrays import Floats
from simstudy.measures.apply import apply_measure, estimate_of, influence
from simstudy.measures.cells import Cells
from simstudy.measures.estimate import Estimate
from simstudy.measures.registry import Measure
from simstudy.measures.sample import Sample
from simstudy.measures.shares import Share
from simstudy.study.model import Study

#: The share of failures that may be left out where none is worse for the target.
MOST_LEFT_OUT = 0.05


@dataclass(frozen=True)
class TargetMeasure:
    """The target's measure, as it is taken for one method.

    Attributes
    ----------
    failure_counts_as
        1 or 0 where a failure adds that to a proportion, or `None` where the study decides.
    has_rule
        The study gives `on_failure` for the method.
    """

    measure: Measure
    failure_counts_as: int | None
    has_rule: bool

    @staticmethod
    def of(measure: Measure, question: Question, study: Study, method: str) -> "TargetMeasure":
        has_rule = method in study.failure_rules
        if has_rule or not measure.is_proportion:
            return TargetMeasure(measure, None, has_rule)
        # A low rate may be a size or a power, so `=` does not say which outcome is worse.
        wanted = 0 if question.goal >= 0.5 else None
        return TargetMeasure(measure, {">=": 0, "<=": 1, "=": wanted}[question.relation], False)

    def points(self, cells: Cells, values: Sequence[float]) -> list[Point]:
        """A point for each cell. One in which every replicate failed has no value."""
        measured = apply_measure(*self._counting(cells))
        measured.value[measured.used == 0] = np.nan
        rates = self._failure_rates(cells) if measured.failed.any() else np.zeros(len(values))
        columns = (column.tolist() for column in (*astuple(measured), rates))
        return [Point(*row) for row in zip(values, *columns, strict=True)]

    def influence(self, cells: Cells) -> Floats:
        return influence(*self._counting(cells))

    def refusal(self, point: Point, question: Question) -> str:
        """Why there can be no answer near a point, if so."""
        if self.has_rule or self.failure_counts_as is not None:
            return ""
        if point.failure_rate <= MOST_LEFT_OUT:
            return ""
        sides = ", or say which outcome is worse with >= or <= in the target"
        return (
            f"{point.failure_rate:.0%} fail at {question.factor} = {point.at:.7g}. To leave them "
            f"out, add on_failure=drop{sides if self.measure.is_proportion else ''}."
        )

    def note(self, point: Point) -> str:
        """How the failures near the answer were counted."""
        if not point.failed:
            return ""
        counted = "" if self.failure_counts_as is None else ", and count against the target"
        return f"Near the answer {point.failed:,} of {point.replicates:,} failed{counted}."

    def _counting(self, cells: Cells) -> tuple[Measure, Cells]:
        if self.failure_counts_as is None:
            return self.measure, cells
        measure = replace(self.measure, counts_failures=True)
        if self.failure_counts_as:
            measure = replace(measure, formula=partial(_with_failures_as_hits, self.measure))
        nulls = {key: replace(own, on_failure="count") for key, own in cells.nulls.items()}
        return measure, replace(cells, on_failure="count", nulls=nulls)

    @np.errstate(all="ignore")
    def _failure_rates(self, cells: Cells) -> Floats:
        failed = estimate_of(self.measure, cells)[0].failed
        flags = np.zeros(cells.failed.shape) if failed is None else failed
        return np.asarray(np.average(flags, axis=1, weights=cells.weights))


def _with_failures_as_hits(measure: Measure, sample: Sample, *rest: Any, **more: Any) -> Estimate:
    estimate = measure.formula(sample, *rest, **more)
    if sample.misses is None or not isinstance(estimate, Share):
        return estimate
    hits = estimate.hits | sample.misses
    return replace(estimate, value=sample.share(hits), hits=hits)
