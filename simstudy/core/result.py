"""What a test, an interval or a model term gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np

from simstudy.core.arrays import Bools, Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.errors import InputError
from simstudy.core.values import Composite, Lazy, Piece, Value, entry, force, join, noun_of

RESULT_FIELDS = ("estimate", "se", "lower", "upper", "statistic", "df", "p_value")
EVENT = "event"  # the one field of a method that gives true or false
NO_INTERVAL = "no interval: "  # opens a warning that is a failure where the limits are needed

Alternative: TypeAlias = Literal["two-sided", "less", "greater"]
Extreme: TypeAlias = Literal["two-sided", "less", "greater", "absolute"]


@dataclass(frozen=True, eq=False)
class Result(Composite):
    """Named numbers for each row.

    Attributes
    ----------
    fields
        Arrays with one entry a row, or a single entry that all rows share. Costly fields are
        lazy, so that a study pays only for those that it uses.
    extreme
        Which values of `statistic` speak against the null hypothesis.
    null
        The value of `estimate` under the null hypothesis.
    basis
        What the fields were computed from, for `simulate` and pooling. No expression reads it.
    no_interval
        Why a limit or the p-value is missing, in rows that have not failed otherwise.
    """

    noun: ClassVar[str] = "a result"

    fields: dict[str, Floats | Lazy[Floats]]
    extreme: Extreme | None = None
    null: Floats | None = None
    basis: dict[str, Value] = field(default_factory=dict, kw_only=True)
    no_interval: str | None = field(default=None, kw_only=True)

    @staticmethod
    def of(
        *,
        extreme: Extreme | None = None,
        null: Floats | None = None,
        **fields: Floats | Callable[[], Floats],
    ) -> "Result":
        """Build a result. A field given as a function is computed when first asked for."""
        held = {name: Lazy(value) if callable(value) else value for name, value in fields.items()}
        return Result(held, extreme, null)

    def with_fields(self, fields: Mapping[str, Floats | Lazy[Floats]]) -> Self:
        """A copy with further fields, which replace any of the same name."""
        return replace(self, fields={**self.fields, **fields})

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(force(entry(self.fields, name, "field")), np.float64)

    def lacks_interval(self) -> Bools:
        """The rows that `no_interval` speaks of."""
        names = ("lower", "upper", "p_value") if self.no_interval else ()
        return np.asarray(np.any([np.isnan(self[name]) for name in names], axis=0))

    def field(self, name: str) -> Batch:
        return Batch(self[name], kind=Kind.TRUTH if name == EVENT else Kind.NUMBER)

    def warnings_unrelated_to(self, name: str) -> tuple[str, ...]:
        """How the warnings begin that say nothing about a field."""
        return ()

    def item(self, key: str) -> Batch:
        return self.field(key)

    def adopt(self, other: Value) -> Value:
        return as_results(other)[""] if _has_result_fields(other) else other

    def join(self, pieces: Sequence[Piece], rows: int) -> Self:
        """Tests that disagree on what is extreme leave it open."""
        extremes = {piece.extreme for _, piece in pieces}
        shared = [name for name in self.basis if all(name in piece.basis for _, piece in pieces)]
        return replace(
            self,
            basis={name: join([(w, p.basis[name]) for w, p in pieces], rows) for name in shared},
            no_interval=next(filter(None, (piece.no_interval for _, piece in pieces)), None),
            fields=join([(where, piece.fields) for where, piece in pieces], rows),
            extreme=self.extreme if len(extremes) == 1 else None,
            null=join([(w, np.zeros(1) if p.null is None else p.null) for w, p in pieces], rows),
        )

    def operate(self, symbol: str, other: Value, reflected: bool) -> Value:
        fields = ", ".join(f".{name}" for name in self.fields)
        raise InputError(f"{symbol} does not apply to a whole result. Pick a field: {fields}")


def as_results(value: Value) -> dict[str, Result]:
    """What a method's value records, by target. A single output has the empty target."""
    if isinstance(value, Result):
        return {"": value}
    if _is_number(value):
        return {"": Result({EVENT if value.kind is Kind.TRUTH else "estimate": value.data})}
    if isinstance(value, Composite):
        return _by_target(value.targets())
    if _has_result_fields(value):
        return {"": Result({name: part.data for name, part in value.items() if _is_number(part)})}
    if isinstance(value, dict):
        return _by_target(value)
    is_several = isinstance(value, tuple) or (isinstance(value, Batch) and value.ndim == 1)
    advice = '. Give several numbers names, as in {"estimate": a, "se": b}' if is_several else ""
    raise InputError(
        f"a method must give a number, a truth value, a result, a fit or a mapping of these, "
        f"not {noun_of(value)}{advice}"
    )


def required_results(value: Value, subject: str) -> dict[str, Result]:
    """As `as_results`, for an argument that a message calls `subject`."""
    try:
        results = as_results(value)
    except InputError:
        if isinstance(value, Composite) and type(value).targets is not Composite.targets:
            raise  # its kind would do, and it has said what else is wrong
        results = {}
    if not results:
        raise InputError(
            f"{subject} must give a number, a result, a fit or a mapping of these, "
            f"not {noun_of(value)}"
        )
    return results


def _has_result_fields(value: Value) -> bool:
    return isinstance(value, dict) and any(_is_number(value.get(name)) for name in RESULT_FIELDS)


def _is_number(value: Value) -> bool:
    return isinstance(value, Batch) and value.ndim == 0 and value.kind is not Kind.TEXT


def _by_target(parts: Mapping[str, Value]) -> dict[str, Result]:
    return {
        f"{key}.{inner}" if inner else key: result
        for key, part in parts.items()
        for inner, result in as_results(part).items()
    }
