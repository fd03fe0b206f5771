"""An analysis of variance of a measure over the cells of a study, net of Monte Carlo error.

A sum of squares y'Ay of estimates y with covariance V exceeds that of the true values by tr(AV)
on average. Each replicate's part in the errors gives P, with PP' estimating V, correlations
between cells included. So y'Ay - |AP|^2 is what remains, and 2y'AP are the parts of its own error.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from simstudy.core.arrays import Floats, Ints
from simstudy.core.errors import InputError

SHARED, REST = "(shared)", "(rest)"
_MOST_COLUMNS = 2500
_MOST_PARTS = 500
_MOST_KNOTS = 200
_FEW_LEVELS = 12
_DEPENDENT = 1e-9  # what is left of a column's square, if the others determine it
_ROUNDING = 1e-9
_CLEAR = 2.0  # standard errors by which the variation must exceed 0

Names = tuple[str, ...]


class VarianceShare(NamedTuple):
    """`alone` is what a factor would explain if no other were known."""

    term: str
    factors: Names
    share: float
    mcse: float
    alone: float = np.nan


@dataclass(frozen=True)
class Variation:
    """`sd` is that of the cells' true values, and `error` the root of their mean squared SE.

    `shares` are largest first, and empty where Monte Carlo error could explain all variation.
    """

    shares: list[VarianceShare]
    cells: int
    sd: float
    error: float
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _Basis:
    """The few nonzero entries in each row of a term's design matrix."""

    columns: Ints
    weights: Floats

    @classmethod
    def of(cls, ranks: Ints, knots: int) -> Self:
        """An indicator for each level, or with fewer knots than levels a broken line."""
        if knots > ranks.max():
            return cls(ranks[:, np.newaxis], np.ones((len(ranks), 1)))
        position = ranks * (knots - 1) / ranks.max()
        below = np.minimum(position.astype(np.int64), knots - 2)
        beyond = position - below
        return cls(np.column_stack([below, below + 1]), np.column_stack([1 - beyond, beyond]))

    @property
    def width(self) -> int:
        return int(self.columns.max()) + 1

    def times(self, other: Self) -> Self:
        pairs = self.columns[:, :, np.newaxis] * other.width + other.columns[:, np.newaxis]
        weights = self.weights[:, :, np.newaxis] * other.weights[:, np.newaxis]
        shape = len(pairs), -1
        return type(self)(_ranks(pairs.ravel()).reshape(shape), weights.reshape(shape))

    def matrix(self) -> sparse.csr_array:
        rows = np.arange(len(self.columns)).repeat(self.columns.shape[1])
        return sparse.csr_array((self.weights.ravel(), (rows, self.columns.ravel())))


def decompose(
    values: Floats,
    errors: Iterable[tuple[Ints, Floats]],
    levels: Mapping[str, Ints],
    numeric: Collection[str],
) -> Variation:
    """Share out the variation of `values` among factors and their pairs.

    A factor gets what it adds to all other factors, and a pair what it adds to all other terms.

    Parameters
    ----------
    errors
        Positions in `values`, with a row for each of its replicates' parts in its error.
    levels
        For each factor, each value's level. Those of `numeric` factors are in order of size.
    """
    bases, notes = _bases(levels, numeric)
    squares = _Squares(bases, values, errors)
    total, count = squares.total, len(values)
    clear = total[0] > _CLEAR * np.linalg.norm(total[1:])
    shares = _shares(squares) if clear and np.ptp(values) > _ROUNDING * abs(values).max() else []
    sd, error = np.sqrt(max(total[0], 0) / count), np.sqrt(squares.noise / count)
    return Variation(shares, count, float(sd), float(error), notes)


def _bases(
    levels: Mapping[str, Ints], numeric: Collection[str]
) -> tuple[dict[Names, _Basis], list[str]]:
    ranks = {name: _ranks(own) for name, own in levels.items() if np.ptp(own)}
    bases, in_pairs, notes = dict[Names, _Basis](), {}, []
    for name, own in ranks.items():
        knots = count = int(own.max()) + 1
        if name in numeric and count > _FEW_LEVELS:
            # In a scattered design, a level for each scenario would explain everything.
            scattered = any(_determines(own, ranks[other]) for other in ranks if other != name)
            knots = round(count ** (1 / 3)) + 1 if scattered else min(count, _MOST_KNOTS)
        if knots < count:
            notes.append(f"{name} has {count:,} levels, and enters as a line with {knots} knots.")
        bases[name,] = _Basis.of(own, knots)
        in_pairs[name] = _Basis.of(own, min(knots, _FEW_LEVELS) if name in numeric else knots)
    if (room := _MOST_COLUMNS - sum(basis.width for basis in bases.values())) < 0:
        raise InputError(f"the factors have over {_MOST_COLUMNS:,} levels. Narrow them: --where")
    pairs = {(a, b): in_pairs[a].times(in_pairs[b]) for a, b in combinations(ranks, 2)}
    for pair in sorted(pairs, key=lambda pair: pairs[pair].width):
        if (room := room - pairs[pair].width) >= 0:
            bases[pair] = pairs[pair]
    if omitted := [":".join(pair) for pair in pairs if pair not in bases]:
        notes.append(f"For their many levels, these count as {REST}: {', '.join(omitted)}.")
    return bases, notes


