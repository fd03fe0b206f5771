"""Any analysis, repeated in imputed data. Each imputation is a row of a nested scope."""

import ast
import weakref
from collections.abc import Callable, Mapping
from typing import Annotated, Literal, TypeAlias, cast

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError, check_known
from simstudy.core.limits import MAX_VALUES
from simstudy.core.parameters import Rule, Syntax
from simstudy.core.registry import register
from simstudy.core.result import NO_INTERVAL, Alternative
from simstudy.core.values import VOID, Piece, Value, join
from simstudy.language.compiler import Compiler
from simstudy.language.comprehension import BLOCK_VALUES
from simstudy.language.scope import Scope
from simstudy.library.imputation.incomplete_data import IncompleteData
from simstudy.library.imputation.marks import refuse_lost_marks
from simstudy.library.imputation.pooling import Null, fields_to_pool, pooled
from simstudy.library.resampling.blocks import Variables
from simstudy.library.resampling.intervals import EXTREME_LIMIT
from simstudy.library.resampling.outcome import Count, resampling
from simstudy.library.resampling.quoting import Listed, Names, Quote, Quoted
from simstudy.library.resampling.rebinding import Rebinding, ResampleScope
from simstudy.library.resampling.sampling import check_rows
from simstudy.library.resampling.variables import refuse_random_analysis, unlisted, vectors_of
from simstudy.streams.address import Repeats, Streams

Method: TypeAlias = Literal["pmm", "norm", "logistic"]
AtLeastOne: TypeAlias = Annotated[
    int, Rule(f"from 1 to {MAX_VALUES:,}", lambda count: (count >= 1) & (count <= MAX_VALUES))
]

_FIRST_BLOCK = 16  # imputations, until it is known how much memory one takes


class _Analysis(Quote):
    """The expression to pool. It is never evaluated in the incomplete data, where it may fail."""

    def __init__(self, compiler: Compiler, tree: ast.expr) -> None:
        count = compiler.count("imputation", everywhere=True)
        self.series = f"imputation {count} of {compiler.address}"
        super().__init__(compiler.key, compiler.compile(tree))

    def compute(self, scope: Scope, faults: Faults) -> Value:
        return Quoted(self, weakref.ref(scope), np.arange(scope.rows), None)


class _ImputationScope(ResampleScope):
    def mistake(self, key: str, message: str, faults: Faults) -> None:
        Scope.mistake(self, key, message, faults)


