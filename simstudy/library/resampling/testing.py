"""Permutation tests and Monte Carlo tests."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind, same_kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import FINITE, Number
from simstudy.core.registry import Trait, register
from simstudy.core.result import Extreme, Result
from simstudy.core.values import Value, as_batch, take
from simstudy.language.calls import Call
from simstudy.language.nodes import Name
from simstudy.language.scope import Node
from simstudy.library.resampling import variables
from simstudy.library.resampling.blocks import (
    Evaluation,
    ResampleBlock,
    Scheme,
    Statistic,
    Variables,
    unpadded_rows,
)
from simstudy.library.resampling.incomplete import without_incomplete
from simstudy.library.resampling.outcome import Count, conclude, observe, resampling
from simstudy.library.resampling.quoting import Expression, Listed, Names, Quoted, Redraw
from simstudy.library.resampling.rearrange import Arrangements, Rearranger
from simstudy.library.resampling.rebinding import Rebinding
from simstudy.library.resampling.sampling import check_rows, held_names, redrawing
from simstudy.library.resampling.significance import tail_test
from simstudy.library.resampling.ties import relative_offsets
from simstudy.library.resampling.whole_clusters import by_cluster
from simstudy.streams.address import Streams

#: The arguments in which tests take a null value, with the value that means no difference.
_NEUTRAL = {"mu": 0, "null": 0, "ratio": 1}


@register("resampling", "permutation_test(t_test(x, y), pool=[x, y], resamples=199)", costly=True)
@resampling
def permutation_test(
    expr: Expression,
    pool: Names = None,
    shuffle: Names = None,
    flip: Names = None,
    resamples: Count = 9999,
    alternative: Extreme | None = None,
    null: Annotated[Number, FINITE] | None = None,
    cluster: Batch | None = None,
    fixed: Names = None,
    *,
    context: Context,
    streams: Streams,
) -> Value:
    """The permutation test of any statistic.

    `pool` deals the values of two or more samples again. `shuffle` reorders a variable against
    the rest. `flip` gives random signs to the distances from `null`. With `pool`, `null` is the
    shift of the first sample. It defaults to the `mu` of the test that is wrapped, or else 0.
    With `cluster`, `shuffle` deals the values of whole clusters again, as in a cluster trial.
    Lines downstream are computed again, unless they draw or are listed in `fixed`.

    If there are no more arrangements than `resamples`, all are used and the p-value is exact.
    Otherwise it is (1 + as extreme or more) / (1 + resamples).

    A built-in test knows what is extreme. A bare number needs `alternative`: "less", "greater",
    "absolute", or "two-sided" for twice the smaller tail.
    """
    ways = {"pool": pool, "shuffle": shuffle, "flip": flip}
    given = [(way, listed) for way, listed in ways.items() if listed]
    if len(given) != 1:
        raise InputError("give exactly one of pool=[x, y], shuffle=x and flip=d")
    way, listed = given[0]
    if cluster is not None and way != "shuffle":
        raise InputError("cluster= goes with shuffle=")
    data = _listed_data(expr, way, listed, context)
    moved = frozenset([*listed.variables, *data])
    rebinding = Rebinding(expr, moved, held_names(fixed, moved))
    variables.refuse_unused(rebinding)
    observed = observe(rebinding, "statistic", context)
    shift = _shift(expr, way, listed, null, context)
    if cluster is None:
        statistic, data, offset = _complete_data(rebinding, data, way == "pool")
    else:
        offset = relative_offsets(
            [*data.values(), *_beside(rebinding, data).values()], context.rows
        )
        statistic, data = by_cluster(rebinding.statistic(data), data, cluster, context)
    rearranger = Rearranger(data, streams.states(), resamples, shift)
    offset = np.where(rearranger.changes_nothing(way), np.inf, offset)

    def plans(rows: Ints) -> Iterable[Arrangements]:
        if way == "pool":
            return rearranger.pool(rows, lambda: _depends_on_order(statistic, data, observed))
        return rearranger.shuffle(rows) if way == "shuffle" else rearranger.flip(rows)

    options = resamples, alternative, context, null
    return _test(rebinding, statistic, plans, observed, offset, *options)


@register(
    "resampling",
    'monte_carlo_test(skewness(x), {"x": draw(normal(), n)}, 199, "absolute")',
    costly=True,
)
@resampling
def monte_carlo_test(
    expr: Expression,
    redraw: Redraw,
    resamples: Count = 9999,
    alternative: Extreme | None = None,
    fixed: Names = None,
    *,
    context: Context,
) -> Value:
    """The test of any statistic against its values in data drawn under the null hypothesis.

    `redraw` says how each variable is drawn again. In it, all names mean the observed data. The
    p-value, `alternative` and `fixed` are those of `permutation_test`.
    """
    rebinding = redrawing(expr, redraw, fixed)
    observed = observe(rebinding, "statistic", context)
    values = (rebinding.value_of(name) for name in redraw.draws_by_name)
    offset = relative_offsets((v for v in values if isinstance(v, Batch) and v.ndim), context.rows)

    def plans(rows: Ints) -> Iterable[Arrangements]:
        return [Arrangements(rows, Scheme(lambda block: {}), resamples)]

    statistic = rebinding.statistic({})
    return _test(rebinding, statistic, plans, observed, offset, resamples, alternative, context)


def _test(
    rebinding: Rebinding,
    statistic: Statistic,
    plans: Callable[[Ints], Iterable[Arrangements]],
    observed: Floats,
    offset: Floats,
    resamples: int,
    alternative: Extreme | None,
    context: Context,
    null: Floats | None = None,
) -> Value:
    extremes = [alternative or _extreme(result) for result in rebinding.results.values()]
    nulls = [result.null if null is None else null for result in rebinding.results.values()]

    def build(target: int, fields: Mapping[str, Floats]) -> Result:
        return Result({"statistic": observed[target], **fields}, extremes[target], nulls[target])

    return conclude(
        rebinding,
        lambda rows, keep: tail_test(statistic, plans(rows), observed, extremes, offset, keep),
        resamples,
        build,
        context,
    )


def _extreme(result: Result) -> Extreme:
    if result.extreme is None:
        raise InputError(
            'say which values of the statistic are extreme: alternative="less", "greater", '
            '"absolute", or "two-sided" for twice the smaller tail'
        )
    return result.extreme


def _listed_data(expr: Quoted, way: str, listed: Listed, context: Context) -> Variables:
    parts = [variables.vectors_of(expr, name) for name in listed.variables]
    data = {name: value for part in parts for name, value in part.items()}
    if way != "pool":
        check_rows(data, context)
        if way == "flip" and any(value.kind is Kind.TEXT for value in data.values()):
            raise InputError("flip needs numbers, not text")
        return data
    if len(parts) < 2 or any(name not in data for name in listed.variables):
        raise InputError("pool needs two or more vectors, as in pool=[x, y]")
    if len({value.shape[1:] for value in data.values()}) > 1:
        raise InputError("pool needs vectors, or matrices with the same number of columns")
    for name, value in data.items():
        check_rows({name: value}, context)
    return dict(zip(data, same_kind(list(data.values())), strict=True))


def _shift(expr: Quoted, way: str, listed: Listed, null: Floats | None, context: Context) -> Floats:
    """The centre of the signs, or how far the null hypothesis moves the first pooled sample."""
    if null is not None:
        if way == "shuffle":
            raise InputError("null= goes with pool= and flip=. Shuffling tests for no association")
        context.fail(np.isnan(null), "null is missing")
        return null
    arguments = _arguments_of_test(expr)
    name = next((name for name in _NEUTRAL if name in arguments), None)
    if name is None:
        return np.zeros(context.rows)
    stated = as_batch(take(expr.scope.outcome(arguments[name]).value, expr.rows)).data
    samples = [arguments[sample] for sample in ("x", "y") if sample in arguments]
    tested = [node.name if isinstance(node, Name) else "" for node in samples]
    moved = list(listed.variables)
    is_shift = name == "mu" and len(moved) == {"pool": 2, "flip": 1}.get(way)
    if is_shift and tested in (moved, moved[::-1]):
        return np.full(context.rows, stated if tested == moved else -stated)
    problem = (
        f"{way}= cannot tell how the null value {name}= moves the data. "
        "Move them on a line of their own, and test for no difference"
    )
    varying = frozenset([name] if expr.scope.varies(arguments[name]) else [])
    replace(context, varying=varying).reject(stated != _NEUTRAL[name], problem)
    return np.zeros(context.rows)


def _arguments_of_test(expr: Quoted) -> dict[str, Node]:
    """Those of the test whose result or field the expression is, maybe on another line."""
    node, lines = expr.node, expr.scope.setting.variables
    while True:
        if isinstance(node, Call) and node.function.has(Trait.TESTS):
            return {slot.name: slot.node for slot in node.slots}
        if isinstance(node, Name) and node.name in lines:
            node = lines[node.name].node
        elif len(node.children) == 1:
            node = node.children[0]
        else:
            return {}


def _complete_data(
    rebinding: Rebinding, data: Variables, separate: bool
) -> tuple[Statistic, Variables, Floats]:
    """The statistic, the data without incomplete rows, and their offsets for finding ties."""
    rows, beside = len(rebinding.expr.rows), {} if separate else _beside(rebinding, data)
    whole = {**data, **beside}
    groups = [[name] for name in data] if separate else [list(whole)]
    kept = without_incomplete(rebinding.also_giving(beside), whole, groups, "statistic")
    offset = relative_offsets(whole.values(), rows)
    if kept is whole:
        return rebinding.statistic(data), data, offset
    statistic = rebinding.also_giving(beside).statistic(kept)

    def evaluate(moved: Variables, block: ResampleBlock) -> Evaluation:
        rest = {name: unpadded_rows(kept[name], block.origin) for name in beside}
        return statistic.evaluate({**moved, **rest}, block)

    return replace(statistic, evaluate=evaluate), {name: kept[name] for name in data}, offset


def _beside(rebinding: Rebinding, data: Variables) -> Variables:
    """The variables that stay in place, and have a value for each row of those that move."""
    first = next(iter(data.values()))
    held = {name: rebinding.value_of(name) for name in rebinding.roles.held}
    return {name: value for name, value in held.items() if variables.is_aligned(value, first)}


def _depends_on_order(statistic: Statistic, data: Variables, observed: Floats) -> Bools:
    """Where the statistic changes when the values within each sample are rotated."""
    rotated = {}
    for steps, (name, value) in enumerate(data.items()):
        places = (np.arange(value.shape[0]) + steps + 1) % np.maximum(value.sizes, 1)[:, np.newaxis]
        places = places.reshape(places.shape + (1,) * (value.ndim - 1))
        rotated[name] = value.like(np.take_along_axis(value.data, places, 1), value.lengths)
    again = statistic.evaluate(rotated, ResampleBlock(np.arange(statistic.rows), -1, 1))
    same = np.ones(statistic.rows, bool)
    for before, after in zip(observed, again.read("statistic"), strict=True):
        same &= np.isclose(before, after, rtol=1e-7, atol=1e-12, equal_nan=True)
    return ~same
