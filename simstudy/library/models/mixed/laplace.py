"""The deviance of a generalized linear mixed model, and its exact gradient.

With h(u) = loss + u'u / 2 and Omega = I + Lambda'Z'WZ Lambda at the modes, Laplace's
approximation is 2 h + log|Omega|. W is the expected information, as in lme4. For one scalar
effect, adaptive Gauss-Hermite quadrature corrects it in each cluster (Liu and Pierce 1994).
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.dense import (
    add_elementwise,
    add_multiple,
    dot,
    product,
    transposed,
    zeros,
)
from simstudy.library.models.families import LOG, LOGIT
from simstudy.library.models.mixed.modes import Conditional, add_effects, find_modes, precision
from simstudy.library.models.mixed.packed import (
    packed_inverse,
    packed_log_determinant,
    solve_packed,
)
from simstudy.library.models.mixed.parameters import factor_of
from simstudy.library.models.mixed.pattern import Pattern, sums_by_effect
from simstudy.library.models.mixed.responses import (
    CURVATURE,
    INFORMATION,
    INFORMATION_SLOPE,
    LOSS,
    SCORE,
    fill_working,
)


class Marginal(NamedTuple):
    """The responses with their effects integrated out. `ones` has a 1 for each observation."""

    conditional: Conditional
    x: Floats
    z: Floats
    offset: Floats
    ones: Floats
    pairs: Ints


@kernel
def deviance_and_gradient(
    model: Marginal, rule: Floats | None, point: Floats
) -> tuple[float, Floats]:
    """At the entries of Lambda, followed by beta. `rule` has a row of nodes and one of weights."""
    keep_loops_plain()
    given, count, size = model.conditional, len(model.pairs), len(model.offset)
    pattern, working, gradient = given.pattern, given.working, zeros(1, len(point))[0]
    loadings = product(transposed(factor_of(point, model.pairs, len(model.z))), model.z)
    eta = model.offset.copy()
    for j in range(len(model.x)):
        add_multiple(eta, point[count + j], model.x[j])
    if not find_modes(given, loadings, eta):
        return math.nan, gradient
    upper = precision(given, loadings, INFORMATION)
    value = 2 * dot(working[LOSS], model.ones[0]) + dot(given.u, given.u)
    value += packed_log_determinant(upper, given.reach)

    # The deviance's derivatives by each predictor, by each loading at a fixed predictor, and by u
    by_eta, by_loading, by_u = zeros(1, size), zeros(len(loadings), size), zeros(1, len(given.u))
    inverse = packed_inverse(upper, given.reach)
    if rule is None:
        add_multiple(by_eta, -2.0, working[SCORE : SCORE + 1])
    else:
        value += _quadrature(model, rule, loadings, eta, inverse, by_eta[0], by_loading[0], by_u[0])
    solved, leverage, by_weight = (
        _times_inverse(pattern, inverse, loadings),
        zeros(1, size),
        zeros(1, size),
    )
    for a in range(len(loadings)):
        add_elementwise(leverage[0], 1.0, solved[a], loadings[a])
        add_elementwise(by_loading[a], 2.0, solved[a], working[INFORMATION])
    add_elementwise(by_weight[0], 1.0, leverage[0], working[INFORMATION_SLOPE])
    add_multiple(by_eta, 1.0, by_weight)
    add_multiple(by_u, 1.0, sums_by_effect(pattern, loadings, by_weight))

    # The modes move too, so as to keep h'(u) = 0
    if given.responses.link != LOGIT and given.responses.link != LOG:
        upper = precision(given, loadings, CURVATURE)
    adjoint, shift = by_u[0], zeros(1, size)[0]
    solve_packed(upper, given.reach, adjoint)
    add_effects(shift, pattern.effect, loadings, adjoint)
    add_elementwise(by_eta[0], -1.0, shift, working[CURVATURE])
    for b in range(len(loadings)):
        add_effects(by_loading[b], pattern.effect[b:], by_eta, given.u)
        add_effects(by_loading[b], pattern.effect[b:], working[SCORE : SCORE + 1], adjoint)
    for k in range(count):
        gradient[k] = dot(model.z[model.pairs[k, 0]], by_loading[model.pairs[k, 1]])
    for j in range(len(model.x)):
        gradient[count + j] = dot(model.x[j], by_eta[0])
    return value, gradient


@kernel
def _times_inverse(pattern: Pattern, inverse: Floats, loadings: Floats) -> Floats:
    """Omega^-1 times each observation's loadings, at that observation's own effects."""
    keep_loops_plain()
    solved = zeros(len(loadings), loadings.shape[1])
    for a in range(len(loadings)):
        for b in range(len(loadings)):
            first, last = (a, b) if pattern.slot[a, 0] < pattern.slot[b, 0] else (b, a)
            _add_entries(solved[a], inverse, pattern.effect[first], pattern.slot[last], loadings[b])
    return solved


@in_place_kernel
def _add_entries(out: Floats, matrix: Floats, rows: Ints, columns: Ints, x: Floats) -> None:
    keep_loops_plain()
    for i in range(len(out)):
        out[i] += matrix[np.uint64(rows[i]), np.uint64(columns[i])] * x[i]


@kernel
def _quadrature(
    model: Marginal,
    rule: Floats,
    loadings: Floats,
    eta: Floats,
    inverse: Floats,
    by_eta: Floats,
    by_loading: Floats,
    by_u: Floats,
) -> float:
    """What quadrature adds to the deviance. It sets the derivatives at fixed nodes.

    The nodes spread with sqrt(`inverse`), which is rescaled to carry that part of the gradient.
    """
    keep_loops_plain()
    given, clusters = model.conditional, len(by_u)
    cluster, working = given.pattern.effect[0], zeros(5, len(eta))
    at_mode = sums_by_effect(given.pattern, model.ones, given.working[:1])[0]
    table = zeros(4, clusters)
    shift, height, mass, spread = table[0], table[1], table[2], table[3]
    for j in range(rule.shape[1]):
        for e in range(clusters):
            shift[e] = rule[0, j] * math.sqrt(inverse[e, 0])
        moved = eta.copy()
        add_effects(moved, given.pattern.effect, loadings, shift)
        fill_working(given.responses, moved, working, True)
        loss = sums_by_effect(given.pattern, model.ones, working[:1])[0]
        score = sums_by_effect(given.pattern, loadings, working[SCORE : SCORE + 1])[0]
        for e in range(clusters):
            rise = loss[e] - at_mode[e] + shift[e] * (given.u[e] + shift[e] / 2)
            height[e] = rule[1, j] * math.exp(rule[0, j] ** 2 / 2 - rise)
            mass[e] += height[e]
            by_u[e] += 2 * height[e] * (given.u[e] + shift[e] - score[e])
            spread[e] += height[e] * (given.u[e] + shift[e] - score[e]) * shift[e]
        for i in range(len(eta)):
            by_eta[i] -= 2 * height[cluster[i]] * working[SCORE, i]
            by_loading[i] -= 2 * height[cluster[i]] * working[SCORE, i] * shift[cluster[i]]
    correction = 0.0
    for e in range(clusters):
        correction -= 2 * math.log(mass[e])
        by_u[e] /= mass[e]
        inverse[e, 0] *= 1 - spread[e] / mass[e]
    for i in range(len(eta)):
        by_eta[i] /= mass[cluster[i]]
        by_loading[i] /= mass[cluster[i]]
    return correction
