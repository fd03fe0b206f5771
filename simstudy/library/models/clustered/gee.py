"""Marginal models, fitted by generalized estimating equations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import Numeric
from simstudy.core.registry import register
from simstudy.core.values import Value
from simstudy.jit.driver import PerRow, over_rows
from simstudy.jit.kernel import kernel
from simstudy.library.models.clustered import gee_fit
from simstudy.library.models.clustered.clusters import members
from simstudy.library.models.clustered.visits import (
    AR1,
    STRUCTURES,
    VisitErrors,
    numbered,
    required,
    visit_positions,
)
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.families import (
    FAMILY_CODES,
    LINK_CODES,
    Family,
    Link,
    link_of,
    response_scale,
)
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.generalized import generalized
from simstudy.library.models.observations import NO_RESIDUAL, Observations, reported_values
from simstudy.library.models.projection import sandwich_factor
from simstudy.library.models.sandwich import LEVERAGE_POWERS, VANISHES

Correlation: TypeAlias = Literal["exchangeable", "independence", "ar1"]
Sandwich: TypeAlias = Literal["HC0", "HC2", "HC3", "classic"]

_MESSAGES = {
    gee_fit.PERFECT: NO_RESIDUAL,
    gee_fit.REPEATED: "a cluster has two observations at one visit",
    gee_fit.INDEFINITE: "the estimated working correlation is not positive definite",
    gee_fit.LEVERAGE: "a cluster has leverage 1, so the correction is not defined",
}


@register("model", 'gee("hit ~ x", family="binomial", cluster=arange(length(y)) // 2)["x"]')
def gee(
    formula: FormulaArgument,
    family: Family = "gaussian",
    data: DataArgument = None,
    *,
    cluster: Batch,
    correlation: Correlation = "exchangeable",
    visit: Batch | None = None,
    cov: Sandwich = "HC0",
    df: Literal["normal", "t"] = "normal",
    link: Link | None = None,
    offset: Numeric | None = None,
    context: Context,
) -> Value:
    """A marginal model by generalized estimating equations, as geepack's `geeglm`.

    The families and links are those of `glm`. Under `"ar1"`, neighbouring levels of `visit` are one
    step apart. Without `visit`, a cluster's observations are taken in their order.

    `cov` is the plain sandwich, Kauermann and Carroll's correction (`"HC2"`), Mancl and DeRouen's
    (`"HC3"`), or the model's own (`"classic"`). With `df="t"`, the degrees of freedom are the
    clusters less the coefficients.

    The fields are the working `correlation`, `scale`, `clusters`, `coef`, `se`, `vcov`, `fitted`,
    `residuals` and `n`.
    """
    cluster, chosen = numbered("cluster", cluster), link_of(family, link)
    visit = (visit or over_rows(_turns, cluster)) if correlation == "ar1" else None
    position = visit and visit_positions(visit, correlation)
    fitter = partial(
        _estimates, family=family, link=chosen, correlation=correlation, cov=cov, t_tests=df == "t"
    )
    return fitted(
        formula, fitter, context, offset=offset, cluster=cluster, visit=visit, position=position
    )


@kernel
def _turns(cluster: Floats) -> Floats:
    """Each observation's place in its cluster."""
    turns, (order, starts) = (
        np.full(len(cluster), np.nan),
        members(cluster, np.arange(len(cluster))),
    )
    for g in range(len(starts) - 1):
        for k in range(starts[g], starts[g + 1]):
            turns[order[k]] = k - starts[g]
    return turns


def _estimates(
    sample: Observations,
    context: Context,
    family: Family,
    link: Link,
    correlation: Correlation,
    cov: Sandwich,
    t_tests: bool,
) -> Estimates:
    found = _solution(sample, context, family, link, correlation, LEVERAGE_POWERS.get(cov, 0))
    coef, scale, clusters = found["coef"], found["scale"], found["clusters"]
    context.fail(clusters < 2, "there are fewer than two clusters")
    if cov == "classic":
        cov_factor = found["bread"] * np.sqrt(scale)[:, np.newaxis, np.newaxis]
    else:
        cov_factor = sandwich_factor(found["bread"], found["meat"], scale)
        context.fail(np.asarray(~cov_factor.any(axis=(1, 2))), VANISHES)
    df = clusters - len(sample.terms)
    context.fail(t_tests & (df < 1), 'df="t" needs more clusters than coefficients')
    fields = sample.fitted_fields(lambda: response_scale(link, sample.predictor(coef))[0])
    fields |= lazy_fields(
        correlation=lambda: found["alpha"],
        scale=lambda: scale,
        clusters=lambda: clusters,
        n=lambda: sample.sizes,
    )
    return Estimates(
        sample.terms,
        coef,
        cov_factor,
        np.where(df < 1, np.nan, df) if t_tests else None,
        fields,
        family,
        link,
        context.confidence,
        errors=_Errors(correlation, family, found["alpha"], scale),
    )


