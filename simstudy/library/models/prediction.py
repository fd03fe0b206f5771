"""Predictions, and simulation from a fit."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError, check_known, suggest
from simstudy.core.parameters import Number, Numeric
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.core.values import VOID, Value, as_batch, take
from simstudy.library.distributions.functions import draw
from simstudy.library.distributions.symmetric import Normal
from simstudy.library.models import predictive
from simstudy.library.models.estimates import Estimates
from simstudy.library.models.fit import Fit, Model
from simstudy.library.models.formulas.coding import Coding
from simstudy.library.models.formulas.formula import FormulaScope
from simstudy.library.models.formulas.levels import check_levels
from simstudy.library.models.predictive import Interval, Points, Scale
from simstudy.library.models.regression import Weights
from simstudy.library.models.survival.new_times import new_times
from simstudy.streams.address import Streams


@register("model", 'predict(ols("y ~ x"), {"x": 1}, interval="prediction")')
def predict(
    fit: Fit,
    data: dict[str, object] | None = None,
    *,
    interval: Interval | None = None,
    scale: Scale = "response",
    random: bool = True,
    offset: Numeric | None = None,
    weights: Weights | None = None,
    context: Context,
) -> Value:
    """A fit's predictions for new data, or without `data` for each observation that it was given.

    `data` is a data set or a mapping such as `{"x": new_x, "z": 0}`, with every vector that the
    terms read. A single number serves for all predictions. `scale="link"` gives the linear
    predictor instead of the mean. A fit with an `offset` needs a new one.

    A mixed model adds the predicted effects of the levels that it has seen, unless `random=False`.

    With `interval="confidence"` (for the mean) or `"prediction"` (for a new Gaussian response, of
    the given `weights`) the value has the fields `estimate`, `se`, `lower` and `upper`, and `df`
    if the fit has t tests.
    """

    def run(model: Model, points: Points, rows: Ints | None, own: Context) -> Value:
        if interval and model.formula.absorbs:
            raise InputError("absorbed effects have no intervals. Write them as terms, as in C(g)")
        return predictive.predictions(model.estimates, points, interval, scale, random, own)

    return _at_points(run, fit, data, {"offset": offset, "weights": weights}, random, context)


@register("model", 'posterior(ols("y ~ x")).sigma')
def posterior(fit: Fit, *, streams: Streams, context: Context) -> Value:
    """One draw of a fit's parameters from their posterior under a flat prior.

    In a Gaussian model `sigma` squared is its estimate times df over a chi-square draw, and the
    coefficients are normal given that. In any other they are normal around the estimates.

    The draw is a fit with the fields `coef` and `sigma`, for `predict` and `simulate`. As a method
    it gives each drawn coefficient as an estimate.
    """

    def run(model: Model, rows: Ints | None, own: Context) -> Fit:
        own_streams = streams if rows is None else streams.take(rows)
        return Fit(
            (replace(model, estimates=predictive.posterior(model.estimates, own_streams, own)),)
        )

    return fit.apply(run, context)


@register("model", 'simulate(posterior(ols("y ~ x")))')
def simulate(
    fit: Fit | Result,
    data: dict[str, object] | None = None,
    *,
    coef: dict[str, Number] | None = None,
    offset: Numeric | None = None,
    weights: Weights | None = None,
    streams: Streams,
    context: Context,
) -> Value:
    """New responses drawn from a regression model, at the same points as `predict`.

    `simulate(fit)` holds the parameters at their estimates, as a parametric bootstrap does.
    `simulate(posterior(fit))` is a draw from the posterior predictive distribution. A mixed
    model draws new random effects. `coef`, such as `{"x": 0}`, sets some coefficients.

    A Gaussian response has the variance `sigma**2 / weights`, and a binomial one is the share of
    successes in `weights` trials. A Poisson one is the mean of `weights` counts. Without `data`,
    the weights and the offset are the fit's own.

    A survival model gives a mapping: the `lifetime`, and its `time` and `event` under censoring
    like that in the data. A `meta_analysis` gives new estimates around its `"Intercept"`.
    """
    if isinstance(fit, Result):
        if "variances" not in fit.basis:
            raise InputError("fit must be a whole fit or a meta_analysis, not any other result")
        if data or offset or weights:
            raise InputError("a meta_analysis takes no data, offset or weights")
        return _new_studies(fit, coef or {}, streams, context)

    def run(model: Model, points: Points, rows: Ints | None, own: Context) -> Value:
        own_streams = streams if rows is None else streams.take(rows)
        estimates = _with_coefficients(model, (coef if rows is None else take(coef, rows)) or {})
        if estimates.family is None:
            changed = replace(model, estimates=estimates)
            return new_times(changed, points, data is None, own_streams, own)
        return predictive.responses(estimates, points, own_streams, own)

    return _at_points(run, fit, data, {"offset": offset, "weights": weights}, True, context)


def _new_studies(
    pooled: Result, coef: Mapping[str, Floats], streams: Streams, context: Context
) -> Batch:
    check_known("term", coef, ["Intercept"], "coef")
    variances = pooled.basis["variances"].spread(context.rows)
    sd = Batch(np.sqrt(variances.data + pooled["tau2"][:, np.newaxis]), variances.lengths)
    mean = Batch(coef.get("Intercept", pooled["estimate"]))
    return draw(Normal(mean, sd), streams=streams, context=context)


def _with_coefficients(model: Model, values: Mapping[str, Floats]) -> Estimates:
    estimates = model.estimates
    columns = list(estimates.coef.T)
    for name, value in values.items():
        columns[model.position(name)] = value
    return replace(estimates, coef=np.column_stack(np.broadcast_arrays(*columns)))


def _at_points(
    function: Callable[[Model, Points, Ints | None, Context], Value],
    fit: Fit,
    data: dict[str, object] | None,
    arguments: Mapping[str, Batch | None],
    with_groups: bool,
    context: Context,
) -> Value:
    given = {name: value for name, value in arguments.items() if value is not None}

    def run(model: Model, rows: Ints | None, own: Context) -> Value:
        new, extras = (data, given) if rows is None else take((data, given), rows)
        values = _factors(model, new, with_groups, own)
        if any(value is VOID for value in values.values()):
            return VOID
        fitted = model.vectors()
        if new is None:
            extras = {name: fitted[name] for name in arguments if name in fitted} | extras
        elif "offset" in fitted and "offset" not in extras:
            raise InputError("the fit has an offset, so new data need one too: add offset=...")
        if errors := model.estimates.errors:
            extras = extras | errors.places(fitted, new, own)
        sized = [fitted["response"]] if new is None else _vectors(new)
        return function(model, _points(model, values, extras, sized, own), rows, own)

    return fit.apply(run, context)


def _vectors(data: Mapping[str, Value]) -> list[Batch]:
    return [value for value in data.values() if isinstance(value, Batch) and value.ndim]


def _factors(
    model: Model, data: Mapping[str, Value] | None, with_groups: bool, context: Context
) -> dict[str, Value]:
    formula, variables = model.formula, dict(model.variables())
    needed = [*formula.predictors, *(formula.groups if with_groups else ())]
    nodes = {name: formula.factors[name] for name in needed}
    read = {name for node in nodes.values() for name in node.names if name in formula.inputs}
    if data is not None:
        grouping = {name for group in formula.groups for name in formula.factors[group].names}
        grouping -= {name for term in formula.predictors for name in formula.factors[term].names}
        for name in sorted(read & grouping):
            if data.keys().isdisjoint({name, name.partition(".")[2]}) and not formula.absorbs:
                raise InputError(
                    f"the new data lack {name!r}, by which the random effects vary. "
                    "Only predict can do without them, with random=False"
                )
        variables |= {name: _renewed(name, variables[name], data) for name in sorted(read)}
    varying = frozenset(variables if context.varying else ())
    scope = FormulaScope(variables, varying, context.rows, None)
    return {name: scope.value(node, context.faults) for name, node in nodes.items()}


def _renewed(name: str, fitted: Value, data: Mapping[str, Value]) -> Value:
    """An input's new value. Only a single number, such as a knot, may keep its old one."""
    key = name if name in data else name.partition(".")[2]  # `CL` serves for `crabs.CL`
    if key not in data and isinstance(fitted, Batch) and fitted.ndim:
        raise InputError(f"the new data lack {name!r}. {suggest(name, data)}".strip())
    return data.get(key, fitted)


