"""Negative binomial regression, by Newton's method on the coefficients and log theta at once."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.values import Lazy
from simstudy.jit.driver import over_rows
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.jit.simd.exponentials import exp_and_expm1, log1p
from simstudy.jit.simd.lanes import WIDTH, copies, load_up_to, total
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import (
    as_row,
    cross,
    product,
    store_up_to,
    vector,
    weighted_gram,
    zeros,
)
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.generalized import (
    SEPARATION,
    deviance_at,
    log_coefficients,
    null_deviance,
    report_constant,
    sandwich,
)
from simstudy.library.models.likelihood.deviance import row_arguments
from simstudy.library.models.likelihood.objective import (
    MOST_STEPS,
    GlmSolution,
    unwhitened,
    whitened,
)
from simstudy.library.models.newton import minimizer
from simstudy.library.models.observations import DIVERGED, FITTED, Observations, report_failures
from simstudy.library.models.sandwich import Covariance
from simstudy.library.models.scoring import maximize

_TABULATED = 128  # counts: beyond them, Euler and Maclaurin's sum is good to 1e-9
_TRIAL_STEPS = 8  # that look for a peak where the likelihood falls at first from the Poisson's


def negative_binomial_model(sample: Observations, context: Context, cov: Covariance) -> Estimates:
    """Fit the variance `mean + mean**2 / theta`, with the log link."""
    y = sample.response
    stray = y.any_in_row((y.data < 0) | (y.data != np.rint(y.data)))
    context.reject(stray, "a negative binomial response must be a whole number, 0 or more")
    used = sample.without_zero_weights()
    start, _, status = maximize(used, "poisson", "log")  # which is separated just when this is
    found = over_rows(_fit, *row_arguments(used), Batch(start))
    status[(status == FITTED) & (found["solution"]["converged"].data == 0)] = DIVERGED
    report_constant(used, status != FITTED, "poisson", context)
    report_failures(status, used, context, SEPARATION["poisson"])
    coef, cov_factor = found["solution"]["coef"].data, found["solution"]["cov_factor"].data
    theta, df = found["theta"].data, None
    if cov != "classic":
        mean = np.exp(used.predictor(coef))
        gain = used.extra("weights", 1.0) / (1 + mean / theta[:, np.newaxis])
        scores = gain * (used.response.data - mean)
        cov_factor, df = sandwich(used, cov_factor, gain * mean, scores, cov, context)
    logistic = Lazy(lambda: as_logistic(used, theta))
    loglik = Lazy(lambda: log_coefficients(used, "poisson") - found["value"].data / 2)
    fields = lazy_fields(
        theta=lambda: theta,
        **sample.fitted_fields(lambda: np.exp(sample.predictor(coef))),
        deviance=lambda: deviance_at(logistic(), "binomial", "logit", logistic().predictor(coef)),
        null_deviance=lambda: null_deviance(logistic(), "binomial", "logit"),
        df=lambda: used.sizes - len(used.terms),
        n=lambda: used.sizes,
        loglik=loglik,
        aic=lambda: 2 * (len(used.terms) + 1 - loglik()),
    )
    return Estimates(
        used.terms, coef, cov_factor, df, fields, "negative_binomial", "log", context.confidence
    )


def as_logistic(sample: Observations, theta: Floats) -> Observations:
    """Given theta, the likelihood is that of y successes in y + theta trials."""
    y = sample.response.data
    theta = np.minimum(theta, 1e8 * sample.total(y) / sample.sizes)[:, np.newaxis]
    extras = {
        "weights": sample.vector(sample.extra("weights", 1.0) * (y + theta)),
        "offset": sample.vector(sample.extra("offset", 0.0) - np.log(theta)),
    }
    return replace(sample, response=sample.vector(y / (y + theta)), extras=extras)


class _Counts(NamedTuple):
    x: Floats
    y: Floats
    weights: Floats
    offset: Floats
    above: Floats  # the weight of the counts above 0, 1, 2 and so on
    largest: float


class _State(NamedTuple):
    value: float  # -2 times the log-likelihood, without its factorials
    gradient: Floats
    hessian: Floats
    scale: Floats


class _Fitted(NamedTuple):
    solution: GlmSolution
    theta: float
    value: float


@kernel
def _fit(
    places: Ints, row: int, y: Floats, weights: Floats, offset: Floats, poisson: Floats
) -> _Fitted:
    keep_loops_plain()
    x, lower = whitened(copy_columns(places, row, len(y)))
    coef, terms = product(as_row(poisson), lower)[0], len(x)
    means, logs = _means(x, coef, offset)
    above, largest, excess, squares, value = vector(_TABULATED), 0.0, 0.0, 0.0, 0.0
    for i in range(len(y)):
        if y[i] >= 1:
            above[int(min(y[i], _TABULATED)) - 1] += weights[i]
        largest, squares = max(largest, y[i]), squares + weights[i] * means[i] ** 2
        excess += weights[i] * ((y[i] - means[i]) ** 2 - y[i])  # the score of 1 / theta at 0
        value += 2 * weights[i] * (means[i] - y[i] * logs[i])
    for k in range(_TABULATED - 2, -1, -1):
        above[k] += above[k + 1]
    counts, point = _Counts(x, y, weights, offset, above, largest), vector(terms + 1)
    for k in range(terms):
        point[k] = coef[k]
    point[terms] = math.log(min(squares / excess, 10.0) if excess > 0 else 3.0)
    theta, converged, to_beat = math.inf, math.isfinite(value), value - 1e-13 * abs(value)
    point, state, _ = _minimize(counts, point, _TRIAL_STEPS)
    if excess > 0 or state.value < to_beat:
        point, state, converged = _minimize(counts, point, MOST_STEPS)
        if state.value < to_beat:
            coef, theta, value = point[:terms], math.exp(point[terms]), state.value
            means = _means(x, coef, offset)[0]
    for i in range(len(y)):
        means[i] *= weights[i] / (1 + means[i] / theta)  # now the expected information
    return _Fitted(unwhitened(lower, coef, weighted_gram(x, means), converged), theta, value)


@kernel
def _means(x: Floats, coef: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Each observation's mean, and its logarithm."""
    logs, means, size = product(as_row(coef), x)[0], vector(len(offset)), len(offset)
    for at in range(0, size, WIDTH):
        eta = load_up_to(logs, at, size - at, 0.0) + load_up_to(offset, at, size - at, 0.0)
        store_up_to(logs, at, size - at, eta)
        store_up_to(means, at, size - at, exp_and_expm1(eta)[0])
    return means, logs


