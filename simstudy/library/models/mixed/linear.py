"""Linear mixed models."""

from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.values import Lazy
from simstudy.jit.driver import over_rows
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.mixed.fields import mixed_fields, reported
from simstudy.library.models.mixed.linear_fit import fit_linear
from simstudy.library.models.mixed.random_effects import FittedEffects
from simstudy.library.models.mixed.structure import structure_of
from simstudy.library.models.observations import FITTED, Observations
from simstudy.library.models.small_sample import EstimatedVariances

DegreesOfFreedom: TypeAlias = Literal["satterthwaite", "kenward-roger", "normal"]


def linear_mixed(
    sample: Observations, context: Context, reml: bool, df: DegreesOfFreedom
) -> Estimates:
    """Fit a model, with the `weights` and `offset` of the observations if they have them."""
    used = sample.without_zero_weights()
    structure, p = structure_of(used), len(used.terms)
    y, weights = used.response.data, used.extra("weights", 1.0)
    y = y - used.extras["offset"].data if "offset" in used.extras else y
    arrays = (*used.design.arrays, y, *structure.columns)
    if "weights" in used.extras:
        roots = np.sqrt(weights)
        arrays = tuple(array * roots for array in arrays)
    columns, kenward_roger = Columns(arrays), df == "kenward-roger"
    arguments = structure.kernel_arguments(columns, used.sizes)
    fit = over_rows(fit_linear, *arguments, reml, kenward_roger)
    found = reported(fit, used, structure, context)
    weighting = Lazy(lambda: used.total(np.log(weights)) / 2)

    def ml_loglik() -> Floats:
        if not reml:
            return found["loglik"] + weighting()
        fit = over_rows(fit_linear, *structure.kernel_arguments(columns, used.sizes), False, False)
        return np.where(fit["status"].data == FITTED, fit["loglik"].data, np.nan) + weighting()

    coef, residual_df = found["coef"], (used.sizes - p).astype(float)
    effects = FittedEffects.of(used, "identity", coef, found["factor"], found["sigma"])
    fields = mixed_fields(sample, used, effects, found, lambda: found["loglik"] + weighting())
    fields |= lazy_fields(ml_loglik=ml_loglik)
    deviations = found["deviations"].reshape(len(coef), -1, p, p)
    small_sample = EstimatedVariances(found["cov_factor"], deviations, kenward_roger)
    return Estimates(
        used.terms,
        coef,
        found["adjusted"],
        None if df == "normal" else residual_df,
        fields,
        "gaussian",
        "identity",
        context.confidence,
        small_sample=None if df == "normal" else small_sample,
        random=effects,
    )
