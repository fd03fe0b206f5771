"""Numbers that users ask of a measure, written as `rejection=0.9`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from simstudy.core.errors import InputError
from simstudy.measures.registry import Measure, parse_measure

Asked: TypeAlias = Mapping[str, float] | Iterable[str] | str | float


def measure_values(asked: Asked, option: str, every: Sequence[str]) -> dict[Measure, float]:
    """A bare number is asked of `every` measure that is not named."""
    if isinstance(asked, Mapping):
        asked = [f"{name}={value}" for name, value in asked.items()]
    if isinstance(asked, str) or not isinstance(asked, Iterable):
        asked = [str(asked)]
    texts = list(map(str, asked))
    bare = [text for text in texts if every and math.isfinite(_number(text))]
    spelt_out = [f"{name}={text}" for text in bare for name in every]
    return dict(measure_value(text, option) for text in spelt_out + texts if text not in bare)


def measure_value(text: str, option: str) -> tuple[Measure, float]:
    name, _, written = text.rpartition("=")
    if not name or not math.isfinite(value := _number(written)):
        raise InputError(f"{option}: expected MEASURE=NUMBER, as in rejection=0.8, not {text!r}")
    try:
        return parse_measure(name), value
    except InputError as error:
        raise InputError(f"{option}: {error}") from error


def lacking(measure: Measure, has: str = "has") -> str:
    """Word that a measure applies to no method."""
    return f"no method {has} what {measure.name} needs: {measure.needs}"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
