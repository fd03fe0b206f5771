"""Holding runs against published tables."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy.commands.check import main as checking
from simstudy.commands.check import text as verdicts
from simstudy.commands.check.reference import Defaults
from simstudy.commands.check.reproduce import reproduce_studies
from simstudy.commands.run.api import RunName, load
from simstudy.core.paths import given_path
from simstudy.engine.execute import Options
from simstudy.render.tables.printing import displays_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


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
        from simstudy.commands.compare.plot import check_figure

        return check_figure(self.details)

    def __repr__(self) -> str:
        shown = verdicts.check_display(self.details, verdicts.SCREEN_ROWS)
        return displays_text([shown], verdicts.check_remarks(self.details))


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
        return displays_text(
            verdicts.scoreboard_displays(checks), verdicts.scoreboard_remarks(checks)
        )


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
