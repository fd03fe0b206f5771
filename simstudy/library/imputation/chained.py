"""One imputation by chained equations (van Buuren 2018, algorithms 3.1, 3.3, 3.4 and 4.3).

Data are held with a row for each variable. So is a regression's design: the constant, then the
predictors less their means, and last the response.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints, Words
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models import dense
from simstudy.streams.bits import State
from simstudy.streams.variates import next_below, next_gamma, next_normal, next_uniform

PMM, NORM, LOGISTIC = range(3)
IMPUTED, NO_DONORS, TOO_FEW, DIVERGED = range(4)

_COLLINEAR = 1e-10  # a predictor is left out if the others leave less of its sum of squares
_CONVERGED = 1e-8  # the squared length of a step, in standard errors
_MOST_STEPS = 50
_MOST_CROWDING = 50  # pairs within buckets for each value, beyond which merging is faster


class Imputation(NamedTuple):
    """If `status` is not `IMPUTED`, it tells why the variable `culprit` could not be."""

    values: Floats
    status: int
    culprit: int


class _Gaps(NamedTuple):
    """For each variable, its observed places and then the missing ones, and how they divide."""

    places: Ints
    observed: Ints
    means: Floats
    varies: Ints


@kernel
def impute(
    data: Floats, size: int, methods: Ints, iterations: int, donors: int, words: Words
) -> Imputation:
    """Fill the gaps in the first `size` places of each variable."""
    state: State = words[0], words[1], words[2], words[3]
    values, gaps, incomplete = data.copy(), _find_gaps(data, size), 0
    for target in range(len(data)):
        places, observed = gaps.places[target], gaps.observed[target]
        if observed == 0:
            return Imputation(values, NO_DONORS, target)
        incomplete += observed < size
        for i in range(observed, size):
            donor, state = next_below(state, observed)
            values[target, places[i]] = data[target, places[donor]]
    for _ in range(iterations if incomplete > 1 else 1):  # a lone variable's draws form no chain
        for target in range(len(data)):
            if gaps.observed[target] < size and gaps.varies[target]:
                status, state = _redraw(values, gaps, target, methods[target], donors, state)
                if status != IMPUTED:
                    return Imputation(values, status, target)
    return Imputation(values, IMPUTED, 0)


@kernel
def _find_gaps(data: Floats, size: int) -> _Gaps:
    keep_loops_plain()
    places, counts = np.zeros((len(data), size), np.int64), np.zeros((2, len(data)), np.int64)
    gaps = _Gaps(places, counts[0], np.zeros(len(data)), counts[1])
    for k in range(len(data)):
        observed, total = 0, 0.0
        for i in range(size):
            if math.isnan(data[k, i]):
                places[k, size - 1 - (i - observed)] = i
            else:
                places[k, observed], observed, total = i, observed + 1, total + data[k, i]
                gaps.varies[k] |= data[k, i] != data[k, places[k, 0]]
        gaps.observed[k], gaps.means[k] = observed, total / max(observed, 1)
    return gaps


@kernel
def _redraw(
    values: Floats, gaps: _Gaps, target: int, method: int, donors: int, state: State
) -> tuple[int, State]:
    """Draw a variable's missing values again, given all the other variables."""
    keep_loops_plain()
    places, observed = gaps.places[target], gaps.observed[target]
    seen, unseen = places[:observed], places[observed:]
    design, own = _design(values, gaps, target, seen), values[target]
    terms, sigma = len(design) - 1, 1.0
    if method == LOGISTIC:
        lower, converged = _logistic_fit(design, gaps.means[target])
        if not converged:
            return DIVERGED, state
    else:
        lower, df = dense.cholesky(dense.gram(design), _COLLINEAR), observed
        for term in range(terms):
            df -= lower[term, term] > 0
        if df < 1:
            return TOO_FEW, state
        half_chi_square, state = next_gamma(state, df / 2)
        sigma = lower[terms, terms] / math.sqrt(2 * half_chi_square)
    noise = np.zeros(terms)
    for term in range(terms):
        noise[term], state = next_normal(state)
    drawn = _predicted(_design(values, gaps, target, unseen), lower, sigma, noise)
    if method == PMM:
        fitted = _predicted(design, lower, 0.0, noise)
        return IMPUTED, _match(own, seen, fitted, unseen, drawn, donors, state)
    for i in range(len(unseen)):
        if method == NORM:
            error, state = next_normal(state)
            own[unseen[i]] = gaps.means[target] + drawn[i] + sigma * error
        else:
            uniform, state = next_uniform(state)
            own[unseen[i]] = uniform < 1 / (1 + math.exp(-drawn[i]))
    return IMPUTED, state


