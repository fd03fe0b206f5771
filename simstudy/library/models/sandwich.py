"""Covariances that allow for unequal variances and for clusters."""

from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel
from simstudy.jit.simd.lanes import WIDTH, copies, load, multiply_add, store, work_array
from simstudy.library.models.algebra import products
from simstudy.library.models.columns import column_values
from simstudy.library.models.observations import Observations
from simstudy.library.models.projection import Projection, sandwich_factor
from simstudy.primitives.groups import groups_of
from simstudy.primitives.matrices import row_products, transposed
from simstudy.primitives.moments import moments

Covariance: TypeAlias = Literal["classic", "HC0", "HC1", "HC2", "HC3"]

VANISHES = "the clustered variance is 0: the terms fit every cluster exactly"
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
LEAST_SLACK = 1e-8  # 1 less a leverage: below this, only rounding keeps it from 0


def covariance_type(cov: Covariance | None, clustered: bool) -> Covariance:
    if clustered and cov == "classic":
        raise InputError('with cluster, cov must be one of "HC0", "HC1", "HC2" and "HC3"')
    return cov or ("HC1" if clustered else "classic")


def robust_factor(
    sample: Observations, solution: Projection, cov: Covariance, context: Context
) -> Floats:
    """A factor of the covariance that allows for unequal variances."""
    stuck = 1 - solution.leverage < LEAST_SLACK
    context.fail(stuck, f"an observation has leverage 1, so {cov} is not defined")
    residual_df = _residual_df(sample)
    scale = (sample.sizes if cov == "HC1" else residual_df) / residual_df
    return _scaled(solution.cov_factor, scale)


def clustered_factor(
    sample: Observations,
    bread: Floats,
    weights: Floats,
    scores: Floats,
    cov: Covariance,
    context: Context,
) -> tuple[Floats, Floats]:
    """A factor of the covariance that allows for clusters, and its degrees of freedom.

    `bread` is a factor of the inverse information. `weights` is each observation's share in the
    information, and `scores` the slope of its log-likelihood in its linear predictor.
    """
    groups = groups_of(labels := _shared_if_alike(sample.extras["cluster"]))
    slots = max(groups.slots.max(), 1)
    sizes, counts = sample.sizes, np.zeros(labels.rows)
    _count_clusters(groups.codes, labels.sizes, np.full(slots, -1), counts)
    meat, totals = np.empty(bread.shape), work_array(2 * bread.shape[1] + 1, slots)
    totals[-1] = 1
    _cluster_meat(sample.design.places, scores, sizes, groups.codes, bread, totals, meat)
    context.fail(counts < 2, "there are fewer than two clusters")
    residual_df = _residual_df(sample)
    scale = (sizes - 1 if cov == "HC1" else residual_df) / residual_df
    if power := LEVERAGE_POWERS[cov]:
        meat, slack = _corrected_meat(sample, groups.codes, slots, bread, weights, scores, power)
        context.fail(slack < LEAST_SLACK, f"a cluster has leverage 1, so {cov} is not defined")
    else:
        scale *= counts / (counts - 1)
    total_weight = sample.total(weights) if len(weights) == len(scores) else sizes  # else all 1
    dispersion = moments(sample.vector(scores)).squares / total_weight
    cov_factor = sandwich_factor(bread, meat, dispersion)
    vanishes = np.asarray(~cov_factor.any(axis=(1, 2)) & (dispersion > 0))
    context.fail(vanishes, VANISHES)
    return _scaled(cov_factor, scale), counts - 1.0


def _shared_if_alike(labels: Batch) -> Batch:
    """Clusters are mostly the same in all rows, and then need numbering only once."""
    alike = labels.rows > 1 and labels.lengths is None and (labels.data == labels.data[0]).all()
    return labels.like(labels.data[:1]) if alike else labels


