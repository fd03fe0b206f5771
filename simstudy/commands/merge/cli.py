"""`simstudy merge`."""

from pathlib import Path

import click

from simstudy.commands.common.options import (
    command_line,
    format_option,
    out_option,
    runs_argument,
    tag_option,
)


@click.command()
@runs_argument
@tag_option
@out_option
@format_option
def merge(names: tuple[str, ...], tags: tuple[str, ...], out: Path, style: str) -> None:
    """Join the shards of `run --shard I/N` into one run.

    A study's name stands for its latest shard and all others of the same study.
    The shards of a sweep make a run for each of its runs.
    """
    from simstudy.engine.merge import merge_runs
    from simstudy.render.summary.sweep import print_swept
    from simstudy.render.summary.text import print_finished

    runs = merge_runs(names, out, tags, command_line())
    if len(runs) > 1:
        print_swept(runs, style)
    else:
        print_finished(runs[0], style)
