"""Numbers that users ask of a measure, written as `rejection=0.9`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from simstudy.core.errors import InputError
from simstudy.measures.registry import Measure, as_number, parse_measure

Asked: TypeAlias = Mapping[str, float] | Iterable[str] | str | float
#: Finds a measure by its text, as `Design.measure` does among a study's own.
Finder: TypeAlias = Callable[[str], Measure]


def measure_values(
    asked: Asked, option: str, every: Sequence[str], find: Finder = parse_measure
) -> dict[Measure, float]:
    """A bare number is asked of `every` measure that is not named."""
    if isinstance(asked, Mapping):
        asked = [f"{name}={value}" for name, value in asked.items()]
    if isinstance(asked, str) or not isinstance(asked, Iterable):
        asked = [str(asked)]
    texts = list(map(str, asked))
    bare = [text for text in texts if every and math.isfinite(as_number(text))]
    named = [measure_value(text, option, find) for text in texts if text not in bare]
    if len(bare) > 1 or len(dict(named)) < len(named):
        raise InputError(f"{option}: give each measure one number, not {' and '.join(texts)}")
    spelt_out = [measure_value(f"{name}={text}", option, find) for text in bare for name in every]
    return dict(spelt_out + named)


def measure_value(text: str, option: str, find: Finder = parse_measure) -> tuple[Measure, float]:
    name, _, written = text.rpartition("=")
    if not name or not math.isfinite(value := as_number(written)):
        raise InputError(f"{option}: expected MEASURE=NUMBER, as in rejection=0.8, not {text!r}")
    try:
        return find(name), value
    except InputError as error:
        raise InputError(f"{option}: {error}") from error


def lacking(measure: Measure, has: str = "has") -> str:
    """The message for a measure that applies to no method."""
    return f"no method {has} what {measure.name} needs: {measure.needs}"
