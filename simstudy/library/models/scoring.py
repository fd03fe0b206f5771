"""Maximum likelihood for generalized linear models, by Fisher's scoring.

The design is orthonormalized first. That keeps the information well conditioned, and makes a
step's length the length of the change in the linear predictor.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.exponentials import exp_and_expm1
from simstudy.jit.simd.lanes import WIDTH, copies, greatest, if_less, load, store
from simstudy.library.arrays.logistic import chances
from simstudy.library.models.algebra import (
    Workspace,
    combine,
    copy_in,
    newton_step,
    orthonormalize,
    orthonormalize_design,
    products,
    span_of,
    workspace,
    write_fit,
)
from simstudy.library.models.families import (
    BINOMIAL,
    FAMILY_CODES,
    GAUSSIAN,
    LINK_CODES,
    LOGIT,
    POISSON,
    Family,
    Link,
    apply_link,
    information_and_score,
    unit_deviance,
)
from simstudy.library.models.observations import DIVERGED, FITTED, SEPARATED, Observations

MOST_STEPS = 100
MOST_HALVINGS = 60
#: With a canonical link, a step that moves no predictor by more cannot lower the likelihood.
SAFE_MOVE = 0.9
#: Overlap below this share of a step is rounding, and does not keep the estimates finite.
LEAST_OVERLAP = 1e-9

CANONICAL = ("binomial", "logit"), ("poisson", "log")
_SAFE_GROWTH = -0.5  # nor can a step that leaves over half of a shape
_SETTLED = 2e-7  # the root mean square of a last step, which the standard errors do not see
_SETTLED_SLOWLY = 1e-9  # with other links, the error after a step is not its square
_LEAST_PIVOT = 1e-7  # of its diagonal entry: below this, under nine digits are left

# The rows of `work` after the design's columns
_ONES, _Y, _WEIGHT, _OFFSET, _PREDICTOR, _MOVE, _INFORMATION, _SCORE = range(8)


class _Model(NamedTuple):
    family: int
    link: int
    with_shape: bool
    discriminant: bool  # whether to start from Fisher's discriminant


class _Data(NamedTuple):
    places: Ints
    shared: int  # leading columns that are the same in all rows
    sizes: Ints
    vectors: tuple[Floats, Floats, Floats]  # y, the weights and the offset
    starts: Floats  # a constant linear predictor for each row


class Maximum(NamedTuple):
    """For each row: the coefficients, a factor of the inverse information, and a status."""

    coef: Floats
    cov_factor: Floats
    status: Ints


def maximize(
    sample: Observations, family: Family, link: Link, *, with_shape: bool = False
) -> Maximum:
    """Maximize the likelihood of each row. Where that fails, the numbers are missing.

    `with_shape` adds `sum(y) * log(last coefficient)` to the log-likelihood, which turns a
    Poisson model whose last column is the log of time into Weibull's.
    """
    y, design, terms = sample.response, sample.design, len(sample.design)
    coef, cov_factor = np.full((y.rows, terms), np.nan), np.full((y.rows, terms, terms), np.nan)
    found = Maximum(coef, cov_factor, np.full(y.rows, FITTED))
    room = workspace(terms, _SCORE + 1, design.width)
    room.work[terms + _ONES] = 1
    vectors = y.data, sample.extra("weights", 1.0), sample.extra("offset", 0.0)
    starts = apply_link(link, _typical_mean(sample, family))
    data = _Data(design.places, design.shared, sample.sizes, vectors, starts)
    discriminant = link == "logit" and sample.has_intercept and "weights" not in sample.extras
    model = _Model(FAMILY_CODES[family], LINK_CODES[link], with_shape, discriminant)
    other_link = None if (family, link) in CANONICAL else model.link
    _fit(data, model, other_link, room, found)
    return found


def _typical_mean(sample: Observations, family: Family) -> Floats:
    """The mean response, kept off the values that a link cannot take."""
    y = np.abs(sample.response.data) if family == "gaussian" else sample.response.data
    if "weights" in sample.extras:
        weights = sample.extras["weights"].data
        mean = sample.total(weights * y) / sample.total(weights)
    else:
        mean = sample.total(y) / sample.sizes
    return np.where((mean == 0) | ((mean == 1) & (family == "binomial")), 0.5, mean)


@in_place_kernel
def _fit(
    data: _Data, model: _Model, other_link: int | None, room: Workspace, found: Maximum
) -> None:
    """`other_link` is `None` for a canonical link, and then the code for others is not compiled."""
    work, solution, status = room.work, room.solution, found.status
    terms, width = len(data.places), data.vectors[0].shape[1]
    ones, prepared = terms + _ONES, -1
    for row in range(len(status)):
        size = data.sizes[row]
        ready = data.shared if size == prepared else 0
        status[row] = orthonormalize_design(data.places, ready, row, size, room, ones, ones)
        if status[row] != FITTED:
            prepared = -1
            continue
        for place in range(3):
            vector = data.vectors[place]
            if len(vector) > 1 or size != prepared:
                copy_in(vector, min(row, len(vector) - 1) * width, size, work, terms + _Y + place)
        prepared = size
        barrier = _start(work, size, data.starts[row], model, room.sums, solution)
        status[row] = _iterate(room, size, model, other_link, barrier)
        if status[row] == FITTED:
            if _lost_digits(room):
                _factor_by_columns(room, size, barrier)
                prepared = -1
            write_fit(room.lower, room.factor, solution, found.coef[row], found.cov_factor[row])


@in_place_kernel
def _lost_digits(room: Workspace) -> bool:
    """Whether the weights leave a column nearly collinear, as when a far outlier gets none."""
    lost = False
    for k in range(len(room.solution)):
        lost |= room.factor[k, k] * room.factor[k, k] < _LEAST_PIVOT * room.information[k, k]
    return lost


@in_place_kernel
def _factor_by_columns(room: Workspace, size: int, barrier: float) -> None:
    """Factor the information by weighted Gram-Schmidt, which squares nothing. Spoils the design."""
    solution, factor = room.solution, room.factor
    weights, last = len(solution) + _INFORMATION, len(solution) - 1
    for k in range(len(solution)):
        orthonormalize(room.work, span_of(size), k, weights, factor, room.sums, room.step)
    if barrier:
        factor[last, last] = math.sqrt(factor[last, last] ** 2 + barrier / solution[last] ** 2)


@in_place_kernel
def _start(
    work: Floats, size: int, start: float, model: _Model, sums: Floats, solution: Floats
) -> float:
    """Begin near a constant predictor. Give the factor of the log shape in the likelihood."""
    terms, span = len(solution), span_of(size)
    for place in range(3):
        source = terms + (_ONES, _Y, _OFFSET)[place]
        products(work, span, source, terms + _ONES, terms, sums, place)
    total = explained = 0.0
    for k in range(terms):
        total += sums[0, k] * sums[1, k]  # the sum of y, if there is an intercept
        explained += sums[1, k] * sums[1, k]
    mean, slope = total / size, 0.0
    if model.discriminant and 0 < mean < 1:  # Fisher's discriminant is close to the logistic fit
        variance = mean * (1 - mean)
        share = min((explained / size - mean * mean) / variance, 0.5)
        slope = 1 / (variance * (1 - share))
        if share * slope < 4:
            start += (mean - 0.5) * share * slope - mean * slope
        else:
            slope = 0.0
    for k in range(terms):
        solution[k] = start * sums[0, k] + slope * sums[1, k] - sums[2, k]
    if model.with_shape:
        solution[terms - 1] = math.sqrt(size)  # the log times get a standard deviation of 1
    return total if model.with_shape else 0.0


@in_place_kernel
def _iterate(
    room: Workspace, size: int, model: _Model, other_link: int | None, barrier: float
) -> int:
    """Add (X'WX)^-1 X's to `solution` until it settles, for scores s and information W.

    `barrier` is the factor of the log shape in the likelihood, or 0. Give the status.
    """
    work, solution, step = room.work, room.solution, room.step
    family, link, terms, span = model.family, model.link, len(solution), span_of(size)
    information, factor, canonical = room.information, room.factor, other_link is None
    settled, last = size * (_SETTLED**2.0 if canonical else _SETTLED_SLOWLY**2.0), terms - 1
    for _ in range(MOST_STEPS):
        combine(work, span, solution, terms, terms + _OFFSET, 1.0, terms + _PREDICTOR)
        if other_link is None:
            _fill_working_canonical(work, span, terms, link)
        else:
            _fill_working(work, size, terms, family, other_link)
        for k in range(terms):
            products(work, span, k, terms + _INFORMATION, k + 1, information, k)
        products(work, span, terms + _SCORE, terms + _ONES, terms, information, terms)
        if barrier:
            information[terms, last] += barrier / solution[last]
            information[last, last] += barrier / (solution[last] * solution[last])
        length, done = newton_step(information, factor, solution, step, settled)
        share, growth = 1.0, step[last] / solution[last] if barrier else 0.0
        tame = canonical and growth > _SAFE_GROWTH
        if not done and not (tame and length < SAFE_MOVE):
            combine(work, span, step, terms, terms + _ONES, 0.0, terms + _MOVE)
            largest, rise, overlap = _step_extent(work, size, terms, family)
            if overlap <= LEAST_OVERLAP * largest and not (barrier and step[last] < 0):
                return SEPARATED
            # A Poisson likelihood curves less where the predictor falls.
            if not (tame and (rise if family == POISSON else largest) < SAFE_MOVE):
                share = _halved_step(work, size, terms, family, link, barrier, growth)
        if not (share > 0 and math.isfinite(length)):
            break
        for k in range(terms):
            solution[k] += share * step[k]
        if done:
            return FITTED
    return DIVERGED


@inlined
def _fill_working_canonical(work: Floats, span: int, terms: int, link: int) -> None:
    """Each observation's information and score, for the logistic and the log-linear model."""
    stride = work.shape[1]
    places = range(terms * stride, terms * stride + span, WIDTH)
    if link == LOGIT:
        for place in places:  # in a loop of its own, more of these long chains overlap
            rarer, likelier = chances(load(work, place + _PREDICTOR * stride))
            store(work, place + _INFORMATION * stride, rarer)
            store(work, place + _SCORE * stride, likelier)
    for place in places:
        predictor, y = load(work, place + _PREDICTOR * stride), load(work, place + _Y * stride)
        if link == LOGIT:
            rarer = load(work, place + _INFORMATION * stride)
            likelier = load(work, place + _SCORE * stride)
            scale = 1.0 / (rarer + likelier)
            rarer *= scale
            variance = rarer * (likelier * scale)
            residual = if_less(predictor, 0.0, y - rarer, (y - 1.0) + rarer)
        else:
            variance = exp_and_expm1(predictor)[0]
            residual = y - variance
        weight = load(work, place + _WEIGHT * stride)
        store(work, place + _INFORMATION * stride, weight * variance)
        store(work, place + _SCORE * stride, weight * residual)


@inlined
def _fill_working(work: Floats, size: int, terms: int, family: int, link: int) -> None:
    for i in range(span_of(size)):
        y, predictor = work[terms + _Y, i], work[terms + _PREDICTOR, i]
        information, score = (
            information_and_score(family, link, y, predictor) if i < size else (0.0, 0.0)
        )
        work[terms + _INFORMATION, i] = work[terms + _WEIGHT, i] * information
        work[terms + _SCORE, i] = work[terms + _WEIGHT, i] * score


@inlined
def _step_extent(work: Floats, size: int, terms: int, family: int) -> tuple[float, float, float]:
    """A step's largest move, its largest rise, and the largest move that in the end fits worse.

    Without the last, the likelihood rises for ever along the step: the data are separated.
    """
    stride, top = work.shape[1], 1.0 if family == BINOMIAL else np.inf
    largest = rise = overlap = copies(0.0)
    for place in range(terms * stride, terms * stride + span_of(size), WIDTH):
        move, y = load(work, place + _MOVE * stride), load(work, place + _Y * stride)
        distance = if_less(move, 0.0, 0.0 - move, move)
        harm = if_less(move, 0.0, if_less(0.0, y, distance, 0.0), if_less(y, top, distance, 0.0))
        largest = if_less(largest, distance, distance, largest)
        rise = if_less(rise, move, move, rise)
        overlap = if_less(overlap, harm, harm, overlap)
    unknown = family == GAUSSIAN or not greatest(largest) > 0
    return greatest(largest), greatest(rise), np.inf if unknown else greatest(overlap)


@in_place_kernel
def _halved_step(
    work: Floats, size: int, terms: int, family: int, link: int, barrier: float, growth: float
) -> float:
    """Halve a step until it lowers the deviance. `growth` is the shape's relative change."""
    keep_loops_plain()
    share = bound = 0.0
    for attempt in range(MOST_HALVINGS):
        deviance = -2 * barrier * np.log1p(share * growth) if barrier else 0.0
        for i in range(size):
            predictor = work[terms + _PREDICTOR, i] + share * work[terms + _MOVE, i]
            unit = unit_deviance(family, link, work[terms + _Y, i], predictor)
            deviance += work[terms + _WEIGHT, i] * unit
        if attempt == 0:
            share, bound = 1.0, deviance * (1 + 1e-12) + 1e-12 * size * (family != GAUSSIAN)
        elif deviance <= bound and deviance < np.inf:
            return share
        else:
            share /= 2
    return 0.0
