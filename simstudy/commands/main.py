"""The `simstudy` command. Each command imports the library only when it runs."""

import atexit
import errno
import gc
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from simstudy.commands.analyze.cli import analyze
from simstudy.commands.catalog.cli import functions, new, studies
from simstudy.commands.check.cli import check, reproduce
from simstudy.commands.compare.cli import compare
from simstudy.commands.effects.cli import effects
from simstudy.commands.export.cli import export
from simstudy.commands.history.cli import history
from simstudy.commands.merge.cli import merge
from simstudy.commands.paper.cli import paper
from simstudy.commands.plan.cli import plan
from simstudy.commands.plot.cli import plot
from simstudy.commands.replay.cli import replay
from simstudy.commands.report.cli import report
from simstudy.commands.run.cli import run
from simstudy.commands.solve.cli import solve
from simstudy.commands.summarize.cli import summarize
from simstudy.commands.summary.cli import summary
from simstudy.commands.tracking.cli import delete, note, runs, show, tag
from simstudy.commands.verify.cli import verify
from simstudy.core.errors import InputError, RunError, SimstudyError
from simstudy.engine.stopping import Reason, Stopped

_BAD_INPUT, _UNFINISHED = 2, 1
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_THREAD = "can't start new thread"
_NO_MEMORY = "there is not enough memory. Free some, allow more, or use fewer --jobs."
_SECTIONS = {
    "Write a study": [new, studies, functions],
    "Run it": [plan, run, solve, merge],
    "Read the results": [summary, effects, plot, report, paper, replay],
    "Compare and check": [compare, check, reproduce, verify],
    "Keep track": [runs, history, show, tag, note, delete, export],
    "Data from elsewhere": [analyze, summarize],
}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        atexit.register(gc.freeze)  # a last collection would take a fifth of a second
        try:
            with _wording_shortages():
                return super().invoke(ctx)
        except click.NoSuchOption as error:
            raise _as_override(error) from None
        except SimstudyError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(_BAD_INPUT if isinstance(error, InputError) else _UNFINISHED)
        except KeyboardInterrupt as interrupt:
            reason = interrupt.reason if isinstance(interrupt, Stopped) else Reason.INTERRUPT
            click.echo("\n".join([reason.message, *getattr(interrupt, "__notes__", ())]), err=True)
            ctx.exit(reason.status)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(limit=200)) for c in commands]
                )


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """Of an option that takes one value, click would silently keep the last."""
    _, _, given = ctx.command.make_parser(ctx).parse_args(list(args))
    for option, count in Counter(given).items():
        if count > 1 and not option.multiple:
            names = " or ".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(f"{names} is given {count} times. Give it once", ctx)


@contextmanager
def _wording_shortages() -> Iterator[None]:
    """Turn a lack of memory or of room on a disk into a message, wherever it was met."""
    try:
        yield
    except (MemoryError, OSError, RuntimeError) as error:
        code, notes = getattr(error, "errno", None), getattr(error, "__notes__", ())
        if isinstance(error, MemoryError) or code == errno.ENOMEM or str(error) == _NO_THREAD:
            raise RunError("\n".join([_NO_MEMORY, *notes])) from error
        if not isinstance(error, OSError) or code not in _NO_ROOM:
            raise
        try:
            sys.stdout.flush()
        except OSError:
            with suppress(OSError):
                sys.stdout.close()  # or Python would try again at exit, and print a traceback
        raise RunError(
            f"cannot write {error.filename or 'the output'}: {error.strerror}"
        ) from error


def _as_override(error: click.NoSuchOption) -> click.UsageError:
    """Explain an option such as `--seed`, which is a key of the study."""
    from simstudy.study.schema import StudyKeys

    key = error.option_name.lstrip("-")
    parameters = error.ctx.command.params if error.ctx else []
    if key in StudyKeys.model_fields and any(p.name == "overrides" for p in parameters):
        return click.UsageError(f"{key} is a key of the study. Write {key}=VALUE", error.ctx)
    return error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[command for commands in _SECTIONS.values() for command in commands],
)
@click.version_option(package_name="simstudy")
def main() -> None:
    """Statistical simulation studies from one YAML file, with honest Monte Carlo error.

    Try `simstudy run estimators`, or start your own with `simstudy new NAME`.
    """
