"""Degrees of freedom that differ from test to test."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.values import Composite
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel
from simstudy.primitives.matrices import row_products, sum_of_squares, transposed


@dataclass(frozen=True, eq=False)
class SmallSample(Composite, ABC):
    """How uncertain the covariance C = F F' of a fit's p coefficients is.

    `cov_factor` is F, shaped (rows, p, p), before any adjustment. Each method takes k combinations
    of the coefficients as `weights`, shaped (rows, k, p).
    """

    cov_factor: Floats

    @abstractmethod
    def df(self, weights: Floats) -> Floats:
        """Satterthwaite's degrees of freedom of each combination."""

    @abstractmethod
    def joint(self, weights: Floats) -> tuple[Floats, Floats]:
        """The denominator's degrees of freedom of an F test, and the factor of its statistic."""

    def given(self, weights: Floats, assumed: int) -> Floats:
        """The later combinations, less their regression on the first `assumed`."""
        lower = transposed(np.asarray(np.linalg.qr(transposed(self._whitened(weights)), mode="r")))
        lower[~lower.diagonal(axis1=1, axis2=2).all(axis=1)] = np.eye(weights.shape[1])
        uncorrelated = np.array(np.linalg.solve(lower, weights)[:, assumed:], float)
        return row_products(lower[:, assumed:, assumed:].copy(), uncorrelated)

    def _whitened(self, weights: Floats) -> Floats:
        """LAPACK would refuse the missing values of a row that failed."""
        return np.nan_to_num(row_products(weights, self.cov_factor))


@dataclass(frozen=True, eq=False)
class EstimatedVariances(SmallSample):
    """For a covariance that rests on several estimated variances.

    Attributes
    ----------
    deviations
        Symmetric matrices B_j, shaped (rows, J, p, p). To first order the estimate of C is
        F (I + sum of e_j B_j) F', with independent errors e_j of variance 1.
    kenward_roger
        Whether joint tests follow Kenward and Roger (1997), or else Fai and Cornelius (1996).
        For one combination both give Satterthwaite's formula.
    """

    deviations: Floats
    kenward_roger: bool

    def df(self, weights: Floats) -> Floats:
        return self._satterthwaite(row_products(weights, self.cov_factor))

    def joint(self, weights: Floats) -> tuple[Floats, Floats]:
        if weights.shape[1] == 1:
            return self.df(weights)[:, 0], np.ones(1)
        directions = np.linalg.svd(self._whitened(weights), full_matrices=False).Vh
        if self.kenward_roger:
            return self._kenward_roger(directions)
        each = self._satterthwaite(directions)
        pooled = 2 + each.shape[1] / sum(1 / (df - 2) for df in each.T)  # matches the mean of F
        alike = np.ptp(each, axis=1) < 1e-6
        return np.where(alike, each[:, 0], np.where(each.min(axis=1) <= 2, 2, pooled)), np.ones(1)

    def _satterthwaite(self, whitened: Floats) -> Floats:
        df = np.empty(whitened.shape[:2])
        _fill_df(whitened, self.deviations, df)
        return df

    def _kenward_roger(self, directions: Floats) -> tuple[Floats, Floats]:
        """The denominator's df and the factor of F, by section 4 of Kenward and Roger (1997).

        Their Theta Phi projects on the orthonormal `directions`.
        """
        q, a1, a2 = directions.shape[1], np.zeros(1), np.zeros(1)
        for deviation in self.deviations.swapaxes(0, 1):
            half = row_products(directions, np.ascontiguousarray(deviation))
            projected = row_products(half, transposed(directions))
            a1 = a1 + sum(projected[:, i, i] for i in range(q)) ** 2
            a2 = a2 + sum_of_squares(projected.reshape(len(half), -1), 1)
        b, g = (a1 + 6 * a2) / (2 * q), ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
        c1, c2, c3 = (part / (3 * q + 2 * (1 - g)) for part in (g, q - g, q + 2 - g))
        inverse_mean = 1 - a2 / q
        rho = (1 + c1 * b) / (q * (1 - c3 * b)) * (inverse_mean / (1 - c2 * b)) ** 2
        df = 4 + (q + 2) / (q * rho - 1)
        exact = np.abs(a1 - q * a2) < 1e-9 * a1  # as in one stratum, where 2 df would give 0 / 0
        return np.where(exact, 2 * q / a2, df), np.where(exact, 1, inverse_mean * df / (df - 2))


@in_place_kernel
def _fill_df(whitened: Floats, deviations: Floats, df: Floats) -> None:
    keep_loops_plain()
    size = whitened.shape[2]
    for row in range(len(df)):
        own = min(row, len(deviations) - 1)
        for k in range(df.shape[1]):
            variance = its_variance = 0.0
            for a in range(size):
                variance += whitened[row, k, a] ** 2
            for j in range(deviations.shape[1]):
                error = 0.0
                for a in range(size):
                    for b in range(size):
                        error += (
                            whitened[row, k, a] * deviations[own, j, a, b] * whitened[row, k, b]
                        )
                its_variance += error * error
            df[row, k] = 2 * variance * variance / its_variance
