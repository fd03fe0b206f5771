"""Statistics that sum or scan a vector. A missing value makes them missing."""

import numpy as np
from numpy.typing import NDArray

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Numeric, Vector
from simstudy.core.registry import Trait, register
from simstudy.jit.kernel import kernel, reordering_kernel
from simstudy.jit.simd.lanes import (
    WIDTH,
    copies,
    greatest,
    if_less,
    if_nan,
    load,
    load_first,
    total,
)
from simstudy.language.elements import Elements
from simstudy.library.arrays.elementwise import counted_kind
from simstudy.library.arrays.matrices import flatten
from simstudy.library.statistics.axis import statistic
from simstudy.primitives.flags import Flags, flags_of
from simstudy.primitives.moments import moments, totals


@statistic("mean(x)")
def mean(x: Numeric) -> Floats:
    """The average of a vector, or of all of a matrix. For truth values, the share that is true."""
    values = flatten(x)
    return totals(values) / (values.shape[0] if values.lengths is None else values.lengths)


@statistic("sum(x)")
def sum_(x: Numeric) -> Batch:
    """The total of a vector, or of all of a matrix. For truth values, how many are true."""
    return Batch(totals(flatten(x)), kind=counted_kind(x))


@statistic("var(x)")
def var(x: Vector) -> Floats:
    """The sample variance, with the divisor n - 1."""
    return moments(x).variance


@statistic("sd(x)")
def sd(x: Vector) -> Floats:
    """The sample standard deviation, with the divisor n - 1."""
    return np.sqrt(moments(x).variance)


@register("statistic", "length(x)", traits=Trait.SPREADS | Trait.SUMMARISES | Trait.READS_SOME)
def length(x: Batch | Elements) -> Batch:
    """The number of values in a vector or a list, missing ones included, or of rows in a matrix."""
    x = x.positions if isinstance(x, Elements) else x
    return Batch(x.shape[:1] or [1] if x.lengths is None else x.lengths, kind=Kind.WHOLE)


@statistic("min(x)")
def min_(x: Numeric, *more: Numeric, context: Context) -> Batch:
    """The least value of a vector or matrix, or of several single numbers.

    `minimum(a, b)` compares vectors element by element. As in R, no values give `inf` and a
    warning.
    """
    return _extreme(_listed([x, *more], "minimum") if more else x, -1.0, context)


@statistic("max(x)")
def max_(x: Numeric, *more: Numeric, context: Context) -> Batch:
    """The greatest value of a vector or matrix, or of several single numbers.

    `maximum(a, b)` compares vectors element by element. As in R, no values give `-inf` and a
    warning.
    """
    return _extreme(_listed([x, *more], "maximum") if more else x, 1.0, context)


@statistic("any(x > 2)")
def any_(x: Numeric) -> Batch:
    """Whether some value is true. Missing if none is true and some are missing."""
    surely, possibly = _counts(flags_of(flatten(x)))
    return Flags(surely > 0, possibly > 0)


@statistic("all(x < 2)")
def all_(x: Numeric) -> Batch:
    """Whether every value is true. Missing if none is false and some are missing."""
    flags = flags_of(flatten(x))
    surely, possibly = _counts(flags)
    return Flags(surely == flags.sizes, possibly == flags.sizes)


@statistic("skewness(x)")
def skewness(x: Vector) -> Floats:
    """The third central moment over the second to the power 1.5, each with the divisor n."""
    return x.derived(_shape)[0]


@statistic("kurtosis(x)")
def kurtosis(x: Vector) -> Floats:
    """The fourth central moment over the square of the second, less 3: 0 for normal data.

    Each moment has the divisor n.
    """
    return x.derived(_shape)[1]


def _listed(numbers: list[Batch], instead: str) -> Batch:
    if any(number.ndim for number in numbers):
        raise InputError(
            f"several arguments must be single numbers. {instead}(a, b) compares element by "
            "element, and concatenate([a, b]) joins vectors"
        )
    columns = np.broadcast_arrays(*(number.data for number in numbers))
    return same_kind(numbers)[0].like(np.column_stack(columns))


def _extreme(x: Batch, sign: float, context: Context) -> Batch:
    values = flatten(x)
    if values.lengths is not None or values.shape[0] == 0:
        context.warn(values.sizes == 0, "the least or greatest of no values is infinite")
    extremes = np.empty(values.rows)
    _fill_extremes(values.data, values.sizes, sign, extremes)
    return Batch(extremes, kind=counted_kind(x))


@totals.register
def _total_of_flags(x: Flags) -> Floats:
    surely, possibly = _counts(x)
    return surely if x.is_complete else np.where(surely == possibly, surely, np.nan)


def _counts(x: Flags) -> tuple[Floats, Floats]:
    """How many of each row's values are true, and how many are true or missing."""

    def count(flags: Bools) -> Floats:
        counts = np.empty(x.rows)
        _fill_counts(np.ascontiguousarray(flags).view(np.uint8), x.sizes, counts)
        return counts

    surely = count(x.surely)
    return surely, surely if x.is_complete else count(x.possibly)


def _shape(x: Batch) -> tuple[Floats, Floats]:
    first, parts = moments(x), np.empty((2, x.rows))
    _fill_shape(x.data, x.sizes, first.mean, np.sqrt(first.count / first.squares), parts)
    return parts[0], parts[1]


@kernel
def _fill_extremes(data: Floats, sizes: Ints, sign: float, extremes: Floats) -> None:
    for row in range(len(data)):
        start, size = row * data.shape[1], sizes[row]
        best, missing = copies(-np.inf), copies(0.0)
        while size > WIDTH:
            values = load(data, start) * sign
            best, missing = if_less(best, values, values, best), if_nan(values, values, missing)
            start, size = start + WIDTH, size - WIDTH
        values = load_first(data, start, size, -np.inf * sign) * sign
        best, missing = if_less(best, values, values, best), if_nan(values, values, missing)
        extremes[row] = greatest(best) * sign + total(missing)


@kernel
def _fill_counts(flags: NDArray[np.uint8], sizes: Ints, counts: Floats) -> None:
    for row in range(len(flags)):
        count = np.uint32(0)  # narrow, so that more of them fit in a SIMD register
        for place in range(np.uint64(sizes[row])):
            count = np.uint32(count + flags[row, place])
        counts[row] = count


@reordering_kernel
def _fill_shape(data: Floats, sizes: Ints, means: Floats, scales: Floats, parts: Floats) -> None:
    for row in range(len(data)):
        third = fourth = 0.0
        for place in range(sizes[row]):
            score = (data[row, place] - means[row]) * scales[row]
            third += score**3
            fourth += score**4
        parts[0, row], parts[1, row] = third / sizes[row], fourth / sizes[row] - 3
