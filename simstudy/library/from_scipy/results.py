"""SciPy's results under our field names."""

from typing import Any

_FIELDS = {
    "statistic": "statistic",
    "pvalue": "p_value",
    "df": "df",
    "dof": "df",
    "slope": "estimate",
    "stderr": "se",
    "standard_error": "se",
    "low_slope": "lower",
    "high_slope": "upper",
}


def scipy_parts(result: Any, confidence: float) -> dict[str, Any]:
    """The parts of a result, with its interval if it has one."""
    if isinstance(result, dict):  # from an optimiser
        return {**result, "converged": result.get("success", True)}
    parts = {name: getattr(result, name) for name in getattr(result, "_fields", ())}
    for theirs, ours in _FIELDS.items():
        if (part := getattr(result, theirs, None)) is not None and not callable(part):
            parts[ours] = part
    parts.pop("pvalue", None)
    limits = getattr(result, "confidence_interval", None)
    if callable(limits):
        limits = limits(confidence) if "p_value" in parts else None
    if limits is not None and hasattr(limits, "low"):
        parts["lower"], parts["upper"] = limits
    return parts
