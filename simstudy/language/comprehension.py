"""`[body for name in source if condition]`. Each element is a row of a nested scope."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_VALUES, check_size
from simstudy.core.values import VOID, Composite, Piece, Value, join, take
from simstudy.language.elements import Elements, with_errors
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import Binder, LocalName, evaluate_condition
from simstudy.language.scope import Node, Outcome, Scope, walk
from simstudy.streams.address import Repeats

if TYPE_CHECKING:
    from simstudy.language.compiler import Compiler

BLOCK_VALUES = 1 << 18  # in the elements that are evaluated at once, which then fit the cache
_FIRST_BLOCK = 16  # elements, until it is known how much memory one takes


@dataclass(frozen=True)
class _Members:
    """The elements of all rows' lists, end to end.

    Attributes
    ----------
    origin, places
        Each element's row, and its position in that row's source.
    value
        The loop variable in each element, and the failures that the source has there.
    copies
        For each row, how many elements its replicate has, counting the enclosing lists.
    """

    origin: Ints
    places: Ints
    value: Outcome
    copies: Ints

    def take(self, which: Ints) -> "_Members":
        rows = which if len(which) else np.zeros(1, np.int64)  # one is kept for `_stand_in`
        value = Outcome(take(self.value.value, rows), self.value.faults.take(which))
        return _Members(self.origin[which], self.places[which], value, self.copies)


class Comprehension(Binder):
    """`name` is the loop variable, which `body` and `condition` read."""

    def __init__(
        self, key: str, name: str, body: Node, source: Node, condition: Node | None
    ) -> None:
        super().__init__(key, [body, source, *filter(None, [condition])], [name])
        self.name = name
        self.body, self.source, self.condition = body, source, condition
        self._inner_nodes = frozenset(walk(body))

    def compute(self, scope: Scope, faults: Faults) -> Value:
        if (source := scope.compute(self.source, faults)) is VOID:
            return VOID
        listed = Elements.of(source, scope.rows)
        members = self._members(listed, scope, faults)
        is_ragged = listed.positions.lengths is not None
        width = listed.positions.shape[0]
        if self.condition is not None:
            kept = self._kept(self.condition, members, scope, faults)
            if kept is None:
                return VOID
            members = members.take(np.flatnonzero(kept))
            is_ragged |= scope.varies(self.condition) or scope.varies(self.source)
        counts = np.bincount(members.origin, minlength=scope.rows)
        if is_ragged or self.condition is not None:
            width = int(counts.max())
        items, own = self._items(members, width, scope)
        if items is VOID and (scope.setting.checking or not own.failed.all()):
            return VOID
        if len(members.origin):
            faults.absorb_repeats(own, members.origin, self._inner_nodes)
        positions = _positions(members.origin, counts, width, own, is_ragged)
        return Elements(items, own.rows, positions).packed()

    def _members(self, listed: Elements, scope: Scope, faults: Faults) -> _Members:
        positions = listed.positions
        sizes = positions.sizes[:1] if positions.lengths is None else positions.lengths
        copies = scope.copies * sizes
        if positions.lengths is None and not scope.has_ragged_copies:
            check_size(copies.max())
        faults.fail(copies > MAX_VALUES, f"the lists have more than {MAX_VALUES:,} elements")
        counts = np.where(faults.failed, 0, sizes)
        origin = np.arange(scope.rows).repeat(counts)
        places = np.arange(len(origin)) - (np.cumsum(counts) - counts).repeat(counts)
        at = origin if positions.rows > 1 else 0, places
        own = Faults(len(origin))
        if (errors := getattr(positions, "errors", None)) is not None:
            own.record(errors[at], None)
        value = listed.at(Batch(positions.data[at] if len(origin) else [0]))
        return _Members(origin, places, Outcome(value, own), copies)

    def _kept(self, test: Node, members: _Members, scope: Scope, faults: Faults) -> Bools | None:
        """Where the condition holds. Without an answer the length is unknown, so the row fails."""
        kept = np.zeros(len(members.origin), bool)
        for which, inner in self._blocks(members, scope):
            holds, own = evaluate_condition(test, inner)
            if holds is None and not own.failed.all():
                return None
            kept[which] = False if holds is None else holds
            faults.absorb_part(own, members.origin[which])
        return kept

    def _items(self, members: _Members, width: int, scope: Scope) -> tuple[Value, Faults]:
        if not len(members.origin):
            members = _stand_in(members)
        pieces: list[Piece] = []
        faults, widest = Faults(len(members.origin)), 1
        for which, inner in self._blocks(members, scope):
            value, own = inner.whole_outcome(self.body)
            check_size(int(members.copies.max()) * _size(value))
            # Lazy fields may hold on to all that the elements were computed from.
            widest = max(widest, _size(value) if isinstance(value, Batch) else inner.footprint)
            pieces.append((which, _detached(value)))
            faults.absorb_part(own, which)
        scope.widest = max(scope.widest, width * widest)
        return pieces[0][1] if len(pieces) == 1 else join(pieces, faults.rows, ragged=False), faults

    def _blocks(self, members: _Members, scope: Scope) -> Iterator[tuple[Ints, Scope]]:
        """Scopes for a few elements at a time, as many as suit the memory that they take."""
        footprints, done, total = scope.element_footprints, 0, len(members.origin)
        while done < total:
            scope.raise_if_stopped()
            room = BLOCK_VALUES // footprints[self] if self in footprints else _FIRST_BLOCK
            which = np.arange(done, min(total, done + max(1, room)))
            some = members if len(which) == total else members.take(which)
            repeats = Repeats(f"element {scope.lists}", some.places + 1)
            inner = InnerScope(scope, some.origin, None, frozenset([self.name]), repeats=repeats)
            inner.give(self.name, some.value)
            inner.copies, inner.lists = take(members.copies, some.origin), scope.lists + 1
            inner.has_ragged_copies |= scope.varies(self.source)
            yield which, inner
            footprints[self] = max(footprints.get(self, 0), inner.footprint)
            done += len(which)


def _stand_in(members: _Members) -> _Members:
    """One failed element, from which lists without any learn what they would hold."""
    faults, zero = Faults(1), np.zeros(1, np.int64)
    faults.fail(True, "the list is empty")
    return _Members(zero, zero, Outcome(take(members.value.value, zero), faults), zero)


def _positions(origin: Ints, counts: Ints, width: int, faults: Faults, is_ragged: bool) -> Batch:
    """Each row's elements, by their places among those of all rows."""
    positions = (np.cumsum(counts) - counts)[:, np.newaxis] + np.arange(float(width))
    errors = None
    if faults.errors is not None and len(origin):
        errors = np.full(positions.shape, None)
        errors[np.arange(width) < counts[:, np.newaxis]] = faults.errors
        positions[errors.astype(bool)] = np.nan
    return with_errors(Batch(positions, counts if is_ragged else None), errors)


