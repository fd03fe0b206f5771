"""`simstudy paper`."""

from pathlib import Path

import click

from simstudy.commands.common.options import out_option, run_argument
from simstudy.core.paths import given_path


@click.command()
@run_argument
@click.option(
    "--to",
    type=click.Path(file_okay=False),
    default="paper",
    show_default=True,
    help="The folder to write.",
)
@click.option("--study", metavar="FILE", help="Take labels, figures and tables from this file.")
@click.option("--force", is_flag=True, help="Replace files that you have edited.")
@out_option
def paper(run: str, to: str, study: str | None, force: bool, out: Path) -> None:
    """Write a paper's figures, tables and design, reproducibly."""
    from simstudy.commands.paper.main import write_paper
    from simstudy.render.tables.display import one_line
    from simstudy.store.folder import StoredRun
    from simstudy.store.locate import find_run

    stored, folder = StoredRun(find_run(run, out)), given_path("--to", to)
    for caution in write_paper(stored, folder, study, force):
        click.echo(one_line(caution), err=True)
    click.echo(f"Wrote {folder}, from the run {stored.id}.")
    click.echo("  preview.tex    shows design.tex and all in figures/ and tables/")
    click.echo("  reproduce/     holds your code and data; there, python make.py makes all again")
