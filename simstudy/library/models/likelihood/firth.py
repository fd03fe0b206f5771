"""Firth's (1993) bias reduction, which also keeps the estimates finite under separation."""

import math

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.driver import over_rows
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import dot, vector
from simstudy.library.models.families import FAMILY_CODES, LINK_CODES, LOGIT, Family, Link
from simstudy.library.models.likelihood.deviance import glm_responses, row_arguments
from simstudy.library.models.likelihood.objective import (
    MOST_STEPS,
    GlmProblem,
    GlmSolution,
    minimize,
    unwhitened,
    whitened,
)
from simstudy.library.models.observations import DIVERGED, FITTED, Observations
from simstudy.library.models.projection import CLASSIC, project
from simstudy.library.models.scoring import Maximum


def maximize_penalized(sample: Observations, family: Family, link: Link) -> Maximum:
    """As `scoring.maximize`, for the likelihood times Jeffreys's prior."""
    status = project(sample.design, sample.response.data, None, sample.sizes, CLASSIC).status
    found = over_rows(_fit, *row_arguments(sample), FAMILY_CODES[family], LINK_CODES[link])
    status[(status == FITTED) & (found["converged"].data == 0)] = DIVERGED
    coef, cov_factor = found["coef"].data.copy(), found["cov_factor"].data.copy()
    coef[status != FITTED], cov_factor[status != FITTED] = np.nan, np.nan
    return Maximum(coef, cov_factor, status)


@kernel
def _fit(
    places: Ints, row: int, y: Floats, weights: Floats, offset: Floats, family: int, link: int
) -> GlmSolution:
    keep_loops_plain()
    x, lower = whitened(copy_columns(places, row, len(y)))
    events, total = 0.5 + dot(weights, y), 1.0
    for weight in weights:
        total += weight
    level = math.log(events / (total - events) if link == LOGIT else events / total)
    start = vector(len(x))
    for k in range(len(x)):  # near a constant predictor
        for i in range(len(y)):
            start[k] += x[k, i] * (level - offset[i])
        start[k] /= len(y)
    problem = GlmProblem(
        x, glm_responses(y, weights, offset, family, link), firth=np.True_, hold_last=np.False_
    )
    point, state, converged = minimize(problem, start, MOST_STEPS)
    return unwhitened(lower, point, state.information, converged)
