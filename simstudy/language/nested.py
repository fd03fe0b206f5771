"""Scopes within scopes: the replicates of scenarios, and the repeats of replicates."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

import numpy as np

from simstudy.core.arrays import Ints, Words
from simstudy.core.context import Faults
from simstudy.core.errors import InputError
from simstudy.core.repeated import Repeated, take_lazily
from simstudy.core.values import Value, take
from simstudy.language.scope import Line, Node, Outcome, Scope, downstream
from simstudy.streams.address import COUNTER_WORDS, Repeats


class InnerScope(Scope):
    """Replicates of a scope's scenarios, or repeats of its replicates.

    Parameters
    ----------
    origin
        The parent's row that each of these rows belongs to.
    numbers
        Gives each row's counter word: its replicate from 0, or its resample from 1. Without
        it, rows have the counters of their origin.
    own
        The variables that are evaluated anew here, or given in `values`.
    repeats
        Gives each row other keys than its origin has, as for elements and attempts.
    """

    def __init__(
        self,
        parent: Scope,
        origin: Ints,
        numbers: Callable[[], Ints] | None,
        own: frozenset[str],
        values: Mapping[str, Value] | None = None,
        repeats: Repeats | None = None,
    ) -> None:
        super().__init__(parent.setting, values or {}, len(origin))
        self.parent = parent
        self.origin = origin
        self.own = own
        self.varying = parent.varying | own
        self.depth = parent.depth + (numbers is not None)
        self.holds_resamples = numbers is not None and self.depth > 0
        self.copies = take(parent.copies, origin)
        self.has_ragged_copies, self.lists = parent.has_ragged_copies, parent.lists
        self.element_footprints = parent.element_footprints
        self._repeats = repeats
        self._numbers = numbers
        self._counters: Words | None = None
        self._inherited: dict[str, Outcome] = {}

    def compute(self, node: Node, faults: Faults) -> Value:
        if node.fresh or not self.own.isdisjoint(node.names):
            return super().compute(node, faults)
        value, inherited = self._inherit(self.parent.outcome(node))
        faults.absorb(inherited)
        return value

    def lookup(self, name: str) -> Outcome:
        if name in self.own:
            return super().lookup(name)
        if name not in self._inherited:
            self._inherited[name] = self._inherit(self.parent.lookup(name))
        return self._inherited[name]

    def defining(self, lines: Mapping[str, Line]) -> Self:
        view = super().defining(lines)
        view.parent = self.parent.defining(lines)
        view.own = downstream(lines, self.own)
        view.varying = view.parent.varying | view.own
        return view

    @property
    def footprint(self) -> int:
        copies = (value for value, _ in self._inherited.values() if isinstance(value, Repeated))
        return super().footprint + sum(value.footprint for value in copies)

    def varies(self, node: Node) -> bool:
        return node.fresh or not self.varying.isdisjoint(node.names)

    def keys(self, address: str, position: str) -> Words:
        keys: Words = take(self.parent.keys(address, position), self.origin)
        return keys if self._repeats is None else self._repeats.shift(keys)

    def counters(self) -> Words:
        if self._counters is None:
            if self.depth >= COUNTER_WORDS:
                raise InputError(f"resampling is nested more than {COUNTER_WORDS - 1} deep")
            self._counters = self.parent.counters().take(self.origin, axis=0)
            if self._numbers is not None:
                self._counters[:, self.depth] = self._numbers()
        return self._counters

    def repeated(self, rows: Ints, repeats: Repeats | None) -> "InnerScope":
        """An empty scope for some of these rows, with other keys."""
        every = self._numbers
        numbers = every and (lambda: every()[rows])
        return InnerScope(self.parent, self.origin[rows], numbers, self.own, repeats=repeats)

    def _part(self, rows: Ints) -> Scope:
        part = self.repeated(rows, self._repeats and self._repeats.take(rows))
        part._source = partial(self._lookup_rows, rows)
        part.holds_resamples, part.has_ragged_copies = self.holds_resamples, self.has_ragged_copies
        part.copies, part.lists = take(self.copies, rows), self.lists
        return part

    def _inherit(self, outcome: Outcome) -> Outcome:
        pick = take_lazily if self._numbers is None else take
        value = outcome.value if self.parent.rows == 1 else pick(outcome.value, self.origin)
        return Outcome(
            value, outcome.faults.take(self.origin) if outcome.faults else self._no_faults
        )


def replicates_of(
    parent: Scope, replicates: Ints, own: frozenset[str], values: Mapping[str, Value] | None = None
) -> InnerScope:
    """The same replicates of each of a scope's scenarios."""
    origin = np.arange(parent.rows).repeat(len(replicates))
    return InnerScope(parent, origin, lambda: np.tile(replicates, parent.rows), own, values)
