"""A model's coefficients and their covariance, in rows that have the same terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.result import Result
from simstudy.core.values import Composite, Lazy, Value, entry, force
from simstudy.library.inference.t_result import t_result
from simstudy.library.models.families import GlmFamily, Link
from simstudy.library.models.formulas.random_terms import RandomDesign
from simstudy.library.models.small_sample import SmallSample
from simstudy.primitives.matrices import row_products, sum_of_squares, transposed
from simstudy.streams.address import Streams


class RandomEffects(Composite, ABC):
    """What a mixed model's effects add to the linear predictor of each point of a design."""

    @abstractmethod
    def predicted(self, design: RandomDesign) -> Floats:
        """Their conditional modes, which are 0 for a level that the fit has not seen."""

    @abstractmethod
    def drawn(self, design: RandomDesign, streams: Streams, context: Context) -> Floats:
        """New effects for all levels."""

    @abstractmethod
    def variance(self, design: RandomDesign) -> Floats:
        """The variance of what `drawn` gives."""


@dataclass(frozen=True, eq=False)
class CorrelatedErrors(Composite, ABC):
    """How the responses of a cluster depend on each other, under a `structure` such as `"ar1"`."""

    structure: str

    @abstractmethod
    def places(
        self, fitted: Mapping[str, Value], data: Mapping[str, Value] | None, context: Context
    ) -> dict[str, Batch]:
        """The `extras` that number the clusters and visits of new data, or of the fit's own."""

    @abstractmethod
    def variance(self, extras: Mapping[str, Floats]) -> Floats:
        """The variance of each Gaussian response, shaped (rows, observations)."""

    @abstractmethod
    def responses(
        self, mean: Batch, normals: Batch, extras: Mapping[str, Floats], context: Context
    ) -> Batch:
        """New responses, made from independent standard normals."""


@dataclass(frozen=True, eq=False)
class Estimates(Composite):
    """The coefficients, shaped (rows, terms) and NaN where the fit failed, and their covariance.

    Attributes
    ----------
    cov_factor
        Shaped (rows, terms, terms). The covariance is `cov_factor @ cov_factor.T`: kept as a
        factor, it loses half as many digits. `None` for a penalized fit or a posterior draw.
    df
        The degrees of freedom of the terms' t distribution, or `None` for the normal.
    fields
        The further fields that expressions can read, such as `sigma`.
    family
        The distribution of the response, or `None` in a survival model.
    results
        By term, what stands in for its Wald test and interval.
    small_sample
        Gives each test its own degrees of freedom, in place of `df`.
    """

    terms: tuple[str, ...]
    coef: Floats
    cov_factor: Floats | None
    df: Floats | None
    fields: dict[str, Lazy[Value]]
    family: GlmFamily | None
    link: Link
    confidence: float
    results: dict[str, Lazy[Result]] = field(default_factory=dict, kw_only=True)
    small_sample: SmallSample | None = None
    random: RandomEffects | None = None
    errors: CorrelatedErrors | None = None

    def field(self, name: str) -> Value:
        fields: dict[str, Value] = {"coef": self.coef, **self.fields}
        if (factor := self.cov_factor) is not None:
            fields["se"] = Lazy(lambda: np.sqrt(sum_of_squares(factor, 2)))
            fields["vcov"] = Lazy(lambda: row_products(factor, transposed(factor)))
        value = force(entry(fields, name, "field"))
        return value if isinstance(value, Batch | dict) else Batch.of(value)

    def require_cov_factor(self) -> Floats:
        """`cov_factor`, or an `InputError` for a fit that has none."""
        if self.cov_factor is None:
            raise InputError("a penalized fit or a draw from the posterior has no covariance")
        return self.cov_factor

    def term(self, name: str) -> Result:
        """The estimate, test and interval of one coefficient."""
        column = self.terms.index(name)
        estimate = np.ascontiguousarray(self.coef[:, column])
        if self.cov_factor is None:
            return Result({"estimate": estimate})
        if name in self.results:
            return self.results[name]()
        se = np.sqrt(sum_of_squares(self.cov_factor[:, column], 1))
        se[se == 0] = np.nan  # a sandwich with no residuals to go on
        df = self.df_of(np.eye(1, len(self.terms), column))
        return t_result(estimate, se, df, 0, "two-sided", self.confidence)

    def df_of(self, weights: Floats) -> Floats | None:
        """The degrees of freedom of a combination of the coefficients, shaped (rows, terms)."""
        if self.small_sample is None:
            return self.df
        return self.small_sample.df(weights[:, np.newaxis])[:, 0]


def lazy_fields(**fields: Callable[[], Value]) -> dict[str, Lazy[Value]]:
    """Fields that are computed, and copied for resamples, only if the study reads them."""
    return {name: Lazy(compute) for name, compute in fields.items()}
