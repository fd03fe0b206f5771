"""SciPy's `anderson` interpolates its p-values in a table, and clips them to the table's ends.

Its fit of the logistic also misses the maximum in one sample of 25 to 100, which then rejects.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from simstudy.core.arrays import Floats

BEYOND_TABLE = (
    "P-values beyond SciPy's table come from D'Agostino and Stephens's formula for the normal, and "
    "else from the statistic's distribution in large samples, as do all those of the logistic."
)
#: The least and the greatest p-value in each table.
_ENDS = {
    "norm": (0.01, 0.15),
    "expon": (0.01, 0.15),
    "weibull_min": (0.005, 0.5),
}
_GUMBEL_ENDS = 0.01, 0.25
_LARGEST_STATISTIC = 100.0  # past 153 the formula would rise again
_COMPONENTS, _NODES = 60, 1000


class _Test(NamedTuple):
    statistic: float
    pvalue: float


def anderson(original: Callable[..., Any], x: Floats, dist: str = "norm", **options: Any) -> Any:
    """SciPy's test, where a p-value at an end of the table gives way to one that is computed."""
    if (dist := dist.lower()) == "logistic":
        statistic = _logistic_statistic(x)
        return _Test(statistic, _limiting_p_value(statistic, dist, x))
    result, (least, greatest) = original(x, dist, **options), _ENDS.get(dist, _GUMBEL_ENDS)
    if not hasattr(result, "pvalue") or not 0 <= result.pvalue <= 1:
        return result
    if least < round(result.pvalue, 12) < greatest:
        return result
    if dist == "norm":
        p_value = _normal_p_value(result.statistic, len(x))
    else:
        p_value = _limiting_p_value(result.statistic, dist, x)
    p_value = max(p_value, greatest) if result.pvalue > 2 * least else min(p_value, least)
    return _Test(result.statistic, p_value)


def _logistic_statistic(x: Floats) -> float:
    n, ordered = len(x), np.sort(x - x.mean()) / (x.std() * math.sqrt(3) / math.pi)
    centre, scale = scipy.stats.logistic.fit(ordered, loc=0, scale=1)
    z = (ordered - centre) / scale
    logs = scipy.special.log_expit(z) + scipy.special.log_expit(-z[::-1])
    return float(-n - np.arange(1, 2 * n, 2) @ logs / n)


def _normal_p_value(statistic: float, n: int) -> float:
    """D'Agostino and Stephens (1986), table 4.9."""
    a = min(statistic * (1 + 0.75 / n + 2.25 / n**2), _LARGEST_STATISTIC)
    if a < 0.2:
        return 1 - math.exp(-13.436 + 101.14 * a - 223.73 * a**2)
    if a < 0.34:
        return 1 - math.exp(-8.318 + 42.796 * a - 59.938 * a**2)
    if a < 0.6:
        return math.exp(0.9177 - 4.279 * a - 1.38 * a**2)
    return math.exp(1.2937 - 5.709 * a + 0.0186 * a**2)


def _limiting_p_value(statistic: float, dist: str, x: Floats) -> float:
    """With Stephens's factors for the size of the sample, as in SciPy's tables."""
    n, power = len(x), 0.0
    excess = {"expon": 0.6 / n, "logistic": 0.25 / n, "weibull_min": 0}.get(dist, 0.2 / n**0.5)
    if dist == "weibull_min":  # as in its table, a shape below 2 counts as 2
        power = round(float(np.clip(1 / scipy.stats.weibull_min.fit(x)[0], 0.01, 0.5)), 2)
    return math.exp(np.interp(statistic * (1 + excess), *_log_tail(dist, power)))


@cache
def _log_tail(dist: str, power: float) -> tuple[Floats, Floats]:
    """Values of the statistic and their log p-values, by Lugannani and Rice's (1980) formula."""
    weights = _chi_square_weights(dist, power)
    s = (1 - np.geomspace(300, 1e-3, 1000)) / (2 * weights.max())
    tilted = weights / (1 - 2 * np.outer(s, weights))
    values, generating = tilted.sum(axis=1), np.log(tilted / weights).sum(axis=1) / 2
    w = np.sign(s) * np.sqrt(2 * (s * values - generating))
    u = s * np.sqrt(2 * (tilted**2).sum(axis=1))
    tail = scipy.stats.norm.sf(w) + scipy.stats.norm.pdf(w) * (1 / u - 1 / w)
    return values + 1 / (_COMPONENTS + 1), np.log(tail)  # with the later components' mean


def _chi_square_weights(dist: str, power: float) -> Floats:
    """The statistic tends to a weighted sum of chi-squares (Durbin, Knott and Taylor 1975).

    Its component for the jth Legendre polynomial has the weight 1 / (j (j + 1)). Estimating the
    parameters projects their scores out of the components. `power` is 1 over a Weibull's shape.
    """
    nodes, masses = scipy.special.roots_legendre(_NODES)
    e = -np.log((1 - nodes) / 2)  # the quantiles of the exponential
    scores = [1 - e, 1 + np.log(e) * (1 - e)]  # Gumbel's
    if dist == "expon":
        scores = scores[:1]
    elif dist == "logistic":
        scores = [nodes, 1 - 2 * np.arctanh(nodes) * nodes]
    elif dist == "weibull_min" and power < 0.5:  # else its origin is as good as known
        scores.append((1 - power - e) / e**power)
    j, roots = np.arange(1, _COMPONENTS + 1), np.sqrt(masses / 2)
    polynomials = np.polynomial.legendre.legvander(nodes, _COMPONENTS)[:, 1:] * np.sqrt(2 * j + 1)
    shared = (polynomials.T * roots) @ np.linalg.qr((np.array(scores) * roots).T).Q
    covariance = (np.eye(_COMPONENTS) - shared @ shared.T) / np.sqrt(np.outer(*[j * (j + 1)] * 2))
    return np.maximum(np.linalg.eigvalsh(covariance), 1e-12)