def _solution(
    sample: Observations,
    context: Context,
    family: Family,
    link: Link,
    correlation: Correlation,
    power: int,
) -> dict[str, Floats]:
    """The fields of `MarginalFit`, missing where it failed."""
    offsets = {name: value for name, value in sample.extras.items() if name == "offset"}
    start = generalized(
        replace(sample, extras=offsets), context, family, link, "classic", quasi=True
    ).coef
    columns = Columns((*sample.design.arrays, sample.response.data, sample.extra("offset", 0.0)))
    cluster = sample.extras["cluster"]
    labels = cluster, sample.extras.get("position", cluster)
    model = gee_fit.GeeOptions(
        FAMILY_CODES[family], LINK_CODES[link], STRUCTURES.index(correlation), power
    )
    rows = PerRow(np.arange(sample.response.rows))
    parts = over_rows(gee_fit.fit_marginal, columns.places, rows, *labels, PerRow(start), model)
    return reported_values(parts, sample, context, _MESSAGES)


@dataclass(frozen=True, eq=False)
class _Errors(VisitErrors):
    family: Family
    alpha: Floats
    scale: Floats

    def variance(self, extras: Mapping[str, Floats]) -> Floats:
        return self.scale[:, np.newaxis]

    def responses(
        self, mean: Batch, normals: Batch, extras: Mapping[str, Floats], context: Context
    ) -> Batch:
        if self.family == "poisson":
            raise InputError(
                "a Poisson gee gives the means and correlations of counts, but no distribution to "
                "draw from. Simulate from glmm or glm"
            )
        cluster, structure = required(extras, "cluster"), STRUCTURES.index(self.structure)
        position = required(extras, "position") if structure == AR1 else cluster
        binary, numbers = self.family == "binomial", (Batch(self.alpha), Batch(self.scale))
        labels = PerRow(cluster), PerRow(position)
        y, possible = over_rows(_responses, mean, normals, *labels, *numbers, structure, binary)
        context.fail(possible.data == 0, "no responses have these means and this correlation")
        return Batch(y.data, normals.lengths, Kind.TRUTH if binary else Kind.NUMBER)


@kernel
def _responses(
    mean: Floats,
    normals: Floats,
    cluster: Floats,
    position: Floats,
    alpha: float,
    scale: float,
    structure: int,
    binary: bool,
) -> tuple[Floats, bool]:
    """Each response's mean is linear in those before it. For binary ones, see Qaqish (2003)."""
    y, possible = np.full(len(cluster), np.nan), True
    order, starts = members(cluster, members(position, np.arange(len(mean)))[0])
    for g in range(len(starts) - 1):
        count, total, last, when = 0, 0.0, 0.0, 0.0  # of the standardized responses so far
        for i in order[starts[g] : starts[g + 1]]:
            if math.isnan(mean[i]):
                continue
            if structure == AR1:
                slope = alpha ** int(position[i] - when) if count else 0.0
                expected, left = slope * last, 1 - slope * slope
            else:
                slope = alpha / (1 + (count - 1) * alpha)
                expected, left = slope * total, 1 - count * alpha * slope
            sd = math.sqrt(mean[i] * (1 - mean[i]) if binary else scale)
            centre = mean[i] + sd * expected
            possible &= left > 0 and (not binary or 0 <= centre <= 1)
            if binary:
                y[i] = math.erfc(normals[i] / math.sqrt(2)) / 2 < centre
            else:
                y[i] = centre + sd * math.sqrt(left) * normals[i]
            last = (y[i] - mean[i]) / sd if sd > 0 else 0.0
            count, total, when = count + 1, total + last, position[i]
    return y, possible
