"""`simstudy merge`."""

from pathlib import Path

import click

from simstudy.cli.options import command_line, format_option, out_option, runs_argument, tag_option


@click.command()
@runs_argument
@tag_option
@out_option
@format_option
def merge(names: tuple[str, ...], tags: tuple[str, ...], out: Path, style: str) -> None:
    """Join the shards of `run --shard I/N` into one run.

    A study's name stands for its latest shard and all others of the same study.
    """
    from simstudy.engine.merge import find_shards, merge_shards
    from simstudy.report.summary.text import print_finished

    print_finished(merge_shards(find_shards(names, out), out, tags, command_line()), style)
