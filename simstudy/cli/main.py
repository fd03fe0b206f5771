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


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        atexit.register(gc.freeze)  # a last collection would take a fifth of a second
        try:
            return super().invoke(ctx)
        except SimstudyError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(_BAD_INPUT if isinstance(error, InputError) else _UNFINISHED)
        except KeyboardInterrupt as interrupt:
            reason = interrupt.reason if isinstance(interrupt, Stopped) else Reason.INTERRUPT
            click.echo("\n".join([reason.message, *getattr(interrupt, "__notes__", ())]), err=True)
            ctx.exit(reason.status)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        run.run,
        plan.plan,
        summary.summary,
        compare.compare,
        check.check,
        reproduce.reproduce,
        summarize.summarize,
        replay.replay,
        solve.solve,
        analyze.analyze,
        plot.plot,
        report.report,
        tracking.runs,
        tracking.show,
        tracking.tag,
        tracking.note,
        tracking.delete,
        verify.verify,
        merge.merge,
        catalog.new,
        catalog.studies,
        catalog.functions,
    ],
)
@click.version_option(package_name="simstudy")
def main() -> None:
    """Statistical simulation studies from one YAML file, with honest Monte Carlo error.

    Try `simstudy run estimators`, or start your own with `simstudy new NAME`.
    """
