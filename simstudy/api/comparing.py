"""Comparing runs with each other and with published tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.analysis.check import main as checking
from simstudy.analysis.check.reference import Defaults
from simstudy.analysis.check.reproduce import reproduce_studies
from simstudy.analysis.compare import main as comparing
from simstudy.api.runs import RunName, load
from simstudy.core.errors import InputError
from simstudy.core.paths import given_path
from simstudy.engine.execute import Options
from simstudy.report import check as verdicts
from simstudy.report import compare as comparison
from simstudy.report.tables.display import Display
from simstudy.report.tables.printing import table_text, terminal_width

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

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each shared cell, with `difference`, `mcse` and `changed`."""
        frame: pd.DataFrame = self.details.table.to_pandas()
        return frame

    def plot(self) -> "Figure":
        """Each cell's difference with its Monte Carlo limits."""
        from simstudy.report.plots.gaps import comparison_figure

        return comparison_figure(self.details)

    def __repr__(self) -> str:
        shown = comparison.comparison_displays(
            self.details, comparison.SCREEN_ROWS, terminal_width()
        )
        return _text(shown, comparison.comparison_remarks(self.details))


@dataclass(frozen=True, repr=False)
class Check:
    """A run against a published table. `details` also has the overall misfit and the notes."""

    details: checking.Check

    @property
    def passed(self) -> bool:
        return self.details.passed

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each published cell, with `published`, `ours`, `z` and `verdict`."""
        frame: pd.DataFrame = self.details.table.to_pandas()
        return frame

    def plot(self) -> "Figure":
        """Each cell's gap from the published value, and how large a gap chance allows."""
        from simstudy.report.plots.gaps import check_figure

        return check_figure(self.details)

    def __repr__(self) -> str:
        shown = verdicts.check_display(self.details, verdicts.SCREEN_ROWS)
        return _text([shown], verdicts.check_remarks(self.details))


@dataclass(frozen=True, repr=False)
class Scoreboard:
    """Checks that were adjusted together."""

    details: list[checking.Check]

    @property
    def passed(self) -> bool:
        return all(found.passed for found in self.details)

    @cached_property
    def checks(self) -> dict[str, Check]:
        return {found.study: Check(found) for found in self.details}

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each study."""
        import pandas as pd

        return pd.DataFrame(verdicts.scoreboard_columns(self.details))

    def __repr__(self) -> str:
        checks = self.details
        return _text(verdicts.scoreboard_displays(checks), verdicts.scoreboard_remarks(checks))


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


def check(
    run: RunName,
    reference: str | Path | None = None,
    *,
    replicates: float | None = None,
    measure: str | None = None,
    scale: float | None = None,
    out: str | Path = "outputs",
) -> Check:
    """Hold a run against a published table in a CSV file, by default its study's `reference`.

    `replicates` (`math.inf` for exact values), `measure` and `scale` stand in for those columns.

    Examples
    --------
    >>> simstudy.check("my_study", "table2.csv", replicates=1000, scale=100).passed
    """
    path = None if reference is None else given_path("reference", reference)
    found = checking.check_run(load(run, out=out), path, Defaults(replicates, measure, scale))
    return Check(found)


def reproduce(
    *studies: str | Path,
    out: str | Path = "outputs",
    jobs: int | None = None,
    fresh: bool = False,
    progress: bool = True,
) -> Scoreboard:
    """Run and check some studies, by default all that have a `reference`."""
    options = Options(
        given_path("out", out), jobs, progress, fresh=fresh, command=("simstudy", "reproduce")
    )
    return Scoreboard(reproduce_studies(list(map(str, studies)), options))


def _text(displays: Iterable[Display], remarks: Sequence[str]) -> str:
    return "\n".join([table_text({}, "table", displays), *remarks])
