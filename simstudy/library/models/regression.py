"""The regression models of the language."""

from functools import partial
from typing import Annotated, Literal, TypeAlias

from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Numeric, Rule
from simstudy.core.registry import register
from simstudy.core.values import Value
from simstudy.library.models.autocorrelation import Lags, linear_covariance_type
from simstudy.library.models.families import GlmFamily, Link, link_of
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.formulas.parsing import INTERCEPT
from simstudy.library.models.generalized import generalized
from simstudy.library.models.linear import OlsCovariance, least_squares
from simstudy.library.models.sandwich import Covariance, covariance_type
from simstudy.library.models.scoring import CANONICAL
from simstudy.library.models.survival.cox import proportional_hazards
from simstudy.library.models.survival.lifetimes import parametric_hazards

Weights: TypeAlias = Annotated[Numeric, Rule("0 or more", lambda values: ~(values < 0))]

_UNCENSORED = Batch.shared(True)


@register("model", 'ols("y ~ x", cov="HC3")["x"]')
def ols(
    formula: FormulaArgument,
    data: DataArgument = None,
    *,
    weights: Weights | None = None,
    offset: Numeric | None = None,
    cov: OlsCovariance | None = None,
    cluster: Batch | None = None,
    lags: Lags | None = None,
    context: Context,
) -> Value:
    """Linear regression by least squares, as R's `lm`.

    The names in the formula are the study's variables, or the columns of `data`. `weights` are
    inverse variances. `cov` is `"classic"` by default, or `"HC0"` to `"HC3"` for standard errors
    that allow unequal variances. With `cluster` they allow dependence within clusters: `cov` is
    then `"HC1"` by default, and G clusters give G - 1 degrees of freedom. `"CR2"` is Bell and
    McCaffrey's correction for few clusters, with Satterthwaite's degrees of freedom. `"HAC"` is
    Newey and West's covariance for a time series, with so many `lags`, or else their own choice.

    `"y ~ d | unit + year"` absorbs the effects of `unit` and `year`, as fixest's `feols`.

    Index the fit by a term for its result. Its fields are `coef`, `se`, `vcov`, `sigma`, `fitted`,
    `residuals`, `deviance`, `null_deviance`, `df`, `n`, `r_squared`, `adjusted_r_squared`,
    `loglik` and `aic`. Incomplete observations are dropped.
    """
    checked = linear_covariance_type(None if cov == "CR2" else cov, lags, cluster is not None)
    kind: OlsCovariance = cov or checked
    fitter, absorbs = partial(least_squares, cov=kind, lags=lags), formula.formula.absorbs
    if absorbs:
        from simstudy.library.models.clustered.absorbed import absorbing

        fitter = partial(absorbing, cov=kind)
    return fitted(
        formula,
        fitter,
        context,
        with_intercept=absorbs,
        absorbs=absorbs,
        weights=weights,
        offset=offset,
        cluster=cluster,
    )


