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
from simstudy.methods.lanes import (
    WIDTH,
    copies,
    greatest,
    if_less,
    load,
    load_first,
    multiply_add,
    store,
)
from simstudy.methods.models.algebra import (
    combine,
    copy_in,
    products,
    row_products,
    span_of,
    transposed,
    work_array,
)
from simstudy.methods.models.sample import Sample
from simstudy.methods.within_groups import groups_of

Covariance: TypeAlias = Literal["classic", "HC0", "HC1", "HC2", "HC3"]

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_LEAST_SLACK = 1e-8  # 1 less a leverage: below this, only rounding keeps it from 0


def covariance_type(cov: Covariance | None, clustered: bool) -> Covariance:
    if clustered and cov == "classic":
        raise InputError('with cluster, cov must be one of "HC0", "HC1", "HC2" and "HC3"')
    return cov or ("HC1" if clustered else "classic")


def sandwich(
    sample: Sample,
    bread: Floats,
    weights: Floats,
    scores: Floats,
    cov: Covariance,
    context: Context,
) -> tuple[Floats, Floats | None]:
    """A root of the robust covariance and, with clusters, its degrees of freedom.

    `bread` is a root of the inverse information. `weights` is each observation's share in the
    information, and `scores` the slope of its log-likelihood in its linear predictor.
    """
    power, sizes, df = _LEVERAGE_POWERS[cov], sample.sizes, None
    residual_df = np.where(sizes > len(sample.terms), sizes - len(sample.terms), np.nan)
    if "cluster" in sample.extras:
        meat, slack, clusters = _clustered(sample, bread, weights, scores, power)
        context.fail(clusters < 2, "there are fewer than two clusters")
        df = clusters - 1.0
        scale = (sizes - 1) / residual_df if cov == "HC1" else 1.0
        scale = np.ones(1) if power else scale * clusters / df
    else:
        terms, width = sample.design.shape[1:]
        meat, slack = np.empty(bread.shape), np.empty(len(bread))
        work, sums = work_array(terms + 1, width), np.empty((terms + 1, terms))
        _fill_meat(sample.design, sizes, bread, weights, scores, power, work, sums, meat, slack)
        scale = sizes / residual_df if cov == "HC1" else np.ones(1)
    unit = "an observation" if df is None else "a cluster"
    context.fail(slack < _LEAST_SLACK, f"{unit} has leverage 1, so {cov} is not defined")
    scale = np.where(np.isnan(residual_df), np.nan, scale)
    root = row_products(bread, transposed(upper_roots(Batch(meat))))
    return root * np.sqrt(scale)[:, np.newaxis, np.newaxis], df


@kernel
def _fill_meat(
    design: Floats,
    sizes: Ints,
    bread: Floats,
    weights: Floats,
    scores: Floats,
    power: int,
    work: Floats,
    sums: Floats,
    meat: Floats,
    slack: Floats,
) -> None:
    """Sum the scores' outer products where the information is 1. Find the least 1 - leverage."""
    terms, width, stride, factors = design.shape[1], design.shape[2], work.shape[1], sums[-1]
    for row in range(len(meat)):
        size, span = sizes[row], span_of(sizes[row])
        for j in range(terms):
            copy_in(design, (min(row, len(design) - 1) * terms + j) * width, size, work, j)
        for j in range(terms - 1, -1, -1):
            for k in range(j):
                factors[k] = bread[row, k, j]
            combine(work, span, factors, j, j, bread[row, j, j], j)
        highest = copies(0.0)
        for place in range(0, span, WIDTH):
            score, leverage = (
                load_first(scores, row * width + place, size - place, 0.0),
                copies(0.0),
            )
            for j in range(terms if power else 0):
                whitened = load(work, j * stride + place)
                leverage = multiply_add(whitened, whitened, leverage)
            leverage *= load_first(
                weights, min(row, len(weights) - 1) * width + place, size - place, 0.0
            )
            highest, rest = if_less(highest, leverage, leverage, highest), 1.0 - leverage
            store(
                work, terms * stride + place, score * score / (rest * rest if power == 2 else rest)
            )
        slack[row] = 1 - greatest(highest)
        for j in range(terms):
            products(work, span, j, terms, j + 1, sums, j)
            for k in range(j + 1):
                meat[row, j, k] = meat[row, k, j] = sums[j, k]


def _clustered(
    sample: Sample, bread: Floats, weights: Floats, scores: Floats, power: int
) -> tuple[Floats, Floats, Floats]:
    """The meat, the least 1 - leverage of a cluster, and the number of clusters."""
    groups = groups_of(sample.extras["cluster"])
    whitened = row_products(transposed(bread), sample.design)

    def sums(left: Floats, right: Floats) -> Floats:
        out = np.zeros((len(bread), max(groups.slots.max(), 1), left.shape[1], right.shape[1]))
        _add_by_group(left, right, sample.sizes, groups.codes, out)
        return out

    ones = np.ones((1, 1, sample.design.shape[2]))
    scores, weights = scores[:, np.newaxis], weights[:, np.newaxis]
    totals, slack = sums(whitened, scores)[..., 0], np.ones(1)
    if power:
        totals, slack = _corrected(totals, sums, whitened, weights, scores, power)
    meat = row_products(transposed(totals), np.ascontiguousarray(totals))
    return meat, slack, np.count_nonzero(sums(ones, ones), axis=(1, 2, 3)).astype(float)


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
