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
    add_cross,
    add_elementwise,
    add_multiple,
    assign,
    clear,
    dot,
    scale_columns,
    zeros,
)
from simstudy.library.models.families import LOG, LOGIT
from simstudy.library.models.mixed.modes import (
    ConditionalModel,
    add_all_effects,
    fill_precision,
    find_modes,
)
from simstudy.library.models.mixed.packed import (
    fill_packed_inverse,
    packed_log_determinant,
    solve_packed,
)
from simstudy.library.models.mixed.pattern import Pattern, add_by_effect, add_effects, add_to_run
from simstudy.library.models.mixed.responses import (
    CURVATURE,
    INFORMATION,
    INFORMATION_SLOPE,
    LOSS,
    SCORE,
    fill_working,
)


class Marginal(NamedTuple):
    """The responses with their effects integrated out.

    `ones` has a 1 for each observation. `inverse` is room for a packed matrix, and `room` for
    2 r + 4 values of each observation.
    """

    conditional: ConditionalModel
    x: Floats
    z: Floats
    offset: Floats
    ones: Floats
    pairs: Ints
    inverse: Floats
    room: Floats


@in_place_kernel
def deviance_and_gradient(
    model: Marginal, rule: Floats | None, point: Floats, last_step: float, gradient: Floats
) -> float:
    """At the entries of Lambda, followed by beta. `rule` has a row of nodes and one of weights."""
    keep_loops_plain()
    given, count, r, room = model.conditional, len(model.pairs), len(model.z), model.room
    eta, loadings, u = room[0], room[4 : 4 + r], given.effects[0]
    clear(room)
    assign(eta, model.offset)
    for j in range(len(model.x)):
        add_multiple(eta, point[count + j], model.x[j])
    for k in range(count):
        add_multiple(loadings[model.pairs[k, 1]], point[k], model.z[model.pairs[k, 0]])
    if not find_modes(given, loadings, eta, last_step):
        return math.nan
    fill_precision(given, loadings, INFORMATION)
    fill_packed_inverse(model.inverse, given.upper, given.reach)
    value = 2 * dot(given.working[LOSS], model.ones[0]) + dot(u, u)
    value += packed_log_determinant(given.upper, given.reach)
    # The deviance's derivatives by each predictor, by each loading at a fixed predictor, and by u
    by_eta, by_loading, by_u = room[1], room[4 + r :], given.effects[1]
    clear(by_u)
    if rule is None:
        add_multiple(by_eta, -2.0, given.working[SCORE])
    else:
        value += _quadrature(model, rule, loadings, eta, model.inverse, by_eta, by_loading[0], by_u)
    _add_implicit(given, loadings, model.inverse, room[2:4], by_eta, by_loading, by_u)
    for k in range(count):
        gradient[k] = dot(model.z[model.pairs[k, 0]], by_loading[model.pairs[k, 1]])
    for j in range(len(model.x)):
        gradient[count + j] = dot(model.x[j], by_eta)
    return value


@kernel
def rough_hessian(model: Marginal) -> Floats:
    """By beta at the last point, without the small part that comes from log|Omega|.

    That leaves 2 X'(W - W Z Lambda Omega^-1 Lambda'Z'W) X, with the curvatures as W.
    """
    keep_loops_plain()
    given, loadings = model.conditional, model.room[4 : 4 + len(model.z)]
    weighted = scale_columns(model.x, given.working[CURVATURE])
    sums, solved = zeros(len(model.x), len(given.upper)), zeros(len(model.x), len(given.upper))
    for j in range(len(model.x)):
        add_by_effect(sums[j], given.pattern, loadings, weighted[j])
        assign(solved[j], sums[j])
        solve_packed(given.upper, given.reach, solved[j])
    hessian = zeros(len(model.x), len(model.x))
    add_cross(hessian, 2.0, weighted, model.x, True)
    add_cross(hessian, -2.0, sums, solved, True)
    return hessian


