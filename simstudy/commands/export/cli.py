"""`simstudy export`."""

from pathlib import Path

import click

from simstudy.commands.common.options import out_option, runs_argument


@click.command()
@runs_argument
@click.option(
    "--mlflow", required=True, metavar="URI", help="A tracking server, or sqlite:///mlflow.db."
)
@click.option("--experiment", metavar="NAME", help="[default: the study's name]")
@click.option(
    "--all-files", is_flag=True, help="Send the whole folder, with its data and replicates."
)
@out_option
def export(
    names: tuple[str, ...], mlflow: str, experiment: str | None, all_files: bool, out: Path
) -> None:
    """Copy runs to MLflow.

    It sends the parameters, the measures with their errors, the tags, and the study and its code.
    """
    from simstudy.commands.export import api

    click.echo(
        api.export(names, mlflow=mlflow, experiment=experiment, all_files=all_files, out=out)
    )
