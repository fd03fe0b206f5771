"""A fitted model, as expressions see it."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from simstudy.core.arrays import Ints
from simstudy.core.batch import Batch
from simstudy.core.context import Context, Faults
from simstudy.core.errors import InputError, unknown
from simstudy.core.result import Result
from simstudy.core.values import Composite, Lazy, Piece, Value, join
from simstudy.library.models.effects import SumCoding, sum_coding
from simstudy.library.models.estimates import Estimates
from simstudy.library.models.formulas.coding import DesignLayout
from simstudy.library.models.formulas.formula import Formula
from simstudy.library.models.observations import Observations

Fitter = Callable[[Observations, Context], Estimates]

_BRACKETS = re.compile(r"\[[^]]*\]")
_SPACES = re.compile(r" +(?![^[]*\])")
_LEVELS_ARGUMENT = re.compile(r", levels=.*?(?=\)(?:\[|:|$))")
_CATEGORICAL = re.compile(r"C\((.*?)(?:, ?Sum)?\)")


def _shape(factors: Iterable[str]) -> list[str]:
    return sorted(_BRACKETS.sub("", ":".join(factors)).split(":"))


def _spelling(term: str) -> list[str]:
    """A term's factors, in one order and without the spaces outside the names of levels."""
    return sorted(_SPACES.sub("", term).split(":"))


def _variables(term: str) -> list[str]:
    factors = (factor.strip() for factor in _LEVELS_ARGUMENT.sub("", term).split(":"))
    return sorted(found[1] if (found := _CATEGORICAL.fullmatch(f)) else f for f in factors)


@dataclass(frozen=True, eq=False)
class Model(Composite):
    """The fit of rows that have the same terms, and what it needs to predict.

    Attributes
    ----------
    variables
        The formula's inputs and summaries.
    vectors
        The `response`, and the arguments beside the formula such as `offset`, as they were given.
    observed
        The factors and those vectors, for the complete observations.
    fitter
        What made the estimates, with its options.
    truths
        The factors that are vectors of truth values, coded as 0 and 1.
    """

    estimates: Estimates
    formula: Formula
    layout: DesignLayout
    unsettled: frozenset[str]
    variables: Lazy[dict[str, Value]]
    vectors: Lazy[dict[str, Value]]
    observed: Lazy[tuple[dict[str, Batch], dict[str, Batch]]]
    fitter: Fitter
    truths: frozenset[str] = frozenset()

    @property
    def sum_coding(self) -> SumCoding:
        return sum_coding(self.layout, self.truths, self.estimates.terms)

    def spelled(self, name: str) -> str:
        """The fit's own name for a term that is written with other spaces, or in another order."""
        known = {*self.estimates.terms, *(column.term for column in self.layout.columns.values())}
        if name in known:
            return name
        alike = [own for own in known if _spelling(own) == _spelling(name)]
        return alike[0] if len(alike) == 1 else name

    def formula_term(self, name: str) -> str:
        """The formula's name for a term whose factors come in any order, with or without `C`."""
        name = self.spelled(name)
        terms = [term for term in self.sum_coding.factors if term != "Intercept"]
        alike = [term for term in terms if _variables(term) == _variables(name)]
        if name not in terms and not alike:
            raise InputError(unknown("term", name, terms))
        return name if name in terms else alike[0]

    def columns(self, name: str) -> list[str]:
        """The columns that a name stands for: itself, or all those of a term such as `C(g)`."""
        terms = self.estimates.terms
        if name in terms:
            return [name]
        owners = {
            column: self.layout.columns[column].term
            for column in terms
            if column in self.layout.columns
        }
        return [
            column
            for column, owner in owners.items()
            if name in (owner, _LEVELS_ARGUMENT.sub("", owner), _LEVELS_ARGUMENT.sub("", column))
        ]

    def tested(self, names: Sequence[str] | None, context: Context) -> list[str]:
        """The columns of a joint test, by default all but those of the baseline."""
        terms = self.estimates.terms
        if names is None:
            names = [name for name in terms if name in self.layout.columns and name != "Intercept"]
        names = [self.spelled(name) for name in names]
        columns: list[str] = []
        for name in names:
            if not (found := self.columns(name)) and not self.could_have(name):
                raise InputError(unknown("term", name, terms))
            context.fail(not found, f"a level of {name} has no observations")
            columns += found or terms[:1]
        if not columns:
            raise InputError("there is no term to test")
        for name in names:
            self._refuse_simple_effect(name, columns)
        return list(dict.fromkeys(columns))

    def _refuse_simple_effect(self, name: str, tested: Sequence[str]) -> None:
        """Refuse a term whose columns are its effect at just the first level of another factor."""
        own = [column for column in self.columns(name) if column in self.layout.columns]
        term = self.layout.columns[own[0]].term if own else "Intercept"
        if term == "Intercept" or name not in (term, _LEVELS_ARGUMENT.sub("", term)):
            return
        if not (interactions := self.sum_coding.containing(term)):
            return
        in_main_effect = np.asarray(self.sum_coding.hypothesis([term]).any(axis=0))
        for column in itertools.compress(self.estimates.terms, in_main_effect):
            if column not in tested and (other := self.layout.columns[column].term) in interactions:
                raise InputError(
                    f"beside {other}, this would test {name} at one level of the other factor. "
                    f'For its main effect, write effect_test(fit, "{name}"). Or add "{other}" '
                    f'to the terms, or pick one coefficient, as in fit["{own[0]}"]'
                )

    def could_have(self, name: str) -> bool:
        """Whether a replicate in which other levels occur could have this column."""
        shape = _BRACKETS.sub("", name)
        terms = ([factor.text for factor in term] for term in self.formula.terms)
        unsettled = (":".join(term) for term in terms if self.unsettled.intersection(term))
        return shape != name and any(_BRACKETS.sub("", term) == shape for term in unsettled)

    def _measured_from(self, name: str) -> str | None:
        """An unsettled factor whose reference level decides what a column means."""
        shape = _shape([name])
        for column in self.layout.columns.values():
            for contrast in (piece for piece in column.pieces if piece.is_contrast):
                factors = {piece.factor for piece in column.pieces}
                beside = factors - {contrast.factor} or {"Intercept"}
                if contrast.factor in self.unsettled and shape in (_shape(factors), _shape(beside)):
                    return contrast.factor
        return None

    def _only_column(self, name: str) -> str | None:
        """The one column that a name stands for in every replicate, if this fit has it."""
        if factor := self._measured_from(name):
            raise InputError(
                f"{name} depends on the levels of {factor}, which can differ between "
                "replicates. List the levels, as in C(g, levels=[0, 1, 2])"
            )
        columns = self.columns(name)
        return (
            columns[0] if columns == [name] or (len(columns) == 1 and not self.unsettled) else None
        )

    def position(self, name: str) -> int:
        """Where a named coefficient stands among the estimates."""
        if (column := self._only_column(self.spelled(name))) is None:
            raise InputError(unknown("term", name, self.estimates.terms))
        return self.estimates.terms.index(column)

    def term(self, name: str) -> Result:
        name = self.spelled(name)
        if (column := self._only_column(name)) is not None:
            return self.estimates.term(column)
        if self.could_have(name):
            missing = np.full((1, 1), np.nan)
            cov_factor = None if self.estimates.cov_factor is None else missing[np.newaxis]
            absent = replace(self.estimates, terms=(name,), coef=missing, small_sample=None)
            return replace(absent, cov_factor=cov_factor).term(name)
        raise InputError(unknown("term", name, self.estimates.terms))


