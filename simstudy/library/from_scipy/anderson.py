"""SciPy's `anderson` interpolates its p-values in a table, and clips them to the table's ends."""

import math
from typing import Any

from simstudy.core.errors import InputError

BEYOND_TABLE = (
    "For the normal, p-values beyond SciPy's table come from D'Agostino and Stephens's formula. "
    "For other distributions they stop at the table's ends, so test only at levels between those."
)
#: The least and the greatest p-value in each table.
_ENDS = {
    "norm": (0.01, 0.15),
    "expon": (0.01, 0.15),
    "logistic": (0.005, 0.25),
    "weibull_min": (0.005, 0.5),
}
_GUMBEL_ENDS = 0.01, 0.25
_LARGEST_STATISTIC = 100.0  # past 153 the formula would rise again


def check_level(dist: str, significance: float) -> None:
    least, greatest = _ENDS.get(dist.lower(), _GUMBEL_ENDS)
    if dist.lower() != "norm" and not least <= significance < greatest:
        raise InputError(
            f"its p-values come from a table, so significance must be {least} or more and below "
            f"{greatest}, not {significance:g}"
        )


def unclipped(result: Any, dist: str, n: int) -> Any:
    """For the normal, a p-value at an end of the table gives way to one from a formula."""
    least, greatest = _ENDS["norm"]
    if dist.lower() != "norm" or not hasattr(result, "pvalue") or least < result.pvalue < greatest:
        return result
    p_value = _normal_p_value(result.statistic, n)
    p_value = min(p_value, least) if result.pvalue <= least else max(p_value, greatest)
    return type(result)(result.statistic, p_value)


def _normal_p_value(statistic: float, n: int) -> float:
    """D'Agostino and Stephens (1986), table 4.9."""
    a = min(statistic * (1 + 0.75 / n + 2.25 / n**2), _LARGEST_STATISTIC)
    if a < 0.2:
        return 1 - math.exp(-13.436 + 101.14 * a - 223.73 * a**2)
    if a < 0.34:
        return 1 - math.exp(-8.318 + 42.796 * a - 59.938 * a**2)
    if a < 0.6:
        return math.exp(0.9177 - 4.279 * a - 1.38 * a**2)
    return math.exp(1.2937 - 5.709 * a + 0.0186 * a**2)
