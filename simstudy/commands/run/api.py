"""Running a study, and opening a run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from simstudy.commands.common.arguments import Overrides, override_texts, python_names, texts
from simstudy.core.paths import given_path
from simstudy.engine.backends.choice import BackendChoice, choose_backend
from simstudy.engine.execute import Options, run_study
from simstudy.engine.prepare import StudySource
from simstudy.engine.stopping import stoppable_in_python
from simstudy.engine.sweep import run_sweep
from simstudy.engine.work import Shard
from simstudy.store.folder import StoredRun
from simstudy.store.locate import find_run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

RunName: TypeAlias = str | Path | StoredRun


class Run(StoredRun):
    """A run's results: `.summary` is a DataFrame, and `.replicates()` gives every replicate."""

    @property
    def shares(self) -> "pd.DataFrame":
        """For each scenario, the share of draws `rejected` and of replicates with a `fallback`.

        The columns are the factors, `kind`, `of` (the data, a function or a method) and `share`.
        """
        from simstudy.store.counts import shares_frame

        return shares_frame(self.reader)

    def table(
        self,
        format: str = "table",
        *,
        measure: str | Sequence[str] = (),
        where: str | None = None,
        null: str | None = None,
        digits: int | None = None,
        percent: bool = False,
        mcse: bool = True,
        caption: str = "",
        label: str = "",
    ) -> str:
        """The summary as text: `table`, `markdown`, `latex`, `csv` or `json`.

        `where` keeps some scenarios. `null` picks those in which a rejection rate is a size.
        `digits` are decimal places, and without `mcse` a note gives only the largest error.
        """
        from simstudy.render.summary.text import summary_text

        numbers = {"digits": digits, "percent": percent, "mcse": mcse}
        measures = texts("measure", measure)
        with python_names():
            return summary_text(
                self, format, measures, where, null, caption=caption, label=label, **numbers
            )

    def plot(self, kind: str | None = None, **options: Any) -> "Figure":
        """A Matplotlib figure. The options are those of `simstudy plot`.

        `figsize` stands for `width` and `height`. `ax` is your own axes to draw in, or a list
        with one for each panel. Your Matplotlib style applies.

        Examples
        --------
        >>> run.plot("curve", measure="variance", x="n", where="noise == 'heavy'")
        """
        from simstudy.commands.plot.main import plot

        with python_names():
            return plot(self, kind, **options)

    def report(
        self, to: str | Path | None = None, *, others: Sequence["Run"] = (), null: str | None = None
    ) -> Path:
        """Write an HTML report, by default in the run's folder. `others` are compared with it."""
        from simstudy.commands.report.document import write_report

        return write_report([self, *others], to, null)

    def __repr__(self) -> str:
        from simstudy.render.summary.text import extent

        partial = "" if self.complete else ", partial"
        return f"<Run {self.name} {self.id}: {extent(self)}{partial}>"

    def _repr_html_(self) -> str:
        from simstudy.render.html import notebook_html

        return notebook_html(self)


def run(
    study: StudySource,
    overrides: Overrides = (),
    *,
    out: str | Path = "outputs",
    jobs: int | None = None,
    backend: str | None = None,
    time_limit: float | str | None = None,
    progress: bool = True,
    fresh: bool = False,
    tag: str | Sequence[str] = (),
    shard: str | None = None,
) -> Run:
    """Run a study given as a path, a name or a mapping.

    `backend` is a name such as `"processes"`, or a Dask scheduler's address. At `time_limit`, in
    seconds or like `"2h"`, finished work is saved and `RunError` is raised. An unfinished run
    goes on, and earlier results are reused, unless `fresh`. `shard` reads like `"2/8"`.

    Examples
    --------
    >>> simstudy.run("estimators", ["replicates=500", "grid.n=10,20"]).summary
    """
    with stoppable_in_python(time_limit):
        choice, others = choose_backend(backend, override_texts(overrides), study)
        options = _options(out, jobs, progress, choice, fresh, tag, shard)
        return Run(run_study(study, others, options).folder)


def sweep(
    study: StudySource,
    overrides: Overrides,
    *,
    out: str | Path = "outputs",
    jobs: int | None = None,
    backend: str | None = None,
    time_limit: float | str | None = None,
    progress: bool = True,
    fresh: bool = False,
    tag: str | Sequence[str] = (),
    shard: str | None = None,
) -> list[Run]:
    """Make a run for each combination of swept values, as `run -m` does.

    Examples
    --------
    >>> simstudy.summary(simstudy.sweep("estimators", "seed=1,2,3"))
    """
    with stoppable_in_python(time_limit):
        choice, others = choose_backend(backend, override_texts(overrides), study)
        options = _options(out, jobs, progress, choice, fresh, tag, shard)
        return [Run(made.folder) for made in run_sweep(study, others, options)]


def load(run: RunName, *, out: str | Path = "outputs") -> Run:
    """Open a run by its folder, id or tag, or by its study's name: the latest, or `name~1`."""
    return Run(run.folder if isinstance(run, StoredRun) else find_run(run, given_path("out", out)))


def _options(
    out: str | Path,
    jobs: int | None,
    progress: bool,
    backend: BackendChoice,
    fresh: bool,
    tag: str | Sequence[str],
    shard: str | None,
) -> Options:
    share = None if shard is None else Shard.parse(str(shard))
    return Options(given_path("out", out), jobs, progress, backend, fresh, texts("tag", tag), share)
