"""Checking an argument's values, and putting them in the form that the function asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.parameters import Rule
from simstudy.core.values import Value, take
from simstudy.language.elements import Elements
from simstudy.language.signature import Accepted, fitting_kind


@dataclass(frozen=True, slots=True)
class Argument:
    """A checked value. That of a list or a mapping holds further arguments."""

    kind: Accepted
    value: Value
    varies: bool

    def split_keys(self) -> list[np.ndarray[Any, Any]]:
        """What the rows of one call must agree in."""
        if self.kind.elements:
            parts = self.value.values() if isinstance(self.value, dict) else self.value
            return [key for part in parts for key in part.split_keys()]
        if not isinstance(self.value, Batch):
            return []
        differs = self.varies or self.value.rows > 1
        return [self.value.data] if self.kind.is_option and differs else []

    def take(self, rows: Ints) -> "Argument":
        if self.kind.elements:
            return Argument(self.kind, self._map(lambda part: part.take(rows)), self.varies)
        return Argument(self.kind, take(self.value, rows), self.varies)

    def deliver(self, rows: int) -> Any:
        if self.kind.elements:
            return self._map(lambda part: part.deliver(rows))
        return self.kind.deliver(self.value, rows)

    def _map(self, function: Callable[["Argument"], Any]) -> Any:
        if isinstance(self.value, dict):
            return {key: function(part) for key, part in self.value.items()}
        return [function(part) for part in self.value]


def check(
    accepted: Sequence[Accepted], value: Value, name: str, varies: bool, faults: Faults
) -> Argument:
    """Refuse a value of the wrong kind or a bad constant. A bad drawn value fails its row."""
    kind, value = fitting_kind(accepted, value, name)
    if kind.elements:
        each = f"each element of {name}"
        if isinstance(value, dict):
            value = {key: check(kind.elements, v, each, varies, faults) for key, v in value.items()}
        else:
            value = [check(kind.elements, v, each, varies, faults) for v in _elements(value)]
    elif isinstance(value, Batch):
        for rule in kind.rules:
            _enforce(rule, value, name, faults if varies else None)
        if varies and kind.is_option:
            faults.fail(np.isnan(value.data), f"{name} is missing")
    return Argument(kind, value, varies)


def _elements(value: Batch | Elements | tuple[Value, ...]) -> Sequence[Value]:
    if isinstance(value, Elements):
        return [value.at(position) for position in _elements(value.positions)]
    if isinstance(value, Batch):
        return [value.like(element) for element in value.data.swapaxes(0, 1)]
    return value


def _enforce(rule: Rule, value: Batch, name: str, faults: Faults | None) -> None:
    holds = rule.holds(value.data)
    if holds.all():
        return
    if faults is not None:
        broken = value.any_in_row(~holds & ~np.isnan(value.data))
        faults.fail(broken, f"{name} must be {rule.wording}")
    elif (broken := value.any_in_row(~holds)).any():
        values = value.row(int(broken.argmax())).ravel()
        raise InputError(f"{name} must be {rule.wording}, not {values[~rule.holds(values)][0]:g}")