@kernel
def _design(values: Floats, gaps: _Gaps, target: int, places: Ints) -> Floats:
    """Constant variables are left out, so that a level that never occurs changes nothing."""
    keep_loops_plain()
    rows, row = 1, 1
    for varies in gaps.varies:
        rows += varies
    design = dense.zeros(rows, len(places))
    for i in range(len(places)):
        design[0, i] = 1.0
    for k in range(len(values)):
        if gaps.varies[k]:
            into, mean = rows - 1 if k == target else row, gaps.means[k]
            for i in range(len(places)):
                design[into, i] = values[k, np.uint64(places[i])] - mean
            row += k != target
    return design


@kernel
def _predicted(design: Floats, lower: Floats, sigma: float, noise: Floats) -> Floats:
    """X b, where L'b = c + sigma * noise. `lower` holds L, with X'X = L L', above c = L^-1 X'y."""
    keep_loops_plain()
    terms = len(noise)
    coef, predicted = np.zeros(terms), np.zeros(design.shape[1])
    for j in range(terms - 1, -1, -1):
        if lower[j, j] > 0:
            rest = lower[terms, j] + sigma * noise[j]
            for k in range(j + 1, terms):
                rest -= lower[k, j] * coef[k]
            coef[j] = rest / lower[j, j]
            dense.add_multiple(predicted, coef[j], design[j])
    return predicted


@kernel
def _logistic_fit(design: Floats, share: float) -> tuple[Floats, bool]:
    """Reweighted least squares. It gives the last step's `lower`, and whether it converged."""
    keep_loops_plain()
    data, weights = _augmented(design, share)
    terms, size = len(data) - 1, len(weights)
    scaled, work = dense.zeros(terms + 1, size), dense.zeros(3, size)
    predictor, roots, information = work[0], work[1], work[2]
    for _ in range(_MOST_STEPS):
        for i in range(size):
            p = min(max(1 / (1 + math.exp(-predictor[i])), 1e-15), 1 - 1e-15)
            information[i] = weights[i] * p * (1 - p)
            roots[i] = math.sqrt(information[i])
            scaled[terms, i] = roots[i] * (predictor[i] + (data[terms, i] - p) / (p * (1 - p)))
        for term in range(terms):
            for i in range(size):
                scaled[term, i] = roots[i] * data[term, i]
        lower = dense.cholesky(dense.gram(scaled), _COLLINEAR)
        following, step = _predicted(data, lower, 0.0, np.zeros(terms)), 0.0
        for i in range(size):
            step += information[i] * (following[i] - predictor[i]) ** 2
        predictor = following
        if step < _CONVERGED:
            break
    return lower, step < _CONVERGED


