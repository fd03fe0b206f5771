"""The value of a factor whose levels have labels."""

from dataclasses import dataclass

from simstudy.core.batch import Batch, Kind
from simstudy.core.values import Composite, Value


@dataclass(frozen=True, eq=False)
class Labelled(Composite):
    """A level such as `heavy: t(3)`: its label if compared with text, and otherwise its value."""

    label: Batch
    value: Value


def unlabelled(value: Value, compared_with: Value = None) -> Value:
    """The value behind a label, or the label itself where it is compared with text."""
    if not isinstance(value, Labelled):
        return value
    is_text = isinstance(compared_with, str) or getattr(compared_with, "kind", None) is Kind.TEXT
    return value.label if is_text else value.value
