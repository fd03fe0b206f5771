"""Running a study, and opening a run."""

from collections.abc import Sequence
from pathlib import Path

from simstudy.engine.execute import Options, run_study
from simstudy.engine.prepare import StudySource
from simstudy.store.folder import StoredRun
from simstudy.store.locate import find_run


class Run(StoredRun):
    """A run's results: `.summary` is a DataFrame, and `.replicates()` gives every replicate."""


def run(
    study: StudySource,
    overrides: Sequence[str] | str = (),
    *,
    out: str | Path = "outputs",
    jobs: int | None = None,
    progress: bool = True,
) -> Run:
    """Run a study given as a path, a name or a mapping.

    Examples
    --------
    >>> simstudy.run("estimators", ["replicates=500", "grid.n=10,20"]).summary
    """
    listed = [overrides] if isinstance(overrides, str) else overrides
    return Run(run_study(study, listed, Options(Path(out), jobs, progress)).folder)


def load(run: str | Path | StoredRun, *, out: str | Path = "outputs") -> Run:
    """Open a run by its folder, or the latest run of a study by the study's name."""
    return Run(run.folder if isinstance(run, StoredRun) else find_run(run, Path(out)))
