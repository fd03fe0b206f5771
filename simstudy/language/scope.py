"""Where names get their values: in scenarios, in their replicates, and in repeats of those.

A repeat is a resample, an element of a list, or an attempt at drawing data.

Scopes nest. Each evaluates only what differs between its own rows and asks its parent for the
rest, so a constant is computed once a scenario and a statistic of fixed data once a replicate.
"""

import copy
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from simstudy.core.arrays import Ints, Words
from simstudy.core.batch import Batch, Irregular
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError, MixedValues, Problems, RunError
from simstudy.core.values import VOID, Value, as_batch, row_groups, take
from simstudy.language.elements import join_lists, read_whole, with_place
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
    counts
        The columns in which it counts what happens in it, such as fallbacks.
    depth
        How deep it nests, if its children alone do not tell.
    entry
        The field or key that it reads from its first child, if that is all that it does.
    """

    entry: str | None = None
    unnamed_draw = False
    counts: tuple[str, ...] = ()
    depth = 0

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


def walk(node: Node) -> Iterator[Node]:
    """A node and all under it, in the order written."""
    yield node
    for child in node.children:
        yield from walk(child)


@dataclass(frozen=True)
class Line:
    """A named expression of a study. A factor's line holds the expression of one label."""

    section: str
    name: str
    node: Node
    label: str | None = None
    text: str = ""

    @property
    def variable(self) -> str:
        """The name by which other lines read it."""
        return self.address if self.section == "methods" else self.name

    @property
    def address(self) -> str:
        return f"{self.section}.{self.name}"

    @property
    def place(self) -> str:
        """What a failure in this line starts with. A step of a function also names its call."""
        return self.node.key if self.section == "functions" else self.address


def downstream(lines: Mapping[str, Line], names: frozenset[str]) -> frozenset[str]:
    """Some names, with the lines that are fresh or that read them. The lines must be in order."""
    for name, line in lines.items():
        if line.node.fresh or not names.isdisjoint(line.node.names):
            names |= {name}
    return names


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
    problems: Problems | None = None
    checking: bool = False
    factors: Collection[str] = ()
    stop: threading.Event | None = None


class Scope:
    """The values of names in some rows. Built directly, its rows are scenarios.

    A scope for some rows of another one is given a `source`, which looks names up in that one.

    Attributes
    ----------
    depth
        The counter word that numbers these rows.
    widest
        The most values that one row took in any step.
    copies
        For each row, or for all, how many list elements like it its replicate has.
    lists
        How many lists enclose these rows. Each has its own series of streams.
    element_footprints
        How many values one element of each list has been seen to take, in these scenarios.
    screening
        For replicates that `require` has screened, its failures and its count of rejected draws.
    """

    screening: Faults | None = None
    holds_resamples = False
    has_ragged_copies = False
    lists = 0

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
        self.depth = -1
        self.widest = 0
        self.copies: Ints = np.ones(1, np.int64)
        self.element_footprints: dict[Node, int] = {}
        self._no_faults = Faults(rows)
        self._values = {name: Outcome(value, self._no_faults) for name, value in values.items()}
        self._computed: dict[Node, Outcome] = {}
        self._keys: dict[tuple[str, str], Words] = {}
        self._source = source
        self._local: frozenset[str] = frozenset()
        self._kept: list[Scope] = []

    def evaluate(self, node: Node, faults: Faults) -> Value:
        """The node's value in these rows. What goes wrong in them is added to `faults`."""
        return read_whole(self.compute(node, faults), faults)

    def compute(self, node: Node, faults: Faults) -> Value:
        """As `evaluate`, but a list keeps the failures of its elements to itself."""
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
                    self._computed[node] = Outcome(self.compute(node, faults), faults)
            except Irregular as irregular:
                self._computed[node] = self._by_length(node, irregular.lengths)
        return self._computed[node]

    def whole_outcome(self, node: Node) -> Outcome:
        """As `outcome`, but a row fails with any element of its list."""
        value, faults = self.outcome(node)
        faults = faults.copy()
        return Outcome(read_whole(value, faults), faults)

    def outcome_in(self, node: Node, rows: Ints, skip: bool = False) -> Outcome:
        """Evaluate a node in some rows only. With `skip`, only the form of its value is wanted."""
        part = self if len(rows) == self.rows else self._part(rows)
        if skip:
            faults = Faults(part.rows)
            faults.fail(True, "not needed")  # spares the costly calls
            return Outcome(part.evaluate(node, faults), faults)
        outcome = part.whole_outcome(node)
        self.widest = max(self.widest, part.widest)
        return outcome

    def lookup(self, name: str) -> Outcome:
        if name not in self._values:
            source = None if name in self._local else self._source
            self._values[name] = source(name) if source else self._evaluate_line(name)
        return self._values[name]

    def screened(self, faults: Faults) -> Faults:
        """A copy of some faults of these rows, after any that `require` found in them."""
        if self.screening is None:
            return faults.copy()
        both = self.screening.copy()
        both.absorb(faults)
        return both

    def give(self, name: str, outcome: Outcome) -> None:
        self._values[name] = outcome

    def defining(self, lines: Mapping[str, Line]) -> Self:
        """These same rows with more lines, which have local names. Both share what they compute."""
        view = copy.copy(self)
        view.setting = replace(self.setting, variables={**self.setting.variables, **lines})
        view._local, view._kept = self._local.union(lines), []
        return view

    def keep(self, scope: "Scope") -> None:
        """Hold on to a scope that a value of this one may still need."""
        self._kept.append(scope)

    def raise_if_stopped(self) -> None:
        if self.setting.stop is not None and self.setting.stop.is_set():
            raise KeyboardInterrupt

    def mistake(self, key: str, message: str, faults: Faults) -> None:
        if self.setting.problems is not None:
            self.setting.problems.add(key, message)
        faults.fail(True, message)

    def varies(self, node: Node) -> bool:
        """Whether the node can differ between the replicates of one scenario."""
        return False

    def context(self, faults: Faults, varying: frozenset[str]) -> Context:
        return Context(faults, self.setting.confidence, varying)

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
            value, own = self._part(rows).outcome(node)
            pieces.append((rows, value))
            faults.absorb_part(own, rows)
        try:
            return Outcome(join_lists(pieces, self.rows), faults)
        except InputError as error:
            self._handle(error, node, faults)
            return Outcome(VOID, faults)

    def _lookup_rows(self, rows: Ints, name: str) -> Outcome:
        value, faults = self.lookup(name)
        return Outcome(take(value, rows), faults.take(rows))

    def _part(self, rows: Ints) -> "Scope":
        """An empty scope for some of these rows. Scenarios that share one draw nothing."""
        return Scope(self.setting, {}, len(rows), partial(self._lookup_rows, rows))

    def _evaluate_line(self, name: str) -> Outcome:
        line = self.setting.variables[name]
        value, faults = self.outcome(line.node)
        if line.label is not None:
            value = Labelled(as_batch(line.label), value)
        place = f"{line.place}: "
        return Outcome(with_place(value, place), faults.prefixed(place))
