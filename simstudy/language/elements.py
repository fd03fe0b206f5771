"""The value of a list comprehension, in which a failed element fails only what reads it.

`Scope.evaluate` reads a list whole. The steps that may read less of it (indexing, fields,
elementwise operations, `first`) use `Scope.compute`, and pass the failures on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from simstudy.core.arrays import Bools, Ints, Objects
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.result import Result
from simstudy.core.values import VOID, Composite, Piece, Value, as_batch, join, noun_of, take


class PartlyFailed(Batch):
    """A vector whose failed elements are missing. Of a matrix, the rows are the elements.

    Attributes
    ----------
    errors
        A message or `None` for each row and element, and `None` in the padding.
    """

    def __init__(self, values: Batch, errors: Objects) -> None:
        super().__init__(values.data, values.lengths, values.kind, values.levels)
        self.errors = errors

    @property
    def plain(self) -> Batch:
        return self.like(self.data, self.lengths)

    def take(self, rows: Ints) -> Batch:
        return self if self.rows == 1 else PartlyFailed(super().take(rows), self.errors[rows])

    def fail_rows(self, faults: Faults, where: Bools | bool = True) -> None:
        """Fail each row that has a failed element, with the error of its first."""
        failed = self.errors.astype(bool)
        first = self.errors[np.arange(self.rows), failed.argmax(axis=1)]
        faults.fail(np.asarray(failed.any(axis=1) & where), first)


def with_errors(values: Batch, errors: Objects | None) -> Batch:
    return values if errors is None or not errors.any() else PartlyFailed(values, errors)


@dataclass(frozen=True, eq=False)
class Elements(Composite):
    """A list of results, mappings, fits or ragged vectors. Its fields are vectors.

    Attributes
    ----------
    items
        A value with a row for each element of every row's list. It is void if all failed.
    count
        How many rows `items` has: at least one, which shows its form if all lists are empty.
    positions
        Each row's list, as a vector of rows of `items`. It holds the failures.
    """

    noun: ClassVar[str] = "a list"

    items: Value
    count: int
    positions: Batch

    @staticmethod
    def of(value: Value, rows: int) -> "Elements":
        """The elements of a vector or of any list, or the rows of a matrix."""
        if isinstance(value, Elements):
            return value
        if isinstance(value, tuple):
            places = np.arange(len(value) * rows).reshape(len(value), rows)
            items = join_lists(list(zip(places, value, strict=True)), places.size, ragged=False)
            return Elements(items, places.size, Batch(places.T))
        if not isinstance(value, Batch) or value.ndim == 0:
            advice = ". To count, write range(...)" if isinstance(value, Batch) else ""
            raise InputError(f"expected a vector or a list, not {noun_of(value)}{advice}")
        count = value.rows * value.shape[0]
        positions = Batch(np.arange(count).reshape(value.rows, value.shape[0]), value.lengths)
        shape = max(1, count), *value.shape[1:]
        items = value.like(value.data.reshape(shape) if count else np.full(shape, np.nan))
        return Elements(items, items.rows, with_errors(positions, getattr(value, "errors", None)))

    def packed(self) -> Value:
        """Numbers as a vector, equally long vectors as a matrix, and any others as they are."""
        items = as_batch(self.items) if isinstance(self.items, str) else self.items
        if not isinstance(items, Batch) or items.ndim > 1 or items.lengths is not None:
            return self
        places = self.positions.data
        data = items.data.take(_as_rows(places), axis=0, mode="clip")  # one row stands for all
        if (errors := getattr(self.positions, "errors", None)) is not None:
            data[errors.astype(bool)] = np.nan
        return with_errors(items.like(data, self.positions.lengths), errors)

    def at(self, positions: Batch) -> Value:
        """The item at one position in each row, or the list at a vector of them."""
        if positions.ndim:
            return replace(self, positions=positions)
        return take(self.items, _as_rows(positions.data).clip(0, self.count - 1))

    def end_to_end(self, rows: Ints) -> tuple[Value, Ints]:
        """The items of some rows' lists in turn, and how many each has. At least one is given."""
        positions = self.positions.take(rows).spread(len(rows))
        places = positions.data[np.arange(positions.shape[0]) < positions.sizes[:, np.newaxis]]
        return self.at(Batch(places if len(places) else [0])), positions.sizes

    def holding(self, items: Value) -> Value:
        """The same list with other items, such as a field of each."""
        return replace(self, items=items).packed()

    def targets(self) -> Mapping[str, Value]:
        items = self.items
        if isinstance(items, Result):
            items = {name: items.field(name) for name in items.fields}
        elif isinstance(items, Composite):
            items = items.targets()
        if not isinstance(items, Mapping):
            raise InputError("a list of vectors that differ in length must be joined or indexed")
        return {name: self.holding(part) for name, part in items.items()}

    def operate(self, symbol: str, other: Value, reflected: bool) -> Value:
        raise InputError(f"{symbol} does not apply to a whole list. Pick a field or an element")

    def take(self, rows: Ints) -> Self:
        return replace(self, positions=self.positions.take(rows))

    def join(self, pieces: Sequence[Piece], rows: int) -> Self:
        items, positions, count = [], [], 0
        for where, piece in pieces:
            own = piece.positions
            moved = Batch(own.data + count, own.lengths)
            positions.append((where, with_errors(moved, getattr(own, "errors", None))))
            items.append((count + np.arange(piece.count), piece.items))
            count += piece.count
        return type(self)(
            join(items, count, ragged=False), count, join_lists(positions, rows, False)
        )


