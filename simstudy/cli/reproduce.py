"""`simstudy reproduce`."""

from pathlib import Path

import click

from simstudy.cli import completion
from simstudy.cli.options import format_option, jobs_option, out_option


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
    from simstudy.api import comparing
    from simstudy.report.check import print_scoreboard

    scoreboard = comparing.reproduce(*studies, out=out, jobs=jobs, fresh=fresh)
    print_scoreboard(scoreboard.details, style)
    if not scoreboard.passed:
        raise click.exceptions.Exit(1)
