"""`simstudy summary`."""

from pathlib import Path

import click

from simstudy.cli.options import format_option, out_option, run_argument

null_option = click.option(
    "--null",
    metavar="EXPR",
    help="The scenarios in which a rejection rate is a size. [default: where the truth is 0]",
)


@click.command()
@run_argument
@click.option("--where", metavar="EXPR", help="Only some scenarios, such as 'n >= 20'.")
@null_option
@out_option
@format_option
def summary(run: str, where: str | None, null: str | None, out: Path, style: str) -> None:
    """Show a run's measures with their Monte Carlo errors."""
    from simstudy.report.summary import print_summary
    from simstudy.store.folder import StoredRun
    from simstudy.store.locate import find_run

    print_summary(StoredRun(find_run(run, out)), style, where=where, null=null)
