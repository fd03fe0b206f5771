"""How many replicates a wanted Monte Carlo error needs."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from simstudy.commands.common.trial import Trial
from simstudy.core.arrays import Floats
from simstudy.library.inference.proportion import proportion_limits
from simstudy.measures.apply import apply_measure, estimate_of, influence, sample_of
from simstudy.measures.cells import Cells
from simstudy.measures.estimate import TAIL
from simstudy.measures.quantiles import Quantile
from simstudy.measures.registry import Measure

_RISK = 0.025  # that the pilot made a cell look easier than it is
_FEWEST_USED = 10
_BEYOND_REACH = 10**18


@dataclass(frozen=True)
class Goal:
    """The Monte Carlo SE that a measure may have, or the full width of its 95% limits."""

    measure: Measure
    kind: Literal["mcse", "width"]
    size: float


@dataclass(frozen=True, eq=False)
class Noise:
    """A cell's variance times its replicates, failed ones included. It is `nan` if unknown.

    For a proportion it allows for the pilot's error already, as do `rate` and `usable`.
    """

    variance: float
    method: str
    target: str
    scenario: int
    rate: float
    usable: float
    cells: Cells | None


def for_rate(goal: Goal, rate: float, interval: str) -> int:
    """The fewest replicates that meet a goal where a proportion comes out at `rate`."""
    if goal.kind == "mcse":
        return _for_variance(goal, rate * (1 - rate))

    def suffices(count: int) -> bool:
        trials = np.array([float(count)])
        lower, upper = proportion_limits(rate * trials, trials, interval, TAIL)
        return bool(upper[0] - lower[0] <= goal.size)

    return bisect.bisect_left(range(_BEYOND_REACH), True, lo=2, key=suffices)


def for_noise(goal: Goal, noise: Noise, interval: str) -> int:
    if noise.cells is None:
        return math.ceil(for_rate(goal, noise.rate, interval) / noise.usable)
    return _for_variance(goal, noise.variance * _allowance(goal.measure, noise.cells))


def noises(measure: Measure, trial: Trial) -> list[Noise]:
    cells, measured = trial.cells, apply_measure(measure, trial.cells)
    replicates = cells.failed.shape[1]
    used = sample_of(measure, cells).used[:, 0]
    usable = np.where(used < replicates, _limits(used, replicates)[0], 1)
    rates = np.full(len(usable), np.nan)
    with np.errstate(all="ignore"):
        if by_rate := measure.is_proportion and not (measure.is_spread or measure.null):
            rates = np.clip(0.5, *_limits(np.rint(measured.value * used), used))
        variances = rates * (1 - rates) / usable if by_rate else measured.mcse**2 * replicates
    variances[used < _FEWEST_USED] = np.nan
    return [
        Noise(
            variances[row],
            trial.method,
            trial.target,
            int(scenario),
            rates[row],
            usable[row],
            None if by_rate else cells.part(slice(row, row + 1)),
        )
        for row, scenario in enumerate(trial.scenarios)
    ]


def noisiest(found: Sequence[Noise], count: int) -> list[Noise]:
    known = [noise for noise in found if math.isfinite(noise.variance)]
    return sorted(known, key=lambda noise: -noise.variance)[:count]


def _for_variance(goal: Goal, variance: float) -> int:
    mcse = goal.size if goal.kind == "mcse" else goal.size / (-2 * float(ndtri(TAIL)))
    count = min(float(variance) / mcse / mcse, _BEYOND_REACH)
    return max(2, math.ceil(count * (1 - 1e-12)))  # 0.16 / 0.002² is 40,000, not a little more


def _limits(hits: Floats, trials: Floats | int) -> tuple[Floats, Floats]:
    return proportion_limits(hits, np.asarray(trials, float), "wilson", _RISK)


def _allowance(measure: Measure, cell: Cells) -> float:
    """The upper limit of a cell's variance, as a multiple of its estimate."""
    z = -float(ndtri(_RISK))
    if isinstance(estimate := estimate_of(measure, cell)[1], Quantile):
        # Hall and Martin (1988) give the relative error of a quantile's bootstrap variance.
        tail = estimate.used[0, 0] * estimate.p * (1 - estimate.p)
        return math.exp(z * math.sqrt(2 / math.sqrt(math.pi * tail)))
    squares = influence(measure, cell)[0] ** 2
    if not np.ptp(squares) > 0:
        return 1.0
    parts = (squares / squares.mean() - 1) / len(squares)
    error = math.sqrt(np.sum(parts**2))
    skewness = max(0.0, float(np.sum(parts**3)) / error**3)
    # The variance is a mean of skewed squares, so a pilot that finds it low also finds its error
    # low. Cornish and Fisher's term is doubled, since that pilot understates the skewness too.
    return math.exp(error * (z + 2 * skewness * (2 * z * z + 1) / 6))
