"""Random-effects meta-analysis, with the estimators of tau^2 in Viechtbauer (2005)."""

import math
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np

from simstudy.core.arrays import ZERO, Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.parameters import FINITE, NOT_NEGATIVE, Number, Vector
from simstudy.core.registry import register
from simstudy.core.result import Alternative, Result
from simstudy.jit.driver import over_rows
from simstudy.jit.kernel import inlined, kernel
from simstudy.library.inference.t_result import NO_SPREAD, t_result
from simstudy.library.tails.chi_square_and_f import chi_square_tail
from simstudy.primitives.subset import complete

_ESTIMATORS = ("REML", "ML", "DL", "PM", "SJ")
_REML, _ML, _DL, _PM, _SJ, _GIVEN = range(6)
_LEAST_STEP, _GREATEST_STEP = 1.25, 1e6
_TOLERANCE = 1e-11  # of tau^2, as a share of the least total variance


@register("test", "meta_analysis(x, time)")
def meta_analysis(
    estimates: Vector,
    variances: Vector,
    tau2: Literal["REML", "ML", "DL", "PM", "SJ"] | Annotated[Number, NOT_NEGATIVE] = "REML",
    test: Literal["z", "hartung-knapp"] = "z",
    *,
    null: Annotated[Number, FINITE] = ZERO,
    alternative: Alternative = "two-sided",
    context: Context,
) -> Result:
    """The mean effect of several studies, weighted by inverse variances, as metafor's `rma`.

    `tau2` is the variance between the true effects. It is estimated by restricted or plain maximum
    likelihood, or as DerSimonian and Laird, Paule and Mandel, or Sidik and Jonkman do. Or it is a
    number, and 0 gives the common-effect model. Hartung and Knapp's test scales the SE by the
    studies' spread, without truncation, and refers it to t on k - 1 degrees of freedom.

    Further fields are `tau2`, `i2` (from 0 to 1), Cochran's `q` with its `q_p_value`, the number
    of `studies`, and `prediction_lower` and `prediction_upper` for a new study's true effect.
    Incomplete studies are dropped. `simulate` draws new estimates from the result.
    """
    y, v = complete([estimates, variances], context)
    estimator = _ESTIMATORS.index(tau2) if isinstance(tau2, str) else _GIVEN
    given = Batch(ZERO if isinstance(tau2, str) else tau2)
    found = {name: part.data for name, part in over_rows(_pool, y, v, estimator, given).items()}
    studies, adjusted = y.sizes.astype(float), test == "hartung-knapp"
    context.fail(studies == 0, "there are no complete studies")
    context.fail(np.isnan(found["mean"]), "estimates must be finite, and variances positive")
    if estimator != _GIVEN or adjusted:
        context.fail(studies == 1, "one study says nothing of the spread between studies")
    variance, df = found["variance"], studies - 1 if adjusted else None
    if adjusted:
        variance = variance * found["squares"] / (studies - 1)
        context.fail(variance == 0, NO_SPREAD)
    mean, confidence = found["mean"], context.confidence
    result = t_result(mean, np.sqrt(variance), df, null, alternative, confidence)

    def prediction(side: str) -> Floats:
        spread = np.sqrt(variance + found["tau2"])
        return t_result(mean, spread, df, 0, "two-sided", confidence)[side]

    further = Result.of(
        tau2=found["tau2"],
        i2=found["i2"],
        q=found["q"],
        q_p_value=lambda: chi_square_tail(found["q"], np.where(studies > 1, studies - 1, np.nan)),
        studies=studies,
        prediction_lower=lambda: prediction("lower"),
        prediction_upper=lambda: prediction("upper"),
    )
    return replace(result.with_fields(further.fields), basis={"variances": variances})


class _Pooled(NamedTuple):
    mean: float
    variance: float
    squares: float
    tau2: float
    i2: float
    q: float


class _Sums(NamedTuple):
    """With the weights w = 1 / (v + tau^2), and the residuals r about the weighted mean."""

    mean: float
    w: float
    trace: float  # sum(w) - sum(w^2) / sum(w)
    wr2: float
    w2r2: float