@register("model", 'glm("hit ~ x", family="binomial")["x"]')
def glm(
    formula: FormulaArgument,
    family: GlmFamily = "gaussian",
    data: DataArgument = None,
    *,
    link: Link | None = None,
    weights: Weights | None = None,
    offset: Numeric | None = None,
    cov: Covariance | None = None,
    cluster: Batch | None = None,
    firth: bool = False,
    interval: Literal["wald", "profile"] = "wald",
    context: Context,
) -> Value:
    """A generalized linear model with Wald tests and intervals, as R's `glm`.

    The links are `"logit"`, `"probit"`, `"cloglog"`, `"log"` and `"identity"` for the binomial
    family, `"log"` and `"identity"` for the Poisson, and `"identity"` and `"log"` for the
    Gaussian. The first of each is the default. A binomial response is a truth value, or a
    proportion with the numbers of trials as `weights`. Separation is a failure.

    `"negative_binomial"` is R's `glm.nb`, with the log link and the field `theta`, which is
    infinite if the counts vary no more than Poisson's. `firth=True` gives Firth's bias-reduced
    logistic or Poisson fit, which is finite under separation and has no `aic`.
    `interval="profile"` gives each term likelihood-ratio limits and a test to match.

    The other arguments and the fields are those of `ols`, less R squared. `fitted` and
    `residuals` are on the scale of the response.
    """
    kind, chosen = covariance_type(cov, cluster is not None), link_of(family, link)
    if firth and (family, chosen) not in CANONICAL:
        raise InputError(
            "firth needs a binomial model with the logit link, or Poisson with the log"
        )
    if kind != "classic" and (firth or interval == "profile"):
        raise InputError("firth and profile intervals rest on the likelihood: drop cov and cluster")
    if family == "negative_binomial":
        from simstudy.library.models.likelihood.negative_binomial import negative_binomial_model

        fitter = partial(negative_binomial_model, cov=kind)
    else:
        fitter = partial(generalized, family=family, link=chosen, cov=kind, firth=firth)
    if interval == "profile" and (family, chosen) != ("gaussian", "identity"):  # there t is exact
        from simstudy.library.models.likelihood.profile import profiled

        fitter = partial(profiled, fitter=fitter, firth=firth)
    return fitted(formula, fitter, context, weights=weights, offset=offset, cluster=cluster)


@register("model", 'cox("time ~ x", event=hit)["x"]')
def cox(
    formula: FormulaArgument,
    event: Numeric | None = None,
    data: DataArgument = None,
    *,
    entry: Numeric | None = None,
    strata: Batch | None = None,
    weights: Weights | None = None,
    offset: Numeric | None = None,
    cov: Literal["classic", "HC0"] | None = None,
    cluster: Batch | None = None,
    ties: Literal["efron", "breslow"] = "efron",
    context: Context,
) -> Value:
    """Cox's proportional hazards model, as R's `coxph`. The terms are log hazard ratios.

    `event` is true where the time ended in the event, and false where it was censored. Without it
    none is censored. Each of the `strata` has its own baseline hazard. A monotone likelihood is a
    failure. An observation is at risk after its `entry`, as in R's `Surv(entry, time, event)`.

    With `weights` or `cluster`, `cov` is by default `"HC0"`, Lin and Wei's sandwich. For weights
    that count identical observations, write `cov="classic"`. Those of weight 0 are dropped.

    The fields are `coef`, `se`, `vcov`, `fitted` (the hazard ratio against terms of 0),
    `residuals` (martingale), `loglik`, `deviance` (-2 times that), `null_deviance`, `aic`, `n`
    and `events`.
    """
    if cluster is not None and cov == "classic":
        raise InputError('with cluster, cov must be "HC0"')
    robust = cov == "HC0" if cov else weights is not None or cluster is not None
    fitter = partial(proportional_hazards, efron=ties == "efron", robust=robust)
    return fitted(
        formula,
        fitter,
        context,
        with_intercept=True,
        event=event or _UNCENSORED,
        entry=entry,
        strata=strata,
        weights=weights,
        offset=offset,
        cluster=cluster,
    )


@register("model", 'survival_regression("time ~ x", event=hit)["x"]')
def survival_regression(
    formula: FormulaArgument,
    event: Numeric | None = None,
    family: Literal["weibull", "exponential"] = "weibull",
    data: DataArgument = None,
    *,
    context: Context,
) -> Value:
    """A proportional hazards model with the cumulative hazard `exp(terms) * time ** shape`.

    The terms are log hazard ratios: R's `survreg` reports minus those times its scale, which is
    1 / shape. The Weibull family has the further term `log(shape)`, and the exponential has shape
    1. `event` and the fields are those of `cox`, with `shape` and without `null_deviance`.
    """
    if INTERCEPT not in formula.formula.terms and family == "weibull":
        raise InputError("a Weibull model needs its intercept")
    fitter = partial(parametric_hazards, with_shape=family == "weibull")
    return fitted(formula, fitter, context, event=event or _UNCENSORED)
