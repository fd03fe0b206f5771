"""Liang and Zeger's (1986) estimating equations, solved for one replicate.

With D for the derivatives of a cluster's means and V for its working covariance, they are
sum(D'V^-1 (y - mu)) = 0. Both correlations have an inverse root that is applied in one pass, so
each step is a least-squares fit to *whitened* columns. The scale and the correlation are estimated
as by Halekoh, Hojsgaard and Yan (2006), without corrections for the number of coefficients.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.clustered.clusters import corrected, leverage_axes, members, picked
from simstudy.library.models.clustered.visits import AR1, EXCHANGEABLE, INDEPENDENCE
from simstudy.library.models.columns import copy_columns
from simstudy.library.models.dense import (
    add_product,
    cholesky,
    dot,
    gram,
    int_vector,
    inverse_lower,
    log_determinant,
    product,
    transposed,
    zeros,
)
from simstudy.library.models.families import BINOMIAL, GAUSSIAN, mean_of
from simstudy.library.models.mixed.parameters import first_lost, standardize
from simstudy.library.models.observations import DIVERGED, FITTED

PERFECT, REPEATED, INDEFINITE, LEVERAGE = range(3, 7)

_STEPS = 200
_SETTLED = 1e-8  # a step of the coefficients in standard errors, and of the correlation
_NOISE = 1e-14  # of the response
_MARGIN = 1e-6  # the share of its range that a correlation must keep from either end


class GeeOptions(NamedTuple):
    """The sandwich divides the residuals by (I - H) ** (`power` / 2)."""

    family: int
    link: int
    structure: int
    power: int


class MarginalFit(NamedTuple):
    """`bread` is a factor of sum(D'V^-1 D)^-1 at a scale of 1, and `meat` is in its basis."""

    status: int
    clusters: int
    scale: float
    alpha: float
    coef: Floats
    bread: Floats
    meat: Floats


class _Clusters(NamedTuple):
    """`lags` has each observation's distance from the visit before it, or 0 if it is the first."""

    starts: Ints
    lags: Ints
    largest: int


@kernel
def fit_marginal(
    places: Ints, row: int, cluster: Floats, position: Floats, start: Floats, model: GeeOptions
) -> MarginalFit:
    """`places` locates the columns of X, y and the offset. `start` is a fit under independence."""
    keep_loops_plain()
    p, size = len(start), len(position)
    given = members(position, np.arange(size))[0] if model.structure == AR1 else np.arange(size)
    order, starts = members(cluster, given)
    columns = picked(copy_columns(places, row, size), order)
    x, y, offset = columns[:p], columns[p], columns[p + 1 :]
    basis = standardize(x, int_vector(p))
    lost, (clusters, repeated) = first_lost(basis, RANK_TOLERANCE), _lags(position, order, starts)
    beta, alpha, scale = product(start.reshape(1, p), basis), 0.0, 0.0
    status = (
        -1 - lost if lost >= 0 else REPEATED if repeated and model.structure == AR1 else DIVERGED
    )
    whitened, whitener, noise = zeros(p + 1, size), zeros(p, p), _NOISE**2 * dot(y, y)
    for _ in range(_STEPS if status == DIVERGED else 0):
        predictor = offset.copy()
        add_product(predictor, 1.0, beta, x)
        _standardize(model, x, y, predictor[0], whitened)
        scale, before = dot(whitened[p], whitened[p]) / size, alpha
        if not scale * size > noise:
            status = PERFECT if math.isfinite(scale) else DIVERGED
            break
        alpha, inside = _correlation(model.structure, clusters, whitened[p], scale, alpha)
        _decorrelate(model.structure, clusters, alpha, whitened)
        lower = cholesky(gram(whitened), 1e-13)
        if not math.isfinite(log_determinant(lower[:p])):
            break
        whitener, score = inverse_lower(_corner(lower)), _last_row(lower)
        add_product(beta, 1.0, score, whitener)
        rounding = 100 * math.sqrt(noise / scale)
        if math.sqrt(dot(score, score) / scale) + abs(alpha - before) < _SETTLED + rounding:
            status = FITTED if inside else INDEFINITE
            break
    meat, inverse = zeros(p, p), inverse_lower(basis)
    if status == FITTED:
        meat, regular = _meat(product(whitener, whitened[:p]), whitened[p:], starts, model.power)
        status = FITTED if regular else LEVERAGE
    bread = transposed(product(whitener, inverse))
    return MarginalFit(
        status, len(starts) - 1, scale, alpha, product(beta, inverse)[0], bread, meat
    )


@kernel
def _corner(lower: Floats) -> Floats:
    return picked(lower[:-1], np.arange(len(lower) - 1))


@kernel
def _last_row(lower: Floats) -> Floats:
    return picked(lower[-1:], np.arange(len(lower) - 1))


@kernel
def _lags(position: Floats, order: Ints, starts: Ints) -> tuple[_Clusters, bool]:
    keep_loops_plain()
    lags, largest, repeated = int_vector(len(order)), 0, False
    for g in range(len(starts) - 1):
        largest = max(largest, starts[g + 1] - starts[g])
        for k in range(starts[g] + 1, starts[g + 1]):
            lags[k] = position[order[k]] - position[order[k - 1]]
            repeated |= lags[k] == 0
    return _Clusters(starts, lags, largest), repeated


@in_place_kernel
def _standardize(model: GeeOptions, x: Floats, y: Floats, predictor: Floats, out: Floats) -> None:
    """Fill `out` with D and y - mu over the SD at a scale of 1. Overwrites `predictor`."""
    keep_loops_plain()
    for i in range(len(y)):
        mean, rest, slope = mean_of(model.link, predictor[i])
        variance = mean * rest if model.family == BINOMIAL else mean
        precision = 1.0 if model.family == GAUSSIAN else 1 / math.sqrt(variance)
        out[len(x), i], predictor[i] = (y[i] - mean) * precision, slope * precision
    for j in range(len(x)):
        for i in range(len(y)):
            out[j, i] = predictor[i] * x[j, i]


@in_place_kernel
def _correlation(
    structure: int, clusters: _Clusters, residuals: Floats, scale: float, alpha: float
) -> tuple[float, bool]:
    """The next estimate, held where the matrix is positive definite, and whether it is inside."""
    if structure == INDEPENDENCE or clusters.largest < 2:
        return 0.0, True
    if structure == EXCHANGEABLE:
        alpha, least = (
            _mean_product(clusters.starts, residuals) / scale,
            -1 / (clusters.largest - 1),
        )
    else:
        alpha, least = _autocorrelation(clusters.lags, residuals, scale, alpha or 0.1), -1.0
    low, high = least * (1 - _MARGIN), 1 - _MARGIN
    return min(max(alpha, low), high), low < alpha < high


@in_place_kernel
def _mean_product(starts: Ints, residuals: Floats) -> float:
    """Over all pairs within a cluster."""
    keep_loops_plain()
    products = pairs = 0.0
    for g in range(len(starts) - 1):
        earlier, size = 0.0, starts[g + 1] - starts[g]
        for i in range(starts[g], starts[g + 1]):
            products += earlier * residuals[np.uint64(i)]
            earlier += residuals[np.uint64(i)]
        pairs += size * (size - 1) / 2
    return products / pairs


@in_place_kernel
def _autocorrelation(lags: Ints, residuals: Floats, scale: float, alpha: float) -> float:
    """One step of Gauss and Newton's method, in fitting f = alpha ** lag to all pairs' products.

    Each sum over the earlier visits follows from that at the visit before. `rf` sums r f, `rg` sums
    r g, and so on, where g is the derivative of f.
    """
    keep_loops_plain()
    rf = rg = ff = fg = gg = score = information = 0.0
    for i in range(len(lags)):
        if lags[i] == 0:
            rf = rg = ff = fg = gg = 0.0
            continue
        lower = alpha ** (lags[i] - 1)
        f, g, rf, ff = alpha * lower, lags[i] * lower, rf + residuals[i - 1], ff + 1
        rf, rg = f * rf, g * rf + f * rg
        ff, fg, gg = f * f * ff, f * g * ff + f * f * fg, g * g * ff + 2 * f * g * fg + f * f * gg
        score += residuals[i] * rg / scale - fg
        information += gg
    return alpha + max(-0.3, min(0.3, score / information)) if information > 0 else alpha


@in_place_kernel
def _decorrelate(structure: int, clusters: _Clusters, alpha: float, columns: Floats) -> None:
    """Multiply each column by an inverse root of the working correlation."""
    keep_loops_plain()
    starts, lags = clusters.starts, clusters.lags
    if structure == EXCHANGEABLE:
        within = 1 / math.sqrt(1 - alpha)
        for g in range(len(starts) - 1):
            size = starts[g + 1] - starts[g]
            between = (1 / math.sqrt(1 + (size - 1) * alpha) - within) / size
            for j in range(len(columns)):
                total = 0.0
                for i in range(starts[g], starts[g + 1]):
                    total += columns[j, np.uint64(i)]
                for i in range(starts[g], starts[g + 1]):
                    columns[j, np.uint64(i)] = within * columns[j, np.uint64(i)] + between * total
    elif structure == AR1:
        for i in range(len(lags) - 1, 0, -1):
            if lags[i]:
                correlation = alpha ** lags[i]
                precision = 1 / math.sqrt(1 - correlation * correlation)
                for j in range(len(columns)):
                    columns[j, i] = precision * (columns[j, i] - correlation * columns[j, i - 1])


@kernel
def _meat(design: Floats, residuals: Floats, starts: Ints, power: int) -> tuple[Floats, bool]:
    """The sum of the squares of the clusters' scores, and whether no leverage is 1.

    `power` 1 is Kauermann and Carroll's (2001) correction, and 2 is Mancl and DeRouen's (2001).
    """
    keep_loops_plain()
    scores, regular = zeros(len(design), len(starts) - 1), True
    for g in range(len(starts) - 1):
        block, first = design, 0
        if power:
            block, first = picked(design, np.arange(starts[g], starts[g + 1])), starts[g]
            block, invertible = corrected(block, leverage_axes(block), power)
            regular &= invertible
        for j in range(len(design)):
            total = 0.0
            for i in range(starts[g], starts[g + 1]):
                total += block[j, np.uint64(i - first)] * residuals[0, np.uint64(i)]
            scores[j, g] = total
    return gram(scores), regular
