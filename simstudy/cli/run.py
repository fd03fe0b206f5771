"""`simstudy run`."""

from pathlib import Path

import click

from simstudy.cli.options import (
    backend_option,
    format_option,
    jobs_option,
    out_option,
    overrides_argument,
    study_argument,
    time_limit_option,
)
from simstudy.cli.stopping import stopping_promptly
from simstudy.engine.stopping import seconds_in


@click.command()
@study_argument
@overrides_argument
@click.option("--multirun", "-m", is_flag=True, help="One run for each value, as in seed=1,2.")
@jobs_option
@backend_option
@time_limit_option
@out_option
@format_option
def run(
    study: str,
    overrides: tuple[str, ...],
    multirun: bool,
    jobs: int | None,
    backend: str | None,
    time_limit: str | None,
    out: Path,
    style: str,
) -> None:
    """Run a study: a file, or a name from ./studies or among the bundled ones.

    \b
    Overrides change the file for this run:
      replicates=500  grid.n=10,20  '+methods.m=median(x)'  '~methods.mean'  settings=quick
    """
    with stopping_promptly(seconds_in(time_limit)):
        from simstudy.engine.backends.choice import choose_backend
        from simstudy.engine.execute import Options, run_study
        from simstudy.report.summary import print_finished
        from simstudy.study.override_syntax import expand_sweeps

        choice, others = choose_backend(backend, overrides, study)
        options = Options(out, jobs, backend=choice)
        for chosen in expand_sweeps(others) if multirun else [others]:
            print_finished(run_study(study, chosen, options), style)
