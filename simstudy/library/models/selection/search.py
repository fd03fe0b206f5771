"""One replicate's stepwise search: add or drop the term that helps most, until none does."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.jit.simd.lanes import WIDTH
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import add_multiple, cholesky, dot, vector, weighted_gram, zeros
from simstudy.library.models.families import GAUSSIAN, IDENTITY
from simstudy.library.models.likelihood.deviance import Responses, glm_responses
from simstudy.library.models.likelihood.objective import MOST_STEPS, GlmProblem, minimize
from simstudy.library.tails.chi_square_and_f import fill_chi_square_tails, fill_f_tails

#: In place of a p-value
AIC, BIC = -1.0, -2.0


class Rules(NamedTuple):
    owners: Ints  # each column's term
    needs: Bools  # whether a term may be in the model only beside another
    forced: Bools
    backward: bool
    forward: bool
    level: float


class SelectedTerms(NamedTuple):
    kept: Bools  # for each term
    settled: bool


class _Models(NamedTuple):
    x: Floats  # centred and scaled, but for the intercept
    data: Responses
    moments: Floats  # of x and then y, to stand in for the data of a linear model


class _Candidate(NamedTuple):
    loss: float  # -2 times the log-likelihood, less a constant
    coef: Floats
    columns: int


@kernel
def search(
    places: Ints,
    row: int,
    y: Floats,
    weights: Floats,
    offset: Floats,
    family: int,
    link: int,
    whole_coef: Floats,
    rules: Rules,
) -> SelectedTerms:
    keep_loops_plain()
    data, terms = glm_responses(y, weights, offset, family, link), len(rules.forced)
    models, start = _models(copy_columns(places, row, len(y)), data, whole_coef)
    kept = rules.forced.copy()
    for term in range(terms):
        kept[term] |= rules.backward
    now = _fitted(models, rules.owners, kept, start)
    for _ in range(terms * terms + 1):
        best, best_term, best_gain = now, -1, (0.0, -math.inf)
        for term in range(terms):
            if not _may_change(rules, kept, term):
                continue
            kept[term] = not kept[term]
            other = _fitted(models, rules.owners, kept, now.coef)
            kept[term] = not kept[term]
            if math.isnan(other.loss + now.loss):
                return SelectedTerms(kept, False)
            gain = _gain(now, other, rules.level, len(y), family == GAUSSIAN)
            if gain[0] > 0 and gain > best_gain:
                best, best_term, best_gain = other, term, gain
        if best_term < 0:
            return SelectedTerms(kept, True)
        now, kept[best_term] = best, not kept[best_term]
    return SelectedTerms(kept, False)


@kernel
def _models(x: Floats, data: Responses, coef: Floats) -> tuple[_Models, Floats]:
    """The centred and scaled data, and `coef` on their scales.

    A term can then go without moving the intercept.
    """
    keep_loops_plain()
    terms, size = x.shape
    table, start = zeros(terms + 1, size), vector(terms)
    add_multiple(table[:terms], 1.0, x)
    add_multiple(table[terms], 1.0, data.y)
    add_multiple(table[terms], -1.0, data.offset)
    start[0] = coef[0]
    for k in range(1, terms + 1):
        centre = dot(table[k], table[0]) / size
        add_multiple(table[k], -centre, table[0])
        if k < terms:
            scale = math.sqrt(dot(table[k], table[k]) / size)
            for i in range(size):
                table[k, i] /= scale
            start[0], start[k] = start[0] + coef[k] * centre, coef[k] * scale
    linear = data.family == GAUSSIAN and data.link == IDENTITY
    moments = weighted_gram(table, data.weights) if linear else zeros(0, 0)
    return _Models(table[:terms], data, moments), start


@kernel
def _may_change(rules: Rules, kept: Bools, term: int) -> bool:
    keep_loops_plain()
    allowed = not rules.forced[term] and (rules.backward if kept[term] else rules.forward)
    for other in range(len(kept)):
        if kept[term]:
            allowed &= not (kept[other] and rules.needs[other, term])
        else:
            allowed &= kept[other] or not rules.needs[term, other]
    return bool(allowed)


@kernel
def _fitted(models: _Models, owners: Ints, kept: Bools, start: Floats) -> _Candidate:
    keep_loops_plain()
    (terms, size), count = models.x.shape, 0
    columns = np.zeros(terms + 1, np.int64)
    for k in range(terms):
        columns[count], count = k, count + kept[owners[k]]
    if len(models.moments):
        columns[count], moments = terms, zeros(count + 1, count + 1)
        for a in range(count + 1):
            for b in range(a + 1):
                moments[a, b] = models.moments[columns[a], columns[b]]
        left = cholesky(moments, 0.0)[count, count] ** 2
        rounding = max(1e-14 * moments[count, count], 1e-300)  # perfect fits are all alike
        return _Candidate(size * math.log(max(left, rounding)), start, count)
    x, point, coef = zeros(count, size), vector(count), vector(terms)
    for a in range(count):
        add_multiple(x[a], 1.0, models.x[columns[a]])
        point[a] = start[columns[a]]
    problem = GlmProblem(x, models.data, firth=np.False_, hold_last=np.False_)
    for _ in range(2):  # with the other slopes kept, some mean may be impossible
        point, state, converged = minimize(problem, point, MOST_STEPS)
        for a in range(count):
            coef[columns[a]], point[a] = point[a], start[0] * (a == 0)
        if converged:
            gaussian = models.data.family == GAUSSIAN
            return _Candidate(
                size * math.log(state.value) if gaussian else state.value, coef, count
            )
    return _Candidate(np.nan, coef, count)


@kernel
def _gain(
    now: _Candidate, other: _Candidate, level: float, size: int, gaussian: bool
) -> tuple[float, float]:
    """Positive if the step should be taken. The second number breaks ties."""
    added, fall = other.columns - now.columns, now.loss - other.loss
    if level < 0:
        return fall - added * (2.0 if level == AIC else math.log(size)), fall
    numbers, ratio = zeros(4, WIDTH), abs(fall)
    statistic, df, residual_df, tail = numbers[0], numbers[1], numbers[2], numbers[3]
    df[0], residual_df[0] = abs(added), size - max(now.columns, other.columns)
    if gaussian:
        statistic[0] = math.expm1(ratio / size) * residual_df[0] / df[0]
        fill_f_tails(statistic[:1], df, residual_df, tail)
    else:
        statistic[0] = ratio
        fill_chi_square_tails(statistic, df[:1], tail)
    p_value = tail[0] if tail[0] >= 0 else 0.0 if ratio > 3 * df[0] else 1.0  # if out of range
    if added < 0:
        return (2 + p_value if p_value > level else 0.0), fall  # dropping goes before adding
    return (1 - p_value if p_value <= level else 0.0), fall
