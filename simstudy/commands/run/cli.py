"""`simstudy run`."""

import json
import re
from pathlib import Path

import click

from simstudy.commands.common.options import (
    backend_option,
    command_line,
    format_option,
    jobs_option,
    out_option,
    overrides_argument,
    study_argument,
    tag_option,
    time_limit_option,
)
from simstudy.commands.common.stopping import stopping_promptly
from simstudy.core.errors import InputError
from simstudy.core.memory import importing
from simstudy.engine.stopping import seconds_in


@click.command()
@study_argument
@overrides_argument
@click.option("--multirun", "-m", is_flag=True, help="One run for each value, as in seed=1,2.")
@click.option("--fresh", is_flag=True, help="Compute everything, taking nothing from earlier runs.")
@click.option("--shard", metavar="I/N", help="Only the Ith of N shares, for `merge` to join.")
@click.option(
    "--until",
    multiple=True,
    metavar="MEASURE=SE",
    help="Stop each scenario at this Monte Carlo SE. `replicates` is then the most.",
)
@tag_option
@jobs_option
@backend_option
@time_limit_option
@out_option
@format_option
def run(
    study: str,
    overrides: tuple[str, ...],
    multirun: bool,
    fresh: bool,
    shard: str | None,
    until: tuple[str, ...],
    tags: tuple[str, ...],
    jobs: int | None,
    backend: str | None,
    time_limit: str | None,
    out: Path,
    style: str,
) -> None:
    """Run a study, and show its results.

    STUDY is a file, or a name from ./studies or among the bundled ones.
    The same command goes on with an unfinished run, and results of earlier runs are reused.

    \b
    Overrides change the file for this run:
      replicates=500  grid.n=10,20  '+methods.m=median(x)'  '~methods.mean'  settings=quick
    """
    with stopping_promptly(seconds_in(time_limit)):
        with importing():
            from simstudy.engine.backends.choice import choose_backend
            from simstudy.engine.execute import Options, run_study
            from simstudy.engine.work import Shard
            from simstudy.render.summary.text import print_finished

        choice, others = choose_backend(backend, [*overrides, *map(_until_override, until)], study)
        share = None if shard is None else Shard.parse(shard)
        options = Options(out, jobs, True, choice, fresh, tags, share, command_line())
        if multirun:
            from simstudy.engine.sweep import run_sweep

            runs = run_sweep(study, others, options)
        else:
            runs = [run_study(study, others, options)]
        if share is not None:
            from simstudy.commands.tracking.text import print_shards

            print_shards(runs, out, style)
        elif multirun:
            from simstudy.render.summary.sweep import print_swept

            print_swept(runs, style)
        else:
            print_finished(runs[0], style)


def _until_override(text: str) -> str:
    """As an override, the option is recorded, and shown like any change to a study."""
    measure, _, se = (part.strip() for part in text.rpartition("="))
    if not measure or not re.fullmatch(r"[\w.+-]+", se):
        raise InputError(f"--until reads like rejection=0.002, not {text!r}")
    if measure.isidentifier():
        return f"++until.{measure}={se}"
    return f"++until={{{json.dumps(measure)}: {se}}}"
