"""Numbers as a reader should see them."""

import math
from collections.abc import Iterable

_ROUNDING = 1e-15  # a smaller error than this share of the value is the arithmetic's own
_MOST_DECIMALS = 7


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
    decimals = _decimals_for(mcse)
    size = max(abs(value), mcse)
    if size < 1e-4 or size >= 1e7:
        return f"{_scientific(value, decimals)} ({_scientific(mcse, decimals)})"
    return f"{fixed(value, decimals)} ({fixed(mcse, decimals)})"


def common_decimals(values: Iterable[float], errors: Iterable[float]) -> int | None:
    """Decimals for a column: those of its median error, and enough for a digit of the least.

    None suit values without errors, or those that need an exponent.
    """
    pairs = [(abs(v), e) for v, e in zip(values, errors, strict=True) if math.isfinite(v)]
    known = sorted(error for size, error in pairs if size * _ROUNDING < error < math.inf)
    if not known or max(pairs)[0] >= 1e7:
        return None
    decimals = max(0, -int(f"{known[0]:.1e}".split("e")[1]), _decimals_for(known[len(known) // 2]))
    return decimals if decimals <= _MOST_DECIMALS else None


def exact_decimals(values: Iterable[float]) -> int | None:
    """Decimals for a column of exact values, unless one of them needs an exponent."""
    texts = [plain_number(value, _MOST_DECIMALS) for value in values if math.isfinite(value)]
    if not texts or any("e" in text for text in texts):
        return None
    return min(max(len(text.partition(".")[2]) for text in texts), _MOST_DECIMALS)


def fixed(value: float, decimals: int) -> str:
    return f"{round(value, decimals):z.{max(decimals, 0)}f}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _decimals_for(mcse: float) -> int:
    leading, exponent = f"{mcse:.1e}".split("e")
    return (leading < "3") - int(exponent)


def _scientific(value: float, decimals: int) -> str:
    if not (rounded := round(value, decimals)):
        return "0"
    exponent = int(f"{rounded:e}".split("e")[1])
    return f"{rounded:.{max(exponent + decimals, 0)}e}"
