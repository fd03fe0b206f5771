"""Cox's proportional hazards model, by Newton's method on the partial likelihood."""

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import work_array
from simstudy.library.models.algebra import (
    combine,
    copy_in,
    forward_substitute,
    load_design,
    newton_step,
    products,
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
from simstudy.library.models.survival.cox_sandwich import lin_wei_factor
from simstudy.library.models.survival.partial_likelihood import (
    EVENT,
    HAZARD,
    MOVE,
    OFFSET,
    ONES,
    PREDICTOR,
    RESIDUAL,
    RISK,
    SHRINK,
    WORK_ROWS,
    fill_hazards,
    fill_risks,
    share_weights,
    sum_risk_sets,
)
from simstudy.library.models.survival.risk_sets import (
    CLOSES_STRATUM,
    SAME_TIME,
    Marks,
    RiskSets,
    check_events,
)

MONOTONE = "monotone likelihood: the terms order the events perfectly, so an estimate is infinite"

_SETTLED = 1e-8
_LEAST_SHARE = 1e-12  # of the sum that a pivot was taken from, or rounding has spoiled it
_UNINFORMED = 3  # a status: some term is constant within every risk set


def proportional_hazards(
    sample: Observations, context: Context, efron: bool, robust: bool
) -> Estimates:
    """Fit to times with the extra `event`, and maybe the other vectors that `cox` takes.

    The design's first column is the intercept. It only centres the others, and has no estimate.
    """
    terms = len(sample.design)
    if terms < 2:
        raise InputError("the formula needs a term besides the intercept")
    used = sample.without_zero_weights()
    check_events(used.extras["event"], context)
    steps = with_entries(used, context) if "entry" in used.extras else used
    sets = RiskSets.of(steps.response, steps.extras.get("strata"))
    design = Columns(tuple(map(sets.sorted, steps.design.arrays)))
    defaults = {"event": 1.0, "offset": 0.0, "weights": 1.0}
    event, offset, weights = (sets.sorted(steps.extra(*default)) for default in defaults.items())
    (coef, cov_factor, logliks, residuals), status = _maximize(
        design, (event, offset, weights), sets.closes, steps.sizes, efron
    )
    context.fail(
        status == _UNINFORMED, "rank deficiency: the terms do not vary within the risk sets"
    )
    report_failures(status, used, context, MONOTONE)
    coef[:, 0] = 0
    cov_factor = np.ascontiguousarray(cov_factor[:, 1:, 1:])
    if robust:
        vectors = event, design.combined(coef, offset), weights
        cov_factor = lin_wei_factor(steps, sets, design, vectors, efron, cov_factor, context)

    def martingale() -> Batch:
        own = sets.unsorted(residuals) / np.abs(steps.extra("weights", 1.0))
        return used.vector(own[:, ::2] + own[:, 1::2] if "entry" in used.extras else own)

    fields = lazy_fields(
        fitted=lambda: used.vector(np.exp(used.predictor(coef))),
        residuals=martingale,
        deviance=lambda: -2 * logliks[1],
        null_deviance=lambda: -2 * logliks[0],
        n=lambda: used.sizes,
        events=lambda: used.total(used.extras["event"].data),
        loglik=lambda: logliks[1],
        aic=lambda: 2 * (terms - 1 - logliks[1]),
    )
    if robust and "weights" in used.extras:  # a pseudo-likelihood, which cannot compare models
        del fields["aic"]
    slopes = np.ascontiguousarray(coef[:, 1:])
    return Estimates(
        sample.terms[1:], slopes, cov_factor, None, fields, None, "log", context.confidence
    )


def with_entries(sample: Observations, context: Context) -> Observations:
    """Follow each observation by a censored copy at its entry, with the opposite weight.

    Risk sets grow as time falls, so the copy takes it out of those at and before its entry.
    """
    time, entry = sample.response, sample.extras["entry"].data
    is_empty = time.data - entry <= SAME_TIME * np.abs(time.data)
    context.reject(time.any_in_row(is_empty), "each time must be later than its entry")
    lengths = None if time.lengths is None else 2 * time.lengths

    def paired(own: Floats, copy: Floats) -> Floats:
        pairs = np.stack(np.broadcast_arrays(own, copy), axis=2)
        return pairs.reshape(len(pairs), -1)

    weights = sample.vector(sample.extra("weights", 1.0)).data
    extras = {
        name: v.like(paired(v.data, v.data), None if v.lengths is None else 2 * v.lengths)
        for name, v in sample.extras.items()
        if name in ("strata", "offset", "cluster")
    }
    extras.setdefault("cluster", Batch([np.arange(2 * time.shape[0]) // 2]))
    extras["event"] = Batch(paired(sample.extras["event"].data, np.zeros((1, 1))), lengths)
    extras["weights"] = Batch(paired(weights, -weights), lengths)
    design = Columns(tuple(paired(column, column) for column in sample.design.arrays))
    return Observations(sample.terms, design, Batch(paired(time.data, entry), lengths), extras)


def _maximize(
    design: Columns, vectors: tuple[Floats, Floats, Floats], closes: Marks, sizes: Ints, efron: bool
) -> tuple[tuple[Floats, Floats, Floats, Floats], Ints]:
    """The coefficients, their covariance factor, null and fitted log-likelihoods, and residuals."""
    (rows, width), terms = closes.shape, len(design)
    coef, cov_factor = np.full((rows, terms), np.nan), np.full((rows, terms, terms), np.nan)
    outputs = coef, cov_factor, np.full((2, rows), np.nan), np.full((rows, width), np.nan)
    work, small = work_array(terms + WORK_ROWS, width), np.zeros((5, terms + 4, terms))
    at_risk, status = work_array(terms + 1, width), np.full(rows, FITTED)
    work[terms + ONES] = 1
    _fit(design.places, vectors, closes, sizes, efron, work, at_risk, small, outputs, status)
    return outputs, status


@in_place_kernel
def _fit(
    places: Ints,
    vectors: tuple[Floats, Floats, Floats],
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
    terms, width, ones = len(places), closes.shape[1], len(places) + ONES
    lower, information, factor, sums, outer = small[0], small[1], small[2], small[3], small[4]
    solution, step = sums[terms + 1], sums[terms + 2]
    for row in range(len(coef)):
        size, span, ends = sizes[row], span_of(sizes[row]), closes[row]
        status[row] = load_design(places, 0, row, size, work, ones, ones, lower, sums, step)
        if status[row] != FITTED:
            continue
        for place in range(3):
            vector = vectors[place]
            copy_in(vector, min(row, len(vector) - 1) * width, size, work, terms + EVENT + place)
        heaviest = share_weights(work, size, terms, ends)
        for k in range(terms):
            solution[k] = step[k] = 0.0
        status[row], share, loglik = DIVERGED, 0.0, -np.inf
        guarded = False
        for iteration in range(MOST_STEPS + MOST_HALVINGS):
            combine(work, span, solution, terms, terms + OFFSET, 1.0, terms + PREDICTOR)
            trial = fill_risks(work, size, terms, ends, efron)
            sum_risk_sets(work, size, terms, ends, at_risk)
            trial -= fill_hazards(work, size, terms, ends, at_risk)
            if guarded and not trial >= loglik - 1e-12 * abs(loglik):
                share /= 2
                for k in range(terms):
                    solution[k] -= share * step[k]
                continue
            loglik = logliks[min(iteration, 1), row] = trial
            _derivatives(work, span, terms, at_risk, outer, information)
            length, done = newton_step(information, factor, solution, step, size * _SETTLED**2.0)
            if iteration == 0 and not _is_informed(factor, terms, sums[0], heaviest):
                status[row] = _UNINFORMED
                break
            share, guarded = 1.0, not 2 * length < SAFE_MOVE
            if guarded:
                combine(work, span, step, terms, terms + ONES, 0.0, terms + MOVE)
                if _is_monotone(work, size, terms, ends):
                    status[row] = SEPARATED
                    break
            for k in range(terms):
                solution[k] += step[k]
            if done and _has_digits(factor, outer, terms):
                if _has_cancelled(work, size, terms, at_risk):
                    break
                status[row], logliks[1, row] = FITTED, loglik
                write_fit(lower, factor, solution, coef[row], cov_factor[row])
                for i in range(size):
                    residuals[row, i] = work[terms + RESIDUAL, i]
                break


@inlined
def _derivatives(
    work: Floats, span: int, terms: int, at_risk: Floats, outer: Floats, information: Floats
) -> None:
    """The information and, in the row below it, the score. The intercept is held at 0."""
    products(work, span, terms + RESIDUAL, terms + ONES, terms, information, terms)
    for j in range(1, terms):
        products(work, span, j, terms + HAZARD, j + 1, information, j)
        products(at_risk, span, j, terms, j + 1, outer, j)
        for k in range(j + 1):
            information[j, k] = information[j, k] - outer[j, k] if k else 0.0
    information[0, 0], information[terms, 0] = 1.0, 0.0


@inlined
def _is_informed(factor: Floats, terms: int, column: Floats, heaviest: float) -> bool:
    """Whether every direction has more information than rounding leaves.

    The pivots cannot tell, since a small one magnifies the rounding in those after it.
    """
    variances = 0.0
    for j in range(terms):
        for k in range(terms):
            column[k] = j == k
        forward_substitute(factor, terms, column)
        for k in range(terms):
            variances += column[k] * column[k]
    return variances * heaviest < 1e12


@inlined
def _has_digits(factor: Floats, outer: Floats, terms: int) -> bool:
    """Whether the information outlasts its subtraction, as it may not beside a vast outlier."""
    enough = True
    for j in range(1, terms):
        enough &= factor[j, j] * factor[j, j] > _LEAST_SHARE * outer[j, j]
    return enough


@inlined
def _has_cancelled(work: Floats, size: int, terms: int, at_risk: Floats) -> bool:
    """Whether a risk set is lost in rounding, once later entrants of vast risk are taken out."""
    removed, cancelled = 0.0, False
    for i in range(size):
        removed = removed * work[terms + SHRINK, i] + max(-work[terms + RISK, i], 0.0)
        cancelled |= (work[terms + EVENT, i] != 0) & (at_risk[0, i] < 1e-9 * removed)
    return cancelled


@inlined
def _is_monotone(work: Floats, size: int, terms: int, ends: Marks) -> bool:
    """Whether a step raises every event's risk as much as any in its risk set."""
    largest = overlap = 0.0
    highest, lowest_event = -np.inf, np.inf
    for i in range(size):
        move = work[terms + MOVE, i]
        largest, highest = max(largest, abs(move)), max(highest, move)
        lowest_event = min(lowest_event, move) if work[terms + EVENT, i] else lowest_event
        if ends[i]:
            overlap, lowest_event = max(overlap, highest - lowest_event), np.inf
            highest = -np.inf if ends[i] == CLOSES_STRATUM else highest
    return overlap < LEAST_OVERLAP * largest
