"""Least squares."""

from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.context import Context
from simstudy.core.values import Lazy
from simstudy.library.models.autocorrelation import LinearCovariance, hac_factor
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.observations import FITTED, Observations, report_failures
from simstudy.library.models.projection import BREAD, CLASSIC, Projection, project, residual_sd
from simstudy.library.models.sandwich import (
    LEVERAGE_POWERS,
    clustered_factor,
    robust_factor,
)
from simstudy.library.models.small_sample import SmallSample

OlsCovariance: TypeAlias = LinearCovariance | Literal["CR2"]

_PERFECT = 1e-14  # residuals below this share of the response are rounding errors


def least_squares(
    sample: Observations, context: Context, cov: OlsCovariance, lags: int | None = None
) -> Estimates:
    """Fit a linear model, with the sample's `weights`, `offset` and `cluster` if it has them."""
    used = sample.without_zero_weights()
    needs_bread = "cluster" in used.extras or cov in ("HAC", "CR2")
    power = BREAD if needs_bread else LEVERAGE_POWERS.get(cov, CLASSIC)
    scales = np.sqrt(used.extras["weights"].data) if "weights" in used.extras else None
    solution = project(used.design, less_offset(used), scales, used.sizes, power)
    report_failures(solution.status, used, context)
    coef, residual_df = solution.coef, used.sizes - len(used.terms)
    squares = Lazy(lambda: solution.length**2)
    sigma = Lazy(lambda: residual_sd(solution.length, residual_df))
    cov_factor, df, small_sample = _covariance(used, solution, cov, lags, context)
    blank_perfect((solution.status == FITTED) & ~(solution.share > _PERFECT), cov_factor, context)
    total = Lazy(lambda: null_squares(used, centred=used.has_intercept))
    loglik = Lazy(lambda: gaussian_loglik(used, squares()))
    fields = lazy_fields(
        sigma=sigma,
        **sample.fitted_fields(lambda: sample.predictor(coef)),
        deviance=squares,
        null_deviance=total,
        df=lambda: residual_df,
        n=lambda: used.sizes,
        r_squared=lambda: 1 - squares() / total(),
        adjusted_r_squared=lambda: 1 - sigma() ** 2 * (used.sizes - used.has_intercept) / total(),
        loglik=loglik,
        aic=lambda: 2 * (len(used.terms) + 1 - loglik()),
    )
    return Estimates(
        used.terms,
        coef,
        cov_factor,
        df,
        fields,
        "gaussian",
        "identity",
        context.confidence,
        small_sample,
    )


def _covariance(
    used: Observations, solution: Projection, cov: OlsCovariance, lags: int | None, context: Context
) -> tuple[Floats, Floats, SmallSample | None]:
    """A factor of the covariance, its degrees of freedom, and any method that replaces those."""
    df = (used.sizes - len(used.terms)).astype(float)
    if cov != "HAC" and cov != "CR2" and "cluster" not in used.extras:
        if cov == "classic":
            return solution.cov_factor, df, None
        return robust_factor(used, solution, cov, context), df, None
    residuals = used.design.combined(-solution.coef, less_offset(used))
    if cov == "CR2":
        from simstudy.library.models.clustered.cr2 import bias_reduced

        cov_factor, small_sample = bias_reduced(used, residuals, context)
        return cov_factor, df, small_sample
    bread, weights = solution.cov_factor, used.extra("weights", 1.0)
    scores = weights * residuals if "weights" in used.extras else residuals
    if cov == "HAC":
        return hac_factor(used, bread, weights, scores, lags), df, None
    return *clustered_factor(used, bread, weights, scores, cov, context), None


def blank_perfect(perfect: Bools, cov_factor: Floats, context: Context) -> None:
    """Overwrite the covariance of the fits whose residuals are only rounding errors."""
    if perfect.any():
        context.warn(perfect, "the fit is perfect, so it has no standard errors")
        cov_factor[perfect] = np.nan


def gaussian_loglik(sample: Observations, squares: Floats) -> Floats:
    log_weights = sample.total(np.log(sample.extra("weights", 1.0)))
    log_variance: Floats = np.log(2 * np.pi * squares / sample.sizes)
    return (log_weights - sample.sizes * (log_variance + 1)) / 2


def less_offset(sample: Observations) -> Floats:
    offset = sample.extras.get("offset")
    return sample.response.data if offset is None else sample.response.data - offset.data


def null_squares(sample: Observations, centred: bool) -> Floats:
    """The weighted sum of squares of the response less the offset, about its mean if `centred`."""
    y, weights = less_offset(sample), sample.extra("weights", 1.0)
    if centred:
        y = y - (sample.total(weights * y) / sample.total(weights))[:, np.newaxis]
    return sample.total(weights * y * y)
