"""The parts of an expression, other than calls."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from simstudy.core.arrays import Bools
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.values import VOID, Piece, Value, as_batch, join, noun_of, take
from simstudy.language.elements import as_numbers, pass_on_failures
from simstudy.language.labelled import unlabelled
from simstudy.language.operators import compare, truth_of
from simstudy.language.scope import Node, Scope, walk
from simstudy.primitives.choice import choose


class Constant(Node):
    def __init__(self, key: str, value: Value) -> None:
        super().__init__(key)
        self.value = value

    def compute(self, scope: Scope, faults: Faults) -> Value:
        return self.value


def is_mistaken(node: Node) -> bool:
    """Whether a part of it could not be compiled, which has been reported."""
    return any(isinstance(part, Constant) and part.value is VOID for part in walk(node))


class Name(Node):
    def __init__(self, key: str, name: str) -> None:
        super().__init__(key)
        self.name = name
        self.names = frozenset([name])

    def compute(self, scope: Scope, faults: Faults) -> Value:
        value, upstream = scope.lookup(self.name)
        faults.absorb(upstream)
        return unlabelled(value)


class LocalName(str):
    """The name of a loop variable, or of a function's argument or step. It equals only itself."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


class Binder(Node):
    """A node that gives values to some local names, which its children read."""

    def __init__(self, key: str, children: Sequence[Node], local: Iterable[str]) -> None:
        super().__init__(key, children)
        self.names = self.names.difference(local)
        inner = (node for child in children for node in walk(child))
        self._has_structure = any(node.structural_children() for node in inner)

    def structural_children(self) -> Sequence[Node]:
        """Packing cannot follow a local name to the factors behind it."""
        return self.children if self._has_structure else ()


class Operation(Node):
    """A step on the values of its children, given to `operate` with the context last."""

    def __init__(self, key: str, operate: Callable[..., Value], children: Sequence[Node]) -> None:
        super().__init__(key, children)
        self.operate = operate

    def compute(self, scope: Scope, faults: Faults) -> Value:
        return self.apply(self.operands(scope, faults), scope, faults)

    def apply(self, values: Sequence[Value], scope: Scope, faults: Faults) -> Value:
        if any(value is VOID for value in values):
            return VOID
        varying = frozenset(str(i) for i, child in enumerate(self.children) if scope.varies(child))
        return self.operate(*values, context=scope.context(faults, varying))

    def operands(self, scope: Scope, faults: Faults) -> list[Value]:
        return [scope.evaluate(child, faults) for child in self.children]


class Selection(Operation):
    """An index or a field, which may pass over the failed elements of a list."""

    def compute(self, scope: Scope, faults: Faults) -> Value:
        own = faults.only_failed()  # so that it withdraws no warnings but those of its own operand
        try:
            return super().compute(scope, own)
        finally:
            faults.absorb(own)

    def operands(self, scope: Scope, faults: Faults) -> list[Value]:
        owner, *selectors = self.children
        return [scope.compute(owner, faults), *(scope.evaluate(s, faults) for s in selectors)]


class Elementwise(Operation):
    def __init__(self, key: str, operate: Callable[..., Value], children: Sequence[Node]) -> None:
        super().__init__(key, operate, children)
        self.unnamed_draw = any(child.unnamed_draw for child in children)

    def compute(self, scope: Scope, faults: Faults) -> Value:
        values = [as_numbers(value) for value in self.operands(scope, faults)]
        return pass_on_failures(values, self.apply(values, scope, faults), faults)

    def operands(self, scope: Scope, faults: Faults) -> list[Value]:
        values = [scope.compute(child, faults) for child in self.children]
        refuse_unnamed_draw(self.children, values)
        return values

    def packable_children(self) -> Sequence[Node]:
        return self.children


class Compare(Elementwise):
    def __init__(self, key: str, symbol: str, left: Node, right: Node) -> None:
        super().__init__(key, lambda a, b, context: compare(symbol, a, b, context), [left, right])

    def operands(self, scope: Scope, faults: Faults) -> list[Value]:
        values = super().operands(scope, faults)
        return [
            unlabelled(scope.lookup(child.name).value, other) if isinstance(child, Name) else value
            for child, value, other in zip(self.children, values, reversed(values), strict=True)
        ]


