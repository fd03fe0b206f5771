"""`simstudy runs`, `show`, `tag`, `note` and `delete`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from simstudy.commands.common import completion
from simstudy.commands.common.options import format_option, out_option, run_argument, runs_argument
from simstudy.core.errors import InputError

if TYPE_CHECKING:
    from simstudy.store.record import RecordedRun


@click.command()
@click.argument("study", required=False, shell_complete=completion.runs)
@click.option("--study", "named", metavar="NAME", help="Only this study, as with STUDY.")
@click.option("--tag", "tags", multiple=True, metavar="NAME", help="Only runs with this tag.")
@click.option("--status", type=click.Choice(["complete", "partial", "running", "shard"]))
@click.option("--since", type=click.DateTime(), metavar="DATE", help="Such as 2030-01-31.")
@click.option("--search", metavar="TEXT", help="In the description, overrides or notes.")
@click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help="Only the latest N.")
@out_option
@format_option
def runs(
    study: str | None,
    named: str | None,
    tags: tuple[str, ...],
    status: str | None,
    since: datetime | None,
    search: str | None,
    limit: int | None,
    out: Path,
    style: str,
) -> None:
    """List runs, latest first."""
    from simstudy.commands.tracking.text import print_runs
    from simstudy.store.locate import list_runs

    def warn(error: Exception) -> None:
        click.echo(f"Not listed: {error}", err=True)

    earliest = None if since is None else since.astimezone(UTC).isoformat()
    print_runs(list_runs(out, study or named, tags, status, earliest, search, warn)[:limit], style)


@click.command()
@run_argument
@click.option("--format", "style", type=click.Choice(["table", "json"]), default="table")
@out_option
def show(run: str, style: str, out: Path) -> None:
    """Explain a run: what was asked, when, and with which code."""
    from simstudy.commands.tracking.text import print_run
    from simstudy.store.files import json_text

    found = _open(run, out)
    if style == "json":
        labels = {"status": found.status, "tags": found.tags, "user_notes": found.notes}
        click.echo(json_text(found.record | labels))
    else:
        print_run(found)


@click.command()
@run_argument
@click.argument("tags", nargs=-1, required=True, metavar="TAG...")
@click.option("--remove", is_flag=True, help="Take the tags off.")
@out_option
def tag(run: str, tags: tuple[str, ...], remove: bool, out: Path) -> None:
    """Give a run names by which any command finds it."""
    found = _open(run, out)
    (found.untag if remove else found.tag)(*tags)
    click.echo(f"Tags of {found.id}: {', '.join(found.tags) or 'none'}")


@click.command()
@run_argument
@click.argument("text", nargs=-1)
@click.option("--clear", is_flag=True, help="Remove the earlier notes.")
@out_option
def note(run: str, text: tuple[str, ...], clear: bool, out: Path) -> None:
    """Add a note to a run."""
    found = _open(run, out)
    if clear:
        found.clear_notes()
    if text or not clear:
        found.note(" ".join(text))
    click.echo(f"Notes on {found.id}: {len(found.notes)}")


@click.command()
@runs_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@out_option
def delete(names: tuple[str, ...], yes: bool, out: Path) -> None:
    """Delete runs for good. A study's name stands for its latest run only."""
    from simstudy.store.deleting import check_deletable, delete_run
    from simstudy.store.locate import find_deletable

    named = [find_deletable(name, out) for name in names]
    folders = {folder.resolve(): folder for folder in named}.values()
    for folder in folders:
        check_deletable(folder)
    listed = "".join(f"\n  {folder}" for folder in folders)
    if not yes and not _confirmed(f"Delete for good?{listed}\n"):
        raise InputError("nothing was deleted. Answer y, or pass --yes")
    for folder in folders:
        delete_run(folder)
    click.echo(f"Deleted:{listed}")


def _confirmed(question: str) -> bool:
    click.echo(f"{question}[y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _open(name: str, out: Path) -> "RecordedRun":
    from simstudy.store.locate import find_run
    from simstudy.store.record import RecordedRun

    return RecordedRun(find_run(name, out))
