"""Group-sequential boundaries, by the recursive integration of Armitage et al. (1969)."""

import math
from typing import Annotated, Literal

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import POSITIVE, Numeric, Rule
from simstudy.core.registry import register
from simstudy.jit.driver import over_rows
from simstudy.jit.kernel import kernel
from simstudy.library.tails.student import normal_quantile

_ONE_SIDED = Rule("above 0 and below 0.5", lambda values: (values > 0) & (values < 0.5))
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_PANEL = 3.0  # in standard deviations of the narrower of the steps before and after a look
_LOWEST, _HIGHEST = -6.0, 38.0  # the z values from which a path could matter
_LEAST_GAIN = 1e-4  # of information: a look that adds less is passed over


@register("helper", "boundaries(cumsum(time[:3] + 1))")
def boundaries(
    information: Annotated[Numeric, POSITIVE],
    alpha: Annotated[float, _ONE_SIDED] = 0.025,
    spending: Literal["obrien-fleming", "pocock"] = "obrien-fleming",
    *,
    total: Annotated[Numeric, POSITIVE] | None = None,
    context: Context,
) -> Batch:
    """One-sided critical z values for the looks of a trial, by Lan and DeMets's alpha spending.

    `information` is the number of events or patients at each look, or the fraction of the whole.
    All of `alpha` is spent when it reaches `total`, by default at the last look. A look with no
    new information, or with nothing left to spend, has an infinite boundary.
    """
    if information.ndim != 1 or (total is not None and total.ndim):
        raise InputError("information must be a vector, and total a number")
    values, sizes = information.data, information.sizes
    context.reject(
        (sizes == 0) | information.any_in_row(~np.isfinite(values)),
        "information must be finite, with at least one look",
    )
    falls = np.diff(values, axis=1, prepend=0) < 0
    context.reject(information.any_in_row(falls), "information must not fall from look to look")
    if total is None:
        total = Batch(values[np.arange(len(sizes)), sizes - 1] if values.size else [np.nan])
        short = total.data < 1 - 1e-9
        context.reject(short, "the fractions end before 1. If more looks follow, add total=1")
    context.fail(np.isnan(total.data), "total is missing")
    z = float(normal_quantile(1 - alpha / 2))
    found: Batch = over_rows(_boundaries, information, total, alpha, z, spending == "pocock")
    return found


@kernel
def _boundaries(information: Floats, total: float, alpha: float, z: float, pocock: bool) -> Floats:
    """`masses` at `points` are the distribution of the score, among the trials that go on."""
    bounds = np.full(len(information), np.inf)
    points, masses = np.zeros(1), np.ones(1)
    earlier = before = spent = bound = 0.0  # the information at the last two looks
    for look in range(len(information)):
        now = information[look]
        fraction = min(now / total, 1.0)
        if pocock:
            allowed = alpha * math.log1p((math.e - 1) * fraction)
        else:
            allowed = math.erfc(z / math.sqrt(2 * fraction))
        if not ((1 + _LEAST_GAIN) * before < now < np.inf and allowed - spent > 1e-290):
            continue
        step = math.sqrt(now - before)
        if before:
            low, high = _LOWEST * math.sqrt(before), min(bound, _HIGHEST * math.sqrt(before))
            points, masses = _advance(points, masses, math.sqrt(before - earlier), step, low, high)
        bound = _crossed_with(points, masses, step, allowed - spent)
        bounds[look] = bound / math.sqrt(now)
        earlier, before, spent = before, now, allowed
    return bounds


@kernel
def _advance(
    points: Floats, masses: Floats, step: float, next_step: float, low: float, high: float
) -> tuple[Floats, Floats]:
    """Add a normal step, and keep what lies between two scores, on panels of Gauss's nodes."""
    panels = math.ceil((high - low) / (_PANEL * min(step, next_step)))
    half, nodes = (high - low) / (2 * panels), len(_NODES)
    new_points, new_masses = np.zeros(panels * nodes), np.zeros(panels * nodes)
    for i in range(panels * nodes):
        new_points[i] = low + half * (2 * (i // nodes) + 1 + _NODES[i % nodes])
        density = 0.0
        for j in range(len(points)):
            density += masses[j] * math.exp(-0.5 * ((new_points[i] - points[j]) / step) ** 2)
        new_masses[i] = density * half * _WEIGHTS[i % nodes] / (step * math.sqrt(2 * math.pi))
    return new_points, new_masses


@kernel
def _crossed_with(points: Floats, masses: Floats, step: float, chance: float) -> float:
    """The score that a normal step passes with some chance.

    The log of that chance is concave, so after its first step Newton's method closes in from above.
    """
    bound: float = points[-1] + step * math.sqrt(-math.log(chance))
    for _ in range(100):
        tail = density = 0.0
        for j in range(len(points)):
            u = (bound - points[j]) / step
            tail += masses[j] * math.erfc(u / math.sqrt(2)) / 2
            density += masses[j] * math.exp(-u * u / 2) / math.sqrt(2 * math.pi)
        move = math.log(tail / chance) * tail / density if tail > 0 else -1.0
        bound += step * move
        if abs(move) < 1e-7:
            return bound
    return np.nan
