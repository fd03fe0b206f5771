"""`simstudy summary`."""

from pathlib import Path

import click

from simstudy.cli.options import format_option, out_option, run_argument


@click.command()
@run_argument
@out_option
@format_option
def summary(run: str, out: Path, style: str) -> None:
    """Show a run's measures with their Monte Carlo errors."""
    from simstudy.report.summary import print_summary
    from simstudy.store.folder import StoredRun
    from simstudy.store.locate import find_run

    print_summary(StoredRun(find_run(run, out)), style)
