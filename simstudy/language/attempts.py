"""`require`: finding, for each row, the first attempt at drawing that meets some conditions.

An attempt's streams depend on its number alone. So attempts can be made in any order, several at
once, and the one that was accepted can be made again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Bools, Ints
from simstudy.core.context import Faults
from simstudy.core.counts import REJECTED
from simstudy.core.limits import MAX_ATTEMPTS
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import evaluate_condition
from simstudy.language.scope import Node, Scope
from simstudy.streams.address import Repeats

_BLOCK_VALUES = 1 << 20  # in the attempts that are made at once
_FEWEST_AT_ONCE = 256  # cheap attempts: fewer would take just as long
_ALMOST_NEVER = f"it held in none of {MAX_ATTEMPTS:,} attempts"


@dataclass(frozen=True)
class AcceptedAttempts:
    """The scope of the accepted attempts, how many came before each, and what went wrong."""

    scope: InnerScope
    rejected: Ints
    faults: Faults


def draw_until(
    conditions: Sequence[Node], scope_of: Callable[[Ints, Ints], InnerScope], wanted: Bools
) -> AcceptedAttempts:
    """`scope_of(rows, attempts)` gives the scope of an attempt, from 0, at each of some rows.

    Only the `wanted` rows are drawn again. A condition that fails, or is missing, ends the search.
    """
    everyone, tried = np.arange(len(wanted)), np.zeros(len(wanted), np.int64)
    first = scope_of(everyone, tried.copy())
    rejected, faults = check_conditions(conditions, first)
    pending = np.flatnonzero(rejected & wanted)
    if not len(pending):
        return AcceptedAttempts(first, tried, faults)
    tried[pending] = 1
    room, costly = max(1, _BLOCK_VALUES // first.footprint), any(c.costly for c in conditions)
    while len(pending):
        first.raise_if_stopped()
        counts = _next_counts(tried[pending], room, costly)
        some, starts = pending[: len(counts)], np.cumsum(counts) - counts
        rows, offsets = some.repeat(counts), np.arange(counts.sum()) - starts.repeat(counts)
        rejected, own = check_conditions(conditions, scope_of(rows, tried[rows] + offsets))
        passed = np.minimum.reduceat(np.where(rejected, counts.repeat(counts), offsets), starts)
        tried[some] += passed
        ended = passed < counts
        faults.absorb_part(own.take((starts + passed)[ended]), some[ended])
        exhausted = tried[some] == MAX_ATTEMPTS
        if exhausted.any() and first.setting.problems is not None:
            advice = "Loosen it, or draw from a distribution that meets it, such as truncated(...)"
            first.mistake(conditions[0].key, f"{_ALMOST_NEVER}. {advice}", faults)
            break
        pending = np.concatenate([some[~ended & ~exhausted], pending[len(some) :]])
    faults.fail(tried == MAX_ATTEMPTS, f"{conditions[0].key}: {_ALMOST_NEVER}")
    final = scope_of(everyone, tried)
    final.widest = first.widest
    return AcceptedAttempts(final, tried, faults)


def accepted_replicates(
    replicates: InnerScope, conditions: Sequence[Node], retry: bool = True
) -> InnerScope:
    """Some replicates, each at its first attempt that meets the study's conditions."""

    def scope_of(rows: Ints, attempts: Ints) -> InnerScope:
        return replicates.repeated(rows, Repeats("attempt 0", attempts))

    found = draw_until(conditions, scope_of, np.full(replicates.rows, retry))
    found.faults.count(None, REJECTED, found.rejected)
    found.scope.screening = found.faults
    return found.scope


def _next_counts(tried: Ints, room: int, costly: bool) -> Ints:
    """How many attempts to make at once, for as many of the first rows as there is room for."""
    fewest = 1 if costly else max(1, _FEWEST_AT_ONCE // len(tried))
    counts = np.clip(tried // 2, fewest, np.minimum(room, MAX_ATTEMPTS - tried))
    return counts[: np.searchsorted(np.cumsum(counts), room, side="right")]


def check_conditions(conditions: Sequence[Node], scope: Scope) -> tuple[Bools, Faults]:
    """The attempts that are rejected, and the faults of the others.

    The first condition that is not true decides, so an early one can guard a later one.
    """
    rejected, faults = np.zeros(scope.rows, bool), Faults(scope.rows)
    for condition in conditions:
        holds, own = evaluate_condition(condition, scope)
        faults.absorb(own.prefixed(f"{condition.key}: "), ~rejected)
        if holds is not None:
            rejected |= ~holds & ~faults.failed
    kept = Faults(scope.rows)
    kept.absorb(faults, ~rejected)
    return rejected, kept
