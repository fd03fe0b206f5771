"""Where names get their values: in scenarios, in their replicates, and in resamples of those.

Scopes nest. Each evaluates only what differs between its own rows and asks its parent for the
rest, so a constant is computed once a scenario and a statistic of fixed data once a replicate.
"""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Ints, Words
from simstudy.core.batch import Batch, Irregular
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError, MixedValues, Problems, RunError
from simstudy.core.values import VOID, Value, as_batch, join, row_groups, take
from simstudy.language.labelled import Labelled
from simstudy.streams.address import COUNTER_WORDS, Streams, addresses, stream_keys


class Node:
    """A compiled expression.

    Attributes
    ----------
    key
        Where in the study it was written, for messages.
    names
        The variables that it reads.
    draws
        It holds a random call.
    fresh
        It draws or calls the user's Python, so each replicate needs its own evaluation.
    costly
        It holds a call that validation does not make.
    unnamed_draw
        It is a draw without a size, or arithmetic on one.
    """

    unnamed_draw = False

    def __init__(self, key: str, children: Sequence["Node"] = ()) -> None:
        self.key = key
        self.children = tuple(children)
        self.names: frozenset[str] = frozenset().union(*(child.names for child in children))
        self.draws: bool = any(child.draws for child in children)
        self.fresh: bool = any(child.fresh for child in children)
        self.costly: bool = any(child.costly for child in children)

    def compute(self, scope: "Scope", faults: Faults) -> Value:
        raise NotImplementedError

    def packable_children(self) -> Sequence["Node"]:
        """The children that may be a different number in each row at no cost."""
        return ()

    def structural_children(self) -> Sequence["Node"]:
        """The drawn children whose distribution decides the form of the value."""
        return ()


@dataclass(frozen=True)
class Line:
    """A named expression of a study. A factor's line holds the expression of one label."""

    section: str
    name: str
    node: Node
    label: str | None = None

    @property
    def address(self) -> str:
        return f"{self.section}.{self.name}"


class Outcome(NamedTuple):
    value: Value
    faults: Faults


@dataclass(frozen=True)
class Setting:
    """What all scopes of some scenarios share.

    Attributes
    ----------
    stream_levels
        For a line's address, the factors that its streams depend on, with each scenario's level.
    problems
        Collects the study's mistakes. Without it they only fail the rows that meet them.
    checking
        Costly functions have their arguments checked, and are not called.
    factors
        The names of the factors, whose values are never data to resample.
    stop
        Once set, a long call gives up by raising `KeyboardInterrupt`.
    """

    variables: Mapping[str, Line] = field(default_factory=dict)
    seed: int = 0
    stream_levels: Callable[[str], Mapping[str, Sequence[str]]] = lambda address: {}
    confidence: float = 0.95
    significance: float = 0.05
    problems: Problems | None = None
    checking: bool = False
    factors: Collection[str] = ()
    stop: threading.Event | None = None


