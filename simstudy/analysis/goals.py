"""Numbers that users ask of a measure, written as `rejection=0.9`."""

import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from simstudy.core.errors import InputError
from simstudy.measures.registry import Measure, parse_measure

Asked: TypeAlias = Mapping[str, float] | Iterable[str] | str


def measure_values(asked: Asked, option: str) -> list[tuple[Measure, float]]:
    if isinstance(asked, Mapping):
        asked = [f"{name}={value}" for name, value in asked.items()]
    return [measure_value(text, option) for text in ([asked] if isinstance(asked, str) else asked)]


def measure_value(text: str, option: str) -> tuple[Measure, float]:
    name, _, written = text.rpartition("=")
    try:
        value = float(written)
    except ValueError:
        value = math.nan
    if not name or not math.isfinite(value):
        raise InputError(f"{option}: expected MEASURE=NUMBER, as in rejection=0.8, not {text!r}")
    try:
        return parse_measure(name), value
    except InputError as error:
        raise InputError(f"{option}: {error}") from error


def lacking(measure: Measure) -> str:
    """Word that a measure applies to no method."""
    needs = [*measure.fields, *["a truth"] * measure.needs_truth]
    return f"no method has what {measure.name} needs: {', '.join(needs)}"
