"""The sums over risk sets that make up Cox's partial likelihood, in one replicate.

The observations are in the order of `RiskSets`, and the design's columns are the first rows of
`work`. Weights may be negative: see `with_entries`.
"""

import math

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.jit.kernel import inlined
from simstudy.jit.simd.exponentials import exp_and_expm1
from simstudy.jit.simd.lanes import WIDTH, load, store
from simstudy.library.models.algebra import span_of
from simstudy.library.models.survival.risk_sets import CLOSES_STRATUM, Marks

# The rows of `work` after the design's columns
ONES, EVENT, OFFSET, WEIGHT, TIED_WEIGHT, PREDICTOR, MOVE, RISK, SHRINK, GONE = range(10)
HAZARD, RESIDUAL, WORK_ROWS = range(10, 13)


@inlined
def share_weights(work: Floats, size: int, terms: int, ends: Marks) -> float:
    """Give each event the mean weight of those tied with it, and return the largest weight."""
    events, weights, shares = work[terms + EVENT], work[terms + WEIGHT], work[terms + TIED_WEIGHT]
    start, deaths, total, heaviest = 0, 0.0, 0.0, 0.0
    for i in range(size):
        shares[i], heaviest = events[i] * weights[i], max(heaviest, weights[i])
        deaths, total = deaths + events[i], total + shares[i]
        if ends[i]:
            if deaths > 1:
                for j in range(start, i + 1):
                    shares[j] = events[j] * total / deaths
            start, deaths, total = i + 1, 0.0, 0.0
    return heaviest


@inlined
def fill_risks(work: Floats, size: int, terms: int, ends: Marks, efron: bool) -> float:
    """Fill in the weighted risks, and give the sum of the events' log risks.

    Each is measured against the largest in its risk set, so that no sum overflows or vanishes.
    `SHRINK` takes sums from one measure to the next, and is 0 where a stratum starts. `GONE` is
    the share of the tied events that Efron's method takes out of an event's risk set.
    """
    predictors, events = work[terms + PREDICTOR], work[terms + EVENT]
    risks, shrink, gone = work[terms + RISK], work[terms + SHRINK], work[terms + GONE]
    weights = work[terms + WEIGHT]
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
        logs += events[i] * weights[i] * risks[i]
    for place in range(0, size, WIDTH):
        store(risks, place, exp_and_expm1(load(risks, place))[0] * load(weights, place))
    return logs


@inlined
def sum_risk_sets(work: Floats, size: int, terms: int, ends: Marks, at_risk: Floats) -> None:
    """Each observation's sums over its risk set: of the risks, and of those times each term."""
    events, risks = work[terms + EVENT], work[terms + RISK]
    shrink, gone = work[terms + SHRINK], work[terms + GONE]
    for k in range(terms):
        values, sums = work[k if k else terms + ONES], at_risk[k]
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
def fill_hazards(work: Floats, size: int, terms: int, ends: Marks, at_risk: Floats) -> float:
    """Fill in the expected numbers of events, and give the sum of the events' log total risks.

    The last row of `at_risk` becomes the squared jumps of the hazard, over their weights.
    """
    events, risks = work[terms + EVENT], work[terms + RISK]
    expected, residuals = work[terms + HAZARD], work[terms + RESIDUAL]
    weights, shares = work[terms + WEIGHT], work[terms + TIED_WEIGHT]
    stop, hazard, relief, logs, product = size, 0.0, 0.0, 0.0, 1.0
    for back in range(size):
        i = np.uint64(size - 1 - back)
        total = at_risk[0, i] if events[i] else 1.0  # before all entries, it is 0
        inverse = 1 / total
        jump = shares[i] * inverse
        at_risk[terms, i] = jump * inverse
        hazard, relief = hazard + jump, relief + jump * work[terms + GONE, i]
        if shares[i] == events[i]:
            product *= total
        else:
            logs += shares[i] * math.log(total)
        if not 1e-200 < product < 1e200:  # one logarithm serves many events
            logs, product = logs + math.log(product), 1.0
        if back == size - 1 or ends[np.uint64(size - 2 - back)]:
            expected[i] = risks[i] * (hazard - events[i] * relief)
            for j in range(size - back, stop):
                expected[j] = risks[j] * (hazard - events[j] * relief)
            stop, hazard, relief = size - 1 - back, hazard * work[terms + SHRINK, i], 0.0
    for j in range(size, span_of(size)):
        expected[j] = at_risk[terms, j] = 0.0
    for place in range(0, size, WIDTH):
        store(residuals, place, load(events, place) * load(weights, place) - load(expected, place))
    return logs + math.log(product)
