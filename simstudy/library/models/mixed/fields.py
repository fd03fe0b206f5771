"""What the fit of any mixed model reports: its failures and its fields."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.values import Lazy, Value
from simstudy.library.models.estimates import lazy_fields
from simstudy.library.models.families import response_scale
from simstudy.library.models.mixed.random_effects import FittedEffects
from simstudy.library.models.mixed.structure import Structure, structure_of
from simstudy.library.models.observations import Observations, reported_values
from simstudy.primitives.matrices import row_products, transposed

#: The residual variance of the continuous variable that a binary response dichotomises.
_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


def reported(
    fit: Mapping[str, Batch],
    used: Observations,
    structure: Structure,
    context: Context,
    separation: str = "",
) -> dict[str, Floats]:
    """Record a kernel's failures, and give its values with those of the failures missing."""
    status, culprit = (fit[name].data.astype(np.int64) for name in ("status", "culprit"))
    found = reported_values(fit, used, context, {}, separation)
    structure.report_failures(status, culprit, context)
    context.warn(
        found["identified"] == 0,
        "the data cannot tell some variance components apart, so they are missing",
    )
    return found


def mixed_fields(
    sample: Observations,
    used: Observations,
    effects: FittedEffects,
    found: Mapping[str, Floats],
    loglik: Callable[[], Floats],
) -> dict[str, Lazy[Value]]:
    structure, link, loglik = structure_of(used), effects.link, Lazy(loglik)
    known = np.where(found["identified"] == 1, 1.0, np.nan)
    factor = effects.factor * known[:, np.newaxis, np.newaxis]
    covariance = Lazy(lambda: row_products(factor, transposed(factor)))
    residual = {"residual": (known * found["sigma"]) ** 2} if "sigma" in found else {}
    keys = [group if name == "Intercept" else f"{group}.{name}" for name, group in structure.names]
    variances = Lazy(lambda: {key: covariance()[:, a, a] for a, key in enumerate(keys)} | residual)
    parameters = len(used.terms) + len(structure.terms.pairs) + len(residual)
    random = Lazy(lambda: effects.predicted(structure_of(sample).design))
    fields = sample.fitted_fields(
        lambda: response_scale(link, sample.predictor(found["coef"]) + random())[0]
    )

    def icc() -> Floats:
        """The share of the variance that is between levels, as in Johnson (2014)."""
        between = used.total(effects.variance(structure.design)) / used.sizes
        within = residual["residual"] if residual else known * _LATENT_VARIANCES[link]
        return np.asarray(between / (between + within))

    return fields | lazy_fields(
        sigma=lambda: known * found["sigma"] if residual else np.ones(1),
        variances=lambda: {key: Batch(values) for key, values in variances().items()},
        sds=lambda: {key: Batch(np.sqrt(values)) for key, values in variances().items()},
        covariances=lambda: _by_pair(structure, lambda a, b: covariance()[:, a, b]),
        correlations=lambda: _by_pair(structure, partial(_correlation, covariance())),
        **({} if link == "log" else {"icc": icc}),
        effects=lambda: {key: effects.by_level(a) for a, key in enumerate(keys)},
        singular=lambda: Batch(found["singular"], kind=Kind.TRUTH),
        n=lambda: used.sizes,
        loglik=loglik,
        deviance=lambda: -2 * loglik(),
        aic=lambda: 2 * (parameters - loglik()),
    )


def _by_pair(structure: Structure, value: Callable[[int, int], Floats]) -> dict[str, Batch]:
    names = structure.names
    pairs = ((a, b) for b, a in structure.terms.pairs if a != b)
    return {f"{names[a][1]}.{names[a][0]}.{names[b][0]}": Batch(value(a, b)) for a, b in pairs}


def _correlation(covariance: Floats, a: int, b: int) -> Floats:
    return np.clip(covariance[:, a, b] / np.sqrt(covariance[:, a, a] * covariance[:, b, b]), -1, 1)
