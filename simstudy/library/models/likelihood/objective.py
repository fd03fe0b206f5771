"""The deviance as a function of the coefficients, with Firth's (1993) penalty if it is wanted."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.dense import (
    add_cross,
    add_elementwise,
    add_multiple,
    as_row,
    cholesky,
    cross,
    dot,
    inverse_lower,
    log_determinant,
    product,
    scale_columns,
    transposed,
    weighted_gram,
    zeros,
)
from simstudy.library.models.families import IDENTITY, LOGIT
from simstudy.library.models.likelihood.deviance import Responses, fill_working
from simstudy.library.models.newton import minimizer

MOST_STEPS = 200
_LARGE_LEVERAGE = 0.3  # below it, each step without the penalty's curvature still gains as much


class GlmProblem(NamedTuple):
    x: Floats  # a row for each column, with a mean square near 1
    data: Responses
    # NumPy's constants keep Numba from compiling again for each literal.
    firth: bool | np.bool_
    hold_last: bool | np.bool_  # whether the last coefficient stays where it starts


class GlmState(NamedTuple):
    value: float
    gradient: Floats
    hessian: Floats
    scale: Floats
    slope: float  # in the last coefficient, even if that is held
    information: Floats


@kernel
def whitened(x: Floats) -> tuple[Floats, Floats]:
    """Q and L with X = L Q, where Q's rows are orthogonal and have a mean square of 1."""
    moments = zeros(len(x), len(x))
    add_cross(moments, 1 / x.shape[1], x, x, True)
    lower = cholesky(moments, 0.0)
    return product(inverse_lower(lower), x), lower


@kernel
def objective(problem: GlmProblem, point: Floats) -> GlmState:
    keep_loops_plain()
    x, data, terms = problem.x, problem.data, len(point)
    linear, working = product(as_row(point), x)[0], zeros(2, x.shape[1])
    scores, weights = working[0], working[1]
    value = fill_working(data, linear, scores, weights)
    information, hessian = weighted_gram(x, weights), zeros(terms, terms)
    add_multiple(hessian, 2.0, information)
    if problem.firth:
        value -= _penalize(problem, linear, weights, information, scores, hessian)
    reach = 4.0
    for i in range(len(linear) if data.link == IDENTITY else 0):
        reach = max(reach, abs(linear[i]))
    vectors = zeros(2, terms)
    gradient, scale = vectors[0], vectors[1]
    for k in range(terms):
        gradient[k], scale[k] = -2 * dot(x[k], scores), reach
    slope = gradient[terms - 1]
    for k in range(terms if problem.hold_last else 0):
        hessian[terms - 1, k], gradient[terms - 1] = k == terms - 1, 0.0
    return GlmState(value, gradient, hessian, scale, slope, information)


minimize = minimizer(objective)


@kernel
def _penalize(
    problem: GlmProblem,
    linear: Floats,
    weights: Floats,
    information: Floats,
    scores: Floats,
    hessian: Floats,
) -> float:
    """Give log |X W X'|, and add its derivatives to the scores and the Hessian.

    With h for the leverages, and a and b for W's first two derivatives over W, the scores gain
    h a / 2. The link is canonical.
    """
    keep_loops_plain()
    x, data, size = problem.x, problem.data, len(linear)
    lower = cholesky(information, 0.0)
    z, vectors = product(inverse_lower(lower), x), zeros(3, size)
    squares, slopes, bends = vectors[0], vectors[1], vectors[2]  # h / W, W a and h b
    for k in range(len(x)):
        add_elementwise(squares, 1.0, z[k], z[k])
    largest = 0.0
    for i in range(size):
        a = b = 1.0
        if data.link == LOGIT:
            a = 1 - 2 * (data.y[i] - scores[i] / data.weights[i])
            b = (3 * a * a - 1) / 2
        leverage = weights[i] * squares[i]
        scores[i] += leverage * a / 2
        slopes[i], bends[i], largest = weights[i] * a, leverage * b, max(largest, leverage)
    if largest > _LARGE_LEVERAGE:
        add_multiple(hessian, -1.0, weighted_gram(x, bends))
        sloped, third = scale_columns(z, slopes), zeros(len(x), len(x))
        for k in range(len(x)):  # the information's own derivatives, in the coordinates of z
            turned = zeros(len(x), len(x))
            add_cross(turned, 1.0, scale_columns(sloped, z[k]), z, True)
            add_cross(third, 1.0, turned, turned, True)
        add_multiple(hessian, 1.0, cross(product(lower, third), lower))
    return log_determinant(lower)


class GlmSolution(NamedTuple):
    coef: Floats
    cov_factor: Floats
    converged: bool


@kernel
def unwhitened(lower: Floats, point: Floats, information: Floats, converged: bool) -> GlmSolution:
    """From a fit to the Q of `whitened`, that to X."""
    inverse = inverse_lower(lower)
    factor = product(inverse_lower(cholesky(information, 0.0)), inverse)
    coef = product(as_row(point), inverse)[0]
    return GlmSolution(coef, transposed(factor), converged and math.isfinite(dot(factor, factor)))
