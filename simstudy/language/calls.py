"""Calling a registered function on a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch, Irregular
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.core.parameters import Statistic
from simstudy.core.registry import Function, Trait
from simstudy.core.values import VOID, Piece, Value, as_batch, join, row_groups
from simstudy.language.arguments import Argument, check
from simstudy.language.elements import as_numbers, pass_on_failures
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import refuse_unnamed_draw
from simstudy.language.scope import Node, Scope
from simstudy.language.signature import Parameter, signature_of
from simstudy.streams.address import Streams


@dataclass(frozen=True)
class Slot:
    """An argument as written. `keyword` is empty for one passed by position."""

    parameter: Parameter
    keyword: str
    node: Node

    @property
    def name(self) -> str:
        return self.keyword or self.parameter.name


class Call(Node):
    """A call whose arguments are bound. `address` and `position` name its streams."""

    def __init__(
        self, key: str, function: Function, slots: Sequence[Slot], address: str, position: str
    ) -> None:
        super().__init__(key, [slot.node for slot in slots])
        self.function = function
        self.signature = signature_of(function)
        self.slots = slots
        self.address = address
        self.position = position
        takes_streams = self.signature.streams_name is not None
        self.fresh |= takes_streams
        self.draws |= takes_streams and not function.draws_unseen
        self.costly |= function.costly
        if function.elementwise:
            self.unnamed_draw = any(child.unnamed_draw for child in self.children)
        elif function.name == "draw":
            self.unnamed_draw = all(slot.name != "n" for slot in slots)

    def packable_children(self) -> Sequence[Node]:
        function = self.function
        if function.elementwise or function.has(Trait.PACKS):
            return [slot.node for slot in self.slots if slot.parameter.takes_rows]
        return self.children[:1] if function.name == "draw" else ()

    def compute(self, scope: Scope, faults: Faults) -> Value:
        if not (self.function.elementwise or self.function.has(Trait.READS_SOME)):
            return self._call([scope.evaluate(c, faults) for c in self.children], scope, faults)
        values = [as_numbers(scope.compute(child, faults)) for child in self.children]
        return pass_on_failures(values, self._call(values, scope, faults), faults)

    def _call(self, values: Sequence[Value], scope: Scope, faults: Faults) -> Value:
        if self.function.elementwise:
            refuse_unnamed_draw(self.children, values)
        pairs = zip(self.slots, values, strict=True)
        checked = [self._check(slot, value, scope, faults) for slot, value in pairs]
        arguments = [argument for argument in checked if argument is not None]
        # Resampling checks its variables together, and then stops by itself.
        skipped = self.function.costly and not self.function.has(Trait.RESAMPLES)
        if len(arguments) < len(checked) or (skipped and scope.setting.checking):
            return VOID
        varying = frozenset(s.name for s, a in zip(self.slots, arguments, strict=True) if a.varies)
        context = scope.context(faults, varying)
        streams = None
        if self.signature.streams_name is not None:
            streams = scope.streams(self.address, self.position)
        if keys := [key for argument in arguments for key in argument.split_keys()]:
            return self._in_groups(keys, arguments, context, streams)
        try:
            return self._invoke(arguments, context, streams)
        except InputError as error:
            raise type(error)(f"{self.function.name}: {error}") from error

    def _check(self, slot: Slot, value: Value, scope: Scope, faults: Faults) -> Argument | None:
        if value is VOID:
            return None
        name = f"{self.function.name}: {slot.name}"
        try:
            argument = check(slot.parameter.accepted, value, name, scope.varies(slot.node), faults)
        except InputError as error:
            scope.mistake(self.key, str(error), faults)
            return None
        if self.function.has(Trait.SPREADS) and isinstance(value, Batch):
            scope.widest = max(scope.widest, value.footprint)  # it may be spread
        return argument

    def _in_groups(
        self,
        keys: Sequence[np.ndarray[Any, Any]],
        arguments: Sequence[Argument],
        context: Context,
        streams: Streams | None,
    ) -> Value:
        """Call once for each group of sound rows that agree in their options."""
        failed = context.faults.failed
        pieces: list[Piece] = []
        for rows in row_groups([failed, *(np.broadcast_to(key, context.rows) for key in keys)]):
            if failed[rows[0]]:
                continue
            part = replace(context, faults=Faults(len(rows)))
            whole = len(rows) == context.rows
            picked = arguments if whole else [argument.take(rows) for argument in arguments]
            try:
                pieces.append((rows, self._invoke(picked, part, streams and streams.take(rows))))
            except Irregular as irregular:
                lengths = np.zeros(context.rows, np.int64)
                lengths[rows] = irregular.lengths
                raise Irregular(lengths) from None
            except InputError as error:
                part.reject(True, f"{self.function.name}: {error}")
            if part.faults:
                context.faults.absorb_part(part.faults, rows)
        return join(pieces, context.rows)

    def _invoke(
        self, arguments: Sequence[Argument], context: Context, streams: Streams | None
    ) -> Value:
        positional, keywords = [], {}
        for slot, argument in zip(self.slots, arguments, strict=True):
            if slot.keyword:
                keywords[slot.keyword] = argument.deliver(context.rows)
            else:
                positional.append(argument.deliver(context.rows))
        if self.signature.context_name is not None:
            keywords[self.signature.context_name] = context
        if self.signature.streams_name is not None:
            keywords[self.signature.streams_name] = streams
        value = self.function.implementation(*positional, **keywords)
        return Batch.of(value) if isinstance(value, np.ndarray) else value


class NamedStatistic(Node):
    """A function given by its name, as in `per_group(mean, y, g)`. `call` applies it to `PART`."""

    PART = "<part>"

    def __init__(self, key: str, call: Node) -> None:
        super().__init__(key, [call])
        self.names -= {self.PART}
        self.fresh = True  # its rows are those of the call that it is passed to

    def compute(self, scope: Scope, faults: Faults) -> Statistic | Value:
        if self.costly and scope.setting.checking:
            return VOID

        def apply(parts: Batch, origins: Ints, which: Ints | slice) -> Batch:
            def numbers() -> Ints:
                return 1 + np.arange(len(origins))[which] - np.searchsorted(origins, origin)

            origin = origins[which]
            given: Mapping[str, Value] = {self.PART: parts}
            inner = InnerScope(scope, origin, numbers, frozenset(given), given)
            inner.holds_resamples = False
            value, own = inner.outcome(self.children[0])
            faults.absorb_part(own, origin)
            return (Batch([np.nan]) if value is VOID else as_batch(value)).spread(len(origin))

        return apply
