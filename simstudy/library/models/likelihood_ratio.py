"""The likelihood-ratio test of two nested fits."""

import numpy as np

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.core.result import Result
from simstudy.core.values import Value
from simstudy.library.inference.one_way import chi_square_result
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates
from simstudy.library.models.fit import Fit, Model
from simstudy.library.models.projection import CLASSIC, project
from simstudy.library.tails.chi_square_and_f import f_tail

_NOT_NESTED = "the first model must be a special case of the second"
_ROUNDING = 1e-6  # of a deviance, or of a predictor's length


@register("test", 'lr_test(ols("y ~ 1"), ols("y ~ x"))')
def lr_test(small: Fit, large: Fit, *, context: Context) -> Value:
    """The likelihood-ratio test of a model within a larger one, as R's `anova`.

    Both must be fitted to the same observations, in the same family. It is a chi-square test, but
    an F test for Gaussian models of independent observations. Fits by REML are fitted again by
    maximum likelihood. The test of a variance that is 0 under the null hypothesis is conservative.
    """

    def against_large(inner: Model, rows: Ints | None, own: Context) -> Value:
        def test(outer: Model, places: Ints | None, pair: Context) -> Result:
            return _test(inner if places is None else inner.take(places), outer, pair)

        return (large if rows is None else large.take(rows)).apply(test, own)

    return small.apply(against_large, context)


def _test(small: Model, large: Model, context: Context) -> Result:
    _check_kinds(small, large)
    _check_observations(small, large, context)
    context.fail(_outside_span(small, large), _NOT_NESTED)
    inner, outer = small.estimates, large.estimates
    extra = np.rint(_parameters(outer) - _parameters(inner))
    if (extra <= 0).any() and not (small.unsettled or large.unsettled):
        raise InputError("the second model must have more parameters than the first")
    context.fail(extra <= 0, "the second model has no more parameters than the first")
    gain = 2 * (_loglik(outer) - _loglik(inner))
    context.fail(~(gain > -_ROUNDING), "the fit did not converge")
    gain = np.maximum(gain, 0)
    mixed = large.formula.random and not large.formula.absorbs
    if outer.family != "gaussian" or outer.errors or mixed:
        return chi_square_result(gain, extra)
    df = outer.field("df").data
    f = np.expm1(gain / outer.field("n").data) * df / extra
    return Result.of(
        statistic=f,
        df=df,
        df_numerator=extra,
        p_value=lambda: f_tail(f, extra, df),
        extreme="greater",
    )


def _loglik(estimates: Estimates) -> Floats:
    name = "ml_loglik" if "ml_loglik" in estimates.fields else "loglik"
    return np.asarray(estimates.field(name).data)


def _parameters(estimates: Estimates) -> Floats:
    return np.asarray(estimates.field("aic").data / 2 + estimates.field("loglik").data)


def _check_kinds(small: Model, large: Model) -> None:
    for model in (small, large):
        if not {"loglik", "aic"} <= model.estimates.fields.keys():
            raise InputError("this fit has no likelihood to compare. Use wald_test")
        if "selected" in model.estimates.fields:
            raise InputError("a stepwise fit has no fixed terms to compare")
        if "cluster" in model.vectors():
            raise InputError("a likelihood ratio would ignore cluster=. Use wald_test")
    kinds = {
        (model.estimates.family, model.estimates.link, "shape" in model.estimates.fields)
        for model in (small, large)
    }
    if len(kinds) > 1:
        raise InputError("the two fits must be the same kind of model, with one family and link")
    options = [getattr(model.fitter, "keywords", {}) for model in (small, large)]
    for key, name in (("quadrature", "quadrature"), ("efron", "ties")):
        if len({own[key] for own in options if key in own}) > 1:
            raise InputError(f"the two fits differ in {name}=, and so in their likelihood")
    inner, outer = (fit.estimates.errors for fit in (small, large))
    if inner and outer and outer.structure not in (inner.structure, "unstructured"):
        raise InputError(f"{_NOT_NESTED}, but {inner.structure} is none of {outer.structure}")
    if _absorbed(small) != _absorbed(large):
        raise InputError("the two fits must absorb the same effects")
    for term in small.formula.random:
        rivals = (other for other in large.formula.random if {*other.group} == {*term.group})
        if not any({*term.terms} <= {*other.terms} for other in rivals):
            raise InputError(
                f"{_NOT_NESTED}, which lacks some of its random effects for {term.group_name}"
            )


def _absorbed(model: Model) -> set[frozenset[object]]:
    return {frozenset(term.group) for term in model.formula.random if model.formula.absorbs}


def _check_observations(small: Model, large: Model, context: Context) -> None:
    first, second = small.observed()[1], large.observed()[1]
    if names := (first.keys() ^ second.keys()) - {"offset", "position"}:
        raise InputError(f"only one of the two fits has {min(names)}")
    context.fail(
        _differ(first["response"], second["response"]),
        "the two fits differ in their response, as when only one reads a variable with gaps",
    )
    for name in sorted(first.keys() - {"offset", "response"}):
        context.fail(_differ(first[name], second[name]), f"the two fits differ in their {name}")


def _differ(first: Batch, second: Batch) -> Bools:
    if first is second:
        return np.zeros(1, bool)
    width = min(first.shape[0], second.shape[0])
    unequal = first.data[:, :width] != second.data[:, :width]
    inside = np.arange(width) < first.sizes[:, np.newaxis]
    return np.asarray((first.sizes != second.sizes) | (unequal & inside).any(axis=1))


def _outside_span(small: Model, large: Model) -> Bools:
    """Whether the larger model cannot give the smaller one's fitted predictor."""
    (values, vectors), (other_values, other_vectors) = small.observed(), large.observed()
    same = small.layout.columns.keys() <= large.layout.columns.keys() and not any(
        own.ndim > 1 or name not in other_values or _differ(own, other_values[name]).any()
        for name, own in values.items()
    )
    if same and "offset" not in {*vectors, *other_vectors}:
        return np.zeros(1, bool)
    responses = vectors["response"], other_vectors["response"]
    width = min(response.shape[0] for response in responses)
    predictor = _design(small, small.estimates.terms, width).combined(small.estimates.coef, None)
    for sign, own in ((1, vectors), (-1, other_vectors)):
        predictor = predictor + sign * (own["offset"].data[:, :width] if "offset" in own else 0)
    rows = max(len(predictor), responses[1].rows)
    sizes = np.minimum(*(response.spread(rows).sizes for response in responses))
    design = _design(large, tuple(large.layout.columns), width)
    return (
        project(design, Batch(predictor).spread(rows).data, None, sizes, CLASSIC).share > _ROUNDING
    )


def _design(model: Model, names: tuple[str, ...], width: int) -> Columns:
    values = {name: own.like(own.data[:, :width]) for name, own in model.observed()[0].items()}
    return model.layout.design(values, width, names)
