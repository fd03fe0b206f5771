"""Generalized linear mixed models."""

from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.driver import over_rows
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates
from simstudy.library.models.families import LINK_CODES, Link, apply_link, response_scale
from simstudy.library.models.generalized import (
    SEPARATION,
    check_response,
    log_coefficients,
    report_constant,
    warn_of_fractions,
)
from simstudy.library.models.mixed.fields import mixed_fields, reported
from simstudy.library.models.mixed.generalized_fit import fit_generalized
from simstudy.library.models.mixed.random_effects import FittedEffects
from simstudy.library.models.mixed.structure import structure_of
from simstudy.library.models.observations import FITTED, Observations

DiscreteFamily: TypeAlias = Literal["binomial", "poisson"]


def generalized_mixed(
    sample: Observations, context: Context, family: DiscreteFamily, link: Link, quadrature: int
) -> Estimates:
    """Fit a model, with the `weights` and `offset` of the observations if they have them."""
    check_response(sample, family, context)
    warn_of_fractions(sample, family, context)
    used = sample.without_zero_weights()
    structure = structure_of(used)
    if quadrature > 1 and len(structure.names) > 1:
        raise InputError("quadrature above 1 needs a single random effect, such as (1 | g)")
    y, weights, offset = used.response.data, used.extra("weights", 1.0), used.extra("offset", 0.0)
    guess = _first_predictor(used, family, link) - offset
    columns = Columns((*used.design.arrays, *structure.columns, y, weights, offset, guess))
    arguments = structure.kernel_arguments(columns, used.sizes)
    fit = over_rows(fit_generalized, *arguments, LINK_CODES[link], _rule(quadrature))
    report_constant(used, fit["status"].data != FITTED, family, context)
    found = reported(fit, used, structure, context, SEPARATION[family])
    effects = FittedEffects.of(used, link, found["coef"], found["factor"], np.ones(1))
    fields = mixed_fields(
        sample, used, effects, found, lambda: found["loglik"] + log_coefficients(used, family)
    )
    coef, cov_factor = found["coef"], found["cov_factor"]
    return Estimates(
        used.terms, coef, cov_factor, None, fields, family, link, context.confidence, random=effects
    )


def _first_predictor(used: Observations, family: DiscreteFamily, link: Link) -> Floats:
    """The log of each count, or the working response of a scoring step from the mean."""
    y, weights = used.response.data, used.extra("weights", 1.0)
    if family == "poisson":
        return np.log(y + 0.5)
    mean = ((used.total(weights * y) + 0.5) / (used.total(weights) + 1))[:, np.newaxis]
    centre = apply_link(link, mean)
    return centre + (y - mean) / response_scale(link, centre)[1]


def _rule(nodes: int) -> Floats | None:
    """Gauss and Hermite's nodes and weights for the standard normal distribution."""
    if nodes == 1:
        return None
    places, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return np.array([places, weights / weights.sum()])
