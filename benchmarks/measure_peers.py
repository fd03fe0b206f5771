"""Each measure in NumPy, with its Monte Carlo error and limits, for cells of complete replicates.

The peers are called as those of `function_peers` are, and `n` is the number of replicates.
"""

from functools import cache

import numpy as np
from function_peers import centred, dot, mean, of_sorted, sd, wilson
from scipy import special

TRUTH = 0.25


def smooth(value, mcse, n):
    margin = special.stdtrit(n - 1, 0.975) * mcse
    return {"value": value, "mcse": mcse, "lower": value - margin, "upper": value + margin}


def average(values):
    n = values.shape[1]
    return smooth(mean(values), sd(values) / np.sqrt(n), n)


def variance(estimate, n):
    squares = centred(estimate) ** 2
    return smooth(mean(squares) * n / (n - 1), sd(squares) * np.sqrt(n) / (n - 2), n)


def root(square, n):
    value = np.sqrt(square["value"])
    return smooth(value, square["mcse"] / (2 * value), n)


def relative_terms(squares, slope):
    """A mean square, and the influence of each replicate on its logarithm."""
    value = mean(squares)[:, None]
    return value[:, 0], (squares - value) * (slope / value)


def excess(ratio, terms, n):
    return smooth(ratio - 1, ratio * np.sqrt(dot(terms, terms) / (n * (n - 1))), n)


def relative_se_error(estimate, se, n):
    top, above = relative_terms(se * se, 0.5)
    bottom, below = relative_terms(centred(estimate) ** 2, 0.5 * (n - 1) / (n - 2))
    return excess(np.sqrt(top / bottom * (n - 1) / n), above - below, n)


def relative_precision(estimate, baseline, n):
    top, above = relative_terms(centred(baseline) ** 2, (n - 1) / (n - 2))
    bottom, below = relative_terms(centred(estimate) ** 2, (n - 1) / (n - 2))
    return excess(top / bottom, above - below, n)


@cache
def near_quantile(n, p):
    """The ranks of the limits, and the window and weights of Maritz and Jarrett."""
    limits = np.searchsorted(special.bdtr(np.arange(n + 1), n, p), [0.025, 0.975]) - [1, 0]
    rank = (n - 1) * p + 1
    weights = np.diff(special.betainc(rank, n + 1 - rank, np.arange(n + 1) / n))
    first, last = np.flatnonzero(weights > 1e-10)[[0, -1]]
    return limits, slice(first, last + 1), weights[first : last + 1]


def quantile(values, p):
    (low, high), window, weights = near_quantile(n := values.shape[1], p)
    ordered = np.sort(values)
    near = ordered[:, window]
    return {
        "value": of_sorted(ordered, p),
        "mcse": np.sqrt((near * near) @ weights - (near @ weights) ** 2),
        "lower": ordered[:, low],
        "upper": ordered[:, high] if high < n else np.full(len(values), np.inf),
    }


def share(hits):
    count, n = hits.sum(1, np.int32).astype(float), hits.shape[1]
    return {"value": count / n, "mcse": np.sqrt(count * (n - count) / n**3), **wilson(count, n)}


def bias_eliminated_coverage(estimate, lower, upper, n):
    def holds(point):
        return (lower <= point[:, None]) & (point[:, None] <= upper)

    centre, terms = mean(estimate), centred(estimate)
    step = np.sqrt(dot(terms, terms) / n) * n**-0.2
    rise = (holds(centre + step).sum(1) - holds(centre - step).sum(1)) / (2 * n * step)
    hits = holds(centre)
    return share(hits) | {"mcse": sd(hits + terms * rise[:, None]) * np.sqrt(n - 1) / n}


PEERS = {
    "mean": lambda estimate: average(estimate),
    "sd": lambda estimate, n: root(variance(estimate, n), n),
    "median": lambda estimate: quantile(estimate, 0.5),
    "quantile": lambda estimate: quantile(estimate, 0.9),
    "bias": lambda estimate: average(estimate - TRUTH),
    "relative_bias": lambda estimate: average((estimate - TRUTH) / TRUTH),
    "median_bias": lambda estimate: quantile(estimate - TRUTH, 0.5),
    "variance": variance,
    "empirical_se": lambda estimate, n: root(variance(estimate, n), n),
    "mse": lambda estimate: average((estimate - TRUTH) ** 2),
    "rmse": lambda estimate, n: root(average((estimate - TRUTH) ** 2), n),
    "mae": lambda estimate: average(abs(estimate - TRUTH)),
    "model_se": lambda se, n: root(average(se * se), n),
    "relative_se_error": relative_se_error,
    "relative_precision": relative_precision,
    "width": lambda lower, upper: average(upper - lower),
    "rejection": lambda p_value: share(p_value <= 0.05),
    "coverage": lambda lower, upper: share((lower <= TRUTH) & (upper >= TRUTH)),
    "bias_eliminated_coverage": bias_eliminated_coverage,
    "truth_below": lambda lower: share(lower > TRUTH),
    "truth_above": lambda upper: share(upper < TRUTH),
    "rate": lambda event: share(event != 0),
    "failure": lambda failed: share(failed),
}
