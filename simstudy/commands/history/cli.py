"""`simstudy history`."""

from pathlib import Path

import click

from simstudy.commands.common.options import format_option, out_option, plot_option, study_argument


@click.command()
@study_argument
@click.option(
    "--measure",
    "measures",
    multiple=True,
    help="Only this measure, with its values in each version. May be repeated.",
)
@click.option("--where", metavar="EXPR", help="Only some scenarios, such as 'n >= 20'.")
@click.option("--limit", type=click.IntRange(1), help="Only so many of the latest versions.")
@click.option("--all", "every", is_flag=True, help="Show every change, and every cell that moved.")
@out_option
@format_option
@plot_option
def history(
    study: str,
    measures: tuple[str, ...],
    where: str | None,
    limit: int | None,
    every: bool,
    out: Path,
    style: str,
    plot: Path | None,
) -> None:
    """Show a study's runs as a log.

    Each has its tags and commit, what changed from the one before, and the cells that moved.

    \b
      simstudy history estimators
      simstudy history estimators --measure variance --where 'n == 25' --plot versions.png
    """
    from simstudy.commands.history import api
    from simstudy.commands.history.main import history_figure
    from simstudy.commands.history.text import print_history

    found = api.history(study, measures, where=where, limit=limit, out=out)
    print_history(found, style, every)
    if plot:
        from simstudy.render.plots.sheet import save

        save(history_figure(found), plot)
