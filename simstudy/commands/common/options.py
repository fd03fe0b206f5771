"""Arguments and options that several commands share."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

from simstudy.commands.common import completion
from simstudy.core.paths import given_path

Command: TypeAlias = Callable[..., Any]
FORMATS = ("table", "csv", "markdown", "latex", "json")

study_argument = click.argument("study", shell_complete=completion.studies)
overrides_argument = click.argument("overrides", nargs=-1, metavar="[OVERRIDE]...")
run_argument = click.argument("run", shell_complete=completion.runs)
runs_argument = click.argument(
    "names", nargs=-1, required=True, metavar="RUN...", shell_complete=completion.runs
)

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False),
    callback=lambda context, option, name: given_path("--out", name),
    default="outputs",
    show_default=True,
    help="The folder that holds the runs.",
)
unused_out_option = click.option("--out", hidden=True, expose_value=False)  # every command takes it
jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(1, 4096), help="How many workers. [default: every core]"
)
backend_option = click.option(
    "--backend",
    metavar="NAME",
    help="auto, threads, processes, dask, slurm, a file in conf/backend, or a Dask scheduler's "
    "address. Set its keys like backend.queue=short. [default: auto]",
)
time_limit_option = click.option(
    "--time-limit", metavar="TIME", help="Save and stop after this long: 90s, 45m, 2h or 01:30:00."
)
null_option = click.option(
    "--null",
    metavar="EXPR",
    help="The scenarios in which a rejection rate is a size. [default: where the truth is the "
    "test's null value]",
)
all_option = click.option("--all", "every", is_flag=True, help="Show every cell of a long table.")
format_option = click.option(
    "--format",
    "style",
    type=click.Choice(FORMATS),
    default="table",
    show_default=True,
    help="csv and json hold the long table at full precision, and nothing else.",
)


def _picture_path(context: click.Context, option: click.Parameter, name: str | None) -> Path | None:
    """Refuse a file of unknown format before any work is done."""
    if name is None or context.resilient_parsing:
        return None
    from simstudy.render.plots.sheet import format_of

    format_of(path := given_path(option.opts[0], name))
    return path


def picture_option(name: str, help: str) -> Callable[[Command], Command]:
    kind = click.Path(readable=False)  # so that the shell completes it
    return click.option(name, type=kind, metavar="FILE", callback=_picture_path, help=help)


plot_option = picture_option("--plot", "Also draw it, as .png, .svg or .pdf.")
tag_option = click.option(
    "--tag", "tags", multiple=True, metavar="NAME", help="A name for the run. May be repeated."
)


def command_line() -> list[str]:
    return ["simstudy", *sys.argv[1:]]
