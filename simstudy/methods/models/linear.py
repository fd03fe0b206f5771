"""Least squares."""

import math

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.context import Context
from simstudy.core.kernel import kernel
from simstudy.core.values import Lazy
from simstudy.methods.lanes import WIDTH, load, store_first
from simstudy.methods.models.algebra import (
    copy_in,
    load_design,
    orthonormalize,
    span_of,
    work_array,
    write_fit,
)
from simstudy.methods.models.estimates import Estimates, lazy_fields
from simstudy.methods.models.sample import FITTED, Sample, report
from simstudy.methods.models.sandwich import Covariance, sandwich

_PERFECT = 1e-14  # residuals below this share of the response are rounding errors


def least_squares(sample: Sample, cov: Covariance, context: Context) -> Estimates:
    """Fit a linear model, with the sample's `weights`, `offset` and `cluster` if it has them."""
    used = sample.weighed()
    weights = used.extra("weights", 1.0)
    scores = np.zeros((0, 0) if cov == "classic" else used.response.data.shape)
    coef, bread, squares, perfect = _solved(used, scores, context)
    residual_df = used.sizes - len(used.terms)
    sigma = np.sqrt(squares / np.where(residual_df > 0, residual_df, np.nan))
    df: Floats = residual_df.astype(float)
    if cov == "classic":
        root = bread * sigma[:, np.newaxis, np.newaxis]
    else:
        if "weights" in used.extras:
            scores *= np.sqrt(weights)
        root, cluster_df = sandwich(used, bread, weights, scores, cov, context)
        df = df if cluster_df is None else cluster_df
    if perfect.any():
        context.warn(perfect, "the fit is perfect, so it has no standard errors")
        root[perfect] = np.nan
    fitted = Lazy(lambda: sample.predictor(coef))
    null_squares = Lazy(lambda: _null_squares(used))
    loglik = Lazy(lambda: gaussian_loglik(used, squares))
    null_df = used.sizes - used.has_intercept
    fields = lazy_fields(
        sigma=lambda: sigma,
        fitted=lambda: sample.vector(fitted()),
        residuals=lambda: sample.vector(sample.response.data - fitted()),
        deviance=lambda: squares,
        null_deviance=null_squares,
        df=lambda: residual_df,
        n=lambda: used.sizes,
        r_squared=lambda: 1 - squares / null_squares(),
        adjusted_r_squared=lambda: 1 - sigma**2 * null_df / null_squares(),
        loglik=loglik,
        aic=lambda: 2 * (len(used.terms) + 1 - loglik()),
    )
    return Estimates(used.terms, coef, root, df, fields, "gaussian", "identity", context.confidence)


def gaussian_loglik(sample: Sample, squares: Floats) -> Floats:
    log_weights = sample.total(np.log(sample.extra("weights", 1.0)))
    return (log_weights - sample.sizes * (np.log(2 * np.pi * squares / sample.sizes) + 1)) / 2


def _solved(
    sample: Sample, residuals: Floats, context: Context
) -> tuple[Floats, Floats, Floats, Bools]:
    """The coefficients, a root of the inverse of X'WX, the residual squares, and perfect fits.

    Unless it is empty, `residuals` is filled with the residuals times the roots of the weights.
    """
    design, y = sample.design, _less_offset(sample)
    if "weights" in sample.extras:
        scales = np.sqrt(sample.extras["weights"].data)
        design, y = design * scales[:, np.newaxis], y * scales
    rows, terms = len(y), len(sample.terms)
    coef, bread = np.full((rows, terms), np.nan), np.full((rows, terms, terms), np.nan)
    left, status = np.full((2, rows), np.nan), np.full(rows, FITTED)
    work, small = work_array(terms + 2, y.shape[1]), np.zeros((3, terms + 1, terms + 1))
    work[-1], small[2] = 1, np.eye(terms + 1)
    _fit(design, y, sample.sizes, work, small, coef, bread, left, residuals, status)
    report(status, sample, context)
    return coef, bread, left[0] ** 2, (status == FITTED) & ~(left[1] > _PERFECT)


def _less_offset(sample: Sample) -> Floats:
    offset = sample.extras.get("offset")
    return sample.response.data if offset is None else sample.response.data - offset.data


def _null_squares(sample: Sample) -> Floats:
    y, weights = _less_offset(sample), sample.extra("weights", 1.0)
    if sample.has_intercept:
        y = y - (sample.total(weights * y) / sample.total(weights))[:, np.newaxis]
    return sample.total(weights * y * y)


@kernel
def _fit(
    design: Floats,
    y: Floats,
    sizes: Ints,
    work: Floats,
    small: Floats,
    coef: Floats,
    bread: Floats,
    left: Floats,
    residuals: Floats,
    status: Ints,
) -> None:
    """Orthonormalize the design and then `y`. What is `left` of it: its length, and its share."""
    terms, width = design.shape[1], design.shape[2]
    lower, sums, identity, factors = small[0], small[1], small[2], small[1, terms]
    ones, prepared, state = terms + 1, -1, FITTED
    for row in range(len(y)):
        size, span = sizes[row], span_of(sizes[row])
        if len(design) > 1 or size != prepared:  # a fixed design is prepared only once
            prepared = size
            state = load_design(design, row, size, work, ones, lower, sums, factors)
        status[row] = state
        if state == FITTED:
            copy_in(y, row * width, size, work, terms)
            left[1, row] = orthonormalize(work, span, terms, ones, lower, sums, factors)
            left[0, row] = lower[terms, terms]
            for place in range(0, size if len(residuals) else 0, WIDTH):
                values = lower[terms, terms] * load(work, terms * work.shape[1] + place)
                store_first(residuals, row * width + place, size - place, values)
            if math.isfinite(lower[terms, 0]):
                write_fit(lower, identity, lower[terms], coef[row], bread[row])
            else:
                status[row] = -1
