"""The regression models of the language."""

from typing import Annotated, TypeAlias

from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.parameters import Numeric, Rule
from simstudy.core.registry import register
from simstudy.language.models.fit import Fit
from simstudy.language.models.fitting import fitted
from simstudy.language.models.frame import DataArgument, FormulaArgument
from simstudy.methods.models.linear import least_squares
from simstudy.methods.models.sandwich import Covariance, covariance_type

Weights: TypeAlias = Annotated[Numeric, Rule("0 or more", lambda values: ~(values < 0))]


@register("model", 'ols("y ~ x", cov="HC3")["x"]')
def ols(
    formula: FormulaArgument,
    data: DataArgument = None,
    *,
    weights: Weights | None = None,
    offset: Numeric | None = None,
    cov: Covariance | None = None,
    cluster: Batch | None = None,
    context: Context,
) -> Fit:
    """Linear regression by least squares, as R's `lm`.

    The names in the formula are the study's variables, or the columns of `data`. `weights` are
    inverse variances. `cov` is `"classic"` by default, or `"HC0"` to `"HC3"` for standard errors
    that allow unequal variances. With `cluster` they allow dependence within clusters: `cov` is
    then `"HC1"` by default, and G clusters give G - 1 degrees of freedom.

    Index the fit by a term for its result. Its fields are `coef`, `se`, `vcov`, `sigma`, `fitted`,
    `residuals`, `deviance`, `null_deviance`, `df`, `n`, `r_squared`, `adjusted_r_squared`,
    `loglik` and `aic`. Incomplete observations are dropped.
    """
    kind = covariance_type(cov, cluster is not None)
    return fitted(
        formula,
        lambda sample, own: least_squares(sample, kind, own),
        context,
        weights=weights,
        offset=offset,
        cluster=cluster,
    )
