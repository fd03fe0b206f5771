"""`simstudy check` and `reproduce`."""

from pathlib import Path

import click

from simstudy.commands.common import completion
from simstudy.commands.common.options import (
    all_option,
    format_option,
    jobs_option,
    out_option,
    plot_option,
    run_argument,
)


@click.command()
@run_argument
@click.argument(
    "reference", required=False, metavar="[REFERENCE.csv]", type=click.Path(readable=False)
)
@click.option(
    "--replicates", type=click.FloatRange(1), help="Those behind the table, or inf if it is exact."
)
@click.option("--measure", help="What the table shows, if it has no such column.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), help="100 for percentages.")
@all_option
@out_option
@format_option
@plot_option
def check(
    run: str,
    reference: str | None,
    replicates: float | None,
    measure: str | None,
    scale: float | None,
    every: bool,
    out: Path,
    style: str,
    plot: Path | None,
) -> None:
    """Hold a run against a published table, by default its study's. Exit 1 if they disagree."""
    from simstudy.commands.check import api
    from simstudy.commands.check.text import print_check

    found = api.check(run, reference, replicates=replicates, measure=measure, scale=scale, out=out)
    print_check(found, style, every)
    if plot:
        from simstudy.render.plots.sheet import save

        save(found.plot(), plot)
    if not found.passed:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("studies", nargs=-1, metavar="[STUDY]...", shell_complete=completion.studies)
@click.option("--fresh", is_flag=True, help="Take nothing from earlier runs.")
@jobs_option
@out_option
@format_option
def reproduce(
    studies: tuple[str, ...], fresh: bool, jobs: int | None, out: Path, style: str
) -> None:
    """Run and check every study that names a published table. Exit 1 if one disagrees."""
    from simstudy.commands.check import api
    from simstudy.commands.check.text import print_scoreboard

    scoreboard = api.reproduce(*studies, out=out, jobs=jobs, fresh=fresh)
    print_scoreboard(scoreboard.details, style)
    if not scoreboard.passed:
        raise click.exceptions.Exit(1)