class Conditional(Node):
    """`a if condition else b`. A replicate suffers no fault of the branch that it passes by."""

    def __init__(self, key: str, condition: Node, if_true: Node, if_false: Node) -> None:
        super().__init__(key, [condition, if_true, if_false])
        self.unnamed_draw = any(child.unnamed_draw for child in self.children)

    def compute(self, scope: Scope, faults: Faults) -> Value:
        test, *branches = self.children
        if (tested := as_numbers(scope.compute(test, faults))) is VOID:
            return VOID
        condition = truth_of(tested)
        if condition.ndim > 0:
            values = [as_numbers(scope.compute(branch, faults)) for branch in branches]
            selected = self._select(condition, values, scope, faults)
            return pass_on_failures([tested, *values], selected, faults)
        if not scope.varies(test) and condition.rows == 1 and not np.isnan(condition.data[0]):
            return scope.compute(branches[0 if condition.data[0] else 1], faults)
        return self._by_row(condition, scope, faults)

    def _by_row(self, condition: Batch, scope: Scope, faults: Faults) -> Value:
        flags = condition.spread(scope.rows).data
        masks = flags == 1, flags == 0
        pairs = zip(self.children[1:], masks, strict=True)
        values = [_evaluate_where(branch, chosen, scope, faults) for branch, chosen in pairs]
        ndims = [as_batch(value).ndim for value in values if isinstance(value, Batch | str)]
        are_batches = len(ndims) == 2
        if are_batches and (0 in ndims or ndims[0] != ndims[1]):
            return self._select(condition, [as_batch(value) for value in values], scope, faults)
        # Beside a number it is a missing number, whether or not the other branch gave anything.
        if not any(isinstance(value, Batch) and value.ndim == 0 for value in values):
            faults.fail(np.isnan(flags), "the condition is missing")
        pieces = [_piece(value, chosen) for value, chosen in zip(values, masks, strict=True)]
        return join(pieces, scope.rows, ragged=not are_batches)

    def _select(self, condition: Batch, values: list[Value], scope: Scope, faults: Faults) -> Value:
        if any(value is VOID for value in values):
            return VOID
        refuse_unnamed_draw(self.children, [condition, *values])
        context = scope.context(faults, frozenset(["condition"]))
        return choose(condition, as_batch(values[0]), as_batch(values[1]), context)


def _evaluate_where(branch: Node, chosen: Bools, scope: Scope, faults: Faults) -> Value:
    own = Faults(scope.rows)
    own.fail(~chosen, "not chosen")  # spares the user's Python those rows
    value = scope.evaluate(branch, own)
    faults.absorb(own, chosen)
    return value


def _piece(value: Value, chosen: Bools) -> Piece:
    """The rows that chose a branch. If none did it keeps one, so that its fields still exist."""
    rows = np.flatnonzero(chosen)
    return rows, take(value, rows if len(rows) else np.zeros(1, np.int64))


def evaluate_condition(node: Node, scope: Scope) -> tuple[Bools | None, Faults]:
    """Where one condition a row holds, or `None` if it has no value. A missing one fails."""
    value, faults = scope.whole_outcome(node)
    if value is VOID:
        return None, faults
    if not isinstance(value, Batch) or value.ndim or value.kind is not Kind.TRUTH:
        advice = ". Use all(...) or any(...)" if getattr(value, "ndim", 0) else ""
        message = f"the condition must be true or false, not {noun_of(value)}{advice}"
        scope.mistake(node.key, message, faults)
        return None, faults
    flags = value.spread(scope.rows).data
    faults.fail(np.isnan(flags), "the condition is missing")
    return flags == 1, faults


def refuse_unnamed_draw(nodes: Sequence[Node], values: Sequence[Value]) -> None:
    """Refuse `vector + draw(dist)`, which reads like a draw for each element but is only one."""
    if not any(node.unnamed_draw for node in nodes):
        return
    ndims = [value.ndim if isinstance(value, Batch) else 0 for value in values]
    if max(ndims) and any(n.unnamed_draw and not d for n, d in zip(nodes, ndims, strict=True)):
        raise InputError(
            "a draw without a size gives one value, which is combined here with a vector. Write "
            "draw(dist, n) for a value in each element, or name the single value on its own line"
        )


def make_list(*values: Value, context: object = None) -> Value:
    """A list of numbers, or of words, is a vector. Any other stays a list."""
    if not all(isinstance(v, str) or (isinstance(v, Batch) and v.ndim == 0) for v in values):
        return values
    if not values:
        return Batch(np.empty((1, 0)))
    batches = [as_batch(value) for value in values]
    if len({batch.kind is Kind.TEXT for batch in batches}) > 1:
        return values
    batches = same_kind(batches)
    return batches[0].like(np.stack(np.broadcast_arrays(*(b.data for b in batches)), axis=1))
