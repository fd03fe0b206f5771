"""What a fit says of new observations: means, intervals and draws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from simstudy.core.arrays import INFINITE, Floats, Ints
from simstudy.core.batch import Batch, Kind
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.parameters import is_whole
from simstudy.jit.intrinsics import keep_loops_plain
from simstudy.jit.kernel import in_place_kernel
from simstudy.library.distributions.base import Distribution
from simstudy.library.distributions.discrete import Bernoulli, Binomial, NegativeBinomial, Poisson
from simstudy.library.distributions.functions import draw
from simstudy.library.distributions.positive import chisquare
from simstudy.library.distributions.size import Size
from simstudy.library.distributions.symmetric import Normal
from simstudy.library.models.columns import Columns, column_values
from simstudy.library.models.estimates import Estimates, lazy_fields
from simstudy.library.models.families import response_scale
from simstudy.library.models.formulas.random_terms import RandomDesign
from simstudy.library.tails.student import t_quantile
from simstudy.primitives.matrices import row_products, transposed
from simstudy.streams.address import Streams

Interval: TypeAlias = Literal["confidence", "prediction"]
Scale: TypeAlias = Literal["response", "link"]


@dataclass(frozen=True, eq=False)
class Points:
    """Where to predict: a design, and maybe the extras `offset` and `weights`.

    A `single` point gives a number rather than a vector. `random` is for a mixed model.
    """

    design: Columns
    extras: Mapping[str, Floats]
    lengths: Ints | None
    single: bool
    random: RandomDesign | None

    def predictor(self, estimates: Estimates) -> Floats:
        return self.design.combined(estimates.coef, self.extras.get("offset"))

    def batch(self, values: Floats) -> Batch:
        if self.single:
            return Batch(values[:, 0])
        if self.lengths is None:
            return Batch(values)
        rows = max(len(values), len(self.lengths))
        lengths = np.broadcast_to(self.lengths, rows).copy()
        return Batch(np.broadcast_to(values, (rows, values.shape[1])), lengths)


def predictions(
    estimates: Estimates,
    points: Points,
    interval: Interval | None,
    scale: Scale,
    random: bool,
    context: Context,
) -> Batch | dict[str, Batch]:
    """Confidence limits are found for the linear predictor, and then taken to the scale."""
    link = estimates.link if scale == "response" else "identity"
    predictor = points.predictor(estimates)
    if random and estimates.random and points.random:
        if interval is not None:
            raise InputError("a mixed model has intervals only for new levels: add random=False")
        predictor = predictor + estimates.random.predicted(points.random)
    mean, slope = response_scale(link, predictor)
    if interval is None:
        return points.batch(mean)
    cov_factor, se = estimates.require_cov_factor(), np.empty(predictor.shape)
    _fill_standard_errors(cov_factor, points.design.places, se)
    df = _df(estimates, points)
    quantile = t_quantile((1 + context.confidence) / 2, df)
    if interval == "confidence":
        lower, upper = (
            response_scale(link, predictor + sign * quantile * se)[0] for sign in (-1, 1)
        )
        se = se * slope
    elif estimates.family == "gaussian" and link == estimates.link:
        between = (
            estimates.random.variance(points.random) if estimates.random and points.random else 0
        )
        se = np.sqrt((se * slope) ** 2 + _noise(estimates, points) ** 2 + between)
        lower, upper = mean - quantile * se, mean + quantile * se
    else:
        raise InputError(
            "a prediction interval needs a Gaussian model and the scale of the response. "
            "Otherwise draw responses with simulate(posterior(fit), data)"
        )
    parts = {"estimate": mean, "se": se, "lower": lower, "upper": upper}
    if estimates.df is not None:  # which Rubin's rules need
        parts["df"] = df * np.ones_like(mean)
    return {name: points.batch(values) for name, values in parts.items()}


def _df(estimates: Estimates, points: Points) -> Floats:
    """The degrees of freedom of each point's mean."""
    if estimates.small_sample is not None:
        return estimates.small_sample.df(transposed(points.design.stacked))
    return (INFINITE if estimates.df is None else estimates.df)[:, np.newaxis]


@in_place_kernel
def _fill_standard_errors(cov_factor: Floats, places: Ints, se: Floats) -> None:
    keep_loops_plain()
    for row in range(len(se)):
        for place in range(se.shape[1]):
            variance = 0.0
            for j in range(cov_factor.shape[2]):
                whitened = 0.0
                for k in range(len(places)):
                    value = column_values(places, k, row, se.shape[1])[place]
                    whitened += cov_factor[min(row, len(cov_factor) - 1), k, j] * value
                variance += whitened * whitened
            se[row, place] = math.sqrt(variance)