@kernel
def _objective(counts: _Counts, point: Floats) -> _State:
    """The log-likelihood is `_rising`'s, plus y log(mean) - (y + theta) log(1 + mean / theta)."""
    keep_loops_plain()
    x, size, last = counts.x, len(counts.y), len(counts.x)
    theta = math.exp(point[last])
    means, logs = _means(x, point[:last], counts.offset)
    parts, curvatures = (
        zeros(2, size),
        vector(size),
    )  # the scores, and their slopes in log theta
    loglik = first = second = copies(0.0)
    for at in range(0, size, WIDTH):
        left = size - at
        y, weight = load_up_to(counts.y, at, left, 0.0), load_up_to(counts.weights, at, left, 0.0)
        odds = load_up_to(means, at, left, 0.0) * (1 / theta)
        rest, log_rest = 1.0 / (1.0 + odds), log1p(odds)
        expected = (y + theta) * odds * rest
        curvature, own = expected * rest, theta * odds * rest
        loglik += weight * (y * load_up_to(logs, at, left, 0.0) - (y + theta) * log_rest)
        first += weight * (expected - theta * log_rest)
        second += weight * (2.0 * own - theta * log_rest - curvature)
        store_up_to(parts, at, left, weight * (y - expected))
        store_up_to(parts, size + at, left, weight * (curvature - own))
        store_up_to(curvatures, at, left, weight * curvature)
    rising = _rising(counts, theta)
    sums = cross(parts, x)
    information = weighted_gram(x, curvatures)
    hessian, vectors = zeros(last + 1, last + 1), zeros(2, last + 1)
    gradient, scale = vectors[0], vectors[1]
    for k in range(last):
        gradient[k], hessian[last, k], scale[k] = -2 * sums[0, k], -2 * sums[1, k], 2.0
        for j in range(k + 1):
            hessian[k, j] = 2 * information[k, j]
    gradient[last], scale[last] = -2 * (total(first) + rising[1]), 1.0
    hessian[last, last] = -2 * (total(second) + rising[2])
    return _State(-2 * (total(loglik) + rising[0]), gradient, hessian, scale)


_minimize = minimizer(_objective)


@kernel
def _rising(counts: _Counts, theta: float) -> tuple[float, float, float]:
    """The sum of log(1 + k / theta) for k below each count, and two derivatives by log theta."""
    keep_loops_plain()
    value = first = second = 0.0
    for k in range(1, int(min(counts.largest, _TABULATED))):
        share = k / (theta + k)
        value += counts.above[k] * math.log1p(k / theta)
        first -= counts.above[k] * share
        second += counts.above[k] * share * (1 - share)
    if counts.largest > _TABULATED:
        start = _integral(_TABULATED - 0.5, theta)
        for i in range(len(counts.y)):
            if counts.y[i] > _TABULATED:
                end, weight = _integral(counts.y[i] - 0.5, theta), counts.weights[i]
                value += weight * (end[0] - start[0])
                first += weight * (end[1] - start[1])
                second += weight * (end[2] - start[2])
    return value, first, second


@kernel
def _integral(t: float, theta: float) -> tuple[float, float, float]:
    """The integral of log(1 + t / theta), corrected for the midpoint rule, and two derivatives."""
    logarithm, inverse = math.log1p(t / theta), 1 / (theta + t)
    return (
        (theta + t) * logarithm - t - inverse / 24,
        theta * logarithm - t + theta * inverse**2 / 24,
        theta * logarithm - t * theta * inverse + theta * (t - theta) * inverse**3 / 24,
    )
