"""A model's random terms as the arrays that its kernels take, and the ways in which they fail."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from simstudy.core.arrays import Floats, Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context
from simstudy.core.errors import InputError
from simstudy.jit.driver import PerRow
from simstudy.jit.kernel import kernel
from simstudy.library.models.algebra import RANK_TOLERANCE
from simstudy.library.models.columns import Columns
from simstudy.library.models.formulas.random_terms import RandomDesign
from simstudy.library.models.mixed.parameters import first_lost
from simstudy.library.models.mixed.pattern import NO_PATTERN, Pattern, own_pattern, pattern_of
from simstudy.library.models.observations import FITTED, NO_RESIDUAL, Observations
from simstudy.primitives.groups import groups_of

MOST_RANDOM_COLUMNS = 32
MOST_PACKED_VALUES = 5_000_000

#: Statuses beyond those of any model. The first three concern the random column `culprit`.
ONE_LEVEL, COLLINEAR, UNINFORMED, TOO_LARGE, PERFECT = range(3, 8)


class RandomColumns(NamedTuple):
    """What a kernel needs to know of the r random columns.

    Attributes
    ----------
    starts
        The first column of each grouping factor, and then r.
    term
        Each column's term.
    pairs
        The row and column of each free entry of their covariance.
    """

    starts: Ints
    term: Ints
    pairs: Ints


@dataclass(frozen=True, eq=False)
class Structure:
    """The random columns of some observations."""

    design: RandomDesign

    @property
    def width(self) -> int:
        return self.design.width

    @cached_property
    def names(self) -> list[tuple[str, str]]:
        """The effect and the grouping factor of each column."""
        parts = zip(self.design.terms, self.design.layouts, strict=True)
        names = [(name, term.group_name) for term, layout in parts for name in layout.columns]
        if len(names) > MOST_RANDOM_COLUMNS:
            raise InputError(f"the random terms have more than {MOST_RANDOM_COLUMNS} columns")
        for effect, group in names:
            if names.count((effect, group)) > 1:
                raise InputError(
                    f"{effect} varies by {group} in two random terms. "
                    f"To leave the intercept out of one, write (0 + x | {group})"
                )
        return names

    @cached_property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(group for _, group in self.names))

    @cached_property
    def terms(self) -> RandomColumns:
        groups = [group for _, group in self.names]
        counts = [len(layout.columns) for layout in self.design.layouts]
        term = np.repeat(np.arange(len(counts)), counts)
        pairs = np.ascontiguousarray(np.argwhere(np.tril(term[:, np.newaxis] == term)))
        return RandomColumns(np.array([*map(groups.index, self.factors), len(groups)]), term, pairs)

    @cached_property
    def columns(self) -> tuple[Floats, ...]:
        values, layouts = self.design.values, self.design.layouts
        designs = (layout.design(values, self.width, tuple(layout.columns)) for layout in layouts)
        return tuple(array for design in designs for array in design.arrays)

    @cached_property
    def labels(self) -> list[Batch]:
        """Each grouping factor's labels. An interaction's are in the order of its first factor."""
        groups = dict.fromkeys(term.group for term in self.design.terms)
        return [reduce(_crossed, (self.design.values[f.text] for f in group)) for group in groups]

    def factor_of(self, column: int) -> int:
        return self.factors.index(self.names[column][1])

    def group_values(self) -> list[tuple[str, Batch]]:
        names = dict.fromkeys(factor.text for term in self.design.terms for factor in term.group)
        return [(name, self.design.values[name]) for name in names]

    def kernel_arguments(self, columns: Columns, sizes: Ints) -> tuple[object, ...]:
        """`places`, `row`, `size`, `groups`, `common` and `terms`.

        `common` is the pattern that all rows share, if they do. `columns` must outlive the call.
        """
        codes = np.broadcast_arrays(*(groups_of(labels).codes for labels in self.labels))
        rows, groups = np.arange(max(len(sizes), *map(len, columns.arrays))), np.stack(codes, 1)
        common = NO_PATTERN
        if len(groups) == 1 < len(rows) and 0 < sizes.min() == sizes.max():
            common = pattern_of(groups[0], int(sizes[0]), self.terms.starts)
        return columns.places, PerRow(rows), PerRow(sizes), PerRow(groups), common, self.terms

    def report_failures(self, status: Ints, culprit: Ints, context: Context) -> None:
        if (status < ONE_LEVEL).all():
            return
        for column, (effect, group) in enumerate(self.names):
            messages = {
                ONE_LEVEL: f"{group} has only one level",
                COLLINEAR: f"rank deficiency: the random effect of {effect} by {group} is a "
                "combination of those before it",
                UNINFORMED: f"the variance of {effect} by {group} cannot be told from the fixed "
                "effects or the residual, as with one observation for each level",
            }
            for code, message in messages.items():
                context.fail((status == code) & (culprit == column), message)
        context.fail(
            status == TOO_LARGE,
            "the crossed factors are too large: all random effects times those outside the "
            f"largest factor exceed {MOST_PACKED_VALUES:,}",
        )
        context.fail(status == PERFECT, NO_RESIDUAL)


def structure_of(sample: Observations) -> Structure:
    assert sample.random is not None
    return Structure(sample.random)


def _crossed(first: Batch, second: Batch) -> Batch:
    outer, inner = groups_of(first), groups_of(second)
    codes = outer.codes * inner.slots[:, np.newaxis] + inner.codes
    return Batch(np.where((outer.codes < 0) | (inner.codes < 0), np.nan, codes), first.lengths)


@kernel
def checked_pattern(
    groups: Ints, common: Pattern, size: int, terms: RandomColumns, basis: Floats
) -> tuple[Pattern, int, int]:
    """The pattern, a status and its culprit. `basis` is that of the standardized random columns."""
    pattern = own_pattern(groups, common, size, terms.starts)
    for a in range(len(basis)):
        if pattern.levels[a] < 2:
            return pattern, ONE_LEVEL, a
    lost = first_lost(basis, RANK_TOLERANCE)
    if lost >= 0:
        return pattern, COLLINEAR, lost
    crossings = len(pattern.column) * (pattern.slots - pattern.q)
    return pattern, TOO_LARGE if crossings > MOST_PACKED_VALUES else FITTED, 0
