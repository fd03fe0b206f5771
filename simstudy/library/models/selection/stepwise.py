"""Stepwise selection of a fit's terms."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.core.parameters import PROBABILITY
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.core.values import Lazy, Piece, Value, join, row_groups, take
from simstudy.jit.driver import over_rows
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates
from simstudy.library.models.families import FAMILY_CODES, LINK_CODES
from simstudy.library.models.fit import Fit, Model
from simstudy.library.models.generalized import generalized
from simstudy.library.models.likelihood.deviance import row_arguments
from simstudy.library.models.linear import least_squares
from simstudy.library.models.observations import Observations
from simstudy.library.models.selection.search import AIC, BIC, Rules, search

_DROPPED = {
    "estimate": 0.0,
    "se": 0.0,
    "lower": 0.0,
    "upper": 0.0,
    "statistic": 0.0,
    "p_value": 1.0,
}


@register("model", 'stepwise(ols("y ~ x + time"))["x"]')
def stepwise(
    fit: Fit,
    direction: Literal["backward", "forward", "both"] = "backward",
    criterion: Literal["aic", "bic"] | Annotated[float, PROBABILITY] = "aic",
    *,
    keep: list[str] | None = None,
    context: Context,
) -> Value:
    """A fit of `ols` or `glm` with the terms that stepwise selection leaves, as R's `step`.

    `"forward"` starts from the intercept, and `"both"` from the whole fit. A number as `criterion`
    is the greatest p-value with which a term stays or enters, by the tests of `lr_test`. The terms
    in `keep` always stay. An interaction needs its main effects. A factor's columns go together,
    and those of a matrix variable one by one.

    The result is the last model's, as if it had been chosen beforehand. A dropped term has an
    estimate, SE and limits of 0, and a p-value of 1. The field `selected` marks the kept columns.
    """

    def run(model: Model, rows: Ints | None, own: Context) -> Fit:
        estimates, sample = model.estimates, _observations(model)
        owners, needs, forced = _hierarchy(model, keep or [])
        level = {"aic": AIC, "bic": BIC}[criterion] if isinstance(criterion, str) else criterion
        rules = Rules(
            owners, needs, forced, direction != "forward", direction != "backward", float(level)
        )
        codes = FAMILY_CODES[estimates.family or "gaussian"], LINK_CODES[estimates.link]
        used = sample.without_zero_weights()
        found = over_rows(search, *row_arguments(used), *codes, Batch(estimates.coef), rules)
        own.fail(found["settled"].data == 0, "the selection did not converge")
        selected = found["kept"].data[:, owners] != 0
        return Fit((replace(model, estimates=_refitted(model, sample, selected, own)),))

    return fit.apply(run, context)


def _observations(model: Model) -> Observations:
    estimates, fitter = model.estimates, getattr(model.fitter, "func", None)
    if (
        fitter not in (least_squares, generalized)
        or "aic" not in estimates.fields
        or estimates.results
    ):
        raise InputError(
            "stepwise needs a plain fit of ols or glm: Gaussian, binomial or Poisson, without "
            "firth or profile intervals"
        )
    if estimates.small_sample:
        raise InputError('stepwise cannot give CR2 errors: use cov="HC2" or "HC3"')
    if "Intercept" not in estimates.terms:
        raise InputError("stepwise needs a model with an intercept")
    values, extras = model.observed()[0], dict(model.observed()[1])
    rows = len(estimates.coef)
    response = extras.pop("response").spread(rows)
    design = model.layout.design(values, response.shape[0], estimates.terms)
    return Observations(estimates.terms, design, response, extras)


def _hierarchy(model: Model, keep: list[str]) -> tuple[Ints, Bools, Bools]:
    """Each column's term, whether each term needs each other one, and the terms that must stay."""
    factors = {
        ":".join(texts): texts
        for term in model.formula.terms
        if (texts := [factor.text for factor in term if factor.method != "literal"])
    }
    keys = []
    for name in model.estimates.terms:
        column = model.layout.columns[name]
        # A call, such as a spline's, gives columns that belong together.
        split = {piece.factor: piece.column for piece in column.pieces if "(" not in piece.factor}
        keys.append(frozenset((text, split.get(text)) for text in factors.get(column.term, [])))
    terms = list(dict.fromkeys(keys))
    owners = np.array([terms.index(key) for key in keys])
    needs = np.array([[other < term for other in terms] for term in terms])
    forced = np.array([not term for term in terms])
    for name in keep:
        for own in model.columns(name) or model.columns(model.formula_term(name)):
            forced[owners[model.estimates.terms.index(own)]] = True
    return owners, needs, forced | needs[forced].any(axis=0)


def _refitted(model: Model, sample: Observations, selected: Bools, context: Context) -> Estimates:
    """Fit the rows that chose the same columns together, with the model's own options."""
    (rows, terms), pieces = selected.shape, []
    coef, cov_factor = np.zeros((rows, terms)), np.zeros((rows, terms, terms))
    for own in row_groups(list(np.packbits(selected, axis=1).T)):
        columns = np.flatnonzero(selected[own[0]])
        design = Columns(tuple(take(sample.design.arrays[k], own) for k in columns))
        names = tuple(sample.terms[k] for k in columns)
        part = Observations(
            names, design, sample.response.take(own), take(dict(sample.extras), own)
        )
        faults = Faults(len(own))
        fit = model.fitter(part, replace(context, faults=faults))
        if rows < context.rows:
            context.faults.absorb(faults)
        elif faults:
            context.faults.absorb_part(faults, own)
        coef[own[:, np.newaxis], columns] = fit.coef
        cov_factor[own[:, np.newaxis], columns, : len(columns)] = fit.require_cov_factor()
        pieces.append((own, fit))
    fields = {name: Lazy(partial(_joined, pieces, rows, name)) for name in model.estimates.fields}
    fields["selected"] = Lazy(lambda: Batch(selected, kind=Kind.TRUTH))
    df = None if model.estimates.df is None else join([(own, fit.df) for own, fit in pieces], rows)
    whole = replace(model.estimates, coef=coef, cov_factor=cov_factor, df=df, fields=fields)
    results = {
        name: Lazy(partial(_term, whole, name, selected[:, k]))
        for k, name in enumerate(sample.terms)
    }
    return replace(whole, results=results)


def _joined(pieces: list[Piece], rows: int, name: str) -> Value:
    return join([(own, fit.field(name)) for own, fit in pieces], rows, ragged=False)


def _term(estimates: Estimates, name: str, selected: Bools) -> Result:
    result = estimates.term(name)

    def field(key: str) -> Floats:
        return np.where(selected, result[key], _DROPPED[key])

    return result.with_fields({key: Lazy(partial(field, key)) for key in _DROPPED})
