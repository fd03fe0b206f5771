"""`simstudy plan`."""

from pathlib import Path

import click

from simstudy.commands.common.options import (
    format_option,
    jobs_option,
    out_option,
    overrides_argument,
    study_argument,
)

_ASKED = "[MEASURE=]NUMBER"


@click.command()
@study_argument
@overrides_argument
@click.option("--mcse", multiple=True, metavar=_ASKED, help="The Monte Carlo SE wanted.")
@click.option("--width", multiple=True, metavar=_ASKED, help="The width wanted of 95% limits.")
@click.option("--guess", multiple=True, metavar=_ASKED, help="A rate to use in place of a pilot.")
@jobs_option
@out_option
@format_option
def plan(
    study: str,
    overrides: tuple[str, ...],
    mcse: tuple[str, ...],
    width: tuple[str, ...],
    guess: tuple[str, ...],
    jobs: int | None,
    out: Path,
    style: str,
) -> None:
    """Check a study, and estimate its time, disk and replicates.

    \b
    It writes no run.
      simstudy plan t_power --mcse rejection=0.002
      simstudy plan t_power --width rejection=0.01 --guess rejection=0.8
    """
    from simstudy.commands.plan.main import plan_study
    from simstudy.commands.plan.text import plan_columns, plan_displays
    from simstudy.render.tables.printing import print_table

    made = plan_study(study, overrides, mcse, width, guess, jobs)
    print_table(plan_columns(made), style, plan_displays(made))
