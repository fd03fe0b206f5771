"""The deviance of one replicate's generalized linear model, and its minimum."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.jit.driver import PerRow
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.jit.simd.exponentials import exp_and_expm1, log1p
from simstudy.jit.simd.lanes import WIDTH, copies, if_less, load_up_to, total
from simstudy.library.models.dense import store_up_to, vector
from simstudy.library.models.families import (
    BINOMIAL,
    LOG,
    LOGIT,
    POISSON,
    information_and_score,
    unit_deviance,
)
from simstudy.library.models.observations import Observations


class Responses(NamedTuple):
    y: Floats
    weights: Floats
    offset: Floats
    saturated: Floats  # each log-likelihood where the mean is y, in a canonical model
    family: int
    link: int


def row_arguments(sample: Observations) -> tuple[Ints, PerRow, Batch, PerRow, PerRow]:
    """For `over_rows`: the design's places, the row, the response, its weights and its offset."""
    y = sample.response
    extras = sample.extra("weights", 1.0), sample.extra("offset", 0.0)
    weights, offset = (PerRow(extra, y.lengths) for extra in extras)
    return sample.design.places, PerRow(np.arange(y.rows)), y, weights, offset


@kernel
def glm_responses(y: Floats, weights: Floats, offset: Floats, family: int, link: int) -> Responses:
    keep_loops_plain()
    saturated = vector(len(y))
    for i in range(len(y)):
        if family == POISSON and y[i] > 0:
            saturated[i] = y[i] * (math.log(y[i]) - 1)
        elif family == BINOMIAL and 0 < y[i] < 1:
            saturated[i] = y[i] * math.log(y[i]) + (1 - y[i]) * math.log1p(-y[i])
    return Responses(y, weights, offset, saturated, family, link)


@in_place_kernel
def fill_working(
    data: Responses, linear: Floats, scores: Floats, information: Floats, with_deviance: bool = True
) -> float:
    """Each observation's score and information, given X b. It returns the deviance, if wanted."""
    keep_loops_plain()
    size, deviance = len(data.y), 0.0
    if data.link != LOGIT and not (data.family == POISSON and data.link == LOG):
        for i in range(size):
            y, weight, predictor = data.y[i], data.weights[i], linear[i] + data.offset[i]
            curvature, score = information_and_score(data.family, data.link, y, predictor)
            scores[i], information[i] = weight * score, weight * curvature
            deviance += weight * unit_deviance(data.family, data.link, y, predictor)
        return deviance
    sums = copies(0.0)
    for at in range(0, size, WIDTH):
        left = size - at
        eta = load_up_to(linear, at, left, 0.0) + load_up_to(data.offset, at, left, 0.0)
        ys, weights = load_up_to(data.y, at, left, 0.0), load_up_to(data.weights, at, left, 0.0)
        if data.link == LOGIT:
            odds = exp_and_expm1(if_less(eta, 0.0, eta, 0.0 - eta))[0]  # of the rarer outcome
            likelier = 1.0 / (1.0 + odds)
            rarer, share = odds * likelier, if_less(eta, 0.0, ys, ys - 1.0)
            residual = if_less(eta, 0.0, share - rarer, share + rarer)
            variance, loss = (
                rarer * likelier,
                (log1p(odds) - share * eta if with_deviance else odds),
            )
        else:
            variance = exp_and_expm1(eta)[0]
            residual, loss = ys - variance, variance - ys * eta
        sums += weights * (loss + load_up_to(data.saturated, at, left, 0.0))
        store_up_to(scores, at, left, weights * residual)
        store_up_to(information, at, left, weights * variance)
    return 2 * float(total(sums)) if with_deviance else np.nan
