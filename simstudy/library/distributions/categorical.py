"""Distributions over values that the user lists."""

import numpy as np

from simstudy.core.batch import Batch
from simstudy.core.broadcast import common_lengths
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.registry import register
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.family import Probability
from simstudy.library.distributions.finite import (
    Finite,
    columns_of,
    require_population,
    used_places,
)
from simstudy.library.distributions.mixture import Mixture


@register("distribution", "draw(categorical([1, 2, 5], [0.2, 0.3, 0.5]), n)")
def categorical(
    values: Batch, probs: Probability | None = None, *, context: Context
) -> Distribution:
    """One of some numbers or words, with the given probabilities or else equal ones.

    `probs` must sum to 1. A matrix with a column for each value gives each of its rows a draw
    with its own probabilities.
    """
    if probs is None:
        return empirical(values, context=context)
    if values.ndim != 1 or probs.ndim == 0:
        raise InputError(f"values and probs must be vectors, not {values.noun} and {probs.noun}")
    if probs.ndim == 1:
        common_lengths([values, probs], context)
        totals = np.where(used_places(probs), probs.data, 0).sum(axis=1)
        context.fail(np.isnan(totals), "a probability is missing")
        context.reject(np.abs(totals - 1) > 1e-6, "probs must sum to 1. Divide them by their sum")
        return Finite(values, probs)
    if values.lengths is not None or values.shape[0] != probs.shape[1]:
        raise InputError("a matrix of probs needs one column for each value")
    wrong = np.abs(probs.data.sum(axis=2, keepdims=True) - 1) > 1e-6
    context.reject(probs.any_in_row(wrong), "each row of probs must sum to 1")
    points = (Finite(values.like(column[:, np.newaxis])) for column in values.data.T)
    return Mixture(tuple(points), tuple(columns_of(probs)))


@register("distribution", "draw(empirical(x), n)")
def empirical(values: Batch, *, context: Context) -> Distribution:
    """The elements of a vector or the rows of a matrix, all equally likely.

    Drawing from it is sampling with replacement. It is a population, so `.var` divides by the
    number of values, and a quantile is always one of them (R's type 1).
    """
    require_population(values, "values")
    context.reject(values.sizes == 0, "there are no values to draw from")
    return Finite(values)