def _size(value: Value) -> int:
    """How many numbers one element keeps."""
    if isinstance(value, dict):
        return sum(map(_size, value.values()))
    return int(np.prod(value.shape)) if isinstance(value, Batch) else 1


def _detached(value: Value) -> Value:
    """A value without the parts that need the elements' scope, which does not last."""
    if isinstance(value, dict):
        return {key: _detached(part) for key, part in value.items()}
    return value.joinable() if isinstance(value, Composite) else value


def compile_comprehension(compiler: "Compiler", tree: ast.ListComp | ast.GeneratorExp) -> Node:
    clause, *others = tree.generators
    if others or clause.is_async:
        raise InputError(
            "a list has one `for`. Nest two and join them: "
            "concatenate([[... for j in ...] for i in ...])"
        )
    if not isinstance(clause.target, ast.Name):
        raise InputError("`for` takes one name. Go through positions, as in `for i in range(k)`")
    name = LocalName(clause.target.id)
    texts = list(map(repr, compiler.vocabulary.texts_in(clause.iter)))
    inner = compiler.binding({clause.target.id: name}, {clause.target.id: texts})
    body, source = inner.compile(tree.elt), compiler.compile(clause.iter)
    condition = inner.compile(ast.BoolOp(ast.And(), clause.ifs)) if clause.ifs else None
    return Comprehension(compiler.key, name, body, source, condition)
