"""Least squares with absorbed effects, by the theorem of Frisch, Waugh and Lovell."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.core.values import Lazy
from simstudy.jit.driver import PerRow, over_rows
from simstudy.library.models.clustered.demeaning import FactorCodes, demean, effects_in
from simstudy.library.models.clustered.free_effects import counts_of
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import Estimates, RandomEffects, lazy_fields
from simstudy.library.models.formulas.random_terms import RandomDesign
from simstudy.library.models.linear import (
    OlsCovariance,
    blank_perfect,
    least_squares,
    less_offset,
    null_squares,
)
from simstudy.library.models.mixed.random_effects import summed_effects
from simstudy.library.models.mixed.structure import structure_of
from simstudy.library.models.observations import Observations
from simstudy.primitives.groups import groups_of
from simstudy.streams.address import Streams

_AS_TERMS = "Write them as terms, such as C(year)"


def absorbing(sample: Observations, context: Context, cov: OlsCovariance) -> Estimates:
    """Fit a linear model whose `random` design holds the factors to absorb."""
    if cov == "HAC":
        raise InputError('cov="HAC" is for one series. For a panel, write cluster=unit')
    if cov in ("HC2", "HC3") or (cov == "CR2" and "cluster" not in sample.extras):
        raise InputError(f"{cov} needs the leverages of the absorbed effects. {_AS_TERMS}")
    if len(sample.terms) < 2:
        raise InputError("the formula needs a term besides the absorbed effects")
    sample = replace(sample, terms=sample.terms[1:], design=Columns(sample.design.arrays[1:]))
    used = sample.without_zero_weights()
    labels, counts = _factors(used)
    kept, (within, rounding) = used, _within(used, labels, context)
    if (counts["kept"].sum(axis=1) < used.sizes).any():
        kept, within = used.where(counts["kept"] != 0), within.where(counts["kept"] != 0)
    n, p = kept.sizes, len(used.terms)
    residual_df = n - p - counts["effects"]
    context.fail(residual_df < 1, "the absorbed effects and the terms leave no degrees of freedom")
    if cov == "CR2":
        message = f"CR2 can absorb only factors that are nested in the clusters. {_AS_TERMS}"
        context.fail(counts["nested"] == 0, message)
    inner = least_squares(within, context, cov)
    clustered, cov_factor = "cluster" in used.extras, inner.require_cov_factor()
    if cov in ("classic", "HC1"):
        left = n - p - counts["beside_clusters" if clustered else "effects"]
        cov_factor = cov_factor * np.sqrt((n - p) / left)[:, np.newaxis, np.newaxis]
    design, squares = structure_of(used).design, Lazy(lambda: inner.field("deviance").data)
    # What rounding left of the effects can outweigh the part of the response that `inner` sees.
    blank_perfect((squares() < rounding) & ~np.isnan(cov_factor[:, 0, 0]), cov_factor, context)
    effects = _Effects(
        Lazy(lambda: design),
        Lazy(lambda: _effects(labels, used.response.data - used.predictor(inner.coef))),
        Lazy(lambda: _probe(labels)),
    )
    fields = inner.fields | sample.fitted_fields(
        lambda: sample.predictor(inner.coef) + effects.predicted(structure_of(sample).design)
    )
    total = Lazy(lambda: null_squares(kept, centred=True))
    fields |= lazy_fields(
        sigma=lambda: np.sqrt(squares() / residual_df),
        null_deviance=total,
        df=lambda: residual_df,
        r_squared=lambda: 1 - squares() / total(),
        adjusted_r_squared=lambda: 1 - squares() / residual_df * (n - 1) / total(),
        within_r_squared=inner.fields["r_squared"],
        aic=lambda: inner.field("aic").data + 2 * counts["effects"],
    )
    df = inner.df if clustered else residual_df
    return replace(inner, cov_factor=cov_factor, df=df, fields=fields, random=effects)


def _factors(used: Observations) -> tuple[FactorCodes, dict[str, Floats]]:
    """The absorbed factors, and the fields of `counts_of` them."""
    factors = structure_of(used).labels
    given = used.extras.get("cluster", factors[0]), *factors
    shared = all(labels.rows == 1 for labels in given)
    codes, slots, counts = (_numbered_once if shared else _numbered)(*given)
    sizes = used.sizes[:1] if used.response.lengths is None else used.sizes
    return FactorCodes(codes, slots, used.extra("weights", 1.0), sizes.copy()), counts


def _numbered(cluster: Batch, *factors: Batch) -> tuple[Ints, Ints, dict[str, Floats]]:
    groups = [groups_of(labels) for labels in factors]
    codes = np.stack(np.broadcast_arrays(*(group.codes for group in groups)), axis=1)
    slots = np.stack(np.broadcast_arrays(*(group.slots for group in groups)), axis=1)
    arrays = codes, slots, groups_of(cluster).codes, factors[0].sizes
    found = over_rows(counts_of, *map(PerRow, arrays))
    return codes, slots, {name: part.data for name, part in found.items()}


_numbered_once = lru_cache(maxsize=2)(_numbered)  # a scenario's batches get the very same labels


def _effects(labels: FactorCodes, column: Floats) -> Floats:
    rows = PerRow(np.arange(max(map(len, labels))))
    return np.asarray(over_rows(effects_in, labels, rows, PerRow(column)).data)


def _probe(labels: FactorCodes) -> Floats:
    """Arbitrary effects less their estimates. They sum to 0 just where the data fix the sum."""
    codes = labels.codes.transpose(0, 2, 1)
    arbitrary = np.sin((codes + 1.0) ** 2 * np.sqrt(2 + np.arange(codes.shape[2])))
    return np.asarray(arbitrary - _effects(labels, arbitrary.sum(axis=2)))


def _within(
    used: Observations, labels: FactorCodes, context: Context
) -> tuple[Observations, Floats]:
    """The observations without the effects, and the least deviance that is more than rounding."""
    given, planned = Columns((less_offset(used), *used.design.arrays)), max(map(len, labels))
    rows = np.maximum([len(column) for column in given.arrays], planned)
    found = Columns(tuple(np.empty((count, given.width)) for count in rows))
    sums, least = demean(labels, planned == 1, rows, given.places, found.places)
    squares = [own[:count] for own, count in zip(sums, rows, strict=True)]
    y, columns = used.vector(found.arrays[0]), found.arrays[1:]
    for name, own in zip(used.terms, squares[1:], strict=True):
        context.fail(own == 0, f"rank deficiency: {name} is a combination of the absorbed effects")
    for own in squares:
        message = "the data hold an infinite value, or the absorbed effects did not converge"
        context.fail(np.isnan(own), message)
    extras = {name: values for name, values in used.extras.items() if name != "offset"}
    weight = used.total(labels.weights) / used.sizes if "weights" in extras else 1.0
    return Observations(used.terms, Columns(columns), y, extras), weight * least[0]


@dataclass(frozen=True, eq=False)
class _Effects(RandomEffects):
    """`each` and `probe` have a value for each fitted observation and factor."""

    design: Lazy[RandomDesign]
    each: Lazy[Floats]
    probe: Lazy[Floats]

    def predicted(self, design: RandomDesign) -> Floats:
        """Missing for a level that was not fitted, or for levels that the data do not connect."""
        parts = self.each(), self.probe(), np.ones(self.probe().shape)
        effects, probe, seen = (summed_effects(self.design(), part, design) for part in parts)
        return np.where((np.abs(probe) < 1e-6) & (seen == len(design.terms)), effects, np.nan)

    def drawn(self, design: RandomDesign, streams: Streams, context: Context) -> Floats:
        return self.predicted(design)

    def variance(self, design: RandomDesign) -> Floats:
        return np.zeros((1, 1))
