"""Bell and McCaffrey's (2002) sandwich, with the tests of Pustejovsky and Tipton (2018).

All is done in the whitened design X of the weighted regression. Cluster i has the block X_i, the
adjustment A_i = (I - X_i X_i')^-1/2, and M_i = X_i'X_i, which is kept as its `leverage_axes`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.models.clustered.clusters import corrected, leverage_axes, members, picked
from simstudy.library.models.clustered.visits import numbered
from simstudy.library.models.columns import Columns, copy_columns
from simstudy.library.models.dense import (
    dot,
    gram,
    int_vector,
    inverse_lower,
    transposed,
    vector,
    zeros,
)
from simstudy.library.models.mixed.parameters import standardize
from simstudy.library.models.observations import Observations
from simstudy.library.models.projection import sandwich_factor
from simstudy.library.models.sandwich import LEAST_SLACK, VANISHES
from simstudy.library.models.small_sample import SmallSample


@dataclass(frozen=True, eq=False)
class Leverages(SmallSample):
    """Each row of `axes` is one of a cluster's, after the number of that cluster."""

    axes: Batch

    def df(self, weights: Floats) -> Floats:
        whitened = self._whitened(weights)[:, :, np.newaxis]
        lengths = np.linalg.norm(whitened, axis=3, keepdims=True)
        return self._wishart(whitened / np.where(lengths > 0, lengths, np.nan))

    def joint(self, weights: Floats) -> tuple[Floats, Floats]:
        """Hotelling's T-squared, as the approximation that Pustejovsky and Tipton call AHT."""
        directions = np.linalg.svd(self._whitened(weights), full_matrices=False).Vh
        eta = self._wishart(directions[:, np.newaxis])[:, 0]
        df = eta - weights.shape[1] + 1
        return df, df / eta

    def _wishart(self, hypotheses: Floats) -> Floats:
        return np.asarray(over_rows(_wishart_df, self.axes, PerRow(hypotheses)).data)


def bias_reduced(
    sample: Observations, residuals: Floats, context: Context
) -> tuple[Floats, Leverages]:
    """A factor of the covariance, and its degrees of freedom.

    A design and clusters that all replicates share are adjusted once.
    """
    design, each = sample.design, Batch.shared(np.arange(sample.design.width))
    if "weights" in sample.extras:
        roots = np.sqrt(sample.extras["weights"].data)
        design, residuals = Columns(tuple(x * roots for x in design.arrays)), residuals * roots
    cluster = numbered("cluster", sample.extras.get("cluster", each))
    sizes = sample.sizes[:1] if sample.response.lengths is None else sample.sizes
    rows = PerRow(np.arange(max(map(len, design.arrays))))
    found = over_rows(_adjusted, design.places, rows, PerRow(sizes), cluster)
    context.fail(found["clusters"].data < 2, "there are fewer than two clusters")
    meat = over_rows(_meat, found["design"], sample.vector(residuals), cluster).data
    bread, dispersion = found["bread"].data, sample.total(residuals**2) / sample.sizes
    cov_factor = sandwich_factor(bread, meat, dispersion)
    context.fail(np.asarray(~cov_factor.any(axis=(1, 2)) & (dispersion > 0)), VANISHES)
    return cov_factor, Leverages(bread, found["axes"])


class _Adjusted(NamedTuple):
    """`design` is A X, with a row for each observation."""

    clusters: int
    bread: Floats
    design: Floats
    axes: Floats


@kernel
def _adjusted(places: Ints, row: int, size: int, cluster: Floats) -> _Adjusted:
    keep_loops_plain()
    p, x = len(places), copy_columns(places, row, size)
    bread = transposed(inverse_lower(standardize(x, int_vector(p)))) / math.sqrt(size)
    x /= math.sqrt(size)
    order, starts = members(cluster, np.arange(size))
    design, every, count = zeros(size, p), zeros(min(size, p * len(starts)), p + 1), 0
    for g in range(len(starts) - 1):
        own = order[starts[g] : starts[g + 1]]
        block = picked(x, own)
        axes = leverage_axes(block)
        block = corrected(block, axes, 1)[0]
        for j in range(p):
            for k in range(len(own)):
                design[own[k], j] = block[j, k]
            for k in range(len(axes)):
                every[count + k, 0], every[count + k, j + 1] = g, axes[k, j]
        count += len(axes)
    return _Adjusted(len(starts) - 1, bread, design, every[:count])


@kernel
def _meat(design: Floats, residuals: Floats, cluster: Floats) -> Floats:
    keep_loops_plain()
    count = 0
    for i in range(len(residuals)):
        count = max(count, int(cluster[i]) + 1)
    scores = zeros(design.shape[1], count)
    for i in range(len(residuals)):
        for j in range(len(scores)):
            scores[j, np.uint64(cluster[i])] += design[i, j] * residuals[i]
    return gram(scores)


@kernel
def _wishart_df(axes: Floats, hypotheses: Floats) -> Floats:
    """For each hypothesis C of q orthonormal rows, the Wishart df of its estimated covariance.

    That is q (q + 1) over the summed variances of the entries, tr(P_ij P_ij) + tr(P_ij)^2 over all
    pairs of clusters. P_ii is C M_i C', and else P_ij is -T_i T_j' with T_i = C M_i (I - M_i)^-1/2.
    It is `nan` if C leans on a leverage of 1, whose variance no residual shows.
    """
    keep_loops_plain()
    count, q, p = hypotheses.shape
    df = vector(count)
    along = vector(q)
    for h in range(count):
        own, t, earlier, total = zeros(q, q), zeros(q, p), zeros(q * p, q * p), 0.0
        for k in range(len(axes)):
            axis = axes[k][1:]
            slack = 1 - dot(axis, axis)
            for s in range(q):
                along[s] = dot(hypotheses[h, s], axis)
            if slack < LEAST_SLACK:
                total += np.nan if dot(along, along) > LEAST_SLACK else 0.0
            for s in range(0 if slack < LEAST_SLACK else q):
                for u in range(q):
                    own[s, u] += along[s] * along[u]
                for a in range(p):
                    t[s, a] += along[s] * axis[a] / math.sqrt(slack)
            if k + 1 == len(axes) or axes[k + 1, 0] != axes[k, 0]:
                total += _variances(own, t, earlier)
                own[:], t[:] = 0.0, 0.0
        df[h] = q * (q + 1) / total
    return df


@in_place_kernel
def _variances(own: Floats, t: Floats, earlier: Floats) -> float:
    """A cluster's terms with itself and with the earlier ones, to whose products it adds."""
    keep_loops_plain()
    (q, p), trace, pairs = t.shape, 0.0, 0.0
    for s in range(q):
        trace += own[s, s]
        for u in range(q):
            for a in range(p):
                for b in range(p):
                    both = t[s, a] * t[u, b]
                    pairs += earlier[s * p + a, u * p + b] * (both + t[u, a] * t[s, b])
                    earlier[s * p + a, u * p + b] += both
    return dot(own, own) + trace * trace + 2 * pairs
