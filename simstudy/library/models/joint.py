"""The Wald test of several coefficients at once."""

import math
from dataclasses import replace

import numpy as np

from simstudy.core.arrays import INFINITE, Bools, Floats
from simstudy.core.context import Context
from simstudy.core.result import Result
from simstudy.core.values import Lazy, Value
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel
from simstudy.library.inference.one_way import chi_square_result
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.estimates import Estimates
from simstudy.library.tails.chi_square_and_f import f_tail
from simstudy.primitives.matrices import row_products, transposed


def joint_test(
    estimates: Estimates, hypothesis: Floats, null: Floats, context: Context, given: int = 0
) -> Result:
    """Test `hypothesis @ coef == null`: by F where the terms have t tests, else by chi-square.

    The first `given` rows of the hypothesis are not tested, but taken to hold.
    """
    weights = np.ascontiguousarray(hypothesis)[np.newaxis]
    if (small_sample := estimates.small_sample) is not None and given:
        weights, given = small_sample.given(weights, given), 0
    gaps = row_products(estimates.coef[:, np.newaxis], transposed(weights))[:, 0] - null
    cov_factor = row_products(weights, estimates.require_cov_factor())
    count = np.array([float(weights.shape[1] - given)])
    basis = _basis(gaps.copy(), cov_factor, given)
    if "selected" in estimates.fields:  # its tests differ in what they count, and cannot be pooled
        basis = {}
        cov_factor, dropped = _without_dropped(cov_factor, gaps)
        count = np.maximum(count - dropped[:, given:].sum(axis=1), 1)
    statistic, singular = np.zeros(len(gaps)), np.zeros(len(gaps), bool)
    rest = np.empty((weights.shape[1], cov_factor.shape[2]))
    _fill(cov_factor, given, gaps, rest, statistic, singular)
    context.fail(singular, "the covariance of the terms is singular, as with too few clusters")
    if (df := estimates.df) is None:
        return replace(chi_square_result(statistic, count), basis=basis)
    if small_sample is not None:
        df, scale = small_sample.joint(weights)
        statistic *= scale
        context.fail((df <= 0) | (scale <= 0), "too few clusters for a joint test of so many terms")
    result = Result.of(
        statistic=statistic / count,
        df=df,
        df_numerator=count,
        p_value=lambda: f_tail(statistic / count, count, df),
        extreme="greater",
    )
    return replace(result, basis=basis and basis | {"df": df})


def _basis(gaps: Floats, cov_factor: Floats, given: int) -> dict[str, Value]:
    """What is pooled: the tested gaps, with their covariance, `count` and degrees of freedom."""

    def conditional() -> tuple[Floats, Floats]:
        vectors, covariance = gaps[:, np.newaxis], row_products(cov_factor, transposed(cov_factor))
        for _ in range(given):
            vectors, covariance = given_first(vectors, covariance)
        return vectors[:, 0], covariance

    parts = Lazy(conditional)
    return {
        "gaps": Lazy(lambda: parts()[0]),
        "covariance": Lazy(lambda: parts()[1]),
        "count": np.array([float(gaps.shape[1] - given)]),
        "df": INFINITE,
    }


def given_first(vectors: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Vectors shaped (rows, any, places) and their covariance, regressed on the first place."""
    slopes = covariance[:, :1, 1:] / covariance[:, :1, :1]
    return (
        vectors[..., 1:] - vectors[..., :1] * slopes,
        covariance[:, 1:, 1:] - covariance[:, 1:, :1] * slopes,
    )


def _without_dropped(cov_factor: Floats, gaps: Floats) -> tuple[Floats, Bools]:
    """Let the terms that a stepwise fit has dropped add 0 to the statistic, and say which."""
    dropped = np.asarray(~cov_factor.any(axis=2)) & (gaps == 0)
    own_errors = dropped[:, :, np.newaxis] * np.eye(gaps.shape[1])
    whole = np.broadcast_to(cov_factor, (len(gaps), *cov_factor.shape[1:]))
    return np.concatenate([whole, own_errors], axis=2), dropped


@in_place_kernel
def _fill(
    cov_factor: Floats,
    given: int,
    gaps: Floats,
    rest: Floats,
    statistic: Floats,
    singular: Bools,
) -> None:
    """Wald's statistic, by Gram-Schmidt on the factor to avoid squaring it. Overwrites `gaps`."""
    keep_loops_plain()
    for row in range(len(gaps)):
        for i in range(len(rest)):
            whole = left = 0.0
            for j in range(rest.shape[1]):
                rest[i, j] = cov_factor[min(row, len(cov_factor) - 1), i, j]
                whole += rest[i, j] ** 2
            for k in range(i):
                share = 0.0
                for j in range(rest.shape[1]):
                    share += rest[i, j] * rest[k, j]
                for j in range(rest.shape[1]):
                    rest[i, j] -= share * rest[k, j]
                gaps[row, i] -= share * gaps[row, k]
            for j in range(rest.shape[1]):
                left += rest[i, j] ** 2
            singular[row] |= left <= RANK_TOLERANCE**2 * whole
            scale = 1 / math.sqrt(left)
            for j in range(rest.shape[1]):
                rest[i, j] *= scale
            gaps[row, i] *= scale
            if i >= given:
                statistic[row] += gaps[row, i] ** 2
