"""The links and the distributions of the response in a generalized linear model."""

import math
from typing import Literal, TypeAlias

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.errors import InputError, suggest
from simstudy.jit.kernel import in_place_kernel, inlined

Family: TypeAlias = Literal["gaussian", "binomial", "poisson"]
GlmFamily: TypeAlias = Literal[Family, "negative_binomial"]
Link: TypeAlias = Literal["identity", "log", "logit", "probit", "cloglog"]

GAUSSIAN, BINOMIAL, POISSON = range(3)
IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG = range(5)
FAMILY_CODES = {"gaussian": GAUSSIAN, "binomial": BINOMIAL, "poisson": POISSON}
LINK_CODES = {
    "identity": IDENTITY,
    "log": LOG,
    "logit": LOGIT,
    "probit": PROBIT,
    "cloglog": CLOGLOG,
}

#: The links of each family, the canonical one first.
LINKS: dict[GlmFamily, tuple[Link, ...]] = {
    "gaussian": ("identity", "log"),
    "binomial": ("logit", "probit", "cloglog", "log", "identity"),
    "poisson": ("log", "identity"),
    "negative_binomial": ("log",),
}

_TINY = 1e-150  # keeps a probability that underflows, and its square, off 0


def link_of(family: GlmFamily, link: Link | None) -> Link:
    if link is not None and link not in LINKS[family]:
        raise InputError(
            f"the {family} family has no link {link!r}. {suggest(link, LINKS[family])}"
        )
    return link or LINKS[family][0]


def apply_link(link: Link, mean: Floats) -> Floats:
    """The linear predictor that gives a mean."""
    match link:
        case "identity":
            return mean
        case "log":
            return np.log(mean)
        case "logit":
            return np.log(mean / (1 - mean))
        case "cloglog":
            return np.log(-np.log1p(-mean))
    return np.asarray(scipy.special.ndtri(mean))


def response_scale(link: Link, predictor: Floats) -> tuple[Floats, Floats]:
    """The mean, and its derivative by the linear predictor."""
    if link == "identity":
        return predictor, np.ones((1,) * predictor.ndim)
    mean, slope = np.empty((2, *predictor.shape))
    _fill_means(LINK_CODES[link], predictor.ravel(), mean.reshape(-1), slope.reshape(-1))
    return mean, slope


def working_values(family: Family, link: Link, y: Floats, predictor: Floats) -> Floats:
    """Each observation's information, score and deviance at weight 1, on the first axis."""
    y, predictor = (np.array(part) for part in np.broadcast_arrays(y, predictor))
    values = np.empty((3, y.size))
    _fill_working(FAMILY_CODES[family], LINK_CODES[link], y.ravel(), predictor.ravel(), values)
    return values.reshape(3, *y.shape)


@in_place_kernel
def mean_of(link: int, predictor: float) -> tuple[float, float, float]:
    """The mean, 1 less the mean (without cancellation), and the mean's derivative."""
    if link == IDENTITY:
        return predictor, 1 - predictor, 1.0
    if link == PROBIT:
        tail = 0.5 * math.erfc(abs(predictor) / math.sqrt(2))
        slope = math.exp(-0.5 * predictor * predictor) / math.sqrt(2 * math.pi)
        return (tail, 1 - tail, slope) if predictor < 0 else (1 - tail, tail, slope)
    power = math.exp(predictor)
    if link == LOG:
        return power, 1 - power, power
    if link == CLOGLOG:
        return -math.expm1(-power), math.exp(-power), math.exp(predictor - power)
    mean, rest = 1 / (1 + 1 / power), 1 / (1 + power)
    return mean, rest, mean * rest


@inlined
def information_and_score(
    family: int, link: int, y: float, predictor: float
) -> tuple[float, float]:
    mean, rest, slope = mean_of(link, predictor)
    if family == BINOMIAL:
        gain = slope / max(mean * rest, _TINY)
        return gain * slope, gain * (y * rest - (1 - y) * mean)
    gain = slope / max(mean, _TINY) if family == POISSON else slope
    return gain * slope, gain * (y - mean)


@in_place_kernel
def unit_deviance(family: int, link: int, y: float, predictor: float) -> float:
    """One observation's deviance, which is infinite for a mean that the family cannot have."""
    mean, rest, _ = mean_of(link, predictor)
    if family == GAUSSIAN:
        return (y - mean) * (y - mean)
    if mean < 0 or (family == BINOMIAL and rest < 0):
        return np.inf
    first = y * math.log(y / max(mean, _TINY)) if y > 0 else 0.0
    if family == POISSON:
        return 2 * (first - (y - mean))
    return 2 * (first + ((1 - y) * math.log((1 - y) / max(rest, _TINY)) if y < 1 else 0.0))


@in_place_kernel
def _fill_means(link: int, predictor: Floats, mean: Floats, slope: Floats) -> None:
    for place in range(len(predictor)):
        mean[place], _, slope[place] = mean_of(link, predictor[place])


@in_place_kernel
def _fill_working(family: int, link: int, y: Floats, predictor: Floats, values: Floats) -> None:
    for i in range(len(y)):
        values[0, i], values[1, i] = information_and_score(family, link, y[i], predictor[i])
        values[2, i] = unit_deviance(family, link, y[i], predictor[i])
