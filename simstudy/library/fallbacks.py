"""Carrying on where an expression has failed."""

from contextlib import suppress

import numpy as np

from simstudy.core.arrays import Bools
from simstudy.core.batch import Batch
from simstudy.core.context import Faults
from simstudy.core.counts import FALLBACKS
from simstudy.core.errors import InputError
from simstudy.core.parameters import Written
from simstudy.core.registry import Trait, register
from simstudy.core.result import NO_INTERVAL, Result, as_results
from simstudy.core.values import VOID, Piece, Value, join, noun_of, take
from simstudy.language.compiler import Compiler
from simstudy.language.scope import Node, Scope


@register("helper", "otherwise(t_test(x[x > 1.5]), t_test(x))", traits=Trait.COMPILES)
def otherwise(value: Written, fallback: Written, *, compiler: Compiler) -> Node:
    """`value`, or `fallback` in the replicates where it has `failed`.

    Both must be of one kind: two numbers or two results, say. A run reports how often each method
    took a fallback.
    """
    return _Otherwise(compiler.key, [compiler.compile(value), compiler.compile(fallback)])


@register("helper", "failed(t_test(x[x > 1.5]))", traits=Trait.COMPILES)
def failed(value: Written, *, compiler: Compiler) -> Node:
    """Whether an expression has failed.

    So has a missing number, and a result that lacks its p-value (if it is no test, its estimate)
    or whose bootstrap interval could not be found. A list has failed if any element has.
    """
    return _Failed(compiler.key, [compiler.compile(value)])


class _Failed(Node):
    def compute(self, scope: Scope, faults: Faults) -> Value:
        value, _, lost = _tried(self.children[0], scope, faults)
        return VOID if value is VOID and not lost.all() else Batch.of(lost)


class _Otherwise(Node):
    counts = (FALLBACKS,)

    def compute(self, scope: Scope, faults: Faults) -> Value:
        first, second = self.children
        value, own, lost = _tried(first, scope, faults)
        needed = lost & ~faults.failed
        faults.absorb(own, ~lost)
        faults.count(self, FALLBACKS, needed)
        # Where none is needed one row is still evaluated, so that it lends its fields.
        rows = np.flatnonzero(needed) if needed.any() else np.zeros(1, np.int64)
        fallback, its_own = scope.outcome_in(second, rows, skip=not needed.any())
        if needed.any():
            faults.absorb_part(its_own, rows)
        if value is VOID and not lost.all():  # a costly call that validation does not make
            return VOID
        sound = np.flatnonzero(~needed)
        pieces: list[Piece] = [
            (sound, take(value, sound if len(sound) else rows[:1])),
            (np.flatnonzero(needed), fallback),
        ]
        try:
            return join(pieces, scope.rows, ragged=False)
        except InputError as error:
            nouns = f"{noun_of(value)} and {noun_of(fallback)}"
            raise type(error)(f"otherwise: both must be of one kind, not {nouns}") from error


def _tried(node: Node, scope: Scope, faults: Faults) -> tuple[Value, Faults, Bools]:
    """A node's value, its faults, and the rows in which it gave no answer."""
    own = faults.only_failed()
    value = scope.evaluate(node, own)
    lost = own.failed
    if isinstance(value, Batch) and value.ndim == 0:
        lost |= np.isnan(value.data)
    elif isinstance(value, Result | dict):
        with suppress(InputError):  # a mapping of vectors has only its errors to go by
            for result in as_results(value).values():
                deciding = "p_value" if "p_value" in result else "estimate"
                lost |= result.lacks_interval()
                if deciding in result:
                    lost |= np.isnan(result[deciding])
        if own.warnings is not None:
            lost |= np.array([NO_INTERVAL in (text or "") for text in own.warnings])
    return value, own, lost
