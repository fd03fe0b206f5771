"""`simstudy.paper`."""

import warnings
from pathlib import Path

from simstudy.commands.common.arguments import python_names
from simstudy.commands.paper.main import write_paper
from simstudy.commands.run.api import RunName, load
from simstudy.core.paths import given_path


def paper(
    run: RunName,
    to: str | Path = "paper",
    *,
    study: str | Path | None = None,
    force: bool = False,
    out: str | Path = "outputs",
) -> Path:
    """Write a run's figures, tables and description, and a folder that makes them all again.

    `study` is a file whose `labels`, `figures` and `tables` replace the run's. Files that you
    have edited in `to` are replaced only with `force`.

    Examples
    --------
    >>> simstudy.paper(simstudy.run("estimators"), "paper")
    """
    folder = given_path("to", to)
    with python_names():
        cautions = write_paper(load(run, out=out), folder, study, force)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    return folder
