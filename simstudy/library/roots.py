"""Solving an equation in one unknown."""

import ast

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.core.parameters import Written
from simstudy.core.registry import Trait, register
from simstudy.core.values import VOID, Value, noun_of
from simstudy.language.compiler import Compiler
from simstudy.language.nested import InnerScope
from simstudy.language.nodes import Binder, LocalName
from simstudy.language.scope import Node, Scope
from simstudy.language.syntax import written

_NOT_BRACKETED = "root: the expression has the same sign at both ends of `between`"


@register("helper", "root(mean(expit(b + x)) - 0.1, of=b, between=[-9, 0])", traits=Trait.COMPILES)
def root(expr: Written, of: Written, between: Written, *, compiler: Compiler) -> Node:
    """The value of the unknown `of` at which `expr` is 0, by Chandrupatla's method.

    `of` is a new name, which only `expr` sees. `expr` must differ in sign at the two ends of
    `between`. Where it jumps across 0, the answer is the place of the jump. Any draw within it is
    the same for every value tried.
    """
    if not isinstance(of, ast.Name):
        raise InputError(f"root: `of` is the unknown's name, without quotes, not {written(of)}")
    unknown = LocalName(of.id)
    equation = compiler.binding({of.id: unknown}).compile(expr)
    if not any(isinstance(part, ast.Name) and part.id == of.id for part in ast.walk(expr)):
        raise InputError(f"root: the expression does not mention its unknown, {of.id}")
    return _Root(compiler.key, unknown, equation, compiler.compile(between))


class _Unavailable(Exception):
    """The equation has no value: it holds a mistake, or a call that validation does not make."""


class _Root(Binder):
    def __init__(self, key: str, unknown: str, equation: Node, between: Node) -> None:
        super().__init__(key, [equation, between], [unknown])
        self.unknown = unknown

    def compute(self, scope: Scope, faults: Faults) -> Value:
        if (ends := scope.evaluate(self.children[1], faults)) is VOID:
            return VOID
        is_pair = isinstance(ends, Batch) and ends.shape == (2,) and ends.lengths is None
        if not is_pair or ends.kind is Kind.TEXT:
            raise InputError("root: `between` must be two numbers, as in [-9, 0]")
        varying = frozenset(["expr"] if scope.varies(self) else [])
        try:
            return self._solve(np.sort(ends.spread(scope.rows).data), scope, faults, varying)
        except _Unavailable:
            return VOID

    def _solve(self, ends: Floats, scope: Scope, faults: Faults, varying: frozenset[str]) -> Batch:
        from scipy.optimize.elementwise import find_root

        def equation(guesses: Floats, rows: Floats) -> Floats:
            values = self._evaluate(guesses, rows.astype(np.int64), scope, faults)
            missing = np.isin(np.arange(scope.rows), rows[np.isnan(values)]) & ~faults.failed
            context.reject(missing, "root: the expression is missing somewhere in `between`")
            return values

        context, rows = scope.context(faults, varying), np.arange(scope.rows, dtype=float)
        context.reject(~np.isfinite(ends.sum(axis=1)), "root: `between` must be finite")
        low, high = ends.T
        at_low, at_high = equation(low, rows), equation(high, rows)
        _check_bracket(at_low, at_high, context)
        found = find_root(equation, (low, high), args=(rows,))
        context.reject(~found.success & ~faults.failed, "root: the search did not converge")
        is_pole = np.abs(found.f_x) > np.maximum(np.abs(at_low), np.abs(at_high))
        context.reject(is_pole, "root: the expression changes sign at a pole, not at a root")
        return Batch(found.x)

    def _evaluate(self, guesses: Floats, rows: Ints, scope: Scope, faults: Faults) -> Floats:
        scope.raise_if_stopped()
        given = {self.unknown: Batch(guesses)}
        inner = InnerScope(scope, rows, None, frozenset(given), given)
        value, own = inner.whole_outcome(self.children[0])
        faults.absorb_part(own, rows)
        scope.widest = max(scope.widest, inner.footprint)
        if value is VOID and not own.failed.all():
            raise _Unavailable
        value = Batch([np.nan]) if value is VOID else value
        if not isinstance(value, Batch) or value.ndim or value.kind in (Kind.TEXT, Kind.TRUTH):
            raise InputError(f"root: the expression must give a number, not {noun_of(value)}")
        return np.where(own.failed, np.nan, value.data)


def _check_bracket(at_low: Floats, at_high: Floats, context: Context) -> None:
    same_sign = np.sign(at_low) * np.sign(at_high) > 0
    if same_sign.any() and not context.varying:
        row = same_sign.argmax()
        raise InputError(f"{_NOT_BRACKETED}: {at_low[row]:.3g} and {at_high[row]:.3g}. Widen it")
    context.fail(same_sign, _NOT_BRACKETED)