@kernel
def _pool(y: Floats, v: Floats, estimator: int, tau2: float) -> _Pooled:
    k, usable = len(y), len(y) > 0
    for i in range(k):
        usable &= math.isfinite(y[i]) and 0 < v[i] < math.inf
    if not usable:
        return _Pooled(np.nan, np.nan, np.nan, np.nan, np.nan, np.nan)
    common = _sums(y, v, 0.0)
    moment_estimate = max(0.0, (common.wr2 - (k - 1)) / common.trace) if k > 1 else 0.0
    if estimator == _DL or (k == 1 and estimator != _GIVEN):
        tau2 = moment_estimate
    elif estimator == _SJ:
        start = _squares_about_mean(y) / k
        tau2 = start * _sums(y, v, start).wr2 / (k - 1)
    elif estimator != _GIVEN:
        tau2 = _best_root(y, v, estimator)
    # Higgins and Thompson (2002), equation 9. With the moment estimate, I^2 is 1 - (k - 1) / Q.
    between = moment_estimate if estimator == _GIVEN and tau2 == 0 else tau2
    i2 = between / (between + (k - 1) / common.trace) if k > 1 else np.nan
    random = _sums(y, v, tau2)
    return _Pooled(random.mean, 1 / random.w, random.wr2, tau2, i2, common.wr2)


@inlined
def _sums(y: Floats, v: Floats, tau2: float) -> _Sums:
    total = pairs = shift = wr2 = w2r2 = 0.0
    for i in range(len(y)):
        weight = 1 / (v[i] + tau2)
        pairs += weight * total  # the trace as a sum over pairs, in which nothing cancels
        total += weight
        shift += weight * (y[i] - y[0])
    shift /= total
    for i in range(len(y)):
        weight, residual = 1 / (v[i] + tau2), y[i] - y[0] - shift
        wr2 += weight * residual**2
        w2r2 += (weight * residual) ** 2
    return _Sums(y[0] + shift, total, 2 * pairs / total, wr2, w2r2)


@kernel
def _equation(y: Floats, v: Floats, estimator: int, tau2: float) -> float:
    """Positive where tau^2 should rise. As a ratio less 1, it is nearly linear in tau^2."""
    sums = _sums(y, v, tau2)
    if estimator == _PM:
        return 1 - (len(y) - 1) / sums.wr2
    return 1 - (sums.trace if estimator == _REML else sums.w) / sums.w2r2


@kernel
def _best_root(y: Floats, v: Floats, estimator: int) -> float:
    """The likelihood can have several peaks, so walk over all values of tau^2 that could be one.

    Both sums in the equation fall as tau^2 rises. While the least total variance grows by a factor,
    the numerator falls by at most that factor, and the denominator by its square. That gives a
    step which passes no root.
    """
    least, most, squares = math.inf, 0.0, _squares_about_mean(y)
    for variance in v:
        least, most = min(least, variance), max(most, variance)
    low, at_low = 0.0, _equation(y, v, estimator, 0.0)
    best = np.nan if at_low > 0 else 0.0
    # Past this bound, sum(w^2 r^2) < (k - 1) min(w), and all three equations are negative.
    while at_low > 0 or squares / (least + low) >= (len(y) - 1) * (least + low) / (most + low):
        if low == math.inf:
            return np.nan
        safe = 1 / math.sqrt(1 - at_low) if 0 < at_low < 1 else 1 - at_low
        high = (least + low) * min(max(safe, _LEAST_STEP), _GREATEST_STEP) - least
        at_high = _equation(y, v, estimator, high)
        if at_low > 0 >= at_high:
            root = _root(y, v, estimator, (low, at_low), (high, at_high), least)
            if math.isnan(best) or _loglik(y, v, estimator, root) > _loglik(y, v, estimator, best):
                best = root
        low, at_low = high, at_high
    return best


@kernel
def _root(
    y: Floats,
    v: Floats,
    estimator: int,
    below: tuple[float, float],
    above: tuple[float, float],
    least: float,
) -> float:
    """False position between two points and their values, by Anderson and Bjorck (1973)."""
    (old, at_old), (new, at_new) = below, above
    for _ in range(100):
        step = at_new * (new - old) / (at_old - at_new)
        if not abs(step) > _TOLERANCE * (least + new):
            break
        at_step = _equation(y, v, estimator, new + step)
        if (at_step > 0) != (at_new > 0):
            old, at_old = new, at_new
        else:
            at_old *= 1 - at_step / at_new if at_step / at_new < 1 else 0.5
        new, at_new = new + step, at_step
    return new


@kernel
def _loglik(y: Floats, v: Floats, estimator: int, tau2: float) -> float:
    """Twice the log-likelihood, less a constant."""
    sums = _sums(y, v, tau2)
    deviance = sums.wr2 + (math.log(sums.w) if estimator == _REML else 0.0)
    for variance in v:
        deviance += math.log(variance + tau2)
    return -deviance


@kernel
def _squares_about_mean(y: Floats) -> float:
    shift = squares = 0.0
    for value in y:
        shift += (value - y[0]) / len(y)
    for value in y:
        squares += (value - y[0] - shift) ** 2
    return squares
