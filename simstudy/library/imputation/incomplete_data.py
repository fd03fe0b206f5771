"""The variables of an imputation model, as one matrix in each row and back."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context, Faults
from simstudy.core.values import take
from simstudy.jit.driver import PerRow, over_rows
from simstudy.library.imputation import chained
from simstudy.streams.address import Streams

_CODES = {"pmm": chained.PMM, "norm": chained.NORM, "logistic": chained.LOGISTIC}
_FAILURES = {
    chained.NO_DONORS: "{} has no observed values to impute from",
    chained.TOO_FEW: "{} has too few observed values for its predictors",
    chained.DIVERGED: "the logistic model for {} did not converge",
}


@dataclass(frozen=True, eq=False)
class IncompleteData:
    """Variables with the same observations. Those that have a method are imputed.

    Attributes
    ----------
    columns
        Shaped (rows, columns, observations). Text has a column for each level.
    owners
        The variable that each column belongs to.
    """

    variables: Mapping[str, Batch]
    methods: Mapping[str, str]
    columns: Floats
    owners: list[str]
    sizes: Ints

    @staticmethod
    def of(
        variables: Mapping[str, Batch], methods: Mapping[str, str], context: Context
    ) -> "IncompleteData":
        """Rows whose values do not suit their methods fail."""
        for name, values in variables.items():
            _check(name, values, methods.get(name), context)
        rows = max(values.rows for values in variables.values())
        width = min(values.shape[0] for values in variables.values())
        sizes = np.min([values.spread(rows).sizes for values in variables.values()], axis=0)
        parts = {name: _columns(values)[..., :width] for name, values in variables.items()}
        owners = [name for name, part in parts.items() for _ in range(part.shape[1])]
        columns = np.hstack([np.broadcast_to(p, (rows, *p.shape[1:])) for p in parts.values()])
        return IncompleteData(variables, methods, columns, owners, sizes)

    def imputed(
        self, rows: Ints, iterations: int, donors: int, streams: Streams, faults: Faults
    ) -> dict[str, Batch]:
        """One imputation of each of some rows, which may repeat."""
        codes = np.array([_CODES[self.methods.get(name, "pmm")] for name in self.owners])
        data, sizes = PerRow(take(self.columns, rows)), PerRow(take(self.sizes, rows))
        states = PerRow(streams.states())
        found = over_rows(chained.impute, data, sizes, codes, iterations, donors, states)
        status, culprits = found["status"].data, found["culprit"].data
        for failure, message in _FAILURES.items():
            for culprit in np.unique(culprits[status == failure]):
                name = self.owners[int(culprit)]
                faults.fail((status == failure) & (culprits == culprit), message.format(name))
        return {name: self._variable(name, found["values"].data, rows) for name in self.methods}

    def _variable(self, name: str, columns: Floats, rows: Ints) -> Batch:
        if (values := self.variables[name]).kind is Kind.TEXT:
            return values.take(rows)
        first = self.owners.index(name)
        own = columns[:, first : first + self.owners.count(name)].swapaxes(1, 2)
        lengths = None if values.lengths is None else np.resize(take(self.sizes, rows), len(rows))
        kind = Kind.NUMBER if self.methods[name] == "norm" else values.kind
        return Batch(own if values.ndim == 2 else own[..., 0], lengths, kind)


def _columns(values: Batch) -> Floats:
    if values.kind is not Kind.TEXT:
        return np.atleast_3d(values.data).swapaxes(1, 2)
    flags = values.data[..., np.newaxis] == np.argsort(values.levels)  # in any batch, one order
    return _columns(Batch(flags))


def _check(name: str, values: Batch, method: str | None, context: Context) -> None:
    missing = np.isnan(values.data)
    context.fail(values.any_in_row(np.isinf(values.data)), f"{name} holds an infinite value")
    if values.kind is Kind.TEXT:
        advice = "text is not imputed. For two categories, name a truth value and impute that"
        context.fail(values.any_in_row(missing), f"{name} has missing values, but {advice}")
    elif method is None:
        context.fail(values.any_in_row(missing), f"{name} has missing values: list it in impute=")
    elif method == "logistic":
        others = ~missing & (values.data != 0) & (values.data != 1)
        context.fail(values.any_in_row(others), f'"logistic" needs {name} to be 0 or 1')
