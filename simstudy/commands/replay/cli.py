"""`simstudy replay`."""

from pathlib import Path

import click

from simstudy.commands.common.options import out_option, run_argument


@click.command()
@run_argument
@click.option("--where", help="A condition that picks one scenario, such as 'n == 20'.")
@click.option("--replicate", type=click.IntRange(0), default=0, help="From 0. [default: 0]")
@click.option("--method", "methods", multiple=True, help="Only this method. May be repeated.")
@click.option("--pdb", "debug", is_flag=True, help="Open the debugger where your Python raises.")
@out_option
def replay(
    run: str, where: str | None, replicate: int, methods: tuple[str, ...], debug: bool, out: Path
) -> None:
    """Show the data, results and errors of one replicate."""
    from simstudy.commands.replay import api

    click.echo(api.replay(run, where, replicate, methods=methods, pdb=debug, out=out))
