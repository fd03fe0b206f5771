"""Sending runs to MLflow."""

from pathlib import Path

from simstudy.commands.common.runs import RunNames, open_runs
from simstudy.commands.export.main import Export, export_runs
from simstudy.core.errors import InputError


def export(
    runs: RunNames,
    *,
    mlflow: str,
    experiment: str | None = None,
    all_files: bool = False,
    out: str | Path = "outputs",
) -> Export:
    """Copy runs' parameters, measures with their errors, tags and files to a tracking URI.

    The `experiment` is by default the study's name. A run that is there already is only updated.

    Examples
    --------
    >>> simstudy.export("estimators", mlflow="sqlite:///mlflow.db").ids
    """
    if not isinstance(mlflow, str) or not ("://" in mlflow or mlflow == "databricks"):
        raise InputError(
            f"mlflow: give a tracking URI such as sqlite:///mlflow.db, not {mlflow!r:.80}"
        )
    return export_runs(open_runs(runs, out), mlflow, experiment, all_files)
