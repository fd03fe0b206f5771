"""Regression with instrumental variables.

With the regressors X projected on the instruments as P X, and the residuals e = y - X b, least
squares of P X b + e on P X has the same coefficients and residuals. So it gives every covariance.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.core.values import Value
from simstudy.library.models.autocorrelation import Lags, LinearCovariance, linear_covariance_type
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.fitting import fitted
from simstudy.library.models.formulas.frame import DataArgument, FormulaArgument
from simstudy.library.models.joint import joint_test
from simstudy.library.models.linear import least_squares
from simstudy.library.models.observations import FITTED, Observations, report_failures
from simstudy.library.models.projection import BREAD, Projection, project
from simstudy.primitives.matrices import row_products, transposed

_LEAST_SHARE = 1e-14  # of a regressor's sum of squares that the instruments must explain
_LEAST_SLACK = 1e-10  # of the information that 2SLS has in any direction
_EXACT = 1e-24  # of the response's sum of squares: an r'Pr below this is rounding error


@register("model", 'iv("y ~ [x ~ time + group]", cov="HC1")["x"]')
def iv(
    formula: FormulaArgument,
    data: DataArgument = None,
    *,
    kind: Literal["2sls", "liml"] = "2sls",
    cov: LinearCovariance | None = None,
    cluster: Batch | None = None,
    lags: Lags | None = None,
    context: Context,
) -> Value:
    """Two-stage least squares, as AER's `ivreg`, or limited-information maximum likelihood.

    In `"y ~ w + [x ~ z1 + z2]"`, `x` is endogenous, `z1` and `z2` are its instruments, and `w` is
    exogenous. `cov`, `cluster` and `lags` are as in `ols`, less `"CR2"`.

    The fields are `coef`, `se`, `vcov`, `sigma`, `fitted`, `residuals`, `df`, `n`, `kappa` (1 for
    2SLS) and `first_stage_f`. That tests the instruments with the same kind of covariance, and is
    a vector if several columns are endogenous.
    """
    chosen = linear_covariance_type(cov, lags, cluster is not None)
    regress = partial(least_squares, cov=chosen, lags=lags)
    fitter = partial(_fit, regress, kind == "liml", chosen == "classic")
    return fitted(formula, fitter, context, instrumented=True, cluster=cluster)


def _fit(
    regress: Callable[[Observations, Context], Estimates],
    liml: bool,
    classic: bool,
    sample: Observations,
    context: Context,
) -> Estimates:
    regressors = dict(zip(sample.terms, sample.design.arrays, strict=True))
    endogenous = [name for name in regressors if name not in sample.instruments]
    if (lacking := len(regressors) - len(sample.instruments)) > 0:
        raise InputError(f"each endogenous column needs an instrument: add {lacking} more")
    first = _on(sample.instruments, sample)
    context.fail(sample.sizes == len(first.terms), "there are as many instruments as observations")
    second, solution = _two_stages(sample, first, context)
    kappa, classic_factor = np.ones(1), solution.cov_factor
    if liml and lacking:
        kappa, classic_factor = _limited_information(sample, first, second, solution, context)
        pairs = zip(regressors.items(), second.design.arrays, strict=True)
        k_class = {n: x if x is p else x - kappa[:, np.newaxis] * (x - p) for (n, x), p in pairs}
        second, solution = _two_stages(sample, _on(k_class, sample), context)
    residuals = _residuals(sample, solution)
    response = sample.vector(second.design.combined(solution.coef, residuals))
    estimates = regress(replace(second, response=response), context)
    if liml and lacking and classic:
        sigma = estimates.field("sigma").data[:, np.newaxis, np.newaxis]
        estimates = replace(estimates, cov_factor=classic_factor * sigma)

    def first_stage_f() -> Floats:
        tested = np.eye(len(first.terms))[[name not in regressors for name in first.terms]]
        own = replace(context, faults=Faults(context.rows))
        stages = (regress(_for(regressors[name], first), own) for name in endogenous)
        found = [joint_test(stage, tested, np.zeros(1), own)["statistic"] for stage in stages]
        statistics = np.where(own.faults.failed, np.nan, found)
        return statistics.T if len(found) > 1 else statistics[0]

    fields = {name: estimates.fields[name] for name in ("sigma", "df", "n")} | lazy_fields(
        fitted=lambda: sample.vector(sample.response.data - residuals),
        residuals=lambda: sample.vector(residuals),
        kappa=lambda: kappa,
        first_stage_f=first_stage_f,
    )
    return replace(estimates, fields=fields)


def _on(columns: Mapping[str, Floats], sample: Observations) -> Observations:
    return replace(sample, terms=tuple(columns), design=Columns(tuple(columns.values())))


def _for(response: Floats, sample: Observations) -> Observations:
    return replace(sample, response=sample.vector(response))


def _solve(sample: Observations) -> Projection:
    return project(sample.design, sample.response.data, None, sample.sizes, BREAD)


def _residuals(sample: Observations, solution: Projection) -> Floats:
    return sample.design.combined(-solution.coef, sample.response.data)


def _projected(values: Floats, instruments: Observations, context: Context) -> Floats:
    solution = _solve(stage := _for(values, instruments))
    report_failures(solution.status, stage, context)
    return instruments.design.combined(solution.coef, None)


def _two_stages(
    sample: Observations, instruments: Observations, context: Context
) -> tuple[Observations, Projection]:
    """The sample with its regressors projected on the instruments, and least squares in that."""
    exogenous = dict(zip(instruments.terms, instruments.design.arrays, strict=True))
    columns, irrelevant = {}, np.zeros(1, bool)
    for name, x in zip(sample.terms, sample.design.arrays, strict=True):
        columns[name] = x
        if name not in exogenous or name not in sample.instruments:
            columns[name] = own = _projected(x, instruments, context)
            irrelevant = irrelevant | (
                sample.total(own * own) <= _LEAST_SHARE * sample.total(x * x)
            )
    solution = _solve(second := _on(columns, sample))
    if (unidentified := irrelevant | (solution.status != FITTED)).any():
        report_failures(_solve(sample).status, sample, context)
        context.fail(unidentified, "rank deficiency: the instruments do not identify every term")
    return second, solution


def _limited_information(
    sample: Observations,
    first: Observations,
    second: Observations,
    solution: Projection,
    context: Context,
) -> tuple[Floats, Floats]:
    """LIML's kappa, and a factor of the inverse of X'(I - kappa M) X, where M = I - P.

    kappa - 1 is the least e'Pe / e'Me. Let B B' be the inverse of X'PX, and r the residuals of
    2SLS. Then e = r - X B d has e'Pe = r'Pr + d'd, so the ratio is one over the greatest
    eigenvalue of the cross-products of M X B and M r / sqrt(r'Pr).
    """
    places = [place for place, name in enumerate(sample.terms) if name not in sample.instruments]
    residuals, bread = _residuals(sample, solution), solution.cov_factor
    explained = _projected(residuals, first, context)
    squares = sample.total(explained * explained)[:, np.newaxis]
    parts = [sample.design.arrays[place] - second.design.arrays[place] for place in places]
    unexplained = np.stack([*parts, residuals - explained], axis=1)
    units = np.zeros((len(bread), len(places) + 1, len(sample.terms) + 1))
    units[:, :-1, :-1], units[:, -1, -1:] = bread[:, places], 1 / np.sqrt(squares)
    products = row_products(unexplained, transposed(unexplained), sample.sizes)
    products = row_products(transposed(units), row_products(products, units))
    products = np.nan_to_num(products, posinf=0, neginf=0)
    is_exact = squares[:, 0] <= _EXACT * sample.total(sample.response.data**2)
    excess = np.where(is_exact, 0, 1 / np.linalg.eigvalsh(products)[:, -1])
    values, axes = np.linalg.eigh(products[:, :-1, :-1])
    slack = 1 - excess[:, np.newaxis] * values
    bounded = (slack[:, -1] > _LEAST_SLACK) & (excess < 1 / _LEAST_SHARE)
    context.fail(~bounded, "the likelihood has no maximum")
    return 1 + excess, row_products(
        bread, np.ascontiguousarray(axes / np.sqrt(slack)[:, np.newaxis])
    )
