"""Generalized linear models."""

from dataclasses import replace

import numpy as np
import scipy

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Kind
from simstudy.core.context import Context
from simstudy.core.parameters import is_whole
from simstudy.core.values import Lazy
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.families import Family, Link, response_scale, working_values
from simstudy.library.models.linear import gaussian_loglik, least_squares
from simstudy.library.models.observations import DIVERGED, FITTED, Observations, report_failures
from simstudy.library.models.projection import project
from simstudy.library.models.sandwich import (
    LEVERAGE_POWERS,
    Covariance,
    clustered_factor,
    robust_factor,
)
from simstudy.library.models.scoring import maximize

_BOUNDARY = 1e-7  # a mean this near to its bound is held off it by the last step alone
SEPARATION = {
    "binomial": "separation: some responses are predicted perfectly, so an estimate is infinite",
    "poisson": "separation: the terms single out counts that are all 0, so an estimate is infinite",
}


def generalized(
    sample: Observations,
    context: Context,
    family: Family,
    link: Link,
    cov: Covariance,
    firth: bool = False,
    quasi: bool = False,
) -> Estimates:
    """Fit a model, with the sample's `weights`, `offset` and `cluster` if it has them.

    With `quasi` only the estimates are wanted, so the responses need not be counts.
    """
    if family == "gaussian" and link == "identity":
        return least_squares(sample, context, cov)
    check_response(sample, family, context)
    if cov == "classic" and not quasi:
        warn_of_fractions(sample, family, context)
    used = sample.without_zero_weights()
    if firth:
        from simstudy.library.models.likelihood.firth import maximize_penalized

        coef, cov_factor, status = maximize_penalized(used, family, link)
    else:
        coef, cov_factor, status = maximize(used, family, link)
    if link == "identity" or (family, link) == ("binomial", "log"):
        edge = _on_boundary(used, family, link, coef)
        status[edge], coef[edge], cov_factor[edge] = DIVERGED, np.nan, np.nan
    report_constant(used, (status != FITTED) & (not firth), family, context)
    report_failures(status, used, context, SEPARATION.get(family, ""))
    working = Lazy(lambda: _working(used, family, link, used.predictor(coef)))
    deviance = Lazy(lambda: used.total(working()[2]))
    residual_df, df = used.sizes - len(used.terms), None
    sigma = np.ones(1)
    if family == "gaussian":
        df = residual_df.astype(float)
        sigma = np.sqrt(deviance() / np.where(df > 0, df, np.nan))
    if cov != "classic":
        cov_factor, own_df = sandwich(used, cov_factor, working()[0], working()[1], cov, context)
        df = df if own_df is None else own_df
    elif family == "gaussian":
        cov_factor *= sigma[:, np.newaxis, np.newaxis]
    loglik = Lazy(lambda: _loglik(used, family, deviance()))
    fields = lazy_fields(
        sigma=lambda: sigma,
        **sample.fitted_fields(lambda: response_scale(link, sample.predictor(coef))[0]),
        deviance=deviance,
        null_deviance=lambda: null_deviance(used, family, link),
        df=lambda: residual_df,
        n=lambda: used.sizes,
        loglik=loglik,
        aic=lambda: 2 * (len(used.terms) + (family == "gaussian") - loglik()),
    )
    if firth:  # its likelihood is no maximum, and its penalty differs between models
        del fields["aic"]
    return Estimates(used.terms, coef, cov_factor, df, fields, family, link, context.confidence)


def check_response(sample: Observations, family: Family, context: Context) -> None:
    y = sample.response
    if family == "binomial" and y.kind is not Kind.TRUTH:
        context.reject(
            y.any_in_row((y.data < 0) | (y.data > 1)),
            "a binomial response must lie between 0 and 1. For counts, write "
            '"I(successes / trials) ~ x", weights=trials',
        )
    elif family == "poisson":
        context.reject(y.any_in_row(y.data < 0), "a Poisson response must be 0 or more")


