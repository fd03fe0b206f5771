"""Each observation's log-likelihood in a mixed model, with its derivatives by the predictor."""

import math
from typing import NamedTuple

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import in_place_kernel
from simstudy.jit.simd.exponentials import exp_and_expm1, log1p
from simstudy.jit.simd.lanes import WIDTH, if_less, load_up_to
from simstudy.library.arrays.logistic import chances
from simstudy.library.models.dense import store_up_to
from simstudy.library.models.families import IDENTITY, LOG, LOGIT, PROBIT, mean_of

#: The rows of an array of working values. The loss is minus the log-likelihood, less a constant.
#: The curvature is its second derivative, whose mean is the information.
LOSS, SCORE, CURVATURE, INFORMATION, INFORMATION_SLOPE = range(5)


class MixedResponses(NamedTuple):
    """The link implies the family: Gaussian for the identity, Poisson for the log, or binomial."""

    link: int
    y: Floats
    weights: Floats


@in_place_kernel
def fill_working(responses: MixedResponses, eta: Floats, working: Floats, in_full: bool) -> None:
    """Unless `in_full`, all but the score and the curvature may be left out."""
    if responses.link == LOGIT or responses.link == LOG:
        _fill_canonical(responses, eta, working, in_full)
        return
    for i in range(len(eta)):
        values = _working(responses.link, responses.y[i], eta[i])
        for k in range(len(values)):
            working[k, i] = responses.weights[i] * values[k]


@in_place_kernel
def _fill_canonical(responses: MixedResponses, eta: Floats, working: Floats, in_full: bool) -> None:
    size = len(eta)
    for i in range(0, size, WIDTH):
        left = size - i
        x, y = load_up_to(eta, i, left, 0.0), load_up_to(responses.y, i, left, 0.0)
        weight = load_up_to(responses.weights, i, left, 0.0)
        if responses.link == LOG:
            mean = variance = slope = cumulant = exp_and_expm1(x)[0]
        else:
            rarer, likelier = chances(x)
            share = 1.0 / (rarer + likelier)
            rare, likely = rarer * share, likelier * share
            mean = slope = cumulant = if_less(x, 0.0, rare, likely)
            variance = rare * likely
            if in_full:
                slope = variance * (1.0 - 2.0 * mean)
                cumulant = if_less(x, 0.0, 0.0, x) - log1p(0.0 - rare)
        store_up_to(working, SCORE * size + i, left, weight * (y - mean))
        store_up_to(working, CURVATURE * size + i, left, weight * variance)
        if in_full:
            store_up_to(working, LOSS * size + i, left, weight * (cumulant - y * x))
            store_up_to(working, INFORMATION * size + i, left, weight * variance)
            store_up_to(working, INFORMATION_SLOPE * size + i, left, weight * slope)


@in_place_kernel
def _working(link: int, y: float, eta: float) -> tuple[float, float, float, float, float]:
    """`up` and `down` are the slopes of log(mean) and -log(1 - mean), `bend` that of log(slope)."""
    if link == IDENTITY:
        return (y - eta) ** 2 / 2, y - eta, 1.0, 1.0, 0.0
    eta = min(max(eta, -35.0), 35.0)  # keeps both tails off 0
    mean, rest, slope = mean_of(link, eta)
    if link == PROBIT:
        down, bend, log_rest = slope / rest, -eta, math.log(rest)
    else:
        down = math.exp(eta)
        bend, log_rest = 1 - down, -down
    up = slope / mean
    return (
        -y * math.log(mean) - (1 - y) * log_rest,
        y * up - (1 - y) * down,
        y * up * (up - bend) + (1 - y) * down * (down + bend),
        up * down,
        up * down * (2 * bend - up + down),
    )