def _ranks(levels: Ints) -> Ints:
    return np.unique(levels, return_inverse=True)[1]


def _determines(ranks: Ints, other: Ints) -> bool:
    """Whether a factor's levels meet fewer than two levels of another, on average."""
    return bool(len(np.unique(ranks * (other.max() + 1) + other)) < 2 * (ranks.max() + 1))


class _Squares:
    """Sums of squares about the mean. Each is its net value, followed by its error's parts."""

    def __init__(
        self, bases: Mapping[Names, _Basis], values: Floats, errors: Iterable[tuple[Ints, Floats]]
    ) -> None:
        self.terms, self.cells = list(bases), len(values)
        blocks = [
            sparse.csr_array(np.ones((len(values), 1))),
            *(b.matrix() for b in bases.values()),
        ]
        design = sparse.hstack(blocks, format="csr")
        self._term_of = np.arange(-1, len(bases)).repeat([block.shape[1] for block in blocks])
        self._gram = (design.T @ design).toarray()
        centred = values - values.mean()
        self._products = np.zeros((design.shape[1], 1 + _MOST_PARTS))
        self._products[:, 0] = design.T @ centred
        self.noise, total = 0.0, np.zeros(1 + _MOST_PARTS)
        for rows, parts in errors:
            parts = _folded(parts)
            used = slice(1, 1 + parts.shape[1])
            self._products[:, used] += design[rows].T @ parts
            total[used] += 2 * centred[rows] @ parts
            self.noise += float(np.sum(parts**2))
        total[0] = centred @ centred - self.noise
        self._of_mean = self._projected([])[0]
        self.total = total - self._of_mean

    def explained(self, terms: Sequence[Names]) -> tuple[Floats, int]:
        """What some terms explain together, and with how many parameters."""
        squares, rank = self._projected(terms)
        return squares - self._of_mean, rank

    def _projected(self, terms: Sequence[Names]) -> tuple[Floats, int]:
        chosen = np.isin(self._term_of, [-1, *map(self.terms.index, terms)])
        columns = np.flatnonzero(chosen & (self._gram.diagonal() > 0))
        scale = 1 / np.sqrt(self._gram.diagonal()[columns, np.newaxis])
        gram = self._gram[np.ix_(columns, columns)] * scale * scale.T
        factor, pivots, rank, _ = lapack.dpstrf(gram, tol=_DEPENDENT, lower=1)
        products = (self._products[columns] * scale)[pivots[:rank] - 1]
        scores = solve_triangular(factor[:rank, :rank], products, lower=True)
        signal, parts = scores[:, 0], scores[:, 1:]
        return np.append(signal @ signal - np.sum(parts**2), 2 * signal @ parts), rank


def _folded(parts: Floats) -> Floats:
    """Many replicates' parts added up under random signs, which keeps their mean products."""
    if (count := parts.shape[1]) <= _MOST_PARTS:
        return parts
    signs = np.where(np.random.default_rng(0).random(count) < 0.5, -1.0, 1.0)
    padded = np.pad(parts * signs, ((0, 0), (0, -count % _MOST_PARTS)))
    return np.asarray(padded.reshape(len(parts), -1, _MOST_PARTS).sum(axis=1))


def _shares(squares: _Squares) -> list[VarianceShare]:
    total = squares.total

    def share_of(term: str, factors: Names, own: Floats) -> VarianceShare:
        share = own[0] / total[0]
        mcse = np.linalg.norm(own[1:] - share * total[1:]) / total[0]
        return VarianceShare(
            term, factors, *(float(x) if abs(x) > _ROUNDING else 0.0 for x in (share, mcse))
        )

    added = dict(_added(squares))
    shares = [share_of(":".join(term), term, own) for term, own in added.items()]
    shares = [
        own._replace(alone=float(squares.explained([own.factors])[0][0] / total[0]))
        if len(own.factors) == 1
        else own
        for own in sorted(shares, key=lambda own: -own.share)
    ]
    explained, rank = squares.explained(squares.terms)
    if (shared := share_of(SHARED, (), explained - sum(added.values()))).share:
        shares.append(shared)
    return [*shares, share_of(REST, (), total - explained)] if rank < squares.cells else shares


def _added(squares: _Squares) -> Iterator[tuple[Names, Floats]]:
    """What each term adds to the others of its order and below. Not a pair that can add nothing."""
    for order in (1, 2):
        terms = [term for term in squares.terms if len(term) <= order]
        whole, rank = squares.explained(terms)
        for term in (term for term in terms if len(term) == order):
            without, lower = squares.explained([other for other in terms if other != term])
            if order == 1 or lower < rank:
                yield term, whole - without
