"""Exponential and Weibull regression, which are Poisson models of the event indicator."""

from dataclasses import replace

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.values import Lazy
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.observations import Observations, report_failures
from simstudy.library.models.scoring import maximize
from simstudy.library.models.survival.cox import MONOTONE
from simstudy.library.models.survival.risk_sets import check_events


def parametric_hazards(sample: Observations, context: Context, with_shape: bool) -> Estimates:
    """Fit the cumulative hazard `exp(predictor) * time ** shape`. The extra `event` is needed."""
    time, event = sample.response, sample.extras["event"]
    context.reject(time.any_in_row(time.data <= 0), "the survival times must be positive")
    check_events(event, context)
    log_time = sample.vector(np.log(time.data))
    if with_shape:
        design = Columns((*sample.design.arrays, log_time.data))
        counts = Observations((*sample.terms, "log(time)"), design, event)
    else:
        counts = replace(sample, response=event, extras={"offset": log_time})
    coef, cov_factor, status = maximize(counts, "poisson", "log", with_shape=with_shape)
    report_failures(status, counts, context, MONOTONE)
    shape = coef[:, -1].copy() if with_shape else np.ones(1)
    log_expected = Lazy(lambda: counts.predictor(coef))

    def loglik() -> Floats:
        log_hazard = log_expected() + np.log(shape)[:, np.newaxis] - log_time.data
        return sample.total(event.data * log_hazard - np.exp(log_expected()))

    slopes = coef[:, : len(sample.terms)]
    fields = lazy_fields(
        shape=lambda: shape,
        fitted=lambda: sample.vector(np.exp(sample.predictor(slopes))),
        residuals=lambda: sample.vector(event.data - np.exp(log_expected())),
        deviance=lambda: -2 * loglik(),
        n=lambda: sample.sizes,
        events=lambda: sample.total(event.data),
        loglik=loglik,
        aic=lambda: 2 * (len(counts.terms) - loglik()),
    )
    terms, reported = sample.terms, coef
    if with_shape:  # its logarithm is nearer to normal
        terms, reported = (*terms, "log(shape)"), np.column_stack([slopes, np.log(shape)])
        cov_factor[:, -1] /= shape[:, np.newaxis]
    return Estimates(terms, reported, cov_factor, None, fields, None, "log", context.confidence)
