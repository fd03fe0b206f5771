"""Holding runs against published tables."""

from pathlib import Path

from simstudy.commands.check.main import Check, check_run
from simstudy.commands.check.reference import Defaults
from simstudy.commands.check.reproduce import Scoreboard, reproduce_studies
from simstudy.commands.run.api import RunName, load
from simstudy.core.paths import given_path
from simstudy.engine.execute import Options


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
    return check_run(load(run, out=out), path, Defaults(replicates, measure, scale))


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
    return reproduce_studies(list(map(str, studies)), options)
