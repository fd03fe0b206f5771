"""The `simstudy` command. Each command imports the library only when it runs."""

import atexit
import gc
from typing import Any

import click

from simstudy.cli import (
    analyze,
    catalog,
    check,
    compare,
    merge,
    plan,
    plot,
    replay,
    report,
    reproduce,
    run,
    solve,
    summarize,
    summary,
    tracking,
    verify,
)
from simstudy.core.errors import InputError, SimstudyError
from simstudy.engine.stopping import Reason, Stopped

_BAD_INPUT, _UNFINISHED = 2, 1
_SECTIONS = {
    "Write a study": [catalog.new, catalog.studies, catalog.functions],
    "Run it": [plan.plan, run.run, solve.solve, merge.merge],
    "Read the results": [summary.summary, plot.plot, report.report, replay.replay],
    "Compare and check": [compare.compare, check.check, reproduce.reproduce, verify.verify],
    "Keep track": [tracking.runs, tracking.show, tracking.tag, tracking.note, tracking.delete],
    "Data from elsewhere": [analyze.analyze, summarize.summarize],
}


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        atexit.register(gc.freeze)  # a last collection would take a fifth of a second
        try:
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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, commands in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(limit=200)) for c in commands]
                )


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
