"""The conditional modes of the random effects, by Newton's method.

The effects are b = Lambda u with standard normal u, so u has the columns Z Lambda: `loadings`.
"""

import math
from typing import NamedTuple

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.jit.simd.lanes import WIDTH, copies, greatest, if_less, if_nan, load_up_to
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import (
    add_elementwise,
    add_multiple,
    clear,
    product,
    transposed,
    zeros,
)
from simstudy.library.models.families import IDENTITY
from simstudy.library.models.mixed.packed import factorize_plus_identity, reach_of, solve_packed
from simstudy.library.models.mixed.pattern import (
    Pattern,
    add_by_effect,
    add_effects,
    add_packed_products,
    own_pattern,
)
from simstudy.library.models.mixed.responses import CURVATURE, SCORE, MixedResponses, fill_working
from simstudy.library.models.mixed.structure import RandomColumns

FINE, COARSE = 1e-5, 3e-3  # last steps


class ConditionalModel(NamedTuple):
    """The responses given their effects, and the state of the search for the modes.

    Attributes
    ----------
    effects
        A row for the last modes u, and one of room.
    working
        The working values there.
    upper
        A packed factor.
    room
        Shaped as the loadings.
    """

    responses: MixedResponses
    pattern: Pattern
    reach: Ints
    effects: Floats
    working: Floats
    upper: Floats
    room: Floats


@kernel
def conditional_of(responses: MixedResponses, pattern: Pattern) -> ConditionalModel:
    size, count = len(responses.y), len(pattern.column)
    effects, working, upper = zeros(2, count), zeros(5, size), zeros(count, pattern.slots)
    room = zeros(len(pattern.effect), size)
    return ConditionalModel(responses, pattern, reach_of(pattern), effects, working, upper, room)


@in_place_kernel
def find_modes(model: ConditionalModel, loadings: Floats, eta: Floats, last_step: float) -> bool:
    """Minimise the loss plus u'u / 2, and add the effects to the fixed predictor `eta`.

    It ends once no predictor moves by `last_step`, which leaves an error of about its square.
    """
    keep_loops_plain()
    pattern, u, step, change = model.pattern, model.effects[0], model.effects[1], model.room[0]
    add_all_effects(eta, pattern, loadings, u)
    for _ in range(200):
        fill_working(model.responses, eta, model.working, False)
        fill_precision(model, loadings, CURVATURE)
        clear(step)
        add_multiple(step, -1.0, u)
        add_by_effect(step, pattern, loadings, model.working[SCORE])
        solve_packed(model.upper, model.reach, step)
        clear(change)
        add_all_effects(change, pattern, loadings, step)
        largest = _largest(change)
        if not math.isfinite(largest):
            break
        # The curvature changes by about exp(change), so a step this short cannot overshoot.
        whole = largest < 0.5 or model.responses.link == IDENTITY
        share = 1.0 if whole else math.log(1 + largest) / largest
        add_multiple(u, share, step)
        add_multiple(eta, share, change)
        if largest < last_step:
            fill_working(model.responses, eta, model.working, True)
            return True
    clear(u)
    return False


@in_place_kernel
def fill_precision(model: ConditionalModel, loadings: Floats, weights: int) -> None:
    """Set `upper` to the factor of I + Lambda'Z'WZ Lambda, with that row of `working` as W."""
    keep_loops_plain()
    clear(model.room)
    clear(model.upper)
    for a in range(len(loadings)):
        add_elementwise(model.room[a], 1.0, loadings[a], model.working[weights])
    add_packed_products(model.upper, model.pattern, loadings, model.room)
    factorize_plus_identity(model.upper, model.reach)


@in_place_kernel
def add_all_effects(eta: Floats, pattern: Pattern, loadings: Floats, u: Floats) -> None:
    for a in range(len(loadings)):
        add_effects(eta, pattern.bounds, pattern.effect[a], loadings[a], u)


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
    places: Ints,
    row: int,
    size: int,
    groups: Ints,
    common: Pattern,
    terms: RandomColumns,
    link: int,
    factor: Floats,
) -> Floats:
    """The modes b of each observation's levels, shaped (observations, random columns).

    `places` locates the fixed predictor, the response, the weights and Z. A fit that failed has
    a missing `factor`.
    """
    keep_loops_plain()
    u = zeros(len(factor), size)
    if math.isfinite(factor[0, 0]):
        columns = copy_columns(places, row, size)
        pattern = own_pattern(groups, common, size, terms.starts)
        model = conditional_of(MixedResponses(link, columns[1], columns[2]), pattern)
        found = find_modes(model, product(transposed(factor), columns[3:]), columns[0], FINE)
        for a in range(len(factor)):
            for run in range(len(pattern.bounds) - 1):
                for i in range(pattern.bounds[run], pattern.bounds[run + 1]):
                    u[a, i] = model.effects[0, pattern.effect[a, run]] if found else math.nan
    return transposed(product(factor, u))
