"""Minimising a deviance by Newton's method, damped as by Levenberg and Marquardt."""

import math
from collections.abc import Callable
from typing import Any

from simstudy.core.arrays import Floats
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import kernel
from simstudy.library.models.dense import cholesky, inverse_lower, log_determinant, zeros

_CONVERGED = 1e-12  # of g'H^-1 g, when each parameter is within 1e-6 standard errors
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
        for _ in range(steps):
            if not math.isfinite(here.value):
                break
            trial, fall, length, damped = _step(
                point, here.gradient, here.hessian, here.scale, radius
            )
            near = not damped and fall < _NEAR
            if near and (fall < _CONVERGED or fall > 0.9 * before):
                return point, here, True
            there = objective(problem, trial)
            if there.value < here.value + (_NEAR if fall < _NEAR else 0.0):
                point, here, radius = trial, there, min(2 * radius, _WIDEST)
                before = fall if near else math.inf
            else:
                radius = length / 4
        return point, here, False

    return minimize


@kernel
def _step(
    point: Floats, gradient: Floats, hessian: Floats, scale: Floats, radius: float
) -> tuple[Floats, float, float, bool]:
    """The next point, g'H^-1 g, the step's length, and whether it falls short of Newton's."""
    keep_loops_plain()
    size = len(point)
    trial, shifted = point.copy(), zeros(size, size)
    damping, steepest = _RIDGE, 0.0
    for k in range(size):
        steepest = max(steepest, abs(gradient[k] * scale[k]))
    for _ in range(200):
        for k in range(size):
            for j in range(k + 1):
                shifted[k, j] = hessian[k, j]
            shifted[k, k] += damping / (scale[k] * scale[k])
        lower = cholesky(shifted, 0.0)
        if math.isfinite(log_determinant(lower)):
            inverse, fall, length = inverse_lower(lower), 0.0, 0.0
            for k in range(size):
                trial[k] = point[k]
            for k in range(size):
                whitened = 0.0
                for j in range(k + 1):
                    whitened += inverse[k, j] * gradient[j]
                for j in range(k + 1):
                    trial[j] -= inverse[k, j] * whitened
                fall += whitened * whitened
            for k in range(size):
                length = max(length, abs(trial[k] - point[k]) / scale[k])
            if length <= radius:
                return trial, fall, length, damping > _RIDGE
        damping = max(2 * damping, steepest / (8 * radius))
    return trial, math.inf, radius, True
