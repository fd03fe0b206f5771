"""Comparing runs, or methods, with each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.commands.compare import main as comparing
from simstudy.commands.compare import text as comparison
from simstudy.commands.run.api import RunName, load
from simstudy.core.errors import InputError
from simstudy.render.tables.printing import displays_text, terminal_width

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Comparison:
    """B against A. `details` also has what changed in the study, and what only one side has."""

    details: comparing.Comparison

    @property
    def changed(self) -> int:
        """How many cells changed, with a 1% chance of any false alarm."""
        return self.details.changed

    @property
    def differing(self) -> int:
        """How many cells have replicates that differ on the same random numbers."""
        return self.details.differing

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each shared cell, with `difference`, `mcse` and `changed`."""
        frame: pd.DataFrame = self.details.table.to_pandas()
        return frame

    def plot(self) -> "Figure":
        """Each cell's difference with its Monte Carlo limits."""
        from simstudy.commands.compare.plot import comparison_figure

        return comparison_figure(self.details)

    def __repr__(self) -> str:
        shown = comparison.comparison_displays(
            self.details, comparison.SCREEN_ROWS, terminal_width()
        )
        return displays_text(shown, comparison.comparison_remarks(self.details))


def compare(
    a: RunName,
    b: RunName | None = None,
    *,
    methods: Sequence[str] | None = None,
    measures: Sequence[str] | str | None = None,
    out: str | Path = "outputs",
) -> Comparison:
    """Compare two runs, or two `methods` of one run. Differences are B minus A.

    Examples
    --------
    >>> simstudy.compare("estimators~1", "estimators").changed
    >>> simstudy.compare("estimators", methods=["mean", "median"]).table
    """
    named = [measures] if isinstance(measures, str) else measures
    if b is not None and not methods:
        found = comparing.compare_runs(load(a, out=out), load(b, out=out), named)
    elif b is None and methods and len(methods) == 2 and not isinstance(methods, str):
        found = comparing.compare_methods(load(a, out=out), methods[0], methods[1], named)
    else:
        raise InputError(
            "give two runs, or one run and two methods. "
            "NAME~1 is the run before a study's latest, and --methods A B names methods"
        )
    return Comparison(found)