def warn_of_fractions(sample: Observations, family: Family, context: Context) -> None:
    """The likelihood's standard errors are those of counts."""
    y = sample.response
    if family == "gaussian" or y.kind is not Kind.NUMBER:
        return
    fractional = ~is_whole(y.data)
    advice = "For a rate, give the count and offset=log(exposure)"
    if family == "binomial":
        advice = "For a proportion, give its trials as weights="
    if "weights" in sample.extras and fractional.any():
        fractional = fractional & ~is_whole(y.data * sample.extra("weights", 1.0))
    context.warn(y.any_in_row(fractional), f"the {family} counts are not whole numbers. {advice}")


def _on_boundary(sample: Observations, family: Family, link: Link, coef: Floats) -> Bools:
    """Where a fitted mean is the least or greatest possible, so that Wald's tests do not hold."""
    mean = response_scale(link, sample.predictor(coef))[0]
    typical = (sample.total(mean) / sample.sizes)[:, np.newaxis]
    at_zero = (mean < _BOUNDARY * typical) & (link == "identity")
    return sample.response.any_in_row(at_zero | ((mean > 1 - _BOUNDARY) & (family == "binomial")))


def report_constant(sample: Observations, failed: Bools, family: Family, context: Context) -> None:
    if family != "gaussian" and failed.any():
        y, failed = sample.response, failed & (sample.sizes > 0)
        context.fail(failed & ~y.any_in_row(y.data != 0), "no events: every response is 0")
        if family == "binomial":
            context.fail(failed & ~y.any_in_row(y.data != 1), "only events: every response is 1")


def _working(sample: Observations, family: Family, link: Link, predictor: Floats) -> Floats:
    values = working_values(family, link, sample.response.data, predictor)
    return values * sample.extra("weights", 1.0)


def deviance_at(sample: Observations, family: Family, link: Link, predictor: Floats) -> Floats:
    return sample.total(_working(sample, family, link, predictor)[2])


def sandwich(
    sample: Observations,
    bread: Floats,
    information: Floats,
    scores: Floats,
    cov: Covariance,
    context: Context,
) -> tuple[Floats, Floats | None]:
    """A factor of the robust covariance, and the degrees of freedom if there are clusters."""
    if "cluster" in sample.extras:
        return clustered_factor(sample, bread, information, scores, cov, context)
    # At the estimates, the model is a weighted regression with these residuals.
    residuals = np.where(information > 0, scores / information, 0)
    solution = project(
        sample.design, residuals, np.sqrt(information), sample.sizes, LEVERAGE_POWERS[cov]
    )
    return robust_factor(sample, solution, cov, context), None


def null_deviance(sample: Observations, family: Family, link: Link) -> Floats:
    """The deviance with no terms but the offset, and the intercept if the model has one."""
    predictor = sample.extra("offset", 0.0)
    if sample.has_intercept:
        null = replace(
            sample, terms=("Intercept",), design=Columns((np.ones((1, sample.design.width)),))
        )
        predictor = null.predictor(maximize(null, family, link).coef)
    return deviance_at(sample, family, link, predictor)


def _loglik(sample: Observations, family: Family, deviance: Floats) -> Floats:
    """Each row's log-likelihood: the saturated model's, less half the deviance."""
    if family == "gaussian":
        return gaussian_loglik(sample, deviance)
    y, weights = sample.response.data, sample.extra("weights", 1.0)
    if family == "poisson":
        saturated = scipy.special.xlogy(y, y) - y
    else:
        saturated = np.asarray(scipy.special.xlogy(y, y) + scipy.special.xlogy(1 - y, 1 - y))
    return log_coefficients(sample, family) + sample.total(weights * saturated) - deviance / 2


def log_coefficients(sample: Observations, family: Family) -> Floats:
    """The part of a binomial or Poisson log-likelihood that has no parameter: its factorials."""
    y = sample.response.data
    weights = sample.extra("weights", 1.0)
    log_gamma = scipy.special.gammaln
    if family == "poisson":
        return -sample.total(weights * log_gamma(y + 1))
    successes = weights * y
    return sample.total(
        log_gamma(weights + 1) - log_gamma(successes + 1) - log_gamma(weights - successes + 1)
    )
