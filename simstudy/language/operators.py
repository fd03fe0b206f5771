"""Arithmetic, comparisons and logic, with R's rules for missing values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.broadcast import align, elementwise
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.values import Composite, Value, as_batch, noun_of
from simstudy.primitives.flags import Flags, flags_of

_SHORTCUTS: dict[float, Callable[[Floats], Floats]] = {
    2: np.square,
    3: lambda base: base * base * base,
    0.5: np.sqrt,
    -1: np.reciprocal,
}


def _power(base: Floats, exponent: Floats) -> Floats:
    """NumPy takes these shortcuts for some layouts only, which would make bits depend on them."""
    if exponent.size == 1 and exponent.item() in _SHORTCUTS:
        return _SHORTCUTS[exponent.item()](base)
    result = np.float_power(base, exponent)
    for special, shortcut in _SHORTCUTS.items():
        if (applies := exponent == special).any():
            result = np.where(applies, shortcut(base), result)
    return result


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": _power,
}
_COMPARISONS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def arithmetic(symbol: str, left: Value, right: Value, context: Context) -> Value:
    if isinstance(left, Composite):
        return left.operate(symbol, right, reflected=False)
    if isinstance(right, Composite):
        return right.operate(symbol, left, reflected=True)
    left, right = numeric(left, symbol), numeric(right, symbol)
    whole = symbol != "/" and Kind.NUMBER not in (left.kind, right.kind)
    kind = Kind.WHOLE if whole else Kind.NUMBER
    result = elementwise(_ARITHMETIC[symbol], left, right, context=context, kind=kind)
    if symbol == "**" and not context.varying:
        _refuse_overflow(left, right, result)
    return result


def _refuse_overflow(base: Batch, exponent: Batch, result: Batch) -> None:
    ordinary = np.isfinite(base.data).all() and np.isfinite(exponent.data).all() and base.data.all()
    if ordinary and result.any_in_row(np.isinf(result.data)).any():
        raise InputError("a power is past the largest number, about 1.8e308")


def negate(value: Value, context: Context) -> Value:
    return arithmetic("*", Batch.shared(-1), value, context)


def numeric(value: Value, symbol: str) -> Batch:
    batch = as_batch(value).as_codes()
    if batch.kind is Kind.TEXT:
        raise InputError(f"{symbol} needs numbers, not {noun_of(value)}")
    return batch


def compare(symbol: str, left: Value, right: Value, context: Context) -> Batch:
    if left is None or right is None:  # it equals only itself, and has no order
        if symbol in ("==", "!="):
            return Batch.shared((left is right) == (symbol == "=="))
        return Batch([np.nan], kind=Kind.TRUTH)
    if symbol in ("==", "!="):
        operands = [as_batch(left), as_batch(right)]
        if any(operand.kind is Kind.TEXT for operand in operands):
            operands = same_kind(operands)
    else:
        operands = [numeric(left, symbol), numeric(right, symbol)]
    arrays, lengths = align(operands, context)
    return Flags.unless_missing(_COMPARISONS[symbol](*arrays), arrays, lengths)


def truth_of(value: Value) -> Flags:
    """A number is true unless it is 0."""
    return flags_of(numeric(value, "a condition"))


def logical(symbol: str, left: Value, right: Value, context: Context) -> Batch:
    """One operand that settles the answer does so even if the other is missing."""
    combine = np.logical_and if symbol == "and" else np.logical_or
    operands = truth_of(left), truth_of(right)
    arrays, lengths = align(operands, context, lambda each: flags_of(each).surely)
    surely = possibly = combine(*arrays)
    if not all(operand.is_complete for operand in operands):
        possibly = combine(*align(operands, context, lambda each: flags_of(each).possibly)[0])
    return Flags(surely, possibly, lengths)


def invert(value: Value, context: Context) -> Batch:
    truth = truth_of(value)
    surely = ~truth.possibly
    return Flags(surely, surely if truth.is_complete else ~truth.surely, truth.lengths)