@dataclass(frozen=True, eq=False)
class Fit(Composite):
    """A model for each row. Rows whose levels or options differ have separate models.

    Attributes
    ----------
    index
        For each row, which of the models is its own and its place there, or -1 for none.
        Without it, the rows are those of the only model.
    """

    noun: ClassVar[str] = "a fit"

    models: tuple[Model, ...]
    index: Ints | None = None

    def field(self, name: str) -> Value:
        return self._each(lambda model, _: model.estimates.field(name))

    def item(self, key: str) -> Value:
        return self._each(lambda model, _: model.term(key))

    def targets(self) -> Mapping[str, Value]:
        first = self.models[0]
        if first.unsettled:
            factor = min(first.unsettled)
            raise InputError(
                f"the levels of {factor} can differ between replicates, and so can the terms. "
                f'List them, as in C(g, levels=[0, 1, 2]), or pick one term, as in ["x"]'
            )
        if len({model.estimates.terms for model in self.models}) > 1:
            raise InputError('the terms differ between replicates. Pick one, as in ["x"]')
        return {name: self.item(name) for name in first.estimates.terms}

    def apply(
        self, function: Callable[[Model, Ints | None, Context], Value], context: Context
    ) -> Value:
        """Call a function on each model, with its rows (`None` for all) and their context."""

        def on_rows(model: Model, rows: Ints | None) -> Value:
            if rows is None:
                return function(model, None, context)
            own = replace(context, faults=Faults(len(rows)))
            value = function(model, rows, own)
            context.faults.absorb_part(own.faults, rows)
            return value

        return self._each(on_rows)

    def take(self, rows: Ints) -> Self:
        if self.index is None:
            return replace(self, models=(self.models[0].take(rows),))
        return self if len(self.index) == 1 else replace(self, index=self.index[rows])

    def join(self, pieces: Sequence[Piece], rows: int) -> Self:
        models: list[Model] = []
        index = np.full((rows, 2), -1)
        for where, piece in pieces:
            own = piece.index
            if own is None:
                own = np.column_stack([np.zeros_like(where), np.arange(len(where))])
            index[where] = np.where(own < 0, -1, own + np.array([len(models), 0]))
            models += piece.models
        return replace(self, models=tuple(models), index=index)

    def _each(self, function: Callable[[Model, Ints | None], Value]) -> Value:
        if self.index is None:
            return function(self.models[0], None)
        owners, places = self.index.T
        if len(owners) == 1 or owners.max() < 0:  # one row stands for all, or all have failed
            return function(self.models[max(owners[0], 0)].take(np.maximum(places[:1], 0)), None)
        groups = [np.flatnonzero(owners == owner) for owner in np.unique(owners[owners >= 0])]
        pieces = [
            (rows, function(self.models[owners[rows[0]]].take(places[rows]), rows))
            for rows in groups
        ]
        return join(pieces, len(owners), ragged=False)
