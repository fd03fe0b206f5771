"""All that an expression can give, and how rows are picked from it and joined again.

A value is a `Batch`, text, `None`, a tuple or dict of values, a `Composite`, or `VOID`.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.errors import InputError, MixedValues, unknown
from simstudy.core.originals import originals_of, with_originals

Value: TypeAlias = Any
Deferred = TypeVar("Deferred")
Piece: TypeAlias = tuple[Ints, Value]  # some rows of a batch, and their value


class _Void:
    """The value of a step that gave nothing in any row. What depends on it is void too."""

    noun = "nothing"


VOID = _Void()


class Lazy(Generic[Deferred]):
    """A value that is computed when first asked for."""

    def __init__(self, compute: Callable[[], Deferred]) -> None:
        self._compute = compute
        self._computed: list[Deferred] = []

    def __call__(self) -> Deferred:
        if not self._computed:
            with np.errstate(all="ignore"):
                self._computed.append(self._compute())
        return self._computed[0]


@dataclasses.dataclass(frozen=True, eq=False)
class Composite:
    """A value with parts, such as a distribution, a result or a fit.

    Rows are picked and joined field by field. A field is a value, a `Lazy` value or an array
    with the rows on its first axis. Anything else is taken to be the same in all rows.
    """

    noun: ClassVar[str] = "an object"

    def field(self, name: str) -> Value:
        """The value of `self.name` in an expression."""
        raise InputError(f"{self.noun} has no field {name!r}")

    def item(self, key: str) -> Value:
        """The value of `self["key"]` in an expression."""
        raise InputError(f"{self.noun} cannot be indexed by {key!r}")

    def operate(self, symbol: str, other: Value, reflected: bool) -> Value:
        """The value of `self <symbol> other`, or of `other <symbol> self` if reflected."""
        raise InputError(f"{symbol} does not apply to {self.noun}")

    def targets(self) -> Mapping[str, Value]:
        """What is recorded, by target, when a method gives this value."""
        raise InputError(f"a method cannot give {self.noun}")

    def absent(self) -> Bools | bool:
        """As `Batch.absent`."""
        return False

    def take(self, rows: Ints) -> Self:
        return dataclasses.replace(self, **take(self._parts(), rows))

    def joinable(self) -> "Composite":
        """This value, without any parts that cannot be joined with those of other rows."""
        return self

    def adopt(self, other: Value) -> Value:
        """The value of other rows as one of this class, if it can be read as one."""
        return other

    def join(self, pieces: Sequence[Piece], rows: int) -> Self:
        """Join pieces of this class, of which `self` is the first."""
        parts = [(where, piece._parts()) for where, piece in pieces]
        return dataclasses.replace(self, **join(parts, rows))

    def _parts(self) -> dict[str, Value]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def noun_of(value: Value) -> str:
    """What to call a value in a message."""
    if isinstance(value, str):
        return f"the text {value!r}"
    plain = {tuple: "a list", dict: "a mapping", type(None): "None"}
    return plain.get(type(value)) or str(getattr(value, "noun", "a function"))


def as_batch(value: Value) -> Batch:
    """The value as numbers or text, or an error that says what it is instead."""
    if isinstance(value, Batch):
        return value
    if isinstance(value, str):
        return Batch([0], kind=Kind.TEXT, levels=(value,))
    if is_matrix_list(value):
        vectors = same_kind(value)
        return vectors[0].like(np.stack(np.broadcast_arrays(*(v.data for v in vectors)), axis=1))
    raise InputError(f"expected a number or a vector, not {noun_of(value)}")


def is_matrix_list(value: Value) -> bool:
    """Whether the value is a list of equally long vectors, which serves as a matrix's rows."""
    if not isinstance(value, tuple) or not all(isinstance(part, Batch) for part in value):
        return False
    regular = all(part.ndim == 1 and part.lengths is None for part in value)
    return regular and len({part.shape for part in value}) == 1


def entry(mapping: Mapping[str, Value], key: str, what: str = "key") -> Value:
    if key not in mapping:
        raise InputError(unknown(what, key, mapping))
    return mapping[key]


def take(value: Value, rows: Ints) -> Value:
    """Pick or repeat the rows of any value."""
    taken = _take(value, rows)
    return taken if taken is value else with_originals(taken, _take(originals_of(value), rows))


def _take(value: Value, rows: Ints) -> Value:
    if isinstance(value, Batch | Composite):
        return value.take(rows)
    if isinstance(value, np.ndarray):
        return value if len(value) == 1 else value.take(rows, axis=0)
    if isinstance(value, Lazy):
        return Lazy(lambda: take(value(), rows))
    if isinstance(value, dict):
        return {key: take(part, rows) for key, part in value.items()}
    if type(value) is tuple:
        return tuple(take(part, rows) for part in value)
    return value


