"""The lasso, ridge regression and the elastic net."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import FINITE, POSITIVE, PROBABILITY, Numeric, is_whole
from simstudy.core.registry import register
from simstudy.core.values import Lazy, Value
from simstudy.jit.driver import PerRow, over_rows
from simstudy.library.distributions.functions import draw
from simstudy.library.distributions.symmetric import Normal
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.families import FAMILY_CODES, LINK_CODES, LINKS, Family, response_scale
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.formulas.parsing import INTERCEPT
from simstudy.library.models.generalized import check_response, deviance_at, report_constant
from simstudy.library.models.likelihood.deviance import row_arguments
from simstudy.library.models.observations import FITTED, Observations, holds_infinity
from simstudy.library.models.regression import Weights
from simstudy.library.models.selection.tuning import (
    FEW_FOLDS,
    LEAST_ERROR,
    LOPSIDED_FOLD,
    ONE_SE,
    tuned,
)
from simstudy.primitives.groups import groups_of
from simstudy.primitives.ranks import ranks
from simstudy.streams.address import Streams

_TEN = Batch.shared(10)


@register("model", 'penalized("y ~ x + time", folds=3)["x"]')
def penalized(
    formula: FormulaArgument,
    family: Family = "gaussian",
    data: DataArgument = None,
    *,
    alpha: Annotated[float, PROBABILITY] = 1.0,
    penalty: Literal["cv", "1se"] | Annotated[Numeric, POSITIVE, FINITE] = "cv",
    folds: Batch = _TEN,
    weights: Weights | None = None,
    offset: Numeric | None = None,
    streams: Streams,
    context: Context,
) -> Value:
    """The lasso, ridge regression (`alpha=0`) or an elastic net between them, as R's glmnet.

    The columns are standardized for the penalty, and the coefficients are on their own scales.
    `penalty` is glmnet's lambda: a number, `"cv"` for the least cross-validated deviance, or
    `"1se"` for the largest within one standard error of that. `folds` is a number of random folds,
    or a vector with each observation's fold.

    The terms have estimates alone. The fields are `coef`, `selected` (whether each is not 0),
    `penalty`, `cv_error`, `fitted`, `residuals`, `sigma`, `deviance` and `n`.
    """
    if INTERCEPT not in formula.formula.terms:
        raise InputError("a penalized model needs its intercept")
    extras: dict[str, Any] = {"weights": weights, "offset": offset}
    if not isinstance(penalty, str):
        if penalty.ndim:
            raise InputError(f'penalty must be a number, "cv" or "1se", not {penalty.noun}')
        extras["penalty"] = penalty
    else:
        extras["penalty"] = Batch([ONE_SE if penalty == "1se" else LEAST_ERROR])
        extras["folds"] = folds
        if not folds.ndim:
            wrong = (folds.kind is Kind.TEXT) | ~is_whole(folds.data) | (folds.data < 2)
            context.reject(wrong, "folds must be a whole number, 2 or more, or a vector")
            response = formula.values[formula.formula.response]
            zeros = Batch(np.zeros_like(response.data), response.lengths)
            extras["lots"] = draw(Normal(zeros), streams=streams, context=context)
    fitter = partial(_elastic_net, family=family, alpha=float(alpha))
    return fitted(formula, fitter, context, **extras)


def _elastic_net(sample: Observations, context: Context, family: Family, alpha: float) -> Estimates:
    check_response(sample, family, context)
    used, link = sample.without_zero_weights(), LINKS[family][0]
    context.fail(used.sizes == 0, "there are no complete observations")
    penalty = Batch(used.extras["penalty"].data[:, :1].sum(axis=1))
    model = FAMILY_CODES[family], LINK_CODES[link], alpha, penalty
    folds = PerRow(_folds(used, context), used.response.lengths)
    found = over_rows(tuned, *row_arguments(used), *model, folds)
    status = found["status"].data
    if (failed := status != FITTED).any():
        context.fail(holds_infinity(used, failed), "the data hold an infinite value")
        report_constant(used, failed, family, context)
        context.fail(status == FEW_FOLDS, "there are fewer than two folds")
        context.fail(status == LOPSIDED_FOLD, "one fold holds all the events, or all the others")
        context.fail(failed, "the fit did not converge")
    coef = np.where(failed[:, np.newaxis], np.nan, found["coef"].data)
    deviance = Lazy(lambda: deviance_at(used, family, link, used.predictor(coef)))
    fields = lazy_fields(
        selected=lambda: Batch(coef != 0, kind=Kind.TRUTH),
        penalty=lambda: found["penalty"],
        cv_error=lambda: found["cv_error"],
        **sample.fitted_fields(lambda: response_scale(link, sample.predictor(coef))[0]),
        sigma=lambda: np.sqrt(deviance() / used.sizes) if family == "gaussian" else np.ones(1),
        deviance=deviance,
        n=lambda: used.sizes,
    )
    return Estimates(used.terms, coef, None, None, fields, family, link, context.confidence)


def _folds(sample: Observations, context: Context) -> Ints:
    """Each observation's fold. Random folds are dealt out in the order of the `lots`."""
    if "folds" not in sample.extras:
        return np.zeros((1, sample.design.width), np.int64)
    folds = sample.extras["folds"]
    if "lots" not in sample.extras:
        return groups_of(folds).codes
    counts = np.rint(np.nan_to_num(folds.data[:, :1], nan=2).clip(2, 1e9)).astype(np.int64)
    context.fail(counts.sum(axis=1) > sample.sizes, "there are more folds than observations")
    return np.asarray(ranks(sample.extras["lots"]).order % counts)