@kernel
def _augmented(design: Floats, share: float) -> tuple[Floats, Floats]:
    """The design with a response of 0 and 1, and with White, Daniel and Royston's (2010) points.

    They rule out separation: both responses, one SD to either side of each predictor's mean.
    Together they weigh as much as there are terms.
    """
    keep_loops_plain()
    terms, size = len(design) - 1, design.shape[1]
    width = size + 4 * (terms - 1)
    data, weights = dense.zeros(terms + 1, width), np.zeros(width)
    for term in range(terms):
        mean = dense.dot(design[term], design[0]) / size
        squares = max(dense.dot(design[term], design[term]) - size * mean**2, 0.0)
        for i in range(width):
            data[term, i] = design[term, i] if i < size else mean
        for point in range(4 if term else 0):
            side = 1 if point < 2 else -1
            data[term, size + 4 * (term - 1) + point] += side * math.sqrt(squares / (size - 1))
    for i in range(width):
        data[terms, i] = design[terms, i] + share > 0.5 if i < size else (i - size) % 2 == 1
        weights[i] = 1.0 if i < size else terms / (width - size)
    return data, weights


@kernel
def _match(
    values: Floats,
    seen: Ints,
    fitted: Floats,
    unseen: Ints,
    drawn: Floats,
    donors: int,
    state: State,
) -> State:
    """Give each missing place the value of one of the `donors` whose predictions are nearest.

    Donors with one prediction, as under categorical predictors, are all equally near. They are
    resampled first, or the imputations would differ too little (Rubin and Schenker 1986).
    """
    keep_loops_plain()
    size, work = len(seen), np.zeros((5, len(seen)), np.int64)
    order, pool, first_equal, equals = work[0], work[1], work[2], work[3]
    _sort(fitted, order)
    start = 0
    while start < size:
        stop = start + 1
        while stop < size and fitted[stop] == fitted[start]:
            stop += 1
        for i in range(start, stop):
            pick = 0
            if stop > start + 1:
                pick, state = next_below(state, stop - start)
            pool[i], first_equal[i], equals[i] = seen[order[start + pick]], start, stop - start
        start = stop
    for i in range(len(unseen)):
        rank, state = next_below(state, min(donors, size))
        near = _nearest(fitted, drawn[i], rank)
        if equals[near] > 1:
            pick, state = next_below(state, equals[near])
            near = first_equal[near] + pick
        values[unseen[i]] = values[pool[near]]
    return state


@in_place_kernel
def _nearest(ordered: Floats, value: float, rank: int) -> int:
    """The place of the nearest to a value for rank 0, of the next nearest for 1, and so on."""
    low, span = 0, len(ordered) - rank
    while span > 1:  # find the first of the `rank + 1` nearest, which stand together
        half = span // 2
        middle = low + half - 1
        low += half * (value - ordered[middle] > ordered[middle + rank + 1] - value)
        span -= half
    return low if value - ordered[low] >= ordered[low + rank] - value else low + rank


@kernel
def _sort(values: Floats, order: Ints) -> None:
    """Sort in place, and give each value's earlier place. Equal values keep their order.

    Predictions are mostly spread evenly enough for buckets to order them nearly, in linear time.
    """
    keep_loops_plain()
    size, unsorted, low, high = len(values), values.copy(), math.inf, -math.inf
    for value in values:
        low, high = min(low, value), max(high, value)
    work, scale, pairs = np.zeros((2, 2 * size + 1), np.int64), (2 * size - 1) / (high - low), 0
    buckets, starts = work[0], work[1]
    for i in range(size):
        position = (values[i] - low) * scale
        buckets[i] = int(position) if 0 < position < 2 * size else 0
        pairs += starts[buckets[i] + 1]
        starts[buckets[i] + 1] += 1
    if pairs > _MOST_CROWDING * size:
        merged = np.argsort(values, kind="mergesort")
        for i in range(size):
            order[i] = merged[i]
    else:
        for bucket in range(2 * size):
            starts[bucket + 1] += starts[bucket]
        for i in range(size):
            order[starts[buckets[i]]] = i
            starts[buckets[i]] += 1
    for i in range(size):  # an insertion sort
        place, own = i, order[i]
        while place and values[place - 1] > unsorted[own]:
            values[place], order[place], place = values[place - 1], order[place - 1], place - 1
        values[place], order[place] = unsorted[own], own
