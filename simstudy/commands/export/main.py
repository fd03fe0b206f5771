"""Copying runs into an MLflow tracking store."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from simstudy.commands.export import entries
from simstudy.core.errors import InputError, RunError
from simstudy.store.folder import StoredRun

if TYPE_CHECKING:
    from mlflow import MlflowClient


@dataclass(frozen=True, repr=False)
class Export:
    """`ids` maps each run's id to MLflow's. Those `updated` were there already."""

    ids: dict[str, str]
    updated: list[str]

    def __repr__(self) -> str:
        return "\n".join(
            f"{'Updated' if run in self.updated else 'Exported'} {run} as the MLflow run {theirs}."
            for run, theirs in self.ids.items()
        )


def export_runs(
    runs: Sequence[StoredRun], uri: str, experiment: str | None, all_files: bool
) -> Export:
    """Copy runs to MLflow. Nothing is sent unless every run is complete and undamaged."""
    for run in runs:
        if not run.complete:
            raise InputError(f"{run.id} is {run.status}, and only a complete run can be exported")
        run.summarize()
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # only the given store is told
    try:
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError
    except ImportError as error:
        raise InputError("export needs MLflow: pip install 'simstudy[mlflow]'") from error
    ids, updated = {}, []
    try:
        client = MlflowClient(uri)
        for run in runs:
            experiment_id = _experiment(client, experiment or run.name)
            earlier = next(_exported(client, experiment_id, run), None)
            ids[run.id] = earlier or _create(client, experiment_id, run)
            if earlier:
                updated.append(run.id)
            _describe(client, ids[run.id], run, all_files)
    except (MlflowException, SQLAlchemyError, OSError, ImportError) as error:
        raise RunError(f"MLflow could not take the runs: {error}") from error
    return Export(ids, updated)


def _experiment(client: "MlflowClient", name: str) -> str:
    found = client.get_experiment_by_name(name)
    return str(found.experiment_id if found else client.create_experiment(name))


def _exported(client: "MlflowClient", experiment_id: str, run: StoredRun) -> Iterator[str]:
    """An export that was cut short is not finished, and so does not count."""
    wanted = f"tags.`{entries.ID_TAG}` = '{run.id}' and attributes.status = 'FINISHED'"
    return (found.info.run_id for found in client.search_runs([experiment_id], wanted))


def _create(client: "MlflowClient", experiment_id: str, run: StoredRun) -> str:
    from mlflow.entities import Metric, Param

    started, finished = (_milliseconds(run.record[key]) for key in ("started", "finished"))
    run_id = str(client.create_run(experiment_id, started, run_name=run.id).info.run_id)
    metrics = [Metric(name, value, finished, 0) for name, value in entries.metrics(run).items()]
    parameters = [Param(*pair) for pair in entries.parameters(run).items()]
    client.log_batch(run_id, metrics, parameters, synchronous=True)
    return run_id


def _describe(client: "MlflowClient", run_id: str, run: StoredRun, all_files: bool) -> None:
    """Send what may have changed since an earlier export, and mark the run as finished."""
    for key, text in entries.tags(run).items():
        client.set_tag(run_id, key, text, synchronous=True)
    for path in entries.files(run, all_files):
        folder = "/".join(path.relative_to(run.folder).parent.parts)
        client.log_artifact(run_id, str(path), folder or None)
    client.set_terminated(run_id, "FINISHED", _milliseconds(run.record["finished"]))


def _milliseconds(stamp: str) -> int:
    return int(datetime.fromisoformat(stamp).timestamp() * 1000)
