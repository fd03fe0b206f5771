"""`simstudy summary`."""

from pathlib import Path
from typing import Any

import click

from simstudy.commands.common.options import format_option, null_option, out_option, runs_argument
from simstudy.core.errors import InputError


@click.command()
@runs_argument
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="NAME",
    help="Apply this measure to the stored replicates instead. May be repeated.",
)
@click.option(
    "--on-failure",
    type=click.Choice(["drop", "drop_all", "count"]),
    help="Count every method's failed replicates by this rule instead.",
)
@click.option("--where", metavar="EXPR", help="Only some scenarios, such as 'n >= 20'.")
@null_option
@click.option("--digits", type=int, help="Decimal places. [default: as the errors warrant]")
@click.option("--percent", is_flag=True, help="Proportions and relative measures in percent.")
@click.option("--mcse/--no-mcse", default=True, help="Each Monte Carlo SE, or only the largest.")
@click.option("--caption", default="", help="In place of the title.")
@click.option("--label", default="", help="For LaTeX's \\ref, such as tab:size.")
@out_option
@format_option
def summary(
    names: tuple[str, ...],
    measures: tuple[str, ...],
    on_failure: str | None,
    where: str | None,
    null: str | None,
    out: Path,
    style: str,
    **options: Any,
) -> None:
    """Show a run's measures with their Monte Carlo errors.

    Several runs, or a tag that several have, make one table with their overrides as columns.
    """
    from simstudy.render.summary.options import TableOptions
    from simstudy.render.summary.sweep import print_combined
    from simstudy.render.summary.text import print_summary
    from simstudy.store.folder import StoredRun
    from simstudy.store.locate import find_runs

    runs = [StoredRun(folder) for name in names for folder in find_runs(name, out)]
    runs = [run.counting_failures(on_failure) for run in runs]
    if len(runs) == 1:
        print_summary(runs[0], style, measures, where, null, **options)
    elif null is not None:
        raise InputError(f"--null marks sizes in the table of one run, and there are {len(runs)}")
    elif TableOptions(**options) != TableOptions():
        raise InputError(
            "--digits, --percent, --no-mcse, --caption and --label are for the table of one run, "
            f"and there are {len(runs)}"
        )
    else:
        print_combined(runs, style, measures, where)
