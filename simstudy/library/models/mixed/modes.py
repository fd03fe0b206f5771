"""The conditional modes of the random effects, by Newton's method.

The effects are b = Lambda u with standard normal u, so u has the columns Z Lambda: `loadings`.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, greatest, if_less, if_nan, load_up_to
from simstudy.library.models.dense import add_elementwise, add_multiple, product, transposed, zeros
from simstudy.library.models.families import IDENTITY
from simstudy.library.models.mixed.packed import factorize_plus_identity, reach_of, solve_packed
from simstudy.library.models.mixed.pattern import (
    Pattern,
    packed_products,
    pattern_of,
    sums_by_effect,
)
from simstudy.library.models.mixed.responses import CURVATURE, SCORE, Responses, fill_working
from simstudy.library.models.mixed.structure import Terms, gathered

_LAST_STEP = 1e-5  # of any predictor; the error after it is about its square


class Conditional(NamedTuple):
    """The responses given their effects. `u` and `working` keep the values at the last modes."""

    responses: Responses
    pattern: Pattern
    reach: Ints
    u: Floats
    working: Floats


@kernel
def conditional_of(responses: Responses, pattern: Pattern) -> Conditional:
    u, working = zeros(1, len(pattern.column))[0], zeros(5, len(responses.y))
    return Conditional(responses, pattern, reach_of(pattern), u, working)


@kernel
def find_modes(model: Conditional, loadings: Floats, eta: Floats) -> bool:
    """Minimise the loss plus u'u / 2, and add the effects to the fixed predictor `eta`."""
    keep_loops_plain()
    add_effects(eta, model.pattern.effect, loadings, model.u)
    for _ in range(200):
        fill_working(model.responses, eta, model.working, False)
        step = sums_by_effect(model.pattern, loadings, model.working[SCORE : SCORE + 1])[0]
        add_multiple(step, -1.0, model.u)
        solve_packed(precision(model, loadings, CURVATURE), model.reach, step)
        change = zeros(1, len(eta))[0]
        add_effects(change, model.pattern.effect, loadings, step)
        largest = _largest(change)
        if not math.isfinite(largest):
            break
        # The curvature changes by about exp(change), so a step this short cannot overshoot.
        whole = largest < 0.5 or model.responses.link == IDENTITY
        share = 1.0 if whole else math.log(1 + largest) / largest
        add_multiple(model.u, share, step)
        add_multiple(eta, share, change)
        if largest < _LAST_STEP:
            fill_working(model.responses, eta, model.working, True)
            return True
    for e in range(len(model.u)):
        model.u[e] = 0.0
    return False


@kernel
def precision(model: Conditional, loadings: Floats, weights: int) -> Floats:
    """The packed factor of I + Lambda'Z'WZ Lambda, where W is that row of the working values."""
    keep_loops_plain()
    weighted = zeros(len(loadings), loadings.shape[1])
    for a in range(len(loadings)):
        add_elementwise(weighted[a], 1.0, loadings[a], model.working[weights])
    packed = packed_products(model.pattern, loadings, weighted)
    factorize_plus_identity(packed, model.reach)
    return packed


@in_place_kernel
def add_effects(eta: Floats, effect: Ints, loadings: Floats, u: Floats) -> None:
    keep_loops_plain()
    for a in range(len(loadings)):
        for i in range(len(eta)):
            eta[i] += loadings[a, i] * u[np.uint64(effect[a, i])]


@in_place_kernel
def _largest(values: Floats) -> float:
    keep_loops_plain()
    largest = copies(0.0)
    for i in range(0, len(values), WIDTH):
        some = load_up_to(values, i, len(values) - i, 0.0)
        some = if_nan(some, math.inf, if_less(some, 0.0, 0.0 - some, some))
        largest = if_less(largest, some, some, largest)
    return float(greatest(largest))


@kernel
def predicted_effects(
    places: Ints, row: int, size: int, groups: Ints, terms: Terms, link: int, factor: Floats
) -> Floats:
    """The modes b of each observation's levels, shaped (observations, random columns).

    `places` locates the fixed predictor, the response, the weights and Z. A fit that failed has
    a missing `factor`.
    """
    keep_loops_plain()
    u = zeros(len(factor), size)
    if math.isfinite(factor[0, 0]):
        columns, pattern = gathered(places, row, size), pattern_of(groups, size, terms.starts)
        model = conditional_of(Responses(link, columns[1], columns[2]), pattern)
        found = find_modes(model, product(transposed(factor), columns[3:]), columns[0])
        for a in range(len(factor)):
            for i in range(size):
                u[a, i] = model.u[pattern.effect[a, i]] if found else math.nan
    return transposed(product(factor, u))
