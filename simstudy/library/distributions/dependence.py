"""Common patterns of dependence: correlation matrices and autoregression."""

from typing import Annotated

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.limits import check_size
from simstudy.core.parameters import POSITIVE, Numeric, Rule, Vector
from simstudy.core.registry import register
from simstudy.jit.kernel import kernel

CORRELATION = Rule("between -1 and 1", lambda values: np.abs(values) <= 1)


@register("helper", "exchangeable(3, 0.5)")
def exchangeable(k: Annotated[int, POSITIVE], rho: Annotated[Numeric, CORRELATION]) -> Batch:
    """The k by k correlation matrix in which every pair has correlation `rho`."""
    return Batch(np.where(_lags(k) == 0, 1, _single(rho)))


@register("helper", "ar1(3, 0.5)")
def ar1(k: Annotated[int, POSITIVE], rho: Annotated[Numeric, CORRELATION]) -> Batch:
    """The k by k correlation matrix with `rho**abs(i - j)` in row i and column j."""
    return Batch(np.float_power(_single(rho), _lags(k)))


@register("helper", "autoregressive(x, 0.5)")
def autoregressive(shocks: Vector, coefficients: Numeric) -> Batch:
    """The series in which each value is its shock plus a weighted sum of the values before it.

    With one coefficient, `x[t] = coefficients * x[t - 1] + shocks[t]`. A list gives those of lag 1,
    2 and so on. Values before the start are 0, as in R's `filter(method="recursive")`, so drop the
    first ones for a stationary series.
    """
    if coefficients.ndim > 1:
        raise InputError("coefficients must be a number or a vector, not a matrix")
    lags = coefficients if coefficients.ndim else Batch(coefficients.data[:, np.newaxis])
    series = shocks.data.copy()
    _accumulate(series, shocks.sizes, lags.data, lags.sizes)
    return Batch(series, shocks.lengths)


def _lags(k: int) -> Ints:
    check_size(float(k) * k)
    return abs(np.subtract.outer(np.arange(k), np.arange(k)))


def _single(rho: Batch) -> Floats:
    if rho.ndim:
        raise InputError(f"rho must be a single number, not {rho.noun}")
    return rho.data.reshape(-1, 1, 1)


@kernel
def _accumulate(series: Floats, sizes: Ints, coefficients: Floats, orders: Ints) -> None:
    for row in range(len(series)):
        own = min(row, len(coefficients) - 1)
        for time in range(sizes[row]):
            value = series[row, time]
            for lag in range(min(orders[own], time)):
                value += coefficients[own, lag] * series[row, time - 1 - lag]
            series[row, time] = value
