"""The robust covariance of Cox's model, by Lin and Wei (1989) and Binder (1992)."""

from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.context import Context
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.algebra import span_of
from simstudy.library.models.columns import Columns
from simstudy.library.models.dense import gram, product, transposed, zeros
from simstudy.library.models.observations import Observations
from simstudy.library.models.projection import sandwich_factor
from simstudy.library.models.survival.partial_likelihood import (
    EVENT,
    GONE,
    ONES,
    PREDICTOR,
    RESIDUAL,
    RISK,
    SHRINK,
    TIED_WEIGHT,
    WEIGHT,
    WORK_ROWS,
    fill_hazards,
    fill_risks,
    share_weights,
    sum_risk_sets,
)
from simstudy.library.models.survival.risk_sets import Marks, RiskSets
from simstudy.primitives.groups import groups_of


def lin_wei_factor(
    sample: Observations,
    sets: RiskSets,
    design: Columns,
    vectors: tuple[Floats, Floats, Floats],
    efron: bool,
    bread: Floats,
    context: Context,
) -> Floats:
    """A factor of the robust covariance.

    `design`, and the events, predictors and weights in `vectors`, are in the order of `sets`.
    """
    if "cluster" in sample.extras:
        codes = groups_of(sample.extras["cluster"]).codes
        codes = np.broadcast_to(codes, sets.places.shape).take(sets.places)
    else:
        codes = np.arange(design.width)[np.newaxis]
    own = (PerRow(vector, sample.response.lengths) for vector in (*vectors, sets.closes, codes))
    found = over_rows(_meat, PerRow(design.stacked), *own, efron, PerRow(bread))
    context.fail(found["clusters"].data < 2, "there are fewer than two clusters")
    factor = sandwich_factor(bread, found["meat"].data, found["weight"].data)
    context.fail(np.asarray(~factor.any(axis=(1, 2))), "the robust variance is 0")
    return factor


class _Meat(NamedTuple):
    meat: Floats  # in coordinates in which the information is 1
    clusters: int
    weight: float  # the largest


@kernel
def _meat(
    x: Floats,
    events: Floats,
    predictors: Floats,
    weights: Floats,
    ends: Marks,
    clusters: Ints,
    efron: bool,
    bread: Floats,
) -> _Meat:
    keep_loops_plain()
    terms, size, slots = len(x), len(ends), 0
    work, at_risk = zeros(terms + WORK_ROWS, span_of(size)), zeros(terms + 1, span_of(size))
    for i in range(size):
        for k in range(terms):
            work[k, i] = x[k, i] - x[k, 0]
        work[terms + ONES, i], work[terms + EVENT, i] = 1.0, events[i]
        work[terms + PREDICTOR, i], work[terms + WEIGHT, i] = predictors[i], weights[i]
        slots = max(slots, clusters[i] + 1)
    heaviest = share_weights(work, size, terms, ends)
    fill_risks(work, size, terms, ends, efron)
    sum_risk_sets(work, size, terms, ends, at_risk)
    fill_hazards(work, size, terms, ends, at_risk)
    scores, seen, count = zeros(terms - 1, slots), zeros(1, slots), 0
    for k in range(1, terms):
        _add_scores(work, size, k, at_risk, ends, clusters, scores[k - 1])
    for i in range(size):
        count, seen[0, clusters[i]] = count + (seen[0, clusters[i]] == 0), 1.0
    return _Meat(gram(product(transposed(bread), scores)), count, heaviest)


@kernel
def _add_scores(
    work: Floats, size: int, k: int, at_risk: Floats, ends: Marks, clusters: Ints, scores: Floats
) -> None:
    """Add up term k's score residuals: the integrals of x less its mean over the martingales.

    `drift` integrates that mean over the hazard. `relief` is the part that Efron's method spares
    the tied events.
    """
    keep_loops_plain()
    terms = len(at_risk) - 1
    stop, drift, relief, means, deaths = size, 0.0, 0.0, 0.0, 0.0
    for i in range(size - 1, -1, -1):
        if work[terms + EVENT, i]:
            mean = at_risk[k, i] / at_risk[0, i]
            jump = mean * work[terms + TIED_WEIGHT, i] / at_risk[0, i]
            drift, relief = drift + jump, relief + jump * work[terms + GONE, i]
            means, deaths = means + mean, deaths + 1
        if i == 0 or ends[i - 1]:
            for j in range(i, stop):
                died = work[terms + EVENT, j]
                observed = died * work[terms + WEIGHT, j] * means / max(deaths, 1.0)
                expected = work[terms + RISK, j] * (drift - died * relief)
                scores[clusters[j]] += work[k, j] * work[terms + RESIDUAL, j] - observed + expected
            stop, drift, relief, means, deaths = i, drift * work[terms + SHRINK, i], 0.0, 0.0, 0.0
