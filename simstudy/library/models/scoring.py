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
from simstudy.jit.simd.lanes import WIDTH, copies, greatest, if_less, load, store, work_array
from simstudy.library.arrays.logistic import chances
from simstudy.library.models.algebra import (
    combine,
    copy_in,
    load_design,
    newton_step,
    orthonormalize,
    products,
    span_of,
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
    information_and_score,
    linked,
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


def maximize(
    sample: Observations, family: Family, link: Link, *, with_shape: bool = False
) -> tuple[Floats, Floats, Ints]:
    """The coefficients, a factor of the inverse information, and each row's status.

    `with_shape` adds `sum(y) * log(last coefficient)` to the log-likelihood, which turns a
    Poisson model whose last column is the log of time into Weibull's.
    """
    y, terms, width = sample.response, len(sample.design), sample.design.width
    coef, cov_factor = np.full((y.rows, terms), np.nan), np.full((y.rows, terms, terms), np.nan)
    status, mean = np.full(y.rows, FITTED), _typical_mean(sample, family)
    work, small = work_array(terms + _SCORE + 1, width), np.zeros((4, terms + 3, terms))
    work[terms + _ONES] = 1
    vectors = y.data, sample.extra("weights", 1.0), sample.extra("offset", 0.0)
    discriminant = link == "logit" and sample.has_intercept and "weights" not in sample.extras
    model = _Model(FAMILY_CODES[family], LINK_CODES[link], with_shape, discriminant)
    other_link = None if (family, link) in CANONICAL else model.link
    design = sample.design.places, sample.design.shared, sample.sizes
    _fit(
        *design,
        vectors,
        linked(link, mean),
        model,
        other_link,
        work,
        small,
        coef,
        cov_factor,
        status,
    )
    return coef, cov_factor, status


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
    places: Ints,
    shared: int,
    sizes: Ints,
    vectors: tuple[Floats, Floats, Floats],
    starts: Floats,
    model: _Model,
    other_link: int | None,
    work: Floats,
    small: Floats,
    coef: Floats,
    cov_factor: Floats,
    status: Ints,
) -> None:
    """`other_link` is `None` for a canonical link, and then the code for others is not compiled."""
    terms, width = len(places), vectors[0].shape[1]
    lower, factor, sums = small[0], small[2], small[3]
    solution, step = sums[terms + 1], sums[terms + 2]
    ones, prepared = terms + _ONES, -1
    for row in range(len(coef)):
        size = sizes[row]
        ready = shared if size == prepared else 0
        status[row] = load_design(places, ready, row, size, work, ones, ones, lower, sums, step)
        if status[row] != FITTED:
            prepared = -1
            continue
        for place in range(3):
            vector = vectors[place]
            if len(vector) > 1 or size != prepared:
                copy_in(vector, min(row, len(vector) - 1) * width, size, work, terms + _Y + place)
        prepared = size
        barrier = _start(work, size, starts[row], model, sums, solution)
        status[row] = _iterate(work, size, model, other_link, barrier, small, solution, step)
        if status[row] == FITTED:
            if _lost_digits(small[1], factor):
                _factor_by_columns(work, size, barrier, solution, factor, sums, step)
                prepared = -1
            write_fit(lower, factor, solution, coef[row], cov_factor[row])


@inlined
def _lost_digits(information: Floats, factor: Floats) -> bool:
    """Whether the weights leave a column nearly collinear, as when a far outlier gets none."""
    lost = False
    for k in range(factor.shape[1]):
        lost |= factor[k, k] * factor[k, k] < _LEAST_PIVOT * information[k, k]
    return lost


@inlined
def _factor_by_columns(
    work: Floats,
    size: int,
    barrier: float,
    solution: Floats,
    factor: Floats,
    sums: Floats,
    spare: Floats,
) -> None:
    """Factor the information by weighted Gram-Schmidt, which squares nothing. Spoils the design."""
    terms, last = len(solution), len(solution) - 1
    for k in range(terms):
        orthonormalize(work, span_of(size), k, terms + _INFORMATION, factor, sums, spare)
    if barrier:
        factor[last, last] = math.sqrt(factor[last, last] ** 2 + barrier / solution[last] ** 2)


@inlined
def _start(
    work: Floats,
    size: int,
    start: float,
    model: _Model,
    sums: Floats,
    solution: Floats,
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
    work: Floats,
    size: int,
    model: _Model,
    other_link: int | None,
    barrier: float,
    small: Floats,
    solution: Floats,
    step: Floats,
) -> int:
    family, link, terms, span = model.family, model.link, len(solution), span_of(size)
    information, factor, canonical = small[1], small[2], other_link is None
    settled, last = size * (_SETTLED**2.0 if canonical else _SETTLED_SLOWLY**2.0), terms - 1
    for _ in range(MOST_STEPS):
        combine(work, span, solution, terms, terms + _OFFSET, 1.0, terms + _PREDICTOR)
        if other_link is None:
            _weigh_canonical(work, span, terms, link)
        else:
            _weigh(work, size, terms, family, other_link)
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
            largest, rise, overlap = _extent(work, size, terms, family)
            if overlap <= LEAST_OVERLAP * largest and not (barrier and step[last] < 0):
                return SEPARATED
            # A Poisson likelihood curves less where the predictor falls.
            if not (tame and (rise if family == POISSON else largest) < SAFE_MOVE):
                share = _share(work, size, terms, family, link, barrier, growth)
        if not (share > 0 and math.isfinite(length)):
            break
        for k in range(terms):
            solution[k] += share * step[k]
        if done:
            return FITTED
    return DIVERGED


@inlined
def _weigh_canonical(work: Floats, span: int, terms: int, link: int) -> None:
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
def _weigh(work: Floats, size: int, terms: int, family: int, link: int) -> None:
    for i in range(span_of(size)):
        y, predictor = work[terms + _Y, i], work[terms + _PREDICTOR, i]
        information, score = (
            information_and_score(family, link, y, predictor) if i < size else (0.0, 0.0)
        )
        work[terms + _INFORMATION, i] = work[terms + _WEIGHT, i] * information
        work[terms + _SCORE, i] = work[terms + _WEIGHT, i] * score


@inlined
def _extent(work: Floats, size: int, terms: int, family: int) -> tuple[float, float, float]:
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
def _share(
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