def _residual_df(sample: Observations) -> Floats:
    """Missing where no residuals are left to estimate a variance from."""
    return np.where(sample.sizes > len(sample.terms), sample.sizes - len(sample.terms), np.nan)


def _scaled(cov_factor: Floats, scale: Floats) -> Floats:
    return (
        cov_factor if (scale == 1).all() else cov_factor * np.sqrt(scale)[:, np.newaxis, np.newaxis]
    )


@in_place_kernel
def _count_clusters(codes: Ints, sizes: Ints, last_seen: Ints, counts: Floats) -> None:
    for row in range(len(codes)):
        count = 0
        for i in range(sizes[row]):
            own = np.uint64(codes[row, i])
            count, last_seen[own] = count + (last_seen[own] != row), row
        counts[row] = count


@in_place_kernel
def _cluster_meat(
    places: Ints,
    scores: Floats,
    sizes: Ints,
    codes: Ints,
    bread: Floats,
    totals: Floats,
    meat: Floats,
) -> None:
    """Add up the outer products of the clusters' scores times the bread.

    `totals` has a column for each cluster. Its rows are the terms' whitened totals, their plain
    totals, and ones.
    """
    keep_loops_plain()
    terms, span = len(places), totals.shape[1]
    ones, first = 2 * terms, terms
    for row in range(len(meat)):
        labelled = min(row, len(codes) - 1)
        for place in range(first * span, ones * span, WIDTH):
            store(totals, place, 0.0)
        for j in range(0, terms, 2):  # two sums at a time need not wait for each other
            other = min(j + 1, terms - 1)
            one = column_values(places, j, row, sizes[row])
            two = column_values(places, other, row, sizes[row])
            for i in range(sizes[row]):
                own, score = np.uint64(codes[labelled, i]), scores[row, i]
                sums = totals[first + j, own], totals[first + other, own]
                totals[first + j, own] = sums[0] + one[i] * score
                totals[first + other, own] = sums[1] + two[i] * score
        for j in range(terms):
            for place in range(0, span, WIDTH):
                whitened = copies(0.0)
                for k in range(terms):
                    values = load(totals, (first + k) * span + place)
                    whitened = multiply_add(bread[row, k, j], values, whitened)
                store(totals, j * span + place, whitened)
            products(totals, span, j, ones, j + 1, meat[row], j)
            for k in range(j):
                meat[row, k, j] = meat[row, j, k]


def _corrected_meat(
    sample: Observations,
    codes: Ints,
    slots: int,
    bread: Floats,
    weights: Floats,
    scores: Floats,
    power: int,
) -> tuple[Floats, Floats]:
    """The meat once the clusters' scores are multiplied by (I - H) ** (-power / 2).

    A cluster's block H of the hat matrix is U U' W. Any function of it follows from the small
    matrix U' W U, which has the same eigenvalues but for zeros.
    """
    whitened = row_products(transposed(bread), sample.design.stacked)

    def sums(left: Floats, right: Floats) -> Floats:
        out = np.zeros((len(bread), slots, left.shape[1], right.shape[1]))
        _add_by_group(left, right, sample.sizes, codes, out)
        return out

    scores, weights = scores[:, np.newaxis], weights[:, np.newaxis]
    totals = sums(whitened, scores)[..., 0]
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
    totals = totals + change.reshape(rows, groups, terms)
    return row_products(transposed(totals), totals), rest.min(axis=(1, 2))


@in_place_kernel
def _add_by_group(left: Floats, right: Floats, sizes: Ints, codes: Ints, out: Floats) -> None:
    """Add up the outer products of `left` and `right` over the observations of each group."""
    for row in range(len(out)):
        own, other = min(row, len(left) - 1), min(row, len(right) - 1)
        labelled = min(row, len(codes) - 1)
        for j in range(left.shape[1]):
            for k in range(right.shape[1]):
                for i in range(sizes[row]):
                    out[row, codes[labelled, i], j, k] += left[own, j, i] * right[other, k, i]
