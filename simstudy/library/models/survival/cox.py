"""Cox's proportional hazards model, by Newton's method on the partial likelihood."""

import math

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.exponentials import exp_and_expm1
from simstudy.jit.simd.lanes import WIDTH, load, store, work_array
from simstudy.library.models.algebra import (
    combine,
    copy_in,
    load_design,
    newton_step,
    products,
    solve_lower,
    span_of,
    write_fit,
)
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.observations import (
    DIVERGED,
    FITTED,
    SEPARATED,
    Observations,
    report_failures,
)
from simstudy.library.models.scoring import LEAST_OVERLAP, MOST_HALVINGS, MOST_STEPS, SAFE_MOVE
from simstudy.library.models.survival.risk_sets import CLOSES_STRATUM, Marks, RiskSets, check_events

MONOTONE = "monotone likelihood: the terms order the events perfectly, so an estimate is infinite"

_SETTLED = 1e-8
_LEAST_SHARE = 1e-12  # of the sum that a pivot was taken from, or rounding has spoiled it
_UNINFORMED = 3  # a status: some term is constant within every risk set

# The rows of `work` after the design's columns
_ONES, _EVENT, _OFFSET, _PREDICTOR, _MOVE, _RISK, _SHRINK, _GONE, _HAZARD, _RESIDUAL = range(10)


def proportional_hazards(sample: Observations, context: Context, efron: bool) -> Estimates:
    """Fit to times with the extra `event`, and maybe `strata` and `offset`.

    The design's first column is the intercept. It only centres the others, and has no estimate.
    """
    rows, terms, width = sample.response.rows, len(sample.design), sample.design.width
    if terms < 2:
        raise InputError("the formula needs a term besides the intercept")
    check_events(sample.extras["event"], context)
    sets = RiskSets.of(sample.response, sample.extras.get("strata"))
    coef, cov_factor = np.full((rows, terms), np.nan), np.full((rows, terms, terms), np.nan)
    logliks, status = np.full((2, rows), np.nan), np.full(rows, FITTED)
    work, small = work_array(terms + _RESIDUAL + 1, width), np.zeros((5, terms + 4, terms))
    at_risk = work_array(terms + 1, width)
    work[terms + _ONES] = 1
    vectors = sets.sorted(sample.extras["event"].data), sets.sorted(sample.extra("offset", 0.0))
    residuals = np.full((rows, width), np.nan)
    design = Columns(tuple(map(sets.sorted, sample.design.arrays)))
    data, outputs = (design.places, vectors, sets.closes), (coef, cov_factor, logliks, residuals)
    _fit(*data, sample.sizes, efron, work, at_risk, small, outputs, status)
    context.fail(
        status == _UNINFORMED, "rank deficiency: the terms do not vary within the risk sets"
    )
    report_failures(status, sample, context, MONOTONE)
    coef[:, 0] = 0
    fields = lazy_fields(
        fitted=lambda: sample.vector(np.exp(sample.predictor(coef))),
        residuals=lambda: sample.vector(sets.unsorted(residuals)),
        deviance=lambda: -2 * logliks[1],
        null_deviance=lambda: -2 * logliks[0],
        n=lambda: sample.sizes,
        events=lambda: sample.total(sample.extras["event"].data),
        loglik=lambda: logliks[1],
        aic=lambda: 2 * (terms - 1 - logliks[1]),
    )
    slopes, cov_factor = (
        np.ascontiguousarray(coef[:, 1:]),
        np.ascontiguousarray(cov_factor[:, 1:, 1:]),
    )
    return Estimates(
        sample.terms[1:], slopes, cov_factor, None, fields, None, "log", context.confidence
    )


@in_place_kernel
def _fit(
    places: Ints,
    vectors: tuple[Floats, Floats],
    closes: Marks,
    sizes: Ints,
    efron: bool,
    work: Floats,
    at_risk: Floats,
    small: Floats,
    outputs: tuple[Floats, Floats, Floats, Floats],
    status: Ints,
) -> None:
    keep_loops_plain()
    coef, cov_factor, logliks, residuals = outputs
    terms, width, ones = len(places), closes.shape[1], len(places) + _ONES
    lower, information, factor, sums, outer = small[0], small[1], small[2], small[3], small[4]
    solution, step = sums[terms + 1], sums[terms + 2]
    for row in range(len(coef)):
        size, span, ends = sizes[row], span_of(sizes[row]), closes[row]
        status[row] = load_design(places, 0, row, size, work, ones, ones, lower, sums, step)
        if status[row] != FITTED:
            continue
        for place in range(2):
            vector = vectors[place]
            copy_in(vector, min(row, len(vector) - 1) * width, size, work, terms + _EVENT + place)
        for k in range(terms):
            solution[k] = step[k] = 0.0
        status[row], share, loglik = DIVERGED, 0.0, -np.inf
        guarded = False
        for iteration in range(MOST_STEPS + MOST_HALVINGS):
            combine(work, span, solution, terms, terms + _OFFSET, 1.0, terms + _PREDICTOR)
            trial = _risks(work, size, terms, ends, efron)
            _sum_risk_sets(work, size, terms, ends, at_risk)
            trial -= _hazards(work, size, terms, ends, at_risk)
            if guarded and not trial >= loglik - 1e-12 * abs(loglik):
                share /= 2
                for k in range(terms):
                    solution[k] -= share * step[k]
                continue
            loglik = logliks[min(iteration, 1), row] = trial
            _derivatives(work, span, terms, at_risk, outer, information)
            length, done = newton_step(information, factor, solution, step, size * _SETTLED**2.0)
            if iteration == 0 and not _is_informed(factor, terms, sums[0]):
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
            if done and _has_digits(factor, outer, terms):
                status[row], logliks[1, row] = FITTED, loglik
                write_fit(lower, factor, solution, coef[row], cov_factor[row])
                for i in range(size):
                    residuals[row, i] = work[terms + _RESIDUAL, i]
                break