def _as_rows(positions: np.ndarray) -> Ints:
    """A missing position becomes some row or other, to be clipped."""
    with np.errstate(invalid="ignore"):
        return positions.astype(np.int64)


def with_place(value: Value, place: str) -> Value:
    """A line's value, in which the errors of failed elements name the line."""
    if isinstance(value, Elements):
        return replace(value, positions=with_place(value.positions, place))
    if not isinstance(value, PartlyFailed):
        return value
    faults = Faults(value.errors.size)
    faults.record(value.errors.ravel(), None)
    errors = faults.prefixed(place).errors
    return value if errors is None else PartlyFailed(value, errors.reshape(value.errors.shape))


def read_whole(value: Value, faults: Faults) -> Value:
    """A list without its failures, which become those of its rows."""
    if isinstance(value, PartlyFailed):
        value.fail_rows(faults)
        return value.plain
    if not isinstance(value, Elements):
        return value
    positions = read_whole(value.positions, faults)
    if value.items is VOID:
        return VOID if faults.failed.all() else as_numbers(value.at(positions))
    return value.at(positions)


def as_columns(value: Value) -> Value:
    """A list of mappings as a mapping of vectors, like a data set. Anything else stays."""
    is_table = isinstance(value, Elements) and isinstance(value.items, dict)
    return dict(value.targets()) if is_table else value


def as_numbers(value: Value) -> Value:
    """A list whose elements all failed could have held anything, and so serves as numbers."""
    if isinstance(value, Elements) and value.items is VOID:
        return value.holding(Batch([np.nan]))
    return value


def pass_on_failures(operands: Sequence[Value], result: Value, faults: Faults) -> Value:
    """For a step that reads only some elements: a failure counts where the result is missing."""
    errors = np.array(None)
    for operand in reversed(operands):
        if not isinstance(operand, PartlyFailed):
            continue
        ndim = result.ndim if isinstance(result, Batch) else None
        if ndim == 0:
            operand.fail_rows(faults, np.isnan(result.data))
        elif ndim == operand.ndim == 1 and operand.shape >= result.shape:
            own = operand.errors[:, : result.shape[0]]
            errors = np.where(own.astype(bool) & np.isnan(result.data), own, errors)
        else:
            operand.fail_rows(faults)
    return with_errors(result, errors) if errors.ndim else result


def join_lists(pieces: Sequence[Piece], rows: int, ragged: bool = True) -> Value:
    """As `join`, and the failed elements stay so."""
    if any(isinstance(value, Batch) for _, value in pieces):
        pieces = [(where, as_numbers(value)) for where, value in pieces]
    joined = join(pieces, rows, ragged=ragged)
    failed = [(where, value.errors) for where, value in pieces if isinstance(value, PartlyFailed)]
    if not failed:
        return joined
    errors = np.full(joined.data.shape[:2], None)
    for where, own in failed:
        errors[where, : own.shape[1]] = own
    return PartlyFailed(joined, errors)
