"""Cox's proportional hazards model, by Newton's method on the partial likelihood."""

import math

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import in_place_kernel, inlined
from simstudy.core.values import Lazy
from simstudy.methods.models.algebra import (
    combine,
    copy_in,
    load_design,
    newton_step,
    products,
    span_of,
    work_array,
    write_fit,
)
from simstudy.methods.models.columns import Columns
from simstudy.methods.models.estimates import Estimates, lazy_fields
from simstudy.methods.models.risk_sets import CLOSES_STRATUM, RiskSets, check_events
from simstudy.methods.models.sample import DIVERGED, FITTED, SEPARATED, Sample, report
from simstudy.methods.models.scoring import LEAST_OVERLAP, MOST_HALVINGS, MOST_STEPS, SAFE_MOVE

MONOTONE = "monotone likelihood: the terms order the events perfectly, so an estimate is infinite"

_SETTLED = 1e-8
_UNINFORMED = 3  # a status: some term is constant within every risk set

# The rows of `work` after the design's columns
_ONES, _EVENT, _OFFSET, _PREDICTOR, _MOVE, _RISK, _LEVEL, _HAZARD, _RESIDUAL = range(9)


def proportional_hazards(sample: Sample, efron: bool, context: Context) -> Estimates:
    """Fit to times with the extra `event`, and maybe `strata` and `offset`.

    The design's first column is the intercept. It only centres the others, and has no estimate.
    """
    rows, terms, width = sample.response.rows, len(sample.design), sample.design.width
    if terms < 2:
        raise InputError("the formula needs a term besides the intercept")
    check_events(sample.extras["event"], context)
    sets = RiskSets.of(sample.response, sample.extras.get("strata"))
    coef, root = np.full((rows, terms), np.nan), np.full((rows, terms, terms), np.nan)
    logliks, status = np.full((2, rows), np.nan), np.full(rows, FITTED)
    work, small = work_array(terms + _RESIDUAL + 1, width), np.zeros((5, terms + 4, terms))
    work[terms + _ONES] = 1
    vectors = sets.sorted(sample.extras["event"].data), sets.sorted(sample.extra("offset", 0.0))
    residuals = np.full((rows, width), np.nan)
    design = Columns(tuple(map(sets.sorted, sample.design.arrays)))
    outputs = coef, root, logliks, residuals
    _fit(
        design.places,
        vectors,
        sets.closes,
        sample.sizes,
        efron,
        work,
        small,
        outputs,
        status,
    )
    context.fail(
        status == _UNINFORMED, "rank deficiency: the terms do not vary within the risk sets"
    )
    report(status, sample, context, MONOTONE)
    coef[:, 0] = 0
    unsorted = Lazy(lambda: np.take_along_axis(residuals, np.argsort(sets.order, axis=1), 1))
    fields = lazy_fields(
        fitted=lambda: sample.vector(np.exp(sample.predictor(coef))),
        residuals=lambda: sample.vector(unsorted()),
        deviance=lambda: -2 * logliks[1],
        null_deviance=lambda: -2 * logliks[0],
        n=lambda: sample.sizes,
        events=lambda: sample.total(sample.extras["event"].data),
        loglik=lambda: logliks[1],
        aic=lambda: 2 * (terms - 1 - logliks[1]),
    )
    slopes, root = np.ascontiguousarray(coef[:, 1:]), np.ascontiguousarray(root[:, 1:, 1:])
    return Estimates(sample.terms[1:], slopes, root, None, fields, None, "log", context.confidence)


@in_place_kernel
def _fit(
    places: Ints,
    vectors: tuple[Floats, Floats],
    closes: Ints,
    sizes: Ints,
    efron: bool,
    work: Floats,
    small: Floats,
    outputs: tuple[Floats, Floats, Floats, Floats],
    status: Ints,
) -> None:
    coef, root, logliks, residuals = outputs
    terms, width, ones = len(places), closes.shape[1], len(places) + _ONES
    lower, information, factor, sums, outer = small[0], small[1], small[2], small[3], small[4]
    solution, step = sums[terms + 1], sums[terms + 2]
    for row in range(len(coef)):
        size, span, ends = sizes[row], span_of(sizes[row]), closes[row]
        state = load_design(places, row, size, work, ones, ones, lower, sums, step)
        status[row] = state
        if state != FITTED:
            continue
        for place in range(2):
            copy_in(vectors[place], row * width, size, work, terms + _EVENT + place)
        for k in range(terms):
            solution[k] = step[k] = 0.0
        status[row], share, loglik = DIVERGED, 0.0, -np.inf
        guarded = False
        for iteration in range(MOST_STEPS + MOST_HALVINGS):
            combine(work, span, solution, terms, terms + _OFFSET, 1.0, terms + _PREDICTOR)
            trial = _sweep(work, size, terms, ends, efron, outer)
            if guarded and not trial >= loglik - 1e-12 * abs(loglik):
                share /= 2
                for k in range(terms):
                    solution[k] -= share * step[k]
                continue
            loglik = logliks[min(iteration, 1), row] = trial
            _derivatives(work, span, terms, outer, information)
            length, done = newton_step(information, factor, solution, step, size * _SETTLED**2)
            if iteration == 0 and not _is_informed(factor, terms):
                status[row] = _UNINFORMED
                break
            share, guarded = 1.0, not 2 * length < SAFE_MOVE
            if guarded:
                combine(work, span, step, terms, terms + _ONES, 0.0, terms + _MOVE)
                if _is_monotone(work, size, terms, ends):
                    status[row] = SEPARATED
                    break
            for k in range(terms):
                solution[k] += step[k]
            if done:
                status[row], logliks[1, row] = FITTED, loglik
                write_fit(lower, factor, solution, coef[row], root[row])
                for i in range(size):
                    residuals[row, i] = work[terms + _RESIDUAL, i]
                break


