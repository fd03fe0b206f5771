"""`simstudy report`."""

from pathlib import Path

import click

from simstudy.commands.common.options import null_option, out_option, runs_argument


@click.command()
@runs_argument
@click.option(
    "--to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. [default: in the last run's folder]",
)
@null_option
@out_option
def report(names: tuple[str, ...], to: Path | None, null: str | None, out: Path) -> None:
    """Write one HTML file, to send to a co-author. Later runs are compared with the first."""
    from simstudy.commands.report.document import write_report
    from simstudy.store.folder import StoredRun
    from simstudy.store.locate import find_runs

    folders = [folder for name in names for folder in find_runs(name, out)]
    path = write_report(list(map(StoredRun, folders)), to, null)
    click.echo(f"Wrote {path}")
