"""The mixed models of the language."""

from functools import partial
from typing import Annotated, Literal

from simstudy.core.context import Context
from simstudy.core.errors import InputError, suggest
from simstudy.core.parameters import Numeric, Rule
from simstudy.core.registry import register
from simstudy.core.values import Value
from simstudy.library.models.families import Link
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.mixed.generalized import DiscreteFamily, generalized_mixed
from simstudy.library.models.mixed.linear import DegreesOfFreedom, linear_mixed
from simstudy.library.models.regression import Weights

_NODES = Rule("between 1 and 100", lambda values: (values >= 1) & (values <= 100))
_LINKS: dict[DiscreteFamily, tuple[Link, ...]] = {
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log",),
}


@register("model", 'lmm("y ~ x + (1 | group)")["x"]')
def lmm(
    formula: FormulaArgument,
    data: DataArgument = None,
    *,
    reml: bool = True,
    df: DegreesOfFreedom = "satterthwaite",
    weights: Weights | None = None,
    offset: Numeric | None = None,
    context: Context,
) -> Value:
    """A linear mixed model, as R's `lmer` with lmerTest.

    The random terms are lme4's: `(1 + x | g)`, `(x || g)`, `(1 | a/b)`, nested or crossed. `df`
    is the method for tests and intervals. `"kenward-roger"` also adjusts the covariance.

    A variance of 0 or a correlation of 1 is a valid fit, and sets the field `singular`. The
    mappings `variances`, `sds`, `covariances`, `correlations` and `effects` describe the random
    effects. The other fields are `coef`, `se`, `vcov`, `sigma`, `icc`, `fitted`, `residuals`, `n`,
    `loglik`, `deviance` and `aic`.
    """
    if df == "kenward-roger" and not reml:
        raise InputError('df="kenward-roger" needs reml=True')
    fitter = partial(linear_mixed, reml=reml, df=df)
    return fitted(formula, fitter, context, mixed=True, weights=weights, offset=offset)


@register("model", 'glmm("hit ~ x + (1 | group)", "binomial")["x"]')
def glmm(
    formula: FormulaArgument,
    family: DiscreteFamily,
    data: DataArgument = None,
    *,
    link: Literal["logit", "probit", "cloglog", "log"] | None = None,
    weights: Weights | None = None,
    offset: Numeric | None = None,
    quadrature: Annotated[int, _NODES] = 1,
    context: Context,
) -> Value:
    """A generalized linear mixed model with Wald tests and intervals, as R's `glmer`.

    The binomial family has the links `"logit"` (the default), `"probit"` and `"cloglog"`, and the
    Poisson has `"log"`. The likelihood is Laplace's approximation. For a single random effect,
    `quadrature` sets the nodes of adaptive Gauss-Hermite quadrature instead.

    The response is that of `glm`. The random terms and the fields are those of `lmm`.
    """
    if (chosen := link or _LINKS[family][0]) not in _LINKS[family]:
        raise InputError(
            f"glmm's {family} family has no link {link!r}. {suggest(chosen, _LINKS[family])}"
        )
    fitter = partial(generalized_mixed, family=family, link=chosen, quadrature=quadrature)
    return fitted(formula, fitter, context, mixed=True, weights=weights, offset=offset)
