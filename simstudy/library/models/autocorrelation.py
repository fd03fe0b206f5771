"""Newey and West's (1987) covariance, which allows for unequal variances and serial correlation."""

import math
from typing import Annotated, Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.parameters import NOT_NEGATIVE
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.kernel import kernel
from simstudy.library.models import dense
from simstudy.library.models.observations import Observations
from simstudy.library.models.projection import sandwich_factor
from simstudy.library.models.sandwich import Covariance, covariance_type
from simstudy.primitives.moments import moments

LinearCovariance: TypeAlias = Covariance | Literal["HAC"]
Lags: TypeAlias = Annotated[int, NOT_NEGATIVE]


def linear_covariance_type(
    cov: LinearCovariance | None, lags: int | None, clustered: bool
) -> LinearCovariance:
    if lags is not None and cov != "HAC":
        raise InputError('lags goes with cov="HAC"')
    if clustered and cov == "HAC":
        raise InputError('cov="HAC" is for one series, so it takes no cluster')
    return cov if cov == "HAC" else covariance_type(cov, clustered)


def hac_factor(
    sample: Observations, bread: Floats, weights: Floats, scores: Floats, lags: int | None
) -> Floats:
    """A factor of the covariance. The arguments are those of `clustered_factor`."""
    each = sample.design.stacked * scores[:, np.newaxis]
    slopes = np.array([term != "Intercept" or len(sample.terms) == 1 for term in sample.terms])
    given = -1 if lags is None else min(lags, 2**53)
    meat = over_rows(_meat, PerRow(each), PerRow(sample.sizes), PerRow(bread), slopes, given)
    dispersion = moments(Batch(scores, sample.response.lengths)).squares / sample.total(weights)
    return sandwich_factor(bread, meat.data, dispersion)


@kernel
def _meat(scores: Floats, size: int, bread: Floats, slopes: Bools, lags: int) -> Floats:
    """Bartlett's weights count the windows of `lags + 1` times that hold both of two times.

    So the meat is a sum of squares of the windows' totals, whose cost does not grow with the lags.
    """
    lags = lags if lags >= 0 else _automatic_lags(scores, size, slopes)
    span = min(lags + 1, size)  # longer windows add only totals of all the scores, which are 0
    totals = dense.zeros(len(scores), size + span)
    for term in range(len(scores)):
        total = 0.0
        for time in range(size + span - 1):
            entering = scores[term, time] if time < size else 0.0
            total += entering - (scores[term, time - span] if time >= span else 0.0)
            totals[term, time] = total
    meat = dense.zeros(len(bread), len(bread))
    whitened = dense.product(dense.transposed(bread), totals)
    dense.add_cross(meat, 1 / (lags + 1), whitened, whitened, True)
    return meat


@kernel
def _automatic_lags(scores: Floats, size: int, slopes: Bools) -> int:
    """Newey and West's (1994) choice, from the autocovariances of the slopes' summed scores."""
    summed = dense.vector(size)
    for term in range(len(scores)):
        dense.add_multiple(summed, 1.0 * slopes[term], scores[term, :size])
    s0, s1 = dense.dot(summed, summed), 0.0
    for lag in range(1, min(int(4 * (size / 100) ** (2 / 9)) + 1, size)):
        covariance = dense.dot(summed[lag:], summed[: size - lag])
        s0, s1 = s0 + 2 * covariance, s1 + 2 * lag * covariance
    bandwidth = 1.1447 * ((s1 / s0) ** 2 * size) ** (1 / 3)
    return int(min(bandwidth, 2.0**53)) if math.isfinite(bandwidth) else 0
