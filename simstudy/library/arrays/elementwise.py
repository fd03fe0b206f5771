"""Functions that work element by element, under NumPy's names."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import scipy

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.broadcast import elementwise
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Numeric, Rule
from simstudy.core.registry import register
from simstudy.jit.kernel import in_place_kernel, kernel
from simstudy.library.arrays.logistic import expit, logit
from simstudy.primitives.choice import choose
from simstudy.primitives.flags import Flags

_DIGITS = Rule("between -300 and 300", lambda values: np.abs(values) <= 300)


def _define(
    name: str,
    function: Callable[[Floats], Floats],
    summary: str,
    argument: str = "x",
    kind: Kind = Kind.NUMBER,
) -> None:
    def apply(x: Numeric) -> Batch:
        return Batch(function(x.data), x.lengths, kind)

    apply.__doc__ = summary
    register("helper", f"{name}({argument})", name=name, elementwise=True)(apply)


_define("exp", np.exp, "The exponential.")
_define("expm1", np.expm1, "`exp(x) - 1`, accurate near 0.")
_define("log", np.log, "The natural logarithm. That of a negative number is missing.", "time")
_define("log1p", np.log1p, "`log(1 + x)`, accurate near 0.", "time")
_define("log2", np.log2, "The logarithm to base 2.", "time")
_define("log10", np.log10, "The logarithm to base 10.", "time")
_define("sqrt", np.sqrt, "The square root. That of a negative number is missing.", "time")
_define("sin", np.sin, "The sine of an angle in radians.")
_define("cos", np.cos, "The cosine of an angle in radians.")
_define("tan", np.tan, "The tangent of an angle in radians.")
_define("arcsin", np.arcsin, "The inverse sine, in radians.", "x / 10")
_define("arccos", np.arccos, "The inverse cosine, in radians.", "x / 10")
_define("arctan", np.arctan, "The inverse tangent, in radians.")
_define("sinh", np.sinh, "The hyperbolic sine.")
_define("cosh", np.cosh, "The hyperbolic cosine.")
_define("tanh", np.tanh, "The hyperbolic tangent.")
_define("arcsinh", np.arcsinh, "The inverse hyperbolic sine.")
_define("arctanh", np.arctanh, "The inverse hyperbolic tangent, which is Fisher's z.", "x / 10")
_define(
    "lgamma",
    lambda x: scipy.special.gammaln(x),
    "The logarithm of the absolute gamma function.",
    "time",
)
_define("expit", expit, "The logistic function `1 / (1 + exp(-x))`.")
_define("logit", logit, "The log odds `log(x / (1 - x))`.", "time / (1 + time)")
_define("floor", np.floor, "The nearest whole number at or below `x`.", kind=Kind.WHOLE)
_define("ceil", np.ceil, "The nearest whole number at or above `x`.", kind=Kind.WHOLE)
_define("sign", np.sign, "-1, 0 or 1, as `x` is negative, zero or positive.", kind=Kind.WHOLE)


def counted_kind(values: Batch) -> Kind:
    """The kind of sums and differences of the values, in which truth values count as 0 and 1."""
    return Kind.NUMBER if values.kind is Kind.NUMBER else Kind.WHOLE


@register("helper", "abs(x)", elementwise=True)
def abs_(x: Numeric) -> Batch:
    """The absolute value."""
    return Batch(np.abs(x.data), x.lengths, counted_kind(x))


@register("helper", "round(x, 1)", elementwise=True)
def round_(x: Numeric, decimals: Annotated[int, _DIGITS] = 0) -> Batch:
    """Round to some decimals. A half goes to the even neighbour, so `round(2.5)` is 2."""
    if decimals == 0:
        return Batch(np.rint(x.data), x.lengths, Kind.WHOLE)
    rounded = np.empty(x.data.shape)
    _round(x.data.ravel(), 10.0 ** abs(decimals), decimals > 0, rounded.ravel())
    return Batch(rounded, x.lengths, counted_kind(x))


@in_place_kernel
def _round(values: Floats, scale: float, fractional: bool, rounded: Floats) -> None:
    for place in range(len(values)):
        value = values[place]
        near = np.rint(value * scale) / scale if fractional else np.rint(value / scale) * scale
        rounded[place] = near if abs(near) < np.inf else value  # scaling a huge number overflows


@register("helper", "isnan(x)", elementwise=True)
def isnan(x: Batch) -> Batch:
    """Whether a number, truth value or text is missing."""
    missing = np.isnan(x.data)
    return Flags(missing, missing, x.lengths)


@register("helper", "isfinite(x)", elementwise=True)
def isfinite(x: Numeric) -> Batch:
    """Whether a number is neither missing nor infinite."""
    finite = np.isfinite(x.data)
    return Flags(finite, finite, x.lengths)


@register("helper", "minimum(x, y)", elementwise=True)
def minimum(x: Numeric, y: Numeric, *, context: Context) -> Batch:
    """The smaller of each pair of elements, missing if either is."""
    x, y = same_kind([x, y])
    return elementwise(np.minimum, x, y, context=context, kind=x.kind)


@register("helper", "maximum(x, y)", elementwise=True)
def maximum(x: Numeric, y: Numeric, *, context: Context) -> Batch:
    """The larger of each pair of elements, missing if either is."""
    x, y = same_kind([x, y])
    return elementwise(np.maximum, x, y, context=context, kind=x.kind)


@register("helper", "clip(x, -1, 1)", elementwise=True)
def clip(
    x: Numeric, min: Numeric | None = None, max: Numeric | None = None, *, context: Context
) -> Batch:
    """Raise elements below `min` to it, and lower those above `max` to it."""
    if min is None:
        return x if max is None else minimum(x, max, context=context)
    if max is None:
        return maximum(x, min, context=context)
    x, min, max = same_kind([x, min, max])
    return elementwise(_clip, x, min, max, context=context, kind=x.kind)


def _clip(x: Floats, low: Floats, high: Floats) -> Floats:
    clipped = np.clip(x, low, high)
    if (at_zero := (low == 0) | (high == 0)).any():  # NumPy's sign of 0 depends on the shapes
        np.add(clipped, 0.0, out=clipped, where=at_zero)
    return clipped


@register("helper", "where(hit, x, y)", elementwise=True)
def where(condition: Numeric, x: Batch, y: Batch, *, context: Context) -> Batch:
    """`x` where the condition holds and `y` where it does not; missing where it is missing.

    The same as `x if condition else y`. `x` and `y` may both be text.
    """
    return choose(condition, x, y, context)


@register("helper", "isin(group, [0, 2])")
def isin(x: Batch, values: Batch) -> Batch:
    """Whether each element of `x` is among `values`; missing where the element is missing."""
    if values.ndim > 1:
        raise InputError(f"values must be a vector, not {values.noun}")
    x, values = same_kind([x, values])
    x = x.spread(max(x.rows, values.rows))
    choices = values.data[:, np.newaxis] if values.ndim == 0 else values.data
    if values.lengths is not None:
        used = np.arange(values.shape[0]) < values.lengths[:, np.newaxis]
        choices = np.where(used, choices, np.nan)
    found = _among(x.data.reshape(x.rows, x.data[0].size), np.sort(choices, axis=1))
    return Batch(found.reshape(x.data.shape), x.lengths, Kind.TRUTH)


@kernel
def _among(data: Floats, ordered: Floats) -> Floats:
    found = np.zeros(data.shape)
    for row in range(len(data)):
        choices = ordered[min(row, len(ordered) - 1)]
        for place in range(data.shape[1]):
            value, low, span = data[row, place], 0, len(choices)
            while span > 1:
                half = span // 2
                low += half * (choices[low + half] <= value)
                span -= half
            if span:
                found[row, place] = choices[low] == value
            if value != value:
                found[row, place] = np.nan
    return found
