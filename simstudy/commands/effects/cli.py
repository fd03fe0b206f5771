"""`simstudy effects`."""

from pathlib import Path

import click

from simstudy.commands.common.options import all_option, format_option, out_option, run_argument


@click.command()
@run_argument
@click.option("--measure", help="Any measure, stored or not. [default: the first that plot draws]")
@click.option("--where", metavar="EXPR", help="Only some scenarios, such as 'n >= 20'.")
@click.option("--method", multiple=True, help="Only this method. May be repeated.")
@click.option("--target", multiple=True, help="Only this target. May be repeated.")
@all_option
@out_option
@format_option
def effects(
    run: str,
    measure: str | None,
    where: str | None,
    method: tuple[str, ...],
    target: tuple[str, ...],
    every: bool,
    out: Path,
    style: str,
) -> None:
    """Show which factors a measure varies with.

    It gives the share of the variation that each factor, the method and their pairs explain,
    net of Monte Carlo error.
    """
    from simstudy.commands.effects import api

    found = api.effects(run, measure, where=where, method=method, target=target, out=out)
    found.print(style, every)
