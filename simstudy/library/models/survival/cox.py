"""Cox's proportional hazards model, by Newton's method on the partial likelihood."""

from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, inlined
from simstudy.jit.simd.lanes import work_array
from simstudy.library.models.algebra import (
    Workspace,
    combine,
    copy_in,
    forward_substitute,
    newton_step,
    orthonormalize_design,
    products,
    span_of,
    workspace,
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

_CONSTANT_IN_RISK_SETS = "rank deficiency: the terms do not vary within the risk sets"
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
    event, offset = sets.sorted(steps.extra("event", 1.0)), sets.sorted(steps.extra("offset", 0.0))
    weights = sets.sorted(steps.extra("weights", 1.0))
    found = _maximize(
        _Data(design.places, (event, offset, weights), sets.closes, steps.sizes, efron)
    )
    context.fail(found.status == _UNINFORMED, _CONSTANT_IN_RISK_SETS)
    report_failures(found.status, used, context, MONOTONE)
    coef, cov_factor = found.coef, np.ascontiguousarray(found.cov_factor[:, 1:, 1:])
    coef[:, 0] = 0
    if robust:
        vectors = event, design.combined(coef, offset), weights
        cov_factor = lin_wei_factor(steps, sets, design, vectors, efron, cov_factor, context)

    def martingale() -> Batch:
        own = sets.unsorted(found.residuals) / np.abs(steps.extra("weights", 1.0))
        return used.vector(own[:, ::2] + own[:, 1::2] if "entry" in used.extras else own)

    fields = lazy_fields(
        fitted=lambda: used.vector(np.exp(used.predictor(coef))),
        residuals=martingale,
        deviance=lambda: -2 * found.loglik,
        null_deviance=lambda: -2 * found.null_loglik,
        n=lambda: used.sizes,
        events=lambda: used.total(used.extras["event"].data),
        loglik=lambda: found.loglik,
        aic=lambda: 2 * (terms - 1 - found.loglik),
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


class _Data(NamedTuple):
    """Each row's observations, in the order of `RiskSets`."""

    places: Ints
    vectors: tuple[Floats, Floats, Floats]  # the events, the offset and the weights
    closes: Marks
    sizes: Ints
    efron: bool


class _Maximum(NamedTuple):
    coef: Floats
    cov_factor: Floats
    null_loglik: Floats
    loglik: Floats
    residuals: Floats  # martingale, times the weights
    status: Ints


def _maximize(data: _Data) -> _Maximum:
    (rows, width), terms = data.closes.shape, len(data.places)
    coef, cov_factor = np.full((rows, terms), np.nan), np.full((rows, terms, terms), np.nan)
    null_loglik, loglik = np.full((2, rows), np.nan)
    residuals, status = np.full((rows, width), np.nan), np.full(rows, FITTED)
    found = _Maximum(coef, cov_factor, null_loglik, loglik, residuals, status)
    room = workspace(terms, WORK_ROWS, width)
    room.work[terms + ONES] = 1
    _fit(data, room, work_array(terms + 1, width), np.zeros((terms, terms)), found)
    return found


@in_place_kernel
def _fit(data: _Data, room: Workspace, at_risk: Floats, outer: Floats, found: _Maximum) -> None:
    """Fill `found`. `at_risk` is room for the risk sets' sums, and `outer` for their products."""
    keep_loops_plain()
    terms, width, ones = len(data.places), data.closes.shape[1], len(data.places) + ONES
    work, status = room.work, found.status
    for row in range(len(status)):
        size = data.sizes[row]
        status[row] = orthonormalize_design(data.places, 0, row, size, room, ones, ones)
        if status[row] != FITTED:
            continue
        for place in range(3):
            vector = data.vectors[place]
            copy_in(vector, min(row, len(vector) - 1) * width, size, work, terms + EVENT + place)
        status[row] = _iterate(data, row, room, at_risk, outer, found)
        if status[row] == FITTED:
            write_fit(
                room.lower, room.factor, room.solution, found.coef[row], found.cov_factor[row]
            )
            for i in range(size):
                found.residuals[row, i] = work[terms + RESIDUAL, i]


@inlined
def _iterate(
    data: _Data, row: int, room: Workspace, at_risk: Floats, outer: Floats, found: _Maximum
) -> int:
    """Newton's method from 0, halving a long step that lowers the likelihood. Give the status."""
    work, factor, solution, step = room.work, room.factor, room.solution, room.step
    terms, size, ends = len(solution), data.sizes[row], data.closes[row]
    span, heaviest = span_of(size), share_weights(work, size, terms, ends)
    for k in range(terms):
        solution[k] = step[k] = 0.0
    share, loglik, guarded = 0.0, -np.inf, False
    for iteration in range(MOST_STEPS + MOST_HALVINGS):
        combine(work, span, solution, terms, terms + OFFSET, 1.0, terms + PREDICTOR)
        trial = fill_risks(work, size, terms, ends, data.efron)
        sum_risk_sets(work, size, terms, ends, at_risk)
        trial -= fill_hazards(work, size, terms, ends, at_risk)
        if guarded and not trial >= loglik - 1e-12 * abs(loglik):
            share /= 2
            for k in range(terms):
                solution[k] -= share * step[k]
            continue
        loglik = found.loglik[row] = trial
        _derivatives(work, span, terms, at_risk, outer, room.information)
        length, done = newton_step(room.information, factor, solution, step, size * _SETTLED**2.0)
        if iteration == 0:
            found.null_loglik[row] = loglik
            if not _is_informed(factor, terms, room.sums[0], heaviest):
                return _UNINFORMED
        share, guarded = 1.0, not 2 * length < SAFE_MOVE
        if guarded:
            combine(work, span, step, terms, terms + ONES, 0.0, terms + MOVE)
            if _is_monotone(work, size, terms, ends):
                return SEPARATED
        for k in range(terms):
            solution[k] += step[k]
        if done and _has_digits(factor, outer, terms):
            return DIVERGED if _has_cancelled(work, size, terms, at_risk) else FITTED
    return DIVERGED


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
