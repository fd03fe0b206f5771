"""From the values of a formula to a fit: levels, complete observations and the design."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.core.values import VOID, Lazy, Value, join, row_groups, take
from simstudy.library.models.fit import Fit, Fitter, Model
from simstudy.library.models.formulas.coding import Coding, Level, layout_of
from simstudy.library.models.formulas.frame import Frame
from simstudy.library.models.formulas.instruments import FIRST_STAGE
from simstudy.library.models.formulas.levels import check_levels
from simstudy.library.models.formulas.parsing import INTERCEPT
from simstudy.library.models.observations import Observations, complete_alike
from simstudy.primitives.sorting import padded


def fitted(
    frame: Frame,
    fitter: Fitter,
    context: Context,
    *,
    with_intercept: bool = False,
    mixed: bool = False,
    instrumented: bool = False,
    absorbs: bool = False,
    **arguments: Batch | None,
) -> Value:
    """Fit the rows in groups that have the same levels. `arguments` are further vectors."""
    if bool(frame.formula.instruments) != instrumented:
        raise InputError(f"iv needs a first stage, and no other model takes one: {FIRST_STAGE}")
    if frame.formula.absorbs and not absorbs:
        advice = "(1 | g) in brackets" if mixed else "C(g) as a term"
        raise InputError(f"only ols absorbs the effects after a |. Write {advice}")
    if frame.formula.random and not (mixed or absorbs):
        raise InputError("only lmm and glmm fit random terms such as (1 | g)")
    if mixed and not frame.formula.random:
        raise InputError("the formula needs a random term such as (1 | g). Or use ols or glm")
    extras = {name: value for name, value in arguments.items() if value is not None}
    for name, value in extras.items():
        if value.ndim > 1:
            raise InputError(f"{name} must be a vector, not a matrix")
    keys = [
        column
        for levels in frame.levels.values()
        if levels.rows > 1
        for column in (levels.sizes, *np.nan_to_num(padded(levels, 0)).T)
    ]
    groups = list(row_groups(keys)) if keys else []
    if len(groups) < 2:
        return _fit(frame, extras, fitter, with_intercept, context)
    pieces = []
    for rows in groups:
        own = replace(context, faults=Faults(len(rows)))
        fit = _fit(frame.take(rows), take(extras, rows), fitter, with_intercept, own)
        context.faults.absorb_part(own.faults, rows)
        pieces.append((rows, fit))
    return join(pieces, context.rows)


def _fit(
    frame: Frame, extras: dict[str, Batch], fitter: Fitter, with_intercept: bool, context: Context
) -> Value:
    """Fit rows that have the same levels."""
    formula = frame.formula
    values, response, vectors = _observations(frame, extras, context)
    codings = {name: _coding(name, frame) for name in formula.coded}
    for name, levels in codings.items():
        if isinstance(levels, tuple) and len(levels) < 2:
            context.fail(True, f"{name} has only one level")
            return VOID
    exogenous = layout_of(formula.instruments, codings, formula.sum_coded)
    codings = {name: codings[name] for name in formula.predictors}
    added = (INTERCEPT,) if with_intercept and INTERCEPT not in formula.terms else ()
    layout = layout_of(added + formula.terms, codings, formula.sum_coded)
    check_levels(exogenous if formula.instruments else layout, values, context, all_occur=True)
    if not (names := tuple(layout.columns)):
        raise InputError("the formula gives no columns")
    design = layout.design(values, response.shape[0], names)
    random = formula.random_design(codings, values, response.shape[0])
    columns = exogenous.design(values, response.shape[0], tuple(exogenous.columns)).arrays
    instruments = dict(zip(exogenous.columns, columns, strict=True))
    sample = Observations(names, design, response, vectors, random, instruments=instruments)
    estimates = fitter(sample, context)
    given = Lazy(lambda: {"response": frame.values[formula.response], **extras})
    truths = frozenset(
        name for name, coding in codings.items() if not coding and values[name].kind is Kind.TRUTH
    )
    observed = Lazy(lambda: (values, {"response": response, **vectors}))
    model = Model(
        estimates,
        formula,
        layout,
        frame.unsettled,
        frame.variables,
        given,
        observed,
        fitter,
        truths,
    )
    return Fit((model,))


def _observations(
    frame: Frame, extras: Mapping[str, Batch], context: Context
) -> tuple[dict[str, Batch], Batch, dict[str, Batch]]:
    """The complete observations of the factors, the response and the extras."""
    vectors = {name: value for name, value in extras.items() if value.ndim}
    kept = complete_alike([*frame.values.values(), *vectors.values()], context)
    values = dict(zip(frame.values, kept, strict=False))
    vectors = dict(zip(vectors, kept[len(values) :], strict=True))
    rows = max(batch.rows for batch in [*kept, *extras.values()])
    response = values[frame.formula.response].spread(rows)
    context.fail(response.sizes == 0, "there are no complete observations")
    for name, value in extras.items():
        if not value.ndim:
            context.fail(np.isnan(value.data), f"{name} is missing")
            repeated = value.spread(rows).data[:, np.newaxis].repeat(response.shape[0], axis=1)
            vectors[name] = value.like(repeated, response.lengths)
    spread = {name: v if name == "cluster" else v.spread(rows) for name, v in vectors.items()}
    return values, response, spread


def _coding(name: str, frame: Frame) -> Coding:
    if name not in frame.levels:
        return frame.values[name].shape[1] if frame.values[name].ndim == 2 else None
    levels = frame.levels[name]
    codes = [code for code in levels.row(0).tolist() if code == code]
    if len(set(codes)) < len(codes):
        raise InputError(f"{name} lists a level twice")
    return tuple(_level(code, levels) for code in codes)


def _level(code: float, levels: Batch) -> Level:
    if levels.kind is Kind.TEXT:
        return levels.levels[int(code)]
    return bool(code) if levels.kind is Kind.TRUTH else code
