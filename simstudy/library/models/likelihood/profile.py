"""Limits and tests from the profile likelihood of each coefficient."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.core.arrays import INFINITE, ZERO, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.result import NO_INTERVAL, Result
from simstudy.core.values import Lazy
from simstudy.jit.driver import over_rows
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.columns import Columns, copy_columns
from simstudy.library.models.dense import add_multiple, as_row, cholesky, inverse_lower, product
from simstudy.library.models.estimates import Estimates
from simstudy.library.models.families import FAMILY_CODES, LINK_CODES, Family
from simstudy.library.models.fit import Fitter
from simstudy.library.models.likelihood.deviance import glm_responses, row_arguments
from simstudy.library.models.likelihood.negative_binomial import as_logistic
from simstudy.library.models.likelihood.objective import (
    MOST_STEPS,
    GlmProblem,
    minimize,
    objective,
    whitened,
)
from simstudy.library.models.observations import Observations
from simstudy.library.tails.student import t_p_value, t_quantile

_SETTLED = 1e-4  # in standard errors: Newton's last step leaves an error of about its square
_BOUNDED_UNDER_LOG = ("binomial", "gaussian")  # their profiles can run into a mean of 1, or of 0
_IMPOSSIBLE = NO_INTERVAL + "the profile likelihood runs into means that the link cannot give"


def profiled(sample: Observations, context: Context, fitter: Fitter, firth: bool) -> Estimates:
    """Fit a model, and give its terms likelihood-ratio limits and tests in place of Wald's."""
    fit, sample = fitter(sample, context), sample.without_zero_weights()
    family: Family
    if fit.family == "negative_binomial":
        sample, family, link = as_logistic(sample, fit.field("theta").data), "binomial", "logit"
    else:
        family, link = fit.family or "gaussian", fit.link
    if family == "gaussian":
        precision = sample.extra("weights", 1.0) / fit.field("sigma").data[:, np.newaxis] ** 2
        sample = replace(sample, extras={**sample.extras, "weights": sample.vector(precision)})
    term = partial(_term, fit, sample, (FAMILY_CODES[family], LINK_CODES[link], firth))
    return replace(fit, results={name: Lazy(partial(term, name)) for name in fit.terms})


def _term(fit: Estimates, sample: Observations, model: tuple[int, int, bool], name: str) -> Result:
    column, df = fit.terms.index(name), INFINITE if fit.df is None else fit.df
    order = [*(k for k in range(len(fit.terms)) if k != column), column]
    design = Columns(tuple(sample.design.arrays[k] for k in order))
    sample, coef = replace(sample, design=design), Batch(fit.coef[:, order])

    def profile(root: Floats) -> Floats:
        return np.asarray(
            over_rows(_profile, *row_arguments(sample), *model, coef, Batch(root)).data
        )

    critical, statistic = t_quantile((1 + fit.confidence) / 2, df), Lazy(lambda: profile(ZERO))
    own = {
        "lower": Lazy(lambda: profile(-critical)),
        "upper": Lazy(lambda: profile(critical)),
        "statistic": statistic,
        "p_value": Lazy(lambda: t_p_value(statistic(), df, "two-sided")),
    }
    is_bounded = fit.link == "identity" or (fit.link == "log" and fit.family in _BOUNDED_UNDER_LOG)
    return replace(fit.term(name).with_fields(own), no_interval=_IMPOSSIBLE if is_bounded else None)


@kernel
def _profile(
    places: Ints,
    row: int,
    y: Floats,
    weights: Floats,
    offset: Floats,
    family: int,
    link: int,
    firth: bool,
    coef: Floats,
    root: float,
) -> float:
    """The last coefficient at which the signed root of the likelihood ratio is `root`.

    If that is 0, give instead the statistic that tests a coefficient of 0.
    """
    keep_loops_plain()
    x, lower = whitened(copy_columns(places, row, len(y)))
    data, last = glm_responses(y, weights, offset, family, link), len(x) - 1
    point = product(as_row(coef), lower)[0]
    best = objective(GlmProblem(x, data, firth, hold_last=np.False_), point)
    # By the quadratic approximation, the others follow the last one along this, an SE long.
    tangent = inverse_lower(cholesky(best.information, 0.0))[last]
    problem = GlmProblem(x, data, firth, hold_last=np.True_)
    estimate = point[last]
    se = tangent[last]
    if not math.isfinite(best.value + root) or se == 0:
        return np.nan
    side = math.copysign(1.0, root if root else -estimate)
    # Distances from the estimate, in standard errors. Each search starts from the `point` that is
    # `inside`, so as to stay on the estimate's ridge where the likelihood has several.
    goal, inside, outside = abs(root if root else estimate / se), 0.0, math.inf
    distance = goal
    for _ in range(200):
        start, tried = point.copy(), distance
        add_multiple(start, side * (tried - inside), tangent)
        found, state, converged = minimize(problem, start, MOST_STEPS)
        ratio = math.sqrt(max(state.value - best.value, 0.0))
        if not converged:  # as when some mean is impossible
            distance = (inside + tried) / 2
            if distance - inside < _SETTLED:
                break
        elif root == 0:
            if tried == goal:
                return -side * ratio
            point, inside, distance = found, tried, goal
        else:
            distance += (goal - ratio) * 2 * ratio / (side * se * state.slope)
            if abs(distance - tried) < _SETTLED:
                return float((estimate + side * distance * se) / lower[last, last])
            if ratio < goal:
                point, inside = found, tried
            else:
                outside = tried
            if outside - inside < 0.01 * inside and not inside < distance < outside:
                outside = math.inf  # that point lay on a lower ridge
            if not inside < distance < min(outside, 4 * tried):
                distance = (inside + min(outside, 2 * tried)) / 2
    return np.nan
