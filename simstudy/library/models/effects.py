"""The hypothesis that a term has no effect, whatever the coding of the factors.

Any column of a design can be rewritten in sum contrasts: a function of a factor's level is its
mean over the levels, plus deviations from that mean. Multiplying out gives the column's weight on
each sum-coded column, and so the sum-coded coefficients as linear combinations of the fitted ones.

The deviations are written as differences from the first level. That changes no statistic, but Fai
and Cornelius's degrees of freedom depend on it, and these are then lmerTest's.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.library.models.formulas.coding import DesignLayout, FactorPart

#: Stands for a factor's mean over its levels, in place of the number of a contrast.
_MEAN = -1


@dataclass(frozen=True, eq=False)
class SumCoding:
    """A model's coefficients under sum contrasts.

    Attributes
    ----------
    weights
        A row for each of those, which combines the fitted coefficients.
    row_terms
        The term that each row belongs to.
    factors
        The factors of each term.
    """

    weights: Floats
    row_terms: tuple[str, ...]
    factors: dict[str, frozenset[str]]

    def hypothesis(self, terms: Sequence[str]) -> Floats:
        """The combinations of coefficients that are all 0 if these terms have no effect."""
        return self.weights[[owner in terms for owner in self.row_terms]]

    def containing(self, term: str) -> list[str]:
        """The interactions that contain a term."""
        return [name for name, factors in self.factors.items() if factors > self.factors[term]]


@lru_cache(maxsize=64)
def sum_coding(layout: DesignLayout, truths: frozenset[str], names: tuple[str, ...]) -> SumCoding:
    """Rewrite the coefficients called `names`. The factors in `truths` hold truth values."""
    factors = {
        column.term: frozenset(piece.factor for piece in column.pieces)
        for column in layout.columns.values()
    }
    two_level = {name for name in truths if _is_crossed_in_full(name, set(factors.values()))}
    rows: dict[frozenset[tuple[str, int]], Floats] = {}
    owners: dict[frozenset[str], str] = {}  # the first term that spans each product of factors
    for name, (term, scale, pieces) in layout.columns.items():
        for parts in itertools.product(*(_parts(piece, layout, two_level) for piece in pieces)):
            key = frozenset((factor, place) for factor, place, _ in parts if place != _MEAN)
            owners.setdefault(frozenset(factor for factor, _ in key), term)
            row = rows.setdefault(key, np.zeros(len(names)))
            if name in names:  # a Cox model has no intercept
                row[names.index(name)] = scale * math.prod(weight for _, _, weight in parts)
    row_terms = tuple(owners[frozenset(factor for factor, _ in key)] for key in rows)
    return SumCoding(np.array(list(rows.values())), row_terms, factors)


def _is_crossed_in_full(factor: str, terms: set[frozenset[str]]) -> bool:
    """Whether the model would stay the same if true and false changed places."""
    return all(term - {factor} in terms for term in terms)


def _parts(
    piece: FactorPart, layout: DesignLayout, two_level: set[str]
) -> list[tuple[str, int, float]]:
    """The factor, the number of a contrast (or `_MEAN`) and the piece's weight on that."""
    levels = layout.codings[piece.factor]
    if isinstance(levels, tuple):
        values = [(level == piece.level) - (level == piece.last_level) for level in levels]
    elif piece.factor in two_level:
        values = [0, 1]
    else:
        return [(piece.factor, piece.column or 0, 1.0)]
    contrasts = [(piece.factor, k, value - values[0]) for k, value in enumerate(values[1:])]
    return [(piece.factor, _MEAN, sum(values) / len(values)), *contrasts]
