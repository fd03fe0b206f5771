"""The replicates of many cells, a cell being one scenario, method and target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.errors import InputError, unknown

ProportionInterval: TypeAlias = Literal["wilson", "clopper-pearson"]
OnFailure: TypeAlias = Literal["drop", "drop_all", "count"]
#: Factors, each with the level at which the null hypothesis holds.
NullLevels: TypeAlias = tuple[tuple[str, object], ...]


def failure_rule(written: object) -> OnFailure:
    if written not in get_args(OnFailure):
        raise InputError(unknown("rule", str(written), get_args(OnFailure)))
    return cast(OnFailure, written)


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
    nulls
        For some null levels, each cell's method and target in its null scenario, at any length.
    on_failure
        How this method's failures are counted.
    dropped
        The replicates that a method with `on_failure: drop_all` failed in.
    excluded
        The replicates to pass over, such as those never computed. They are no failures.
    bootstraps
        By its definition, a user's measure and its resampled values as a run stored them.
    """

    fields: Mapping[str, Floats]
    truth: Floats | None
    failed: Bools
    significance: Floats
    confidence: Floats
    baseline: "Cells | None" = None
    weights: Floats | None = None
    proportion_interval: ProportionInterval = "wilson"
    nulls: Mapping[NullLevels, "Cells"] = field(default_factory=dict)
    on_failure: OnFailure = "drop"
    dropped: Bools | None = None
    excluded: Bools | None = None
    bootstraps: Mapping[str, Floats] = field(default_factory=dict)

    def part(self, rows: slice | Ints) -> "Cells":
        """Some of the cells, as views if they are a slice."""
        return replace(
            self._with_arrays(lambda values: values[rows]),
            significance=self.significance[rows],
            confidence=self.confidence[rows],
            baseline=self.baseline and self.baseline.part(rows),
            nulls={levels: null.part(rows) for levels, null in self.nulls.items()},
            bootstraps={name: values[rows] for name, values in self.bootstraps.items()},
        )

    def only(self, replicates: slice | Bools) -> "Cells":
        """Some replicates of every cell. The null scenarios keep all of theirs."""
        shape = self.failed.shape
        return replace(
            self._with_arrays(lambda values: np.broadcast_to(values, shape)[:, replicates]),
            baseline=self.baseline and self.baseline.only(replicates),
        )

    def first(self, count: int) -> "Cells":
        """The cells as a run of `count` replicates would have them."""
        nulls = {levels: null.first(count) for levels, null in self.nulls.items()}
        return replace(self.only(slice(count)), nulls=nulls, bootstraps={})

    def _with_arrays(self, change: Callable[[Any], Any]) -> "Cells":
        arrays = {
            n: getattr(self, n) for n in ("truth", "failed", "weights", "dropped", "excluded")
        }
        changed = {name: change(values) for name, values in arrays.items() if values is not None}
        return replace(self, fields={n: change(x) for n, x in self.fields.items()}, **changed)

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
        """The values whose spread is the method's: its estimates, less a truth that varies."""
        estimates, varies = self.field("estimate"), self.truth_varies
        if not varies.any():
            return estimates
        values = np.array(estimates, order="C")
        return np.subtract(values, self.given_truth(), out=values, where=varies[:, np.newaxis])
