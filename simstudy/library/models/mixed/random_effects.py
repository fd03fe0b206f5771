"""The random effects of a fitted model: predicted for the levels that it saw, or drawn anew."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.values import Lazy
from simstudy.jit.driver import PerRow, over_rows
from simstudy.library.distributions.size import Size
from simstudy.library.distributions.symmetric import Normal
from simstudy.library.models.columns import Columns
from simstudy.library.models.estimates import RandomEffects
from simstudy.library.models.families import LINK_CODES, Link
from simstudy.library.models.formulas.random_terms import RandomDesign
from simstudy.library.models.mixed.modes import predicted_effects
from simstudy.library.models.mixed.structure import Structure, structure_of
from simstudy.library.models.observations import Observations
from simstudy.primitives.groups import dense_ranks, end_to_end
from simstudy.streams.address import Streams


@dataclass(frozen=True, eq=False)
class FittedEffects(RandomEffects):
    """The effects of r random columns.

    Attributes
    ----------
    factor
        Shaped (rows, r, r). Times its transpose, it is the covariance of one level's effects.
    design
        That of the observations that were fitted.
    modes
        For each of those, the predicted effects of its levels, shaped (rows, observations, r).
    """

    link: Link
    factor: Floats
    design: Lazy[RandomDesign]
    modes: Lazy[Floats]

    @staticmethod
    def of(
        used: Observations, link: Link, coef: Floats, factor: Floats, sigma: Floats
    ) -> "FittedEffects":
        structure = structure_of(used)

        def modes() -> Floats:
            unit, weights = sigma[:, np.newaxis], used.extra("weights", 1.0)
            scaled = (used.predictor(coef) / unit, used.response.data / unit)
            columns = Columns((*scaled, weights, *structure.columns))
            arguments = structure.kernel_arguments(columns, used.sizes)
            relative = PerRow(factor / unit[..., np.newaxis])
            found = over_rows(predicted_effects, *arguments, LINK_CODES[link], relative).data
            every = np.full((len(found), structure.width, factor.shape[1]), np.nan)
            every[:, : found.shape[1]] = found * unit[..., np.newaxis]
            return every

        return FittedEffects(link, factor, Lazy(lambda: structure.design), Lazy(modes))

    def predicted(self, design: RandomDesign) -> Floats:
        return summed_effects(self.design(), self.modes(), design)

    def by_level(self, column: int) -> Batch:
        """One column's predicted effects, in the order of the labels."""
        structure = Structure(self.design())
        labels = structure.labels[structure.factor_of(column)]
        codes, counts = dense_ranks(labels)
        table = _by_level(self.modes()[..., column], codes, counts)
        fixed = labels.rows == 1 and labels.lengths is None
        return Batch(table, None if fixed else np.broadcast_to(counts, len(table)).copy())

    def drawn(self, design: RandomDesign, streams: Streams, context: Context) -> Floats:
        structure, total = Structure(design), np.zeros((1, 1))
        for b, loading in enumerate(self._loadings(structure)):
            codes, counts = dense_ranks(structure.labels[structure.factor_of(b)])
            size = Size((int(counts.max()),), np.broadcast_to(counts, context.rows).copy())
            normals = Normal().sample(size, streams.part(f"effect {b}"), context)
            total = total + loading * _at_levels(normals.data, codes)
        return total

    def variance(self, design: RandomDesign) -> Floats:
        return sum((loading**2 for loading in self._loadings(Structure(design))), np.zeros((1, 1)))

    def _loadings(self, structure: Structure) -> list[Floats]:
        """The columns of Z times the factor, whose effects are independent with variance 1."""
        term, loadings = structure.terms.term, [np.zeros((1, 1))] * len(structure.columns)
        for a, b in np.argwhere(term[:, np.newaxis] == term):
            loadings[b] = loadings[b] + structure.columns[a] * self.factor[:, a, b, np.newaxis]
        return loadings


def summed_effects(fitted: RandomDesign, modes: Floats, design: RandomDesign) -> Floats:
    """What the effects of the fitted observations' levels add at each point of a design."""
    old, new = Structure(fitted), Structure(design)
    values = {name: end_to_end(known, design.values[name]) for name, known in old.group_values()}
    both, total = Structure(design.with_values(values)), np.zeros((1, new.width))
    for a, column in enumerate(new.columns):
        codes, counts = dense_ranks(both.labels[both.factor_of(a)])
        table = _by_level(modes[..., a], codes[:, : old.width], counts)
        total = total + column * _at_levels(table, codes[:, old.width :])
    return total


def _by_level(values: Floats, codes: Ints, counts: Ints) -> Floats:
    """The value that each level's observations share, or 0 for a level without any."""
    table = np.zeros((max(len(values), len(codes)), counts.max() + 1))
    np.put_along_axis(table, codes, values, axis=1)
    return table[:, :-1]


def _at_levels(table: Floats, codes: Ints) -> Floats:
    missing = np.full((len(table), 1), np.nan)
    return np.take_along_axis(np.hstack([table, missing]), codes, axis=1)
