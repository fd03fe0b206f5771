"""Counting the replicates that gave each error or warning."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.store.block import LINE, pairs_between
from simstudy.store.parts import Group


@dataclass(frozen=True)
class Tally:
    """In how many replicates a method gave a message, and the first of them."""

    kind: str  # "error" or "warning"
    method: str
    message: str
    count: int
    scenario: int
    replicate: int


def tally(groups: Iterable[Group], kind: str) -> list[Tally]:
    """The commonest first. A replicate counts once, however many targets have the message."""

    def source(group: Group) -> tuple[str, str]:
        return group.method, group.path.name  # a replicate's targets all lie in one part

    found: dict[tuple[str, str], tuple[int, int]] = {}
    with_some = sorted((group for group in groups if group.count(kind)), key=source)
    for (method, _), own in groupby(with_some, source):
        for message, count, first in _counted(list(own), kind):
            before, earliest = found.get((method, message), (0, first))
            found[method, message] = before + count, min(first, earliest)
    tallies = (Tally(kind, *key, n, *divmod(first, LINE)) for key, (n, first) in found.items())
    return sorted(tallies, key=lambda one: (-one.count, one.message))


def _counted(groups: Sequence[Group], kind: str) -> Iterator[tuple[str, int, int]]:
    """Each message, with the number of its places and the first."""
    numbers: dict[str, int] = {}
    codes, places = np.hstack([_occurrences(group, kind, numbers) for group in groups])
    order = np.lexsort((places, codes))
    codes, places = codes[order], places[order]
    opens = np.diff(codes, prepend=-1) != 0
    counts = np.bincount(codes[opens | (np.diff(places, prepend=-1) != 0)])
    messages = list(numbers)
    for code, first in zip(codes[opens].tolist(), places[opens].tolist(), strict=True):
        yield messages[code], int(counts[code]), first


def _occurrences(group: Group, kind: str, numbers: dict[str, int]) -> tuple[Ints, Ints]:
    """Each occurrence of a message: its code in `numbers`, which grows, and its row's place.

    A row's warnings are the lines of one text.
    """
    texts, codes, given = group.messages(kind)
    lines = [text.split("\n") if kind == "warning" else [text] for text in texts]
    entries = np.array([numbers.setdefault(line, len(numbers)) for own in lines for line in own])
    bounds = np.cumsum([0, *map(len, lines)])
    rows, which = pairs_between(bounds[codes], bounds[codes + 1])
    return entries[which], group.ranges.places()[given][rows]
