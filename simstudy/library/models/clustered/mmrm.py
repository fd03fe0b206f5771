"""Mixed models for repeated measures: linear models with one covariance over the visits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.core.values import Value
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.kernel import kernel
from simstudy.library.models.clustered import mmrm_fit
from simstudy.library.models.clustered.clusters import members
from simstudy.library.models.clustered.visits import (
    STRUCTURES,
    VisitErrors,
    numbered,
    required,
    visit_positions,
)
from simstudy.library.models.columns import Columns
from simstudy.library.models.dense import cholesky, zeros
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.mixed.linear import DegreesOfFreedom
from simstudy.library.models.observations import FITTED, NO_RESIDUAL, Observations, reported_values
from simstudy.library.models.small_sample import EstimatedVariances

VisitCovariance: TypeAlias = Literal["unstructured", "ar1", "exchangeable"]

_MESSAGES = {
    mmrm_fit.PERFECT: NO_RESIDUAL,
    mmrm_fit.REPEATED: "a subject has two observations at one visit",
    mmrm_fit.TOO_LARGE: f"too many visits: the most are {mmrm_fit.MOST_VISITS}, or "
    f"{mmrm_fit.MOST_UNSTRUCTURED_VISITS} if unstructured, and their square times the patterns of "
    f"missed visits is limited to about {mmrm_fit.MOST_CELLS:,}",
    mmrm_fit.SINGULAR: "the covariance of the visits is singular or cannot be estimated, as when "
    "too few subjects have some of them",
}


@register(
    "model", 'mmrm("y ~ x", subject=arange(length(y)) // 2, visit=arange(length(y)) % 2)["x"]'
)
def mmrm(
    formula: FormulaArgument,
    data: DataArgument = None,
    *,
    subject: Batch,
    visit: Batch,
    covariance: VisitCovariance = "unstructured",
    df: DegreesOfFreedom = "satterthwaite",
    reml: bool = True,
    context: Context,
) -> Value:
    """A mixed model for repeated measures, as R's `mmrm`.

    The errors of a `subject` have one `covariance` over the levels of `visit`, of which any may be
    missed. Under `"ar1"`, neighbouring levels are one step apart. `df` is the method for tests and
    intervals. `"kenward-roger"` also adjusts the covariance of the estimates, in the linear form.

    The fields are `covariance` and `correlation` (matrices over the sorted visits), `coef`, `se`,
    `vcov`, `fitted`, `residuals`, `n`, `loglik`, `deviance` and `aic`.
    """
    if df == "kenward-roger" and not reml:
        raise InputError('df="kenward-roger" needs reml=True')

    def fitter(sample: Observations, own: Context) -> Estimates:
        return _estimates(sample, own, covariance, df, reml)

    subject, position = numbered("subject", subject), visit_positions(visit, covariance)
    return fitted(formula, fitter, context, subject=subject, visit=visit, position=position)


def _estimates(
    sample: Observations,
    context: Context,
    covariance: VisitCovariance,
    df: DegreesOfFreedom,
    reml: bool,
) -> Estimates:
    columns, p = Columns((*sample.design.arrays, sample.response.data)), len(sample.terms)
    rows, kenward_roger = sample.response.rows, df == "kenward-roger"

    def fit(reml: bool, kenward_roger: bool) -> Value:
        labels = sample.extras["subject"], sample.extras["position"]
        options = STRUCTURES.index(covariance), reml, kenward_roger
        each = PerRow(np.arange(rows))
        return over_rows(mmrm_fit.fit_repeated, columns.places, each, *labels, *options)

    def ml_loglik() -> Floats:
        ml = fit(False, False)
        return np.where(ml["status"].data == FITTED, ml["loglik"].data, np.nan)

    parts = fit(reml, kenward_roger)
    np.nan_to_num(parts["deviations"].data, copy=False)  # rows with fewer visits are padded
    found = reported_values(parts, sample, context, _MESSAGES)
    coef, loglik, sigma = found["coef"], found["loglik"], found["covariance"]

    def correlation() -> Floats:
        sds = np.sqrt(sigma.diagonal(axis1=1, axis2=2))
        return np.asarray(sigma / (sds[:, :, np.newaxis] * sds[:, np.newaxis]))

    fields = sample.fitted_fields(lambda: sample.predictor(coef)) | lazy_fields(
        covariance=lambda: sigma,
        correlation=correlation,
        n=lambda: sample.sizes,
        loglik=lambda: loglik,
        ml_loglik=ml_loglik if reml else lambda: loglik,
        deviance=lambda: -2 * loglik,
        aic=lambda: 2 * (p + found["parameters"] - loglik),
    )
    deviations = found["deviations"].reshape(rows, -1, p, p)
    small_sample = EstimatedVariances(found["cov_factor"], deviations, kenward_roger)
    return Estimates(
        sample.terms,
        coef,
        found["adjusted"],
        None if df == "normal" else (sample.sizes - p).astype(float),
        fields,
        "gaussian",
        "identity",
        context.confidence,
        small_sample=None if df == "normal" else small_sample,
        errors=_Errors(covariance, sigma),
    )


@dataclass(frozen=True, eq=False)
class _Errors(VisitErrors):
    covariance: Floats

    def variance(self, extras: Mapping[str, Floats]) -> Floats:
        variances, position = (
            self.covariance.diagonal(axis1=1, axis2=2),
            required(extras, "position"),
        )
        inside = (position >= 0) & (position < variances.shape[1])
        found = np.take_along_axis(variances, np.where(inside, position, 0).astype(int), axis=1)
        return np.where(inside, found, np.nan)

    def responses(
        self, mean: Batch, normals: Batch, extras: Mapping[str, Floats], context: Context
    ) -> Batch:
        labels = (PerRow(required(extras, name)) for name in ("subject", "position"))
        y, possible = over_rows(_responses, mean, normals, *labels, PerRow(self.covariance))
        context.fail(
            possible.data == 0,
            "a subject has one visit twice, or visits whose covariance the fit does not give",
        )
        return Batch(y.data, normals.lengths)


@kernel
def _responses(
    mean: Floats, normals: Floats, subject: Floats, position: Floats, covariance: Floats
) -> tuple[Floats, bool]:
    y, possible = np.full(len(subject), np.nan), True
    order, starts = members(subject, members(position, np.arange(len(mean)))[0])
    for g in range(len(starts) - 1):
        own = order[starts[g] : starts[g + 1]]
        if len(own) > len(covariance) or position[own[-1]] >= len(covariance):
            return y, False
        part = zeros(len(own), len(own))
        for s, i in enumerate(own):
            for t in range(s + 1):
                part[s, t] = covariance[int(position[i]), int(position[own[t]])]
        lower = cholesky(part, 1e-13)
        for s, i in enumerate(own):
            y[i], possible = mean[i], possible and lower[s, s] > 0
            for t in range(s + 1):
                y[i] += lower[s, t] * normals[own[t]]
    return y, possible