@in_place_kernel
def _add_implicit(
    given: ConditionalModel,
    loadings: Floats,
    inverse: Floats,
    room: Floats,
    by_eta: Floats,
    by_loading: Floats,
    by_u: Floats,
) -> None:
    """Add the derivatives of log|Omega|, and of the modes, which move so as to keep h'(u) = 0."""
    keep_loops_plain()
    pattern, working, solved = given.pattern, given.working, given.room
    leverage, by_weight = room[0], room[1]
    _fill_solved(solved, pattern, inverse, loadings)
    for a in range(len(loadings)):
        add_elementwise(leverage, 1.0, solved[a], loadings[a])
        add_elementwise(by_loading[a], 2.0, solved[a], working[INFORMATION])
    add_elementwise(by_weight, 1.0, leverage, working[INFORMATION_SLOPE])
    add_multiple(by_eta, 1.0, by_weight)
    add_by_effect(by_u, pattern, loadings, by_weight)

    if given.responses.link != LOGIT and given.responses.link != LOG:
        fill_precision(given, loadings, CURVATURE)
    adjoint, shift = by_u, room[0]
    solve_packed(given.upper, given.reach, adjoint)
    clear(shift)
    add_all_effects(shift, pattern, loadings, adjoint)
    add_elementwise(by_eta, -1.0, shift, working[CURVATURE])
    for b in range(len(loadings)):
        add_effects(by_loading[b], pattern.bounds, pattern.effect[b], by_eta, given.effects[0])
        add_effects(by_loading[b], pattern.bounds, pattern.effect[b], working[SCORE], adjoint)


@in_place_kernel
def _fill_solved(solved: Floats, pattern: Pattern, inverse: Floats, loadings: Floats) -> None:
    """Omega^-1 times each observation's loadings, at that observation's own effects."""
    keep_loops_plain()
    clear(solved)
    for a in range(len(loadings)):
        for b in range(len(loadings)):
            first, last = (a, b) if pattern.slot[a, 0] < pattern.slot[b, 0] else (b, a)
            effect, slot, out, column = (
                pattern.effect[first],
                pattern.slot[last],
                solved[a],
                loadings[b],
            )
            for run in range(len(effect)):
                entry = inverse[np.uint64(effect[run]), np.uint64(slot[run])]
                add_to_run(out, pattern.bounds, run, column, entry)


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
    pattern, u, working = given.pattern, given.effects[0], zeros(5, len(eta))
    bounds, cluster, totals = pattern.bounds, pattern.effect[0], zeros(3, clusters)
    at_mode, mass, spread = totals[0], totals[1], totals[2]
    add_by_effect(at_mode, pattern, model.ones, given.working[LOSS])
    for j in range(rule.shape[1]):
        moved, table = eta.copy(), zeros(5, clusters)
        shift, loss, score, height, moment = table[0], table[1], table[2], table[3], table[4]
        for e in range(clusters):
            shift[e] = rule[0, j] * math.sqrt(inverse[e, 0])
        add_all_effects(moved, pattern, loadings, shift)
        fill_working(given.responses, moved, working, True)
        add_by_effect(loss, pattern, model.ones, working[LOSS])
        add_by_effect(score, pattern, loadings, working[SCORE])
        for e in range(clusters):
            rise = loss[e] - at_mode[e] + shift[e] * (u[e] + shift[e] / 2)
            height[e] = rule[1, j] * math.exp(rule[0, j] ** 2 / 2 - rise)
            moment[e], slope = height[e] * shift[e], u[e] + shift[e] - score[e]
            mass[e] += height[e]
            by_u[e] += 2 * height[e] * slope
            spread[e] += moment[e] * slope
        add_effects(by_eta, bounds, cluster, working[SCORE], height)
        add_effects(by_loading, bounds, cluster, working[SCORE], moment)
    correction = 0.0
    for e in range(clusters):
        correction -= 2 * math.log(mass[e])
        by_u[e] /= mass[e]
        inverse[e, 0] *= 1 - spread[e] / mass[e]
    for run in range(len(cluster)):
        for i in range(bounds[run], bounds[run + 1]):
            by_eta[i] *= -2 / mass[cluster[run]]
            by_loading[i] *= -2 / mass[cluster[run]]
    return correction