class Scope:
    """The values of names in some rows. Built directly, its rows are scenarios.

    If they are only some rows of another scope, `source` looks names up there.
    """

    def __init__(
        self,
        setting: Setting,
        values: Mapping[str, Value],
        rows: int = 1,
        source: Callable[[str], Outcome] | None = None,
    ) -> None:
        self.setting = setting
        self.rows = rows
        self.varying: frozenset[str] = frozenset()
        self.depth = -1  # the counter word that numbers these rows
        self.widest = 0  # the most values that one row took in any step
        self._sound = Faults(rows)
        self._values = {name: Outcome(value, self._sound) for name, value in values.items()}
        self._computed: dict[Node, Outcome] = {}
        self._keys: dict[tuple[str, str], Words] = {}
        self._source = source

    def evaluate(self, node: Node, faults: Faults) -> Value:
        """The node's value in these rows. What goes wrong in them is added to `faults`."""
        try:
            value = node.compute(self, faults)
        except InputError as error:
            self._handle(error, node, faults)
            return VOID
        if isinstance(value, Batch) and value.shape:
            self.widest = max(self.widest, value.footprint)
        return value

    def outcome(self, node: Node) -> Outcome:
        """Evaluate a node once, however often it is asked for."""
        if node not in self._computed:
            faults = Faults(self.rows)
            try:
                with np.errstate(all="ignore"):
                    self._computed[node] = Outcome(self.evaluate(node, faults), faults)
            except Irregular as irregular:
                self._computed[node] = self._by_length(node, irregular.lengths)
        return self._computed[node]

    def lookup(self, name: str) -> Outcome:
        if name not in self._values:
            self._values[name] = self._source(name) if self._source else self._evaluate_line(name)
        return self._values[name]

    def mistake(self, key: str, message: str, faults: Faults) -> None:
        if self.setting.problems is not None:
            self.setting.problems.add(key, message)
        faults.fail(True, message)

    def varies(self, node: Node) -> bool:
        """Whether the node can differ between the replicates of one scenario."""
        return False

    def context(self, faults: Faults, varying: frozenset[str]) -> Context:
        return Context(faults, self.setting.confidence, self.setting.significance, varying)

    def streams(self, address: str, position: str) -> Streams:
        """The streams of the random call at a position in a line."""
        return Streams(self.keys(address, position), self.counters())

    def keys(self, address: str, position: str) -> Words:
        if (address, position) not in self._keys:
            levels = self.setting.stream_levels(address)
            texts = addresses(self.setting.seed, levels, f"{address}\n{position}")
            self._keys[address, position] = stream_keys(texts)
        return self._keys[address, position]

    def counters(self) -> Words:
        return np.zeros((self.rows, COUNTER_WORDS), np.uint64)

    @property
    def footprint(self) -> int:
        """Roughly how many values one row holds in memory."""
        held = [value for value, _ in self._values.values() if isinstance(value, Batch)]
        return 1 + self.widest + sum(value.footprint for value in held)

    def _handle(self, error: InputError, node: Node, faults: Faults) -> None:
        if isinstance(error, MixedValues) and self.setting.problems is None:
            raise RunError(f"{node.key}: {error}") from error
        self.mistake(node.key, str(error), faults)

    def _by_length(self, node: Node, lengths: Ints) -> Outcome:
        faults, pieces = Faults(self.rows), []
        for rows in row_groups([lengths]):
            part = self._part(rows, partial(self._lookup_rows, rows))
            value, own = part.outcome(node)
            pieces.append((rows, value))
            faults.absorb_part(own, rows)
        try:
            return Outcome(join(pieces, self.rows), faults)
        except InputError as error:
            self._handle(error, node, faults)
            return Outcome(VOID, faults)

    def _lookup_rows(self, rows: Ints, name: str) -> Outcome:
        value, faults = self.lookup(name)
        return Outcome(take(value, rows), faults.take(rows))

    def _part(self, rows: Ints, source: Callable[[str], Outcome]) -> "Scope":
        """An empty scope for some of these rows. Scenarios that share one draw nothing."""
        return Scope(self.setting, {}, len(rows), source)

    def _evaluate_line(self, name: str) -> Outcome:
        line = self.setting.variables[name]
        value, faults = self.outcome(line.node)
        if line.label is not None:
            value = Labelled(as_batch(line.label), value)
        return Outcome(value, faults.prefixed(f"{line.address}: "))


class InnerScope(Scope):
    """Replicates of a scope's scenarios, or resamples of its replicates.

    Parameters
    ----------
    origin
        The parent's row that each of these rows belongs to.
    numbers
        Gives each row's counter word: its replicate from 0, or its resample from 1.
    own
        The variables that are evaluated anew here, or given in `values`.
    """

    def __init__(
        self,
        parent: Scope,
        origin: Ints,
        numbers: Callable[[], Ints],
        own: frozenset[str],
        values: Mapping[str, Value] | None = None,
        source: Callable[[str], Outcome] | None = None,
    ) -> None:
        super().__init__(parent.setting, values or {}, len(origin), source)
        self.parent = parent
        self.origin = origin
        self.own = own
        self.varying = parent.varying | own
        self.depth = parent.depth + 1
        self._numbers = numbers
        self._counters: Words | None = None
        self._inherited: dict[str, Outcome] = {}

    def evaluate(self, node: Node, faults: Faults) -> Value:
        if node.fresh or not self.own.isdisjoint(node.names):
            return super().evaluate(node, faults)
        value, inherited = self._inherit(self.parent.outcome(node))
        faults.absorb(inherited)
        return value

    def lookup(self, name: str) -> Outcome:
        if name in self.own:
            return super().lookup(name)
        if name not in self._inherited:
            self._inherited[name] = self._inherit(self.parent.lookup(name))
        return self._inherited[name]

    def varies(self, node: Node) -> bool:
        return node.fresh or not self.varying.isdisjoint(node.names)

    def keys(self, address: str, position: str) -> Words:
        keys: Words = take(self.parent.keys(address, position), self.origin)
        return keys

    def counters(self) -> Words:
        if self._counters is None:
            if self.depth >= COUNTER_WORDS:
                raise InputError(f"resampling is nested more than {COUNTER_WORDS - 1} deep")
            self._counters = self.parent.counters().take(self.origin, axis=0)
            self._counters[:, self.depth] = self._numbers()
        return self._counters

    def _part(self, rows: Ints, source: Callable[[str], Outcome]) -> Scope:
        def numbers() -> Ints:
            return self._numbers()[rows]

        return InnerScope(self.parent, self.origin[rows], numbers, self.own, source=source)

    def _inherit(self, outcome: Outcome) -> Outcome:
        value = outcome.value if self.parent.rows == 1 else take(outcome.value, self.origin)
        return Outcome(value, outcome.faults.take(self.origin) if outcome.faults else self._sound)


def replicates_of(
    parent: Scope, replicates: Ints, own: frozenset[str], values: Mapping[str, Value] | None = None
) -> InnerScope:
    """The same replicates of each of a scope's scenarios."""
    origin = np.arange(parent.rows).repeat(len(replicates))
    return InnerScope(parent, origin, lambda: np.tile(replicates, parent.rows), own, values)
