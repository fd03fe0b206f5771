"""`simstudy compare`."""

from pathlib import Path

import click

from simstudy.commands.common import completion
from simstudy.commands.common.options import all_option, format_option, out_option, plot_option


@click.command()
@click.argument("a", shell_complete=completion.runs)
@click.argument("b", required=False, shell_complete=completion.runs)
@click.option("--methods", nargs=2, metavar="A B", help="Compare two methods of one run.")
@click.option("--measure", "measures", multiple=True, help="Only this measure. May be repeated.")
@click.option(
    "--fail-on-change",
    is_flag=True,
    help="Exit 1 if a cell changed, a replicate differs on the same random numbers, or no cell "
    "is shared.",
)
@all_option
@out_option
@format_option
@plot_option
def compare(
    a: str,
    b: str | None,
    methods: tuple[str, str] | None,
    measures: tuple[str, ...],
    fail_on_change: bool,
    every: bool,
    out: Path,
    style: str,
    plot: Path | None,
) -> None:
    """Compare two runs, or two methods of one run.

    It shows what changed from A to B, and whether by more than Monte Carlo error.

    \b
      simstudy compare estimators~1 estimators
      simstudy compare estimators --methods mean median
    """
    from simstudy.commands.compare import api
    from simstudy.commands.compare.text import print_comparison

    comparison = api.compare(a, b, methods=methods, measures=measures, out=out)
    print_comparison(comparison, style, every)
    if plot:
        from simstudy.render.plots.sheet import save

        save(comparison.plot(), plot)
    differs = comparison.changed or comparison.differing
    if fail_on_change and (differs or not len(comparison.cells)):
        raise click.exceptions.Exit(1)
