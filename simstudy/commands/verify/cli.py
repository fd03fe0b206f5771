"""`simstudy verify`."""

from pathlib import Path

import click

from simstudy.commands.common.options import format_option, jobs_option, out_option, run_argument
from simstudy.commands.common.stopping import stopping_promptly


@click.command()
@run_argument
@click.option("--all", "everything", is_flag=True, help="Every replicate, not only a sample.")
@jobs_option
@out_option
@format_option
def verify(run: str, everything: bool, jobs: int | None, out: Path, style: str) -> None:
    """Check a run's files, and compute replicates again.

    It works from the run's folder alone, and runs the Python files in it.
    The exit status is 1 unless all is well.
    """
    with stopping_promptly(None):
        from simstudy.commands.verify.main import verify_run
        from simstudy.commands.verify.text import print_verification
        from simstudy.engine.execute import Options
        from simstudy.store.folder import StoredRun
        from simstudy.store.locate import find_run

        found = verify_run(StoredRun(find_run(run, out)), everything, Options(out, jobs))
    print_verification(found, style)
    if not found.passed:
        raise click.exceptions.Exit(1)
