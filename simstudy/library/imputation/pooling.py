"""Rubin's (1987) rules, with Barnard and Rubin's (1999) degrees of freedom."""

from collections.abc import Mapping
from typing import Annotated, TypeAlias

import numpy as np

from simstudy.core.arrays import INFINITE, Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import FINITE, Number
from simstudy.core.registry import register
from simstudy.core.result import EVENT, Alternative, Result, required_results
from simstudy.core.values import VOID, Value, force
from simstudy.language.elements import Elements
from simstudy.library.imputation.joint import pooled_test
from simstudy.library.inference.t_result import NO_SPREAD, t_result
from simstudy.primitives.moments import moments, totals

Null: TypeAlias = Annotated[Number, FINITE] | None

_ALTERNATIVES: dict[object, Alternative] = {"less": "less", "greater": "greater"}


@register("helper", "pool([t_test(x), t_test(x / 2 + y)])")
def pool(
    results: object, null: Null = None, alternative: Alternative | None = None, *, context: Context
) -> Value:
    """Combine a list of analyses, one of each imputed data set, by Rubin's rules, as mice's `pool`.

    Each is a result, a fit, or a mapping with an `estimate`, an `se` and maybe `df`. Without an
    `se` the estimates are only averaged. `null` and `alternative` are by default those of the
    analyses, or else 0 and two-sided. Results of `wald_test` and `effect_test` give an F test, as
    mice's `D1`.

    Further fields are the variances `within` and `between` the imputations, and `fmi`, the
    fraction of missing information.
    """
    listed = Elements.of(results, context.rows)
    if listed.items is VOID:
        return VOID
    context.fail(listed.positions.sizes < 2, "pooling takes at least two analyses")
    return pooled(fields_to_pool(listed.items), listed.positions, null, alternative, context)


def fields_to_pool(analysis: Value) -> dict[str, Result]:
    """By target, just the fields that are pooled, which hold on to no data."""
    results = required_results(analysis, "an analysis")
    return {target: _fields_to_pool(result) for target, result in results.items()}


def _fields_to_pool(result: Result) -> Result:
    if EVENT in result:
        return Result({"estimate": result[EVENT]})
    if "gaps" in result.basis:
        return Result({}, basis={name: force(part) for name, part in result.basis.items()})
    if "estimate" not in result:
        raise InputError(
            "only estimates are pooled, and this test has none. Pick a coefficient, or use "
            "wald_test or effect_test on a fit with fixed terms"
        )
    fields = {name: result[name] for name in ("estimate", "se", "df") if name in result}
    return Result({"df": INFINITE, **fields}, result.extreme, result.null)


def pooled(
    analyses: Mapping[str, Result],
    positions: Batch,
    null: Floats | None,
    alternative: Alternative | None,
    context: Context,
) -> Value:
    """For each row and target, combine the analyses that are in the rows `positions`."""
    places = np.nan_to_num(positions.data).astype(np.int64)

    def each(values: Floats) -> Batch:
        return Batch(values.take(places, mode="clip"), positions.lengths)

    results = {}
    for target, own in analyses.items():
        if own.basis:
            if null is not None or alternative:
                raise InputError("a joint test takes no null or alternative when it is pooled")
            results[target] = pooled_test(own, positions, context)
            continue
        if "se" not in own:
            results[target] = Result({"estimate": moments(each(own["estimate"])).mean})
            continue
        own_null = np.zeros(1) if own.null is None else moments(each(own.null)).mean
        results[target] = _rubin(
            each(own["estimate"]),
            each(own["se"] ** 2),
            each(own["df"]),
            own_null if null is None else null,
            alternative or _ALTERNATIVES.get(own.extreme, "two-sided"),
            context,
        )
    return results.get("", results)


def _rubin(
    estimates: Batch,
    variances: Batch,
    dfs: Batch,
    null: Floats,
    alternative: Alternative,
    context: Context,
) -> Result:
    found = moments(estimates)
    m, between = found.count, found.variance
    within, complete_df = totals(variances) / m, totals(dfs) / m
    total = within + (1 + 1 / m) * between
    context.fail((within == 0) & (between != 0), NO_SPREAD)
    missing = np.where(total == 0, 0, (1 + 1 / m) * between / total)
    observed_df = (1 - 2 / (complete_df + 3)) * complete_df * (1 - missing)
    df = 1 / (missing**2 / (m - 1) + 1 / observed_df)
    result = t_result(found.mean, np.sqrt(total), df, null, alternative, context.confidence)
    further = {"within": within, "between": between, "fmi": missing + (1 - missing) * 2 / (df + 3)}
    # A term that selection dropped from every imputation keeps the test of a dropped term.
    if (dropped := (total == 0) & (found.mean == null)).any():
        tested = {"statistic": 0.0, "p_value": 1.0}
        further |= {name: np.where(dropped, value, result[name]) for name, value in tested.items()}
    return result.with_fields(further)
