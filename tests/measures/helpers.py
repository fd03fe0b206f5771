"""Cells for the tests of measures."""

import numpy as np
from scipy.special import ndtr

from simstudy.measures.apply import apply_measure
from simstudy.measures.cells import Cells
from simstudy.measures.registry import MEASURES, parse_measure

EVERY_MEASURE = [
    *(name for name in MEASURES if name not in ("quantile", "adjusted_power")),
    "quantile(0.9)",
    "mean(se)",
    "sd(se)",
    "rejection(0.2)",
    "mean(estimate > truth)",
    "mean(se * (estimate - truth))",
    "sd(log(se))",
    "quantile(upper - lower, 0.75)",
    "bias(given=p_value <= 0.3)",
    "coverage(given=estimate > truth)",
    "median(given=se < 0.45)",
    "relative_se_error(given=se < 0.45)",
]


def cells_of(truth=None, baseline=None, weights=None, interval="wilson", **fields):
    fields = {name: np.atleast_2d(np.asarray(values, float)) for name, values in fields.items()}
    failed = np.isnan(next(iter(fields.values())))
    truth, weights = (None if part is None else np.atleast_2d(part) for part in (truth, weights))
    if truth is not None:
        truth = np.broadcast_to(truth, (len(failed), truth.shape[1]))
    levels = np.full(len(failed), 0.05), np.full(len(failed), 0.95)
    return Cells(fields, truth, failed, *levels, baseline, weights, interval)


def wald_cells(estimate, se, truth=1.0, other=None, weights=None):
    """Cells with every field, and a baseline."""
    with np.errstate(all="ignore"):
        return cells_of(
            truth,
            cells_of(truth, estimate=estimate if other is None else other),
            weights,
            estimate=estimate,
            se=se,
            lower=estimate - 1.96 * se,
            upper=estimate + 1.96 * se,
            p_value=2 * ndtr(-abs(estimate - 0.7) / se),
            event=np.where(np.isnan(estimate), np.nan, estimate > 1.1),
        )


def simulated(rng, shape, skewed=True, failures=0.0, varying=False):
    """The mean of four values, with the mean of three of them as its baseline."""
    size = (4, *shape)
    x = rng.exponential(size=size) if skewed else rng.normal(1, size=size)
    truth = rng.uniform(1, 3, shape) if varying else 1.0
    x += truth - 1
    estimate = np.where(rng.random(shape) < failures, np.nan, x.mean(axis=0))
    se = np.where(np.isnan(estimate), np.nan, x.std(axis=0, ddof=1) / 2)
    return wald_cells(estimate, se, truth, other=x[:3].mean(axis=0))


def measured(name, cells):
    return apply_measure(parse_measure(name), cells)


def numbers(result, cell=0):
    return [part[cell] for part in (result.value, result.mcse, result.lower, result.upper)]
