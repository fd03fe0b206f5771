"""From terms to the columns of a design, with formulaic's names, order and contrasts."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from simstudy.core.arrays import Floats
from simstudy.core.batch import Batch
from simstudy.core.errors import InputError
from simstudy.core.limits import MAX_FORMULA_TERMS, check_size
from simstudy.library.models.columns import Columns
from simstudy.library.models.formulas.parsing import Term
from simstudy.primitives.subset import has_missing

Level: TypeAlias = str | bool | float
#: A factor is a vector of numbers (`None`), a matrix of so many columns, or has these levels.
Coding: TypeAlias = int | tuple[Level, ...] | None
#: Factors, each with whether its first level is left out.
Product: TypeAlias = tuple[tuple[str, bool], ...]


class FactorPart(NamedTuple):
    """A factor's part in one column: all of it, one of its columns, or the flags of a level.

    A sum contrast is the flags of `level` less those of `last_level`.
    """

    factor: str
    suffix: str = ""
    column: int | None = None
    level: Level | None = None
    last_level: Level | None = None

    @property
    def is_contrast(self) -> bool:
        return self.suffix.startswith(("[T.", "[S."))

    def of(self, values: Batch) -> Floats:
        if self.level is not None:
            flags: Floats = (values.data == code_of(self.level, values)).astype(float)
            if self.last_level is not None:
                flags -= values.data == code_of(self.last_level, values)
            if values.derived(has_missing):
                return np.where(np.isnan(values.data), np.nan, flags)
            return flags
        return values.data if self.column is None else values.data[..., self.column]


class DesignColumn(NamedTuple):
    """One column of a design: `scale` times the product of its pieces."""

    term: str
    scale: float
    pieces: tuple[FactorPart, ...]


@dataclass(frozen=True, eq=False)
class DesignLayout:
    """The columns of a design by name, and how each factor is coded in them."""

    columns: Mapping[str, DesignColumn]
    codings: Mapping[str, Coding]

    def design(self, values: Mapping[str, Batch], width: int, names: Sequence[str]) -> Columns:
        """The named columns. A name that is no column gives zeros."""
        check_size(len(names) * max(width, len(names)))
        arrays = []
        for name in names:
            _, scale, pieces = self.columns.get(name, DesignColumn("", 0.0, ()))
            parts = [piece.of(values[piece.factor]) for piece in pieces]
            if scale != 1 or not parts:
                parts.append(np.full((1, width), float(scale)))
            arrays.append(np.ascontiguousarray(reduce(np.multiply, parts)))
        return Columns(tuple(arrays))


def code_of(level: Level, values: Batch) -> float:
    """The number that stands for a level among some values."""
    if isinstance(level, str):
        return values.levels.index(level) if level in values.levels else math.nan
    return float(level)


def label_of(level: Level) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def layout_of(
    terms: tuple[Term, ...], codings: Mapping[str, Coding], sum_coded: frozenset[str] = frozenset()
) -> DesignLayout:
    written = repr(codings)  # True and 1.0 hash alike
    return _layout_of(terms, tuple(codings.items()), sum_coded, written)


@lru_cache(maxsize=256)
def _layout_of(
    terms: tuple[Term, ...],
    pairs: tuple[tuple[str, Coding], ...],
    sum_coded: frozenset[str],
    _: str,
) -> DesignLayout:
    codings = dict(pairs)
    columns: dict[str, DesignColumn] = {}
    spanned: set[frozenset[tuple[str, bool]]] = set()
    for term in terms:
        factors = [factor.text for factor in term if factor.method != "literal"]
        scale = math.prod(float(factor.text) for factor in term if factor.method == "literal")
        fresh = [part for part in _parts(factors, codings) if frozenset(part) not in spanned]
        spanned.update(map(frozenset, fresh))
        for product in _merged(fresh):
            for pieces in _crossed(product, codings, sum_coded):
                name = ":".join(piece.factor + piece.suffix for piece in pieces) or "Intercept"
                if name in columns:
                    raise InputError(f"two terms of the formula are both called {name!r}")
                columns[name] = DesignColumn(":".join(factors) or "Intercept", scale, pieces)
                if len(columns) > MAX_FORMULA_TERMS:
                    raise InputError(f"the design has more than {MAX_FORMULA_TERMS:,} columns")
    return DesignLayout(columns, codings)


def _parts(factors: Sequence[str], codings: Mapping[str, Coding]) -> Iterator[Product]:
    """Split what a term spans: each categorical factor is its contrasts, or else the constant."""
    choices = [
        [((name, True),), ()] if isinstance(codings[name], tuple) else [((name, False),)]
        for name in factors
    ]
    if math.prod(map(len, choices)) > MAX_FORMULA_TERMS:
        raise InputError(f"the design has more than {MAX_FORMULA_TERMS:,} columns")
    return (tuple(itertools.chain(*picked)) for picked in itertools.product(*choices))


def _merged(parts: Sequence[Product]) -> list[Product]:
    """Where a part and the same part times some contrasts both occur, use all levels instead."""
    kept: list[Product] = []
    for part in sorted(parts, key=len):
        for shorter in kept:
            extra = set(part) - set(shorter)
            if len(part) == len(shorter) + 1 and len(extra) == 1 and min(extra)[1]:
                full = tuple((pair[0], pair[1] and pair not in extra) for pair in part)
                kept = _merged([*(other for other in kept if other != shorter), full])
                break
        else:
            kept.append(part)
    return kept


def _crossed(
    product: Product, codings: Mapping[str, Coding], sum_coded: frozenset[str]
) -> Iterator[tuple[FactorPart, ...]]:
    """The columns of a product of factors. The first factor varies fastest."""
    choices = [
        _pieces(name, codings[name], reduced, name in sum_coded)
        for name, reduced in reversed(product)
    ]
    return (pieces[::-1] for pieces in itertools.product(*choices))


def _pieces(factor: str, coding: Coding, reduced: bool, sum_coded: bool) -> list[FactorPart]:
    if coding is None:
        return [FactorPart(factor)]
    if isinstance(coding, int):
        return [FactorPart(factor, f"[{column}]", column=column) for column in range(coding)]
    if reduced and sum_coded:
        return [
            FactorPart(factor, f"[S.{label_of(level)}]", level=level, last_level=coding[-1])
            for level in coding[:-1]
        ]
    mark, levels = ("T.", coding[1:]) if reduced else ("", coding)
    return [FactorPart(factor, f"[{mark}{label_of(level)}]", level=level) for level in levels]
