"""`simstudy run`."""

from pathlib import Path

import click

from simstudy.cli.options import (
    format_option,
    jobs_option,
    out_option,
    overrides_argument,
    study_argument,
)


@click.command()
@study_argument
@overrides_argument
@click.option("--multirun", "-m", is_flag=True, help="One run for each value, as in seed=1,2.")
@jobs_option
@out_option
@format_option
def run(
    study: str, overrides: tuple[str, ...], multirun: bool, jobs: int | None, out: Path, style: str
) -> None:
    """Run a study: a file, or a name from ./studies or among the bundled ones.

    \b
    Overrides change the file for this run:
      replicates=500  grid.n=10,20  '+methods.m=median(x)'  '~methods.mean'  settings=quick
    """
    from simstudy.engine.execute import Options, run_study
    from simstudy.report.summary import print_finished
    from simstudy.study.override_syntax import expand_sweeps

    for chosen in expand_sweeps(overrides) if multirun else [overrides]:
        print_finished(run_study(study, chosen, Options(out, jobs)), style)