def join(pieces: Sequence[Piece], rows: int, *, ragged: bool = True) -> Value:
    """Put values computed for some rows each into one. Rows of no piece are missing.

    Vectors come out ragged even if these rows agree in length, since other batches may not.
    """
    joined = _join(pieces, rows, ragged)
    originals = [(where, own) for where, part in pieces if (own := originals_of(part)) is not None]
    if not originals or isinstance(joined, Composite):  # which has adopted the mappings
        return joined
    return with_originals(joined, _join_arrays(originals, rows))


def _join(pieces: Sequence[Piece], rows: int, ragged: bool) -> Value:
    pieces = [(where, _joinable(value)) for where, value in pieces if value is not VOID]
    if not pieces:
        return VOID
    composite = next((value for _, value in pieces if isinstance(value, Composite)), None)
    if composite is not None:
        pieces = [(where, composite.adopt(value)) for where, value in pieces]
    values = [value for _, value in pieces]
    first = values[0]
    if any(isinstance(value, Lazy) for value in values):
        return Lazy(lambda: join([(where, force(value)) for where, value in pieces], rows))
    if all(isinstance(value, np.ndarray) for value in values):
        return _join_arrays(pieces, rows)
    words = {value for value in values if isinstance(value, str)}
    if len(words) > 1 or any(isinstance(value, Batch) for value in values):
        return _join_batches([(where, as_batch(value)) for where, value in pieces], rows, ragged)
    _require_one_type(values)
    if isinstance(first, Composite):
        return first.join(pieces, rows)
    if isinstance(first, dict):
        keys = dict.fromkeys(key for value in values for key in value)
        entries = {k: [(where, value[k]) for where, value in pieces if k in value] for k in keys}
        return {key: join(own, rows, ragged=ragged) for key, own in entries.items()}
    if type(first) is tuple:
        places = range(len(first))
        return tuple(join([(where, value[i]) for where, value in pieces], rows) for i in places)
    return first


def _joinable(value: Value) -> Value:
    return value.joinable() if isinstance(value, Composite) else value


def _require_one_type(values: Sequence[Value]) -> None:
    types = {dict if isinstance(value, dict) else type(value) for value in values}
    if len(types) > 1 and any(isinstance(value, Composite | dict | tuple) for value in values):
        nouns = sorted({noun_of(value) for value in values})
        found = " and ".join(nouns) if len(nouns) > 1 else f"{nouns[0]}, but not of one kind"
        raise MixedValues(f"the value differs in type between replicates: {found}")
    if types == {tuple} and len({len(value) for value in values}) > 1:
        raise MixedValues("a list of several things must be equally long in all replicates")


def force(value: Value) -> Value:
    return value() if isinstance(value, Lazy) else value


def _join_arrays(pieces: Sequence[Piece], rows: int) -> Value:
    arrays = [array for _, array in pieces]
    shape = np.max([array.shape[1:] for array in arrays], axis=0).astype(int)
    dtype = np.result_type(*{array.dtype for array in arrays})
    joined = np.full((rows, *shape), {"f": np.nan, "O": None}.get(dtype.kind, 0), dtype)
    for where, array in pieces:
        corner: Any = (where, *map(slice, array.shape[1:]))
        joined[corner] = array
    return joined


def _join_batches(pieces: Sequence[Piece], rows: int, ragged: bool) -> Batch:
    batches = same_kind([batch for _, batch in pieces])
    first = batches[0]
    if any(batch.ndim != first.ndim or batch.shape[1:] != first.shape[1:] for batch in batches):
        raise MixedValues("only the length of a value may differ between replicates, not its shape")
    places = [where for where, _ in pieces]
    data = _join_arrays(list(zip(places, (batch.data for batch in batches), strict=True)), rows)
    alike = all(batch.lengths is None and batch.shape == first.shape for batch in batches)
    if first.ndim == 0 or (alike and not ragged):
        return first.like(data)
    sizes = list(zip(places, (batch.sizes for batch in batches), strict=True))
    return first.like(data, _join_arrays(sizes, rows))


def row_groups(keys: Sequence[np.ndarray[Any, Any]]) -> Iterator[Ints]:
    """Split the rows into groups that agree in every key. Each key has one entry a row."""
    order = np.lexsort(keys)
    changes = np.zeros(len(order) - 1, bool)
    for key in keys:
        ordered = key[order]
        changes |= ordered[1:] != ordered[:-1]
    yield from np.split(order, np.flatnonzero(changes) + 1)
