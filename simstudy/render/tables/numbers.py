"""Numbers as a reader should see them."""

import math

_ROUNDING = 1e-15  # a smaller error than this share of the value is the arithmetic's own


def plain_number(value: float, digits: int = 6) -> str:
    """A number that has no error. A whole one keeps all its digits."""
    whole = abs(value) < 1e15 and value == int(value)
    return str(int(value)) if whole else f"{value:.{digits}g}"


def with_error(value: float, mcse: float) -> str:
    """`0.951 (0.007)`: the error to one digit, or two if it starts with 1 or 2, and the value to
    the same place."""
    if not math.isfinite(value):
        return plain_number(value)
    if mcse < abs(value) * _ROUNDING:
        mcse = 0.0
    if not 0 < mcse < math.inf:
        return f"{plain_number(value, 6 if mcse == 0 else 4)} ({plain_number(mcse)})"
    leading, exponent = f"{mcse:.1e}".split("e")
    decimals = (leading < "3") - int(exponent)
    size = max(abs(value), mcse)
    if size < 1e-4 or size >= 1e7:
        return f"{_scientific(value, decimals)} ({_scientific(mcse, decimals)})"
    return f"{_fixed(value, decimals)} ({_fixed(mcse, decimals)})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _fixed(value: float, decimals: int) -> str:
    return f"{round(value, decimals):z.{max(decimals, 0)}f}"


def _scientific(value: float, decimals: int) -> str:
    if not (rounded := round(value, decimals)):
        return "0"
    exponent = int(f"{rounded:e}".split("e")[1])
    return f"{rounded:.{max(exponent + decimals, 0)}e}"