@inlined
def _risks(work: Floats, size: int, terms: int, ends: Marks, efron: bool) -> float:
    """Fill in the risks, and give the sum of the events' log risks.

    Each is measured against the largest in its risk set, so that no sum overflows or vanishes.
    `_SHRINK` takes sums from one measure to the next, and is 0 where a stratum starts. `_GONE` is
    the share of the tied events that Efron's method takes out of an event's risk set.
    """
    predictors, events = work[terms + _PREDICTOR], work[terms + _EVENT]
    risks, shrink, gone = work[terms + _RISK], work[terms + _SHRINK], work[terms + _GONE]
    start, level, before, deaths, logs = 0, -np.inf, -np.inf, 0.0, 0.0
    for i in range(size):
        level = max(level, predictors[i])
        risks[i], shrink[i], gone[i] = predictors[i] - level, 1.0, deaths * events[i]
        deaths += events[i]
        if ends[i]:
            if level != before:
                shrink[start] = math.exp(before - level)
            if start < i:
                for j in range(start, i + 1):
                    risks[j] = predictors[j] - level
                    gone[j] *= efron / max(deaths, 1.0)
            level = before = -np.inf if ends[i] == CLOSES_STRATUM else level
            start, deaths = i + 1, 0.0
    for i in range(size):
        logs += events[i] * risks[i]
    for place in range(0, size, WIDTH):
        store(risks, place, exp_and_expm1(load(risks, place))[0])
    return logs


@inlined
def _sum_risk_sets(work: Floats, size: int, terms: int, ends: Marks, at_risk: Floats) -> None:
    """Each observation's sums over its risk set: of the risks, and of those times each term."""
    events, risks = work[terms + _EVENT], work[terms + _RISK]
    shrink, gone = work[terms + _SHRINK], work[terms + _GONE]
    for k in range(terms):
        values, sums = work[k if k else terms + _ONES], at_risk[k]
        start, total, dying = 0, 0.0, 0.0
        for i in range(size):
            part = risks[i] * values[i]
            sums[i] = total = total * shrink[i] + part
            dying += events[i] * part
            if ends[i]:
                if start < i:
                    for j in range(start, i + 1):
                        sums[j] = total - gone[j] * dying
                start, dying = i + 1, 0.0
        for i in range(size, span_of(size)):
            sums[i] = 0.0


@inlined
def _hazards(work: Floats, size: int, terms: int, ends: Marks, at_risk: Floats) -> float:
    """Fill in the expected numbers of events, and give the sum of the events' log total risks.

    The last row of `at_risk` becomes the squared jumps of the hazard.
    """
    events, risks = work[terms + _EVENT], work[terms + _RISK]
    expected, residuals = work[terms + _HAZARD], work[terms + _RESIDUAL]
    stop, hazard, relief, logs, product = size, 0.0, 0.0, 0.0, 1.0
    for back in range(size):
        i = np.uint64(size - 1 - back)
        jump = events[i] / at_risk[0, i]
        at_risk[terms, i] = jump * jump
        hazard, relief = hazard + jump, relief + jump * work[terms + _GONE, i]
        product *= events[i] * at_risk[0, i] + (1 - events[i])
        if not 1e-200 < product < 1e200:  # one logarithm serves many events
            logs, product = logs + math.log(product), 1.0
        if back == size - 1 or ends[np.uint64(size - 2 - back)]:
            expected[i] = risks[i] * (hazard - events[i] * relief)
            for j in range(size - back, stop):
                expected[j] = risks[j] * (hazard - events[j] * relief)
            stop, hazard, relief = size - 1 - back, hazard * work[terms + _SHRINK, i], 0.0
    for j in range(size, span_of(size)):
        expected[j] = at_risk[terms, j] = 0.0
    for place in range(0, size, WIDTH):
        store(residuals, place, load(events, place) - load(expected, place))
    return logs + math.log(product)


@inlined
def _derivatives(
    work: Floats, span: int, terms: int, at_risk: Floats, outer: Floats, information: Floats
) -> None:
    """The information and, in the row below it, the score. The intercept is held at 0."""
    products(work, span, terms + _RESIDUAL, terms + _ONES, terms, information, terms)
    for j in range(1, terms):
        products(work, span, j, terms + _HAZARD, j + 1, information, j)
        products(at_risk, span, j, terms, j + 1, outer, j)
        for k in range(j + 1):
            information[j, k] = information[j, k] - outer[j, k] if k else 0.0
    information[0, 0], information[terms, 0] = 1.0, 0.0


@inlined
def _is_informed(factor: Floats, terms: int, column: Floats) -> bool:
    """Whether every direction has more information than rounding leaves.

    The pivots cannot tell, since a small one magnifies the rounding in those after it.
    """
    variances = 0.0
    for j in range(terms):
        for k in range(terms):
            column[k] = j == k
        solve_lower(factor, terms, column)
        for k in range(terms):
            variances += column[k] * column[k]
    return variances < 1e12


@inlined
def _has_digits(factor: Floats, outer: Floats, terms: int) -> bool:
    """Whether the information outlasts its subtraction, as it may not beside a vast outlier."""
    enough = True
    for j in range(1, terms):
        enough &= factor[j, j] * factor[j, j] > _LEAST_SHARE * outer[j, j]
    return enough


@inlined
def _is_monotone(work: Floats, size: int, terms: int, ends: Marks) -> bool:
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
