"""Minimising a deviance by Newton's method, damped as by Levenberg and Marquardt."""

import math
from collections.abc import Callable
from typing import Any

from simstudy.core.arrays import Floats
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.algebra import back_substitute, forward_substitute
from simstudy.library.models.dense import add_multiple, dot, fill_cholesky, vector, zeros

_CONVERGED = 1e-10  # of g'H^-1 g, when each parameter is within 1e-5 standard errors
_NEAR = 1e-5  # from here on, rounding errors may hide the fall of the deviance
_RIDGE = 1e-9  # lets a search end where the deviance is flat in some direction
_WIDEST = 2.0  # step, in units of each parameter's scale


def minimizer(objective: Callable[[Any, Floats], Any]) -> Callable[..., tuple[Floats, Any, bool]]:
    """A kernel `minimize(problem, start, steps)` for a kernel `objective(problem, point)`.

    That returns a named tuple with the deviance as `value` (`nan` where it has none), its
    `gradient`, its `hessian`, and as `scale` a large but sensible step for each parameter.
    `minimize` returns the last point, the objective's tuple there, and whether it is a minimum.
    """

    @kernel
    def minimize(problem: Any, start: Floats, steps: int) -> tuple[Floats, Any, bool]:
        point, here = start, objective(problem, start)
        radius, before = _WIDEST, math.inf
        lower = zeros(len(start), len(start))
        for _ in range(steps if math.isfinite(here.value) else 0):
            trial = vector(len(start))
            fall, length, damped = _step(
                trial, lower, here.gradient, here.hessian, here.scale, radius
            )
            near = not damped and fall < _NEAR
            if near and (fall < _CONVERGED or fall > 0.9 * before):
                return point, here, True
            add_multiple(trial, 1.0, point)
            there = objective(problem, trial)
            if there.value < here.value + (_NEAR if fall < _NEAR else 0.0):
                point, here, radius = trial, there, min(2 * radius, _WIDEST)
                before = fall if near else math.inf
            else:
                radius = length / 4
        return point, here, False

    return minimize


@in_place_kernel
def _step(
    step: Floats, lower: Floats, gradient: Floats, hessian: Floats, scale: Floats, radius: float
) -> tuple[float, float, bool]:
    """Set the step, and give g'H^-1 g, its length, and whether it falls short of Newton's."""
    keep_loops_plain()
    size, damping, steepest = len(step), _RIDGE, 0.0
    for k in range(size):
        steepest = max(steepest, abs(gradient[k] * scale[k]))
    for _ in range(200):
        for k in range(size):
            for j in range(k + 1):
                lower[k, j] = hessian[k, j]
            lower[k, k] += damping / (scale[k] * scale[k])
            step[k] = -gradient[k]
        if fill_cholesky(lower, lower, 0.0):
            forward_substitute(lower, size, step)
            back_substitute(lower, size, step)
            length = 0.0
            for k in range(size):
                length = max(length, abs(step[k]) / scale[k])
            if length <= radius:
                return -dot(step, gradient), length, damping > _RIDGE
        damping = max(2 * damping, steepest / (8 * radius))
    return math.inf, radius, True