@register(
    "resampling",
    'multiple_imputation(ols("y ~ x")["x"], impute=[y], using=[x])',
    costly=True,
)
@resampling
def multiple_imputation(
    expr: Annotated[Quoted, Syntax(_Analysis)],
    impute: Names,
    using: Names = None,
    method: Method | dict[str, Method] = "pmm",
    imputations: Count = 5,
    iterations: AtLeastOne = 5,
    donors: AtLeastOne = 5,
    fixed: Names = None,
    null: Null = None,
    alternative: Alternative | None = None,
    *,
    context: Context,
    streams: Streams,
) -> Value:
    """Any analysis of data that are imputed by chained equations, and pooled, as by mice.

    Each variable in `impute` is predicted by the others and by the complete ones in `using`.
    `method` is "pmm" (predictive mean matching with so many `donors`), "norm" (Bayesian linear
    regression) or "logistic", or a mapping such as `{"x": "norm"}`. Lines downstream are computed
    again, unless they draw. `fixed` lists the vectors that `expr` needs but that predict nothing.

    The result is that of `pool`. It fails if the analysis of any imputation does.
    """
    if impute is None:
        raise InputError("impute must list the variables that have missing values")
    rebinding, data = _prepare(expr, impute, using, fixed, method, context)
    series = cast(_Analysis, expr.quote).series
    sound = np.flatnonzero(~context.faults.failed)
    if expr.scope.setting.checking:  # for the expression's mistakes
        first = np.zeros(1, np.int64)
        given = {name: data.variables[name].take(first) for name in data.methods}
        _analyse(rebinding, given, first, Repeats(series, first + 1), Faults(1))
    if expr.scope.setting.checking or not len(sound):
        return VOID

    def analyse(which: Ints, faults: Faults) -> tuple[Value, int]:
        rows, repeats = sound[which // imputations], Repeats(series, which % imputations + 1)
        own = streams.take(rows)
        own = Streams(repeats.shift(own.keys), own.counters)
        given = data.imputed(rows, iterations, donors, own, faults)
        value, footprint = _analyse(rebinding, given, rows, repeats, faults)
        return value, footprint + 2 * data.columns[0].size

    analyses, faults = _in_blocks(analyse, len(sound) * imputations, expr.scope)
    context.faults.absorb_part(faults, sound.repeat(imputations))
    if analyses is VOID:
        return VOID
    expr.scope.widest = max(expr.scope.widest, 4 * len(analyses) * imputations)
    positions = np.zeros((context.rows, imputations))
    positions[sound] = np.arange(faults.rows).reshape(-1, imputations)
    return pooled(analyses, Batch(positions), null, alternative, context)


def _prepare(
    expr: Quoted,
    impute: Listed,
    using: Listed | None,
    fixed: Listed | None,
    method: str | Mapping[str, str],
    context: Context,
) -> tuple[Rebinding, IncompleteData]:
    held = frozenset[str]().union(*(listed.names for listed in (using, fixed) if listed))
    if both := held & impute.names:
        raise InputError(f"{min(both)!r} is imputed, so it belongs in neither using= nor fixed=")
    targets, predictors = _vectors(expr, impute), _vectors(expr, using)
    check_rows(targets | predictors, context)
    rebinding = Rebinding(expr, frozenset(impute.variables).union(targets), held)
    refuse_random_analysis(rebinding)
    refuse_lost_marks(rebinding)
    if names := ", ".join(unlisted(rebinding, targets.values())):
        raise InputError(
            f"the expression needs {names}, which the imputations would ignore. "
            f"List it in impute= or using=, or write fixed=[{names}]"
        )
    chosen = dict.fromkeys(targets, method) if isinstance(method, str) else method
    check_known("imputed variable", chosen, targets, "method")
    methods = {name: chosen.get(name, "pmm") for name in targets}
    return rebinding, IncompleteData.of(targets | predictors, methods, context)


def _vectors(expr: Quoted, listed: Listed | None) -> dict[str, Batch]:
    names = listed.variables if listed else ()
    return {key: value for name in names for key, value in vectors_of(expr, name).items()}


def _analyse(
    rebinding: Rebinding,
    imputed: Variables,
    rows: Ints,
    repeats: Repeats,
    faults: Faults,
) -> tuple[Value, int]:
    """What is pooled from some imputations, and how many values each held in memory."""
    expr = rebinding.expr
    origin = expr.rows[rows]
    values = rebinding.given_values(expr.scope, origin, imputed)
    own = rebinding.resampled.union(rebinding.roles.recomputed)
    scope = _ImputationScope(expr.scope, origin, None, own, values, repeats)
    scope.given = rebinding.resampled
    value, met = scope.whole_outcome(expr.node)
    faults.absorb(met.prefixed("in an imputation: "))
    faults.withdraw_warnings((NO_INTERVAL, EXTREME_LIMIT))  # a resampler's limits are not pooled
    return value if value is VOID else fields_to_pool(value), scope.footprint


def _in_blocks(
    analyse: Callable[[Ints, Faults], tuple[Value, int]], count: int, scope: Scope
) -> tuple[Value, Faults]:
    pieces: list[Piece] = []
    faults, done, room = Faults(count), 0, _FIRST_BLOCK
    while done < count:
        scope.raise_if_stopped()
        which = np.arange(done, min(done + room, count))
        value, footprint = analyse(which, own := Faults(len(which)))
        pieces.append((which, value))
        faults.absorb_part(own, which)
        done, room = done + len(which), max(1, 4 * BLOCK_VALUES // footprint)
    return join(pieces, count), faults
