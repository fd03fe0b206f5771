"""Finding, combining, merging and verifying runs."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from simstudy.commands.common.arguments import texts
from simstudy.commands.common.runs import open_runs, run_names
from simstudy.commands.run.api import Run, RunName, load
from simstudy.commands.tracking.text import run_columns
from simstudy.commands.verify.main import Verification, verify_run
from simstudy.core.paths import given_path
from simstudy.engine.execute import Options
from simstudy.engine.merge import merge_runs
from simstudy.store.combined import combined_summary
from simstudy.store.locate import list_runs


def runs(
    study: str | None = None,
    *,
    tag: str | None = None,
    status: str | None = None,
    search: str | None = None,
    out: str | Path = "outputs",
) -> pd.DataFrame:
    """A row for each run that passes the filters, latest first."""
    found = list_runs(given_path("out", out), study, [tag] if tag else (), status, text=search)
    return pd.DataFrame(run_columns(found))


def summary(
    runs: RunName | Sequence[RunName],
    measures: Sequence[str] | str | None = None,
    *,
    on_failure: str | None = None,
    out: str | Path = "outputs",
) -> pd.DataFrame:
    """The summaries of runs as one table, with `run` and the tags and overrides that differ.

    A tag stands for all its runs. Other `measures` are computed from the stored replicates,
    as they are for another `on_failure`: `drop`, `drop_all` or `count`.
    """
    found = open_runs(runs, out)
    chosen = [measures] if isinstance(measures, str) else measures
    tables = [run.counting_failures(on_failure).summarize(chosen).table for run in found]
    frame: pd.DataFrame = combined_summary(found, tables).to_pandas()
    return frame


def merge(
    shards: RunName | Sequence[RunName],
    *,
    tag: str | Sequence[str] = (),
    out: str | Path = "outputs",
) -> Run | list[Run]:
    """Join shards into one run, or those of a sweep into a list of runs.

    A study's name stands for all the shards of its latest version.
    """
    merged = merge_runs(run_names(shards), given_path("out", out), texts("tag", tag))
    runs = [Run(run.folder) for run in merged]
    return runs if len(runs) > 1 else runs[0]


def verify(
    run: RunName,
    *,
    all: bool = False,
    out: str | Path = "outputs",
    jobs: int | None = None,
    progress: bool = True,
) -> Verification:
    """Check a run's files, and compute a sample of its replicates (or `all`) again."""
    return verify_run(load(run, out=out), all, Options(given_path("out", out), jobs, progress))
