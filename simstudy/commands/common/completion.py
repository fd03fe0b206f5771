"""What the shell offers for the name of a study, a run or a function."""

from collections.abc import Iterable
from pathlib import Path

import click
from click.shell_completion import CompletionItem


def studies(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from simstudy.study.catalog import study_names

    return _starting(start, study_names())


def runs(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    """Studies and tags, and ids too once something is typed."""
    from simstudy.store.locate import list_runs

    found = list_runs(context.params.get("out") or Path("outputs"))
    names = [name for run in found for name in (run.name, *run.tags)]
    return _starting(start, names + [run.id for run in found if start])


def functions(
    context: click.Context, parameter: click.Parameter, start: str
) -> list[CompletionItem]:
    from simstudy.core.builtin import builtin_functions
    from simstudy.measures.registry import MEASURES

    return _starting(start, [*builtin_functions(), *MEASURES])


def _starting(start: str, names: Iterable[str]) -> list[CompletionItem]:
    """The names that fit. Without any, the shell completes a path."""
    fitting = sorted({name for name in names if name.startswith(start)})
    return [CompletionItem(name) for name in fitting] or [CompletionItem(start, type="file")]
