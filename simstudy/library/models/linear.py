"""Least squares."""

from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.context import Context
from simstudy.core.values import Lazy
from simstudy.library.models.autocorrelation import LinearCovariance, hac_factor
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.observations import FITTED, Observations, report_failures
from simstudy.library.models.projection import BREAD, CLASSIC, project, residual_sd
from simstudy.library.models.sandwich import (
    LEVERAGE_POWERS,
    clustered_factor,
    robust_factor,
)

OlsCovariance: TypeAlias = LinearCovariance | Literal["CR2"]

_PERFECT = 1e-14  # residuals below this share of the response are rounding errors


def least_squares(
    sample: Observations, context: Context, cov: OlsCovariance, lags: int | None = None
) -> Estimates:
    """Fit a linear model, with the sample's `weights`, `offset` and `cluster` if it has them."""
    used = sample.without_zero_weights()
    weights, clustered = used.extra("weights", 1.0), "cluster" in used.extras
    power = BREAD if clustered or cov in ("HAC", "CR2") else LEVERAGE_POWERS.get(cov, CLASSIC)
    scales = np.sqrt(weights) if "weights" in used.extras else None
    solution = project(used.design, less_offset(used), scales, used.sizes, power)
    report_failures(solution.status, used, context)
    coef, cov_factor, residual_df = solution.coef, solution.cov_factor, used.sizes - len(used.terms)
    squares = Lazy(lambda: solution.length**2)
    sigma = Lazy(lambda: residual_sd(solution.length, residual_df))
    df: Floats = residual_df.astype(float)
    small_sample = None
    if cov == "CR2":
        from simstudy.library.models.clustered.cr2 import bias_reduced

        residuals = used.design.combined(-coef, less_offset(used))
        cov_factor, small_sample = bias_reduced(used, residuals, context)
    elif clustered or cov == "HAC":
        scores = used.design.combined(-coef, less_offset(used))
        scores = scores if scales is None else weights * scores
        if cov == "HAC":
            cov_factor = hac_factor(used, cov_factor, weights, scores, lags)
        else:
            cov_factor, df = clustered_factor(used, cov_factor, weights, scores, cov, context)
    elif cov != "classic":
        cov_factor = robust_factor(used, solution, cov, context)
    blank_perfect((solution.status == FITTED) & ~(solution.share > _PERFECT), cov_factor, context)
    fitted = Lazy(lambda: sample.predictor(coef))
    total = Lazy(lambda: null_squares(used, centred=used.has_intercept))
    loglik = Lazy(lambda: gaussian_loglik(used, squares()))
    fields = lazy_fields(
        sigma=sigma,
        fitted=lambda: sample.vector(fitted()),
        residuals=lambda: sample.vector(sample.response.data - fitted()),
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
    y, weights = less_offset(sample), sample.extra("weights", 1.0)
    if centred:
        y = y - (sample.total(weights * y) / sample.total(weights))[:, np.newaxis]
    return sample.total(weights * y * y)