def _points(
    model: Model,
    found: Mapping[str, Value],
    extras: Mapping[str, Batch],
    sized: list[Batch],
    context: Context,
) -> Points:
    """The design of the predictions. `sized` give their number if the formula has no variables."""
    layout = model.layout
    values = {name: as_batch(value) for name, value in found.items()}
    values |= {
        name: _as_coded(name, values[name], coding) for name, coding in layout.codings.items()
    }
    for name in model.formula.groups:
        if name in values and values[name].ndim > 1:
            raise InputError(f"the new {name} must be a vector, not a matrix")
    if any(value.ndim > 1 for value in extras.values()):
        raise InputError("offset and weights must be vectors, not matrices")
    matrices = {name for name, coding in layout.codings.items() if isinstance(coding, int)}
    several = {name: value for name, value in values.items() if value.ndim > (name in matrices)}
    vectors = _vectors(several) + _vectors(extras) or ([] if values else sized[:1])
    lengths = common_lengths(vectors, context) if vectors else None
    width = min((vector.shape[0] for vector in vectors), default=1)
    lengths = lengths if any(vector.lengths is not None for vector in vectors) else None

    def stretched(value: Batch, is_matrix: bool = False) -> Batch:
        if value.ndim > is_matrix:
            return value.like(value.data[:, :width], value.lengths)
        return value.like(value.data[:, None].repeat(width, axis=1))

    values = {name: stretched(value, name in matrices) for name, value in values.items()}
    check_levels(layout, values, context, all_occur=False)
    design = layout.design(values, width, model.estimates.terms)
    arrays = {name: stretched(value).data for name, value in extras.items()}
    random = model.formula.random_design(layout.codings, values, width)
    return Points(design, arrays, lengths, not vectors, random)


def _as_coded(name: str, value: Batch, coding: Coding) -> Batch:
    """Refuse new values that are not of the kind that was fitted."""
    was_text = isinstance(coding, tuple) and any(isinstance(level, str) for level in coding)
    if (value.kind is Kind.TEXT) != was_text and coding != ():
        raise InputError(f"the new {name} must be {'text' if was_text else 'numbers'}")
    if not isinstance(coding, int):
        if value.ndim > 1:
            raise InputError(f"the new {name} must be a vector, not a matrix")
        return value
    if value.shape[-1:] != (coding,) or (value.ndim == 1 and (value.sizes != coding).any()):
        raise InputError(f"the new {name} must be a matrix of {coding} columns")
    return value
