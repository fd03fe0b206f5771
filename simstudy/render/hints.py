"""Advice for a method that misses a measure which it was probably meant to have."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from simstudy.core.result import EVENT
from simstudy.measures.registry import Measure

_FROM_WALD = {"lower", "upper", "p_value"}
_MOST_NAMED = 5


def measure_hints(
    outputs: Mapping[tuple[str, str], Collection[str]], measures: Iterable[Measure]
) -> Iterator[str]:
    """`outputs` holds the fields of each method and target."""
    read = {field for measure in measures for field in measure.fields}
    events = [method for (method, _), fields in outputs.items() if EVENT in fields]
    if events and EVENT not in read:
        yield f"Only the measure rate reads true or false. Add it for {_named(events)}."
    bare = [
        method
        for (method, _), fields in outputs.items()
        if {"estimate", "se"}.issubset(fields) and _FROM_WALD.isdisjoint(fields)
    ]
    if bare and read & _FROM_WALD:
        yield (
            f"No interval or p-value comes from {_named(bare)}. "
            "wald(estimate, se) makes both from the SE."
        )


def _named(methods: Iterable[str]) -> str:
    names = list(dict.fromkeys(methods))
    return ", ".join(names[:_MOST_NAMED]) + " and others" * (len(names) > _MOST_NAMED)
