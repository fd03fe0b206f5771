"""The observations that a model is fitted to, and the ways in which a fit can fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.values import Lazy, Value, take
from simstudy.library.models.columns import Columns
from simstudy.library.models.formulas.random_terms import RandomDesign
from simstudy.primitives.moments import totals
from simstudy.primitives.subset import complete, compress

#: The status of each row's fit. It is `-1 - k` if column `k` is collinear with those before it.
FITTED, SEPARATED, DIVERGED = range(3)
NO_RESIDUAL = "the fit is perfect, so there is no residual variance"


@dataclass(frozen=True, eq=False)
class Observations:
    """Complete observations. All vectors have the same width and lengths.

    Attributes
    ----------
    terms
        The names of the design's columns.
    extras
        Further vectors, such as `weights`, by the names of their arguments. They have the
        response's rows, except that `cluster` may be shared.
    random
        The random terms of a mixed model.
    instruments
        If there is a first stage, all exogenous columns by name.
    """

    terms: tuple[str, ...]
    design: Columns
    response: Batch
    extras: Mapping[str, Batch] = field(default_factory=dict)
    random: RandomDesign | None = None
    instruments: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def sizes(self) -> Ints:
        return self.response.sizes

    @property
    def has_intercept(self) -> bool:
        return "Intercept" in self.terms

    def extra(self, name: str, default: float) -> Floats:
        """The values of an extra vector, or else a single row that holds the default."""
        if name in self.extras:
            return self.extras[name].data
        return np.full((1, self.response.shape[0]), default)

    def vector(self, values: Floats) -> Batch:
        """A value for each observation, as a batch."""
        shape = self.response.data.shape
        whole = values if np.shape(values) == shape else np.broadcast_to(values, shape)  # a copy
        return Batch(whole, self.response.lengths)

    def total(self, values: Floats) -> Floats:
        """Each row's sum of a value for each observation."""
        return totals(self.vector(values))

    def predictor(self, coef: Floats) -> Floats:
        """The linear predictor, with the offset."""
        offset = self.extras.get("offset")
        return self.design.combined(coef, None if offset is None else offset.data)

    def fitted_fields(self, means: Callable[[], Floats]) -> dict[str, Lazy[Value]]:
        """The fields `fitted` and `residuals`, given how to compute each observation's mean."""
        fitted = Lazy(means)
        return {
            "fitted": Lazy(lambda: self.vector(fitted())),
            "residuals": Lazy(lambda: self.vector(self.response.data - fitted())),
        }

    def without_zero_weights(self) -> "Observations":
        """Drop the observations of weight 0, which count for no degrees of freedom."""
        weights = self.extras.get("weights")
        if weights is None or not weights.any_in_row(weights.data == 0).any():
            return self
        return self.where(weights.data != 0)

    def where(self, keep: Bools) -> "Observations":
        """The observations for which `keep`, shaped (rows, observations), is true."""

        def kept(values: Batch) -> Batch:
            return compress(values, keep, self.sizes)

        design = Columns(tuple(kept(Batch(column)).data for column in self.design.arrays))
        extras = {name: kept(values) for name, values in self.extras.items()}
        random = self.random and self.random.with_values(
            {name: kept(values) for name, values in self.random.values.items()}
        )
        return Observations(self.terms, design, kept(self.response), extras, random)


def complete_alike(vectors: Sequence[Batch], context: Context) -> list[Batch]:
    """The complete observations of paired vectors or matrices, all padded to one width."""
    kept = complete(vectors, context)
    width = min(vector.shape[0] for vector in kept)
    return [v if v.shape[0] == width else v.like(v.data[:, :width], v.lengths) for v in kept]


def report_failures(
    status: Ints, sample: Observations, context: Context, separation: str = ""
) -> None:
    """Fail the rows that were not fitted."""
    failed = status != FITTED
    if not failed.any():
        return
    context.fail(failed & (sample.sizes == 0), "there are no complete observations")
    context.fail(holds_infinity(sample, failed), "the data hold an infinite value")
    too_few = failed & (sample.sizes < len(sample.terms))
    context.fail(too_few, "rank deficiency: there are fewer observations than terms")
    context.fail(status == SEPARATED, separation)
    context.fail(status == DIVERGED, "the fit did not converge")
    for column in -1 - np.unique(status[status < 0]):
        name = sample.terms[column]
        message = f"rank deficiency: {name} is constant or a combination of the terms before it"
        context.fail(status == -1 - column, message)


def reported_values(
    fit: Mapping[str, Batch],
    sample: Observations,
    context: Context,
    messages: Mapping[int, str],
    separation: str = "",
) -> dict[str, Floats]:
    """A kernel's fields besides its `status`, missing in the rows that this fails.

    `messages` explain the statuses that only this model has.
    """
    found = {name: values.data for name, values in fit.items()}
    status = found.pop("status").astype(np.int64)
    if (failed := status != FITTED).any():
        report_failures(status, sample, context, separation)
        for code, message in messages.items():
            context.fail(status == code, message)
        for values in found.values():
            values[failed] = np.nan
    return found


def holds_infinity(sample: Observations, among: Bools) -> Bools:
    """Which rows, `among` some, have an infinite response, term, weight or offset."""
    rows, found = np.flatnonzero(among), np.zeros(len(among), bool)
    response = sample.response.take(rows)
    infinite = np.isinf(response.data)
    for vector in (*sample.design.arrays, sample.extra("weights", 1), sample.extra("offset", 0)):
        infinite |= np.isinf(take(vector, rows))
    found[rows] = response.any_in_row(infinite)
    return found
