"""From the summaries of a resampling method to results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from typing import Annotated, ParamSpec, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.limits import MAX_VALUES
from simstudy.core.parameters import Rule
from simstudy.core.result import NO_INTERVAL, Result
from simstudy.core.values import VOID, Lazy, Value
from simstudy.library.resampling.intervals import EXTREME_LIMIT
from simstudy.library.resampling.rebinding import Rebinding
from simstudy.library.resampling.summaries import ResampleSummaries
from simstudy.library.resampling.variables import Unavailable
from simstudy.primitives.subset import compress

Arguments = ParamSpec("Arguments")

MOST_KEPT = 1_000_000  # resamples whose values a lone replicate keeps

Count: TypeAlias = Annotated[
    int, Rule(f"from 2 to {MAX_VALUES:,}", lambda count: (count >= 2) & (count <= MAX_VALUES))
]


@dataclass(frozen=True, eq=False)
class ResamplingResult(Result):
    """A result that knows the statistic's values in its resamples.

    Attributes
    ----------
    kept
        Those values, if the batch had one row. Failed resamples are `nan`.
    repeated
        Those of every row, computed anew when an expression asks for `.resampled`.
    """

    kept: Batch | None = None
    repeated: Lazy[Batch] | None = None

    @property
    def resampled(self) -> Floats | None:
        """The values in the resamples of a lone replicate, such as real data."""
        return None if self.kept is None else self.kept.row(0)

    def joinable(self) -> Result:
        return Result(self.fields, self.extreme, self.null)

    def warnings_unrelated_to(self, name: str) -> tuple[str, ...]:
        return () if name in ("lower", "upper", "p_value") else (NO_INTERVAL, EXTREME_LIMIT)

    def field(self, name: str) -> Batch:
        if name != "resampled" or self.repeated is None:
            return super().field(name)
        values = self.repeated()
        return compress(values, ~np.isnan(values.data), values.sizes)


def resampling(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Decorate a resampling function to give `VOID` when a variable that it needs has no value."""

    @wraps(function)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        try:
            return function(*arguments, **keywords)
        except Unavailable:
            return VOID

    return guarded


def observe(rebinding: Rebinding, field: str, context: Context) -> Floats:
    """The field that is resampled, in the data. A replicate without it fails."""
    if rebinding.expr.observed is VOID:
        raise Unavailable
    values = rebinding.observed(field)
    context.fail(np.asarray(np.isnan(values).all(axis=0)), f"the {field} is missing")
    if field == "estimate":
        context.fail(np.asarray(~np.isfinite(values).any(axis=0)), "the estimate is infinite")
        values[np.isinf(values)] = np.nan
    return values


def conclude(
    rebinding: Rebinding,
    run: Callable[[Ints, bool], ResampleSummaries],
    resamples: int,
    build: Callable[[int, Mapping[str, Floats]], Result],
    context: Context,
) -> Value:
    """Call `run` on the rows that have not failed, and `build` a result for each target."""
    if rebinding.expr.scope.setting.checking:
        return VOID
    rows = np.flatnonzero(~context.faults.failed)
    summaries = run(rows, context.rows == 1 and resamples <= MOST_KEPT)
    context.faults.absorb(summaries.faults)
    keeping = Lazy(lambda: summaries if summaries.keeps else run(rows, True))
    results = {}
    for place, target in enumerate(rebinding.results):
        plain = build(place, {name: values[place] for name, values in summaries.fields.items()})
        repeated = Lazy(partial(lambda own: keeping().resampled(own), place))
        kept = repeated() if summaries.keeps else None
        results[target] = ResamplingResult(plain.fields, plain.extreme, plain.null, kept, repeated)
    return results.get("", results)
