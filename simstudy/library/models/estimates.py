"""A model's coefficients and their covariance, in rows that have the same terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.result import Result
from simstudy.core.values import Composite, Lazy, Value, entry, force
from simstudy.library.inference.t_result import t_result
from simstudy.library.models.families import Family, Link
from simstudy.primitives.matrices import row_products, sum_of_squares, transposed


@dataclass(frozen=True, eq=False)
class Estimates(Composite):
    """The coefficients, shaped (rows, terms) and NaN where the fit failed, and their covariance.

    Attributes
    ----------
    cov_factor
        Shaped (rows, terms, terms). The covariance is `cov_factor @ cov_factor.T`: kept as a
        factor, it loses half as many digits. `None` for a draw from the posterior.
    df
        The degrees of freedom of the terms' t distribution, or `None` for the normal.
    fields
        The further fields that expressions can read, such as `sigma`.
    family
        The distribution of the response, or `None` in a survival model.
    """

    terms: tuple[str, ...]
    coef: Floats
    cov_factor: Floats | None
    df: Floats | None
    fields: dict[str, Lazy[Value]]
    family: Family | None
    link: Link
    confidence: float

    def field(self, name: str) -> Batch:
        fields: dict[str, Value] = {"coef": self.coef, **self.fields}
        if (factor := self.cov_factor) is not None:
            fields["se"] = Lazy(lambda: np.sqrt(sum_of_squares(factor, 2)))
            fields["vcov"] = Lazy(lambda: row_products(factor, transposed(factor)))
        value = force(entry(fields, name, "field"))
        return value if isinstance(value, Batch) else Batch.of(value)

    def require_cov_factor(self) -> Floats:
        if self.cov_factor is None:
            raise InputError("a draw from the posterior has no covariance: use the fit itself")
        return self.cov_factor

    def term(self, name: str) -> Result:
        """The estimate, test and interval of one coefficient."""
        column = self.terms.index(name)
        estimate = np.ascontiguousarray(self.coef[:, column])
        if self.cov_factor is None:
            return Result({"estimate": estimate})
        se = np.sqrt(sum_of_squares(self.cov_factor[:, column], 1))
        se[se == 0] = np.nan  # a sandwich with no residuals to go on
        return t_result(estimate, se, self.df, 0, "two-sided", self.confidence)


def lazy_fields(**fields: Callable[[], Value]) -> dict[str, Lazy[Value]]:
    """Fields that are computed, and copied for resamples, only if the study reads them."""
    return {name: Lazy(compute) for name, compute in fields.items()}