def posterior(estimates: Estimates, streams: Streams, context: Context) -> Estimates:
    """Draw the parameters as Gelman and Hill (2007, section 7.2) do."""
    if estimates.random or estimates.errors:
        raise InputError(
            "a model of clusters has no posterior here. Draw from simulate(fit) and fit again"
        )
    cov_factor = estimates.require_cov_factor()
    normals = Normal().sample(Size((cov_factor.shape[2],)), streams.part("coef"), context)
    errors = row_products(cov_factor, normals.data[..., np.newaxis])[..., 0]
    fields = {}
    if estimates.family == "gaussian":
        df = estimates.field("df").data
        squares = chisquare(Batch(np.maximum(df, 1))).sample(Size(), streams.part("sigma"), context)
        inflation = np.sqrt(df / squares.data)
        errors *= inflation[:, np.newaxis]
        fields = lazy_fields(sigma=lambda: estimates.field("sigma").data * inflation)
    elif estimates.family == "negative_binomial":
        fields = {"theta": estimates.fields["theta"]}
    return replace(estimates, coef=estimates.coef + errors, cov_factor=None, fields=fields)


def responses(estimates: Estimates, points: Points, streams: Streams, context: Context) -> Batch:
    predictor = points.predictor(estimates)
    if estimates.random and points.random:
        predictor = predictor + estimates.random.drawn(points.random, streams, context)
    mean = points.batch(response_scale(estimates.link, predictor)[0])
    if estimates.errors and "weights" in points.extras:
        raise InputError("a model with correlated errors takes no weights")
    if estimates.errors and not points.single:
        zeros = points.batch(np.zeros((1, points.design.width)))
        normals = draw(Normal(zeros), streams=streams, context=context)
        return estimates.errors.responses(mean, normals, points.extras, context)
    if estimates.family == "gaussian":
        return draw(
            Normal(mean, points.batch(_noise(estimates, points))), streams=streams, context=context
        )
    impossible = (mean.data < 0) | (mean.data > (1 if estimates.family == "binomial" else 1e15))
    context.fail(
        mean.any_in_row(impossible),
        f"a predicted mean is not possible for the {estimates.family} family",
    )
    mean = Batch(np.where(impossible, np.nan, mean.data), mean.lengths)
    weights = points.extras.get("weights", np.ones((1, points.design.width)))
    copies = points.batch(np.where(weights > 0, weights, 1))  # one of weight 0 is still a count
    if estimates.family == "poisson" and "weights" in points.extras:
        totals = Poisson(Batch(mean.data * copies.data, mean.lengths))
        counts = draw(totals, streams=streams, context=context)
        return Batch(counts.data / copies.data, counts.lengths, Kind.NUMBER)
    if estimates.family == "negative_binomial":
        unknown = "negative binomial counts cannot be simulated with weights other than 0 and 1"
        context.fail(copies.any_in_row(copies.data != 1), unknown)
        theta = np.minimum(estimates.field("theta").data, 1e15)  # which is Poisson enough
        size = points.batch(theta[:, np.newaxis] * np.ones(points.design.width))
        return draw(NegativeBinomial(size, mean), streams=streams, context=context)
    if estimates.family == "poisson" or "weights" not in points.extras:
        family: Distribution = Poisson(mean) if estimates.family == "poisson" else Bernoulli(mean)
        return draw(family, streams=streams, context=context)
    trials = points.batch(points.extras["weights"])
    whole = is_whole(trials.data) | np.isnan(trials.data)
    context.fail(trials.any_in_row(~whole), "binomial weights must be whole numbers of trials")
    trials = Batch(np.where(whole, np.rint(trials.data), np.nan), trials.lengths)
    successes = draw(Binomial(trials, mean), streams=streams, context=context)
    return Batch(successes.data / trials.data, successes.lengths, Kind.NUMBER)


def _noise(estimates: Estimates, points: Points) -> Floats:
    """The standard deviation of each new Gaussian response."""
    weights = points.extras.get("weights", np.ones((1, points.design.width)))
    if estimates.errors:
        return np.sqrt(estimates.errors.variance(points.extras) / weights)
    sigma: Floats = estimates.field("sigma").data
    return sigma[:, np.newaxis] / np.sqrt(weights)
