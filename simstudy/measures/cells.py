"""The replicates of many cells, a cell being one scenario, method and target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, unknown

ProportionInterval: TypeAlias = Literal["wilson", "clopper-pearson"]


@dataclass(frozen=True, eq=False)
class Cells:
    """Arrays shaped (cells, replicates), in replicate order, in which `nan` is missing.

    Attributes
    ----------
    truth
        One column will do where it is the same in every replicate.
    failed
        The replicates with an error, for the `failure` measure. Other measures leave out a
        replicate only where it lacks a value that they need.
    significance, confidence
        The nominal levels of the methods, one for each cell.
    baseline
        For each cell, the baseline method's results on the same data.
    weights
        The probability of each outcome, where outcomes were enumerated and not drawn.
    """

    fields: Mapping[str, Floats]
    truth: Floats | None
    failed: Bools
    significance: Floats
    confidence: Floats
    baseline: "Cells | None" = None
    weights: Floats | None = None
    proportion_interval: ProportionInterval = "wilson"

    def part(self, rows: slice | Ints) -> "Cells":
        """Some of the cells, as views if they are a slice."""
        return replace(
            self,
            fields={name: values[rows] for name, values in self.fields.items()},
            truth=None if self.truth is None else self.truth[rows],
            failed=self.failed[rows],
            significance=self.significance[rows],
            confidence=self.confidence[rows],
            baseline=None if self.baseline is None else self.baseline.part(rows),
            weights=None if self.weights is None else self.weights[rows],
        )

    def with_shared_truth(self) -> "Cells":
        """The same cells, with the truth as one column if it can be, which is quicker."""
        baseline = self.baseline and self.baseline.with_shared_truth()
        truth = self.truth
        if truth is not None and truth.size and (truth == truth[:, :1]).all():
            truth = truth[:, :1].copy()
        return replace(self, truth=truth, baseline=baseline)

    def field(self, name: str) -> Floats:
        if name not in self.fields:
            raise InputError(unknown("result field", name, self.fields))
        return self.fields[name]

    def given_truth(self) -> Floats:
        if self.truth is None:
            raise InputError("this measure needs the true value: give `truth`")
        return self.truth

    def given_baseline(self) -> "Cells":
        if self.baseline is None:
            raise InputError("this measure needs a method to compare with: give `baseline`")
        return self.baseline

    @cached_property
    def truth_varies(self) -> Bools:
        """For each cell, whether its true value differs between replicates."""
        if self.truth is None or self.truth.shape[1] == 1:
            return np.zeros(len(self.failed), bool)
        highest = np.fmax.reduce(self.truth, axis=1, initial=-np.inf)
        return np.asarray(highest > np.fmin.reduce(self.truth, axis=1, initial=np.inf))

    @cached_property
    def spread_values(self) -> Floats:
        """What a method's spread is that of: the estimates, less the truth where it varies."""
        estimates, varies = self.field("estimate"), self.truth_varies
        if not varies.any():
            return estimates
        values = np.array(estimates, order="C")
        return np.subtract(values, self.given_truth(), out=values, where=varies[:, np.newaxis])
