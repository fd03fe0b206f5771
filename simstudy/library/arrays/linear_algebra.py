"""Linear systems and decompositions.

NumPy would refuse a whole batch for one singular matrix, so most have a kernel of their own.
"""

from typing import Any, NamedTuple

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Numeric
from simstudy.core.registry import register
from simstudy.jit.driver import over_rows
from simstudy.jit.kernel import kernel
from simstudy.library.arrays.matrices import square, with_length

_ROUNDING = 1e-6  # in a correlation
_LEAST_PIVOT = 1e-13  # once rows and columns are scaled to a largest element of 1


@register("helper", "solve(exchangeable(3, 0.5) + diag(time[:3]), x[:3])")
def solve(a: Numeric, b: Numeric, *, context: Context) -> Batch:
    """The vector or matrix `x` for which `a @ x` is `b`.

    `a` is square. If it is singular to within rounding, the replicate fails.
    """
    a, message = _finite_square(a, "a", context), "b must have as many rows as a"
    if b.ndim == 0 or (b.lengths is None and b.shape[0] != a.shape[0]):
        raise InputError(message)
    b = with_length(b, a.shape[0], message, context)
    solved = _solved(a, b if b.ndim == 2 else Batch(b.data[..., np.newaxis]), context)
    return Batch(solved.reshape(len(solved), *b.shape))


@register("helper", "inv(exchangeable(3, 0.5) + diag(time[:3]))")
def inv(a: Numeric, *, context: Context) -> Batch:
    """The inverse of a square matrix. If it is singular to within rounding, the replicate fails."""
    a = _finite_square(a, "a", context)
    return Batch(_solved(a, Batch.shared(np.eye(a.shape[0])), context))


@register("helper", "cholesky(exchangeable(3, 0.5) + diag(time[:3]))")
def cholesky(a: Numeric, *, context: Context) -> Batch:
    """The lower triangular `L` for which `L @ L.T` is `a`, as in NumPy. R's `chol` gives `L.T`.

    `a` is symmetric and positive semidefinite. If it is singular, `L` has columns of zeros.
    """
    return Batch(checked_factors(_finite_square(a, "a", context), "a", context).swapaxes(1, 2))


@register("helper", "eigenvalues(exchangeable(3, 0.5) + diag(time[:3]))")
def eigenvalues(a: Numeric, *, context: Context) -> Batch:
    """The eigenvalues of a symmetric matrix, the largest first."""
    data = _finite_square(a, "a", context).data
    data = np.where(np.isfinite(data), data, 0.0)  # those rows have failed
    asymmetry = abs(data - data.swapaxes(1, 2)).max(axis=(1, 2))
    context.reject(asymmetry > _ROUNDING * abs(data).max(axis=(1, 2)), "a must be symmetric")
    return Batch(np.linalg.eigvalsh(data)[:, ::-1])


def upper_factors(cov: Batch) -> Floats:
    """For each positive semidefinite matrix, the upper triangular R with R'R equal to it."""
    return cov.derived(_factored)[0]


def checked_factors(cov: Batch, name: str, context: Context) -> Floats:
    """As `upper_factors`, and a matrix that has none is rejected."""
    factors, error = cov.derived(_factored)
    context.reject(error > _ROUNDING, f"{name} must be symmetric and positive semidefinite")
    return factors


def _finite_square(a: Batch, name: str, context: Context) -> Batch:
    a = square(a, name, context)
    context.reject(a.any_in_row(~np.isfinite(a.data)), f"{name} has a missing or infinite value")
    return a


def _solved(a: Batch, b: Batch, context: Context) -> Floats:
    found: Any = over_rows(_eliminate, a, b)
    context.reject(found["singular"].data == 1, "the matrix is singular")
    solutions: Floats = found["x"].data
    return solutions


class _Solution(NamedTuple):
    x: Floats
    singular: bool


@kernel
def _eliminate(a: Floats, b: Floats) -> _Solution:
    """Gaussian elimination with partial pivoting."""
    size, total = len(a), len(a) + b.shape[1]
    system, column_scales = _equilibrated(a, b)
    x = np.empty(b.shape)
    for step in range(size):
        best = step
        for i in range(step + 1, size):
            best = i if abs(system[i, step]) > abs(system[best, step]) else best
        if not abs(system[best, step]) > _LEAST_PIVOT:
            return _Solution(np.full(b.shape, np.nan), True)
        for j in range(step, total):
            system[step, j], system[best, j] = system[best, j], system[step, j]
        for i in range(step + 1, size):
            _subtract(system[i, step:], system[step, step:], system[i, step] / system[step, step])
    for i in range(size - 1, -1, -1):
        for later in range(i + 1, size):
            _subtract(system[i, size:], system[later, size:], system[i, later])
        for j in range(b.shape[1]):
            system[i, size + j] /= system[i, i]
            x[i, j] = system[i, size + j] / column_scales[i]
    return _Solution(x, False)


@kernel
def _equilibrated(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """`a` beside `b`, scaled so that units decide no pivot, and the divisors of a's columns."""
    size = len(a)
    system, column_scales = np.empty((size, size + b.shape[1])), np.zeros(size)
    for i in range(size):
        largest = 0.0
        for j in range(size):
            largest = max(largest, abs(a[i, j]))
        for j in range(size):
            system[i, j] = a[i, j] / largest
            column_scales[j] = max(column_scales[j], abs(system[i, j]))
        for j in range(b.shape[1]):
            system[i, size + j] = b[i, j] / largest
    for i in range(size):
        for j in range(size):
            system[i, j] /= column_scales[j]
    return system, column_scales


@kernel
def _subtract(row: Floats, other: Floats, multiple: float) -> None:
    for j in range(len(row)):
        row[j] -= multiple * other[j]


def _factored(cov: Batch) -> tuple[Floats, Floats]:
    factors = np.zeros_like(cov.data)
    return factors, _cholesky(cov.data, factors)


@kernel
def _cholesky(cov: Floats, factors: Floats) -> Floats:
    """Fill in each factor, and say how far its square is from the matrix, as a correlation.

    A column that earlier ones determine gets a row of zeros.
    """
    errors = np.zeros(len(cov))
    for row in range(len(cov)):
        given, upper = cov[row], factors[row]
        for i in range(len(given)):
            for j in range(i, len(given)):
                upper[i, j] = given[i, j]
            for earlier in range(i):
                factor = upper[earlier, i]
                for j in range(i, len(given)):
                    upper[i, j] -= factor * upper[earlier, j]
            determined = not upper[i, i] > 1e-13 * abs(given[i, i])
            pivot = np.sqrt(upper[i, i])
            for j in range(i, len(given)):
                gap = abs(given[i, j] - given[j, i]) + (abs(upper[i, j]) if determined else 0)
                if gap > 0:
                    errors[row] = max(errors[row], gap / np.sqrt(abs(given[i, i] * given[j, j])))
                upper[i, j] = 0 if determined else upper[i, j] / pivot
    return errors
