"""What a measure is, and the decorator that defines a built-in one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from simstudy.measures.cells import NullLevels
from simstudy.measures.estimate import Estimate
from simstudy.measures.expression import Expression

Formula = TypeVar("Formula", bound=Callable[..., Estimate])


@dataclass(frozen=True)
class Measure:
    """A summary of a cell's replicates.

    Attributes
    ----------
    name
        What tables call it: the name that a study gives it, or else its definition.
    definition
        The canonical text, such as `bias` or `quantile(se, 0.9)`.
    kind
        The definition without its arguments.
    formula
        A function of a `Sample`, then the values of `expression` and `probability` if it has them.
    fields
        The result fields that it needs, those of its expressions included.
    is_spread
        Where the truth varies by replicate, it describes the estimate minus the truth.
    counts_failures
        Under `on_failure: count`, a failed replicate is a miss and is not left out.
    given
        The condition that picks the replicates that it is about.
    null
        For a measure that needs each cell's null scenario, the levels that lead there.
    summary
        What the user's own measure says of itself. A built-in one's formula has a docstring.
    """

    name: str
    definition: str
    kind: str
    formula: Callable[..., Estimate]
    fields: tuple[str, ...]
    needs_truth: bool = False
    needs_baseline: bool = False
    is_proportion: bool = False
    is_spread: bool = False
    counts_failures: bool = False
    expression: Expression | None = None
    probability: float | None = None
    given: Expression | None = None
    null: NullLevels = ()
    summary: str = ""

    @property
    def text(self) -> str:
        """What reads back as this measure, with its name."""
        return self.name if self.name == self.definition else f"{self.name}: {self.definition}"

    @property
    def is_users(self) -> bool:
        return self.kind not in MEASURES

    @property
    def needs(self) -> str:
        """What a method must give, in words."""
        return ", ".join([*self.fields, "a truth"] if self.needs_truth else self.fields)

    @property
    def description(self) -> str:
        described = self.summary if self.is_users else inspect.getdoc(self.formula) or ""
        return described if self.name == self.definition else f"{self.definition}. {described}"


MEASURES: dict[str, Measure] = {}


def measure(
    *fields: str,
    truth: bool = False,
    baseline: bool = False,
    proportion: bool = False,
    spread: bool = False,
    counts_failures: bool = False,
) -> Callable[[Formula], Formula]:
    """Make a formula a measure under its own name, stating what each replicate must have.

    Parameters named `values`, `p`, `level` and `null` take what users write in the brackets.
    """

    def decorate(formula: Formula) -> Formula:
        name = formula.__name__
        traits = truth, baseline, proportion, spread, counts_failures
        MEASURES[name] = Measure(name, name, name, formula, fields, *traits)
        return formula

    return decorate
