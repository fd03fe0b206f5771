"""What a measure is, and the decorator that defines one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from simstudy.measures.estimate import Estimate

Formula = TypeVar("Formula", bound=Callable[..., Estimate])


@dataclass(frozen=True)
class Measure:
    """A summary of a cell's replicates.

    Attributes
    ----------
    name
        The canonical text, such as `bias` or `quantile(0.9)`.
    formula
        A function of a `Sample`. A second parameter, `field` or `p`, takes the user's argument.
    fields
        The result fields that it needs.
    is_spread
        Where the truth varies by replicate, it describes the estimate minus the truth.
    """

    name: str
    formula: Callable[..., Estimate]
    fields: tuple[str, ...]
    needs_truth: bool = False
    needs_baseline: bool = False
    is_proportion: bool = False
    is_spread: bool = False
    arguments: tuple[str | float, ...] = ()

    @cached_property
    def parameter(self) -> inspect.Parameter | None:
        """The formula's parameter that users fill in, if it has one."""
        return next(iter(list(inspect.signature(self.formula).parameters.values())[1:]), None)

    @property
    def needs(self) -> str:
        """What a method must give, in words."""
        return ", ".join([*self.fields, *["a truth"] * self.needs_truth])

    @property
    def description(self) -> str:
        return inspect.getdoc(self.formula) or ""


MEASURES: dict[str, Measure] = {}


def measure(
    *fields: str,
    truth: bool = False,
    baseline: bool = False,
    proportion: bool = False,
    spread: bool = False,
) -> Callable[[Formula], Formula]:
    """Make a formula a measure under its own name, stating what each replicate must have."""

    def decorate(formula: Formula) -> Formula:
        name = formula.__name__
        MEASURES[name] = Measure(name, formula, fields, truth, baseline, proportion, spread)
        return formula

    return decorate
