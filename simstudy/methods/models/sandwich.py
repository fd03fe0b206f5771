"""Covariances that allow for unequal variances and for clusters."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.kernel import kernel
from simstudy.distributions.multivariate import upper_roots
from simstudy.methods.models.algebra import (
    row_products,
    transposed,
)
from simstudy.methods.models.projection import Projection
from simstudy.methods.models.sample import Sample
from simstudy.methods.within_groups import groups_of

Covariance: TypeAlias = Literal["classic", "HC0", "HC1", "HC2", "HC3"]

LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_LEAST_SLACK = 1e-8  # 1 less a leverage: below this, only rounding keeps it from 0


def covariance_type(cov: Covariance | None, clustered: bool) -> Covariance:
    if clustered and cov == "classic":
        raise InputError('with cluster, cov must be one of "HC0", "HC1", "HC2" and "HC3"')
    return cov or ("HC1" if clustered else "classic")


def robust_root(sample: Sample, solution: Projection, cov: Covariance, context: Context) -> Floats:
    """A root of the covariance that allows for unequal variances."""
    stuck = 1 - solution.leverage < _LEAST_SLACK
    context.fail(stuck, f"an observation has leverage 1, so {cov} is not defined")
    residual_df = _residual_df(sample)
    scale = (sample.sizes if cov == "HC1" else residual_df) / residual_df
    return _root(solution.bread, solution.meat, scale)


def clustered_root(
    sample: Sample,
    bread: Floats,
    weights: Floats,
    scores: Floats,
    cov: Covariance,
    context: Context,
) -> tuple[Floats, Floats]:
    """A root of the covariance that allows for clusters, and its degrees of freedom.

    `bread` is a root of the inverse information. `weights` is each observation's share in the
    information, and `scores` the slope of its log-likelihood in its linear predictor.
    """
    groups = groups_of(sample.extras["cluster"])
    whitened = row_products(transposed(bread), sample.design.stacked)

    def sums(left: Floats, right: Floats) -> Floats:
        out = np.zeros((len(bread), max(groups.slots.max(), 1), left.shape[1], right.shape[1]))
        _add_by_group(left, right, sample.sizes, groups.codes, out)
        return out

    ones = np.ones((1, 1, sample.design.width))
    clusters = np.count_nonzero(sums(ones, ones), axis=(1, 2, 3))
    context.fail(clusters < 2, "there are fewer than two clusters")
    scores, weights = scores[:, np.newaxis], weights[:, np.newaxis]
    totals, residual_df = sums(whitened, scores)[..., 0], _residual_df(sample)
    scale = (sample.sizes - 1 if cov == "HC1" else residual_df) / residual_df
    if power := LEVERAGE_POWERS[cov]:
        totals, slack = _corrected(totals, sums, whitened, weights, scores, power)
        context.fail(slack < _LEAST_SLACK, f"a cluster has leverage 1, so {cov} is not defined")
    else:
        scale *= clusters / (clusters - 1)
    meat = row_products(transposed(totals), np.ascontiguousarray(totals))
    return _root(bread, meat, scale), clusters - 1.0


def _residual_df(sample: Sample) -> Floats:
    """Missing where no residuals are left to estimate a variance from."""
    return np.where(sample.sizes > len(sample.terms), sample.sizes - len(sample.terms), np.nan)


def _root(bread: Floats, meat: Floats, scale: Floats) -> Floats:
    root = row_products(bread, transposed(upper_roots(Batch(meat))))
    root *= np.sqrt(scale)[:, np.newaxis, np.newaxis]
    return root


def _corrected(
    totals: Floats,
    sums: Callable[[Floats, Floats], Floats],
    whitened: Floats,
    weights: Floats,
    scores: Floats,
    power: int,
) -> tuple[Floats, Floats]:
    """The clusters' totals once their scores are multiplied by (I - H) ** (-power / 2).

    A cluster's block H of the hat matrix is U U' W. Any function of it follows from the small
    matrix U' W U, which has the same eigenvalues but for zeros.
    """
    leverages, axes = np.linalg.eigh(
        np.nan_to_num(sums(whitened, whitened * weights), posinf=0, neginf=0)
    )
    rest = 1 - leverages
    gains = 1 / rest if power == 2 else 1 / (np.sqrt(rest) * (1 + np.sqrt(rest)))
    rows, groups, terms = totals.shape
    axes = np.ascontiguousarray(axes).reshape(-1, terms, terms)
    along = row_products(transposed(axes), sums(whitened, scores * weights).reshape(-1, terms, 1))
    change = row_products(axes, along * gains.reshape(-1, terms, 1))
    change = row_products(sums(whitened, whitened).reshape(-1, terms, terms), change)
    return totals + change.reshape(rows, groups, terms), rest.min(axis=(1, 2))


@kernel
def _add_by_group(left: Floats, right: Floats, sizes: Ints, codes: Ints, out: Floats) -> None:
    """Add up the outer products of `left` and `right` over the observations of each group."""
    for row in range(len(out)):
        own, other = min(row, len(left) - 1), min(row, len(right) - 1)
        for j in range(left.shape[1]):
            for k in range(right.shape[1]):
                for i in range(sizes[row]):
                    out[row, codes[row, i], j, k] += left[own, j, i] * right[other, k, i]