@in_place_kernel
def _sweep(work: Floats, size: int, terms: int, ends: Ints, efron: bool, outer: Floats) -> float:
    """The log partial likelihood. Also fill in each observation's hazard and martingale residual.

    `outer` becomes the sum over the events of the outer product of their risk sets' means. Risks
    are measured against the largest so far, so that no sum overflows or vanishes.
    """
    for j in range(terms + 3):
        for k in range(terms):
            outer[j, k] = 0.0
    at_risk, dying, mean = terms, terms + 1, terms + 2  # rows of `outer` that hold sums
    loglik = total = total_dying = deaths = 0.0
    level = -np.inf
    for i in range(size):
        predictor, event = work[terms + _PREDICTOR, i], work[terms + _EVENT, i]
        if predictor > level:
            shrink, level = math.exp(level - predictor), predictor
            total, total_dying = total * shrink, total_dying * shrink
            for k in range(terms):
                outer[at_risk, k] *= shrink
                outer[dying, k] *= shrink
        risk = math.exp(predictor - level)
        total, total_dying, deaths = total + risk, total_dying + event * risk, deaths + event
        loglik += event * predictor
        for k in range(terms):
            outer[at_risk, k] += risk * work[k, i]
            outer[dying, k] += event * risk * work[k, i]
        jump = relief = 0.0
        if ends[i]:
            for death in range(int(deaths)):
                gone = death / deaths if efron else 0.0
                share = 1 / (total - gone * total_dying)
                loglik += math.log(share) - level
                jump, relief = jump + share, relief + gone * share
                for j in range(terms):
                    outer[mean, j] = (outer[at_risk, j] - gone * outer[dying, j]) * share
                    for k in range(j + 1):
                        outer[j, k] += outer[mean, j] * outer[mean, k]
            total_dying = deaths = 0.0
            for k in range(terms):
                outer[dying, k] = 0.0
        work[terms + _RISK, i], work[terms + _LEVEL, i] = risk, level
        work[terms + _HAZARD, i], work[terms + _RESIDUAL, i] = jump, relief
        if ends[i] == CLOSES_STRATUM:
            level = -np.inf  # the next observation shrinks all sums to 0
    _accumulate(work, size, terms, ends)
    return loglik


@inlined
def _accumulate(work: Floats, size: int, terms: int, ends: Ints) -> None:
    """Turn the jumps of the hazard into each observation's expected number of events."""
    hazard = relief = level = 0.0
    for i in range(size - 1, -1, -1):
        if ends[i] == CLOSES_STRATUM:
            hazard = 0.0
        elif work[terms + _LEVEL, i] != level:
            shrink = math.exp(work[terms + _LEVEL, i] - level)
            hazard, relief = hazard * shrink, relief * shrink
        level, event = work[terms + _LEVEL, i], work[terms + _EVENT, i]
        if ends[i]:
            hazard, relief = hazard + work[terms + _HAZARD, i], work[terms + _RESIDUAL, i]
        expected = work[terms + _RISK, i] * (hazard - event * relief)
        work[terms + _HAZARD, i], work[terms + _RESIDUAL, i] = expected, event - expected
    for i in range(size, span_of(size)):
        work[terms + _HAZARD, i] = work[terms + _RESIDUAL, i] = 0.0


@inlined
def _derivatives(work: Floats, span: int, terms: int, outer: Floats, information: Floats) -> None:
    """The information and, in the row below it, the score. The intercept is held at 0."""
    products(work, span, terms + _RESIDUAL, terms + _ONES, terms, information, terms)
    for j in range(terms):
        products(work, span, j, terms + _HAZARD, j + 1, information, j)
        for k in range(j + 1):
            information[j, k] = information[j, k] - outer[j, k] if k else 0.0
    information[0, 0], information[terms, 0] = 1.0, 0.0


@inlined
def _is_informed(factor: Floats, terms: int) -> bool:
    """Whether every direction has more information than rounding leaves."""
    least = np.inf
    for k in range(terms):
        least = min(least, factor[k, k])
    return least > 1e-6


@inlined
def _is_monotone(work: Floats, size: int, terms: int, ends: Ints) -> bool:
    """Whether a step raises every event's risk as much as any in its risk set."""
    largest = overlap = 0.0
    highest, lowest_event = -np.inf, np.inf
    for i in range(size):
        move = work[terms + _MOVE, i]
        largest, highest = max(largest, abs(move)), max(highest, move)
        lowest_event = min(lowest_event, move) if work[terms + _EVENT, i] else lowest_event
        if ends[i]:
            overlap, lowest_event = max(overlap, highest - lowest_event), np.inf
            highest = -np.inf if ends[i] == CLOSES_STRATUM else highest
    return overlap < LEAST_OVERLAP * largest
