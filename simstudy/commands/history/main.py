"""A study's runs in order, each held against the one before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.commands.common.arguments import python_names
from simstudy.commands.common.runs import StackedRuns
from simstudy.commands.compare.main import Comparison, compare_runs
from simstudy.core.arrays import Bools
from simstudy.core.errors import InputError, RunError, SimstudyError
from simstudy.render.summary.results import Results, kept_scenarios
from simstudy.store.folder import StoredRun
from simstudy.store.locate import list_runs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_TAGGED = 6  # versions whose tags fit along an axis


@dataclass(frozen=True)
class Version:
    """A run at one place in the log. It has a second if the study was changed, then changed back.

    Attributes
    ----------
    occasions
        When it was made and each time that it was then repeated, with the `git` state.
    comparison
        With the version before. `fault` says why there is none, unless this is the first.
    """

    number: int
    run: StoredRun
    occasions: list[dict[str, Any]]
    comparison: Comparison | None = None
    fault: str = ""


@dataclass(frozen=True, repr=False)
class History:
    """A study's `versions`, earliest first. `notes` name the runs that cannot be read."""

    study: str
    versions: list[Version]
    measures: Sequence[str] = ()
    where: str | None = None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each version: its run, tags, commit and changes, and how many cells moved."""
        import pandas as pd

        from simstudy.commands.history.text import log_columns

        return pd.DataFrame(log_columns(self))

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row for each version, scenario, method, target and measure."""
        frame: pd.DataFrame = self.results.table.to_pandas()
        return frame

    @cached_property
    def stacked(self) -> StackedRuns:
        """The versions as the levels of a last factor."""
        runs = [version.run for version in self.versions]
        taken = any("version" in run.layout.factor_names for run in runs)
        return StackedRuns(
            runs, {"version_" if taken else "version": [v.number for v in self.versions]}
        )

    @cached_property
    def results(self) -> Results:
        return Results.of(self.stacked, self.measures, self.where)

    def plot(self, **options: Any) -> "Figure":
        """A measure across versions. The options are those of `Run.plot("curve")`."""
        with python_names():
            return history_figure(self, **options)

    def __repr__(self) -> str:
        from simstudy.commands.history.text import history_text

        return history_text(self)


def history_figure(history: History, **options: Any) -> "Figure":
    from simstudy.commands.plot.main import plot
    from simstudy.render.plots.style import text

    x = history.stacked.layout.factor_names[-1]
    usual: dict[str, Any] = {"measure": history.measures, "where": history.where, "x": x}
    figure = plot(history.stacked, "curve", **usual | options)
    if options.keys().isdisjoint(["x", "ax"]) and 1 < len(history.versions) <= _MOST_TAGGED:
        ticks = {
            v.number: "\n".join([str(v.number), *(text(tag, 9) for tag in v.run.tags[:1])])
            for v in history.versions
        }
        for axes in figure.axes:
            axes.xaxis.set_major_formatter(lambda at, _: ticks.get(round(at), ""))
    return figure


def history_of(
    study: str, out: Path, measures: Sequence[str], where: str | None, limit: int | None
) -> History:
    """Read and compare a study's versions. A `limit` also reads the one before those shown."""
    faults: list[SimstudyError] = []
    versions = _versions(list(_sound_runs(study, out, faults)))
    if not versions:
        raise InputError(
            "\n".join([f"in {out}: {study} has no runs. See --out", *map(str, faults)])
        )
    versions = versions[-limit - 1 :] if limit else versions
    every = History(study, versions, measures, where).stacked
    for text in measures:
        every.layout.measure(text)  # refuses a name that no version knows
    kept = _kept(every, where)
    compared = [
        _compared(versions[at - 1], versions[at], measures, (kept[at - 1], kept[at]))
        for at in range(1, len(versions))
    ]
    shown = [versions[0], *compared][-(limit or len(versions)) :]
    return History(study, shown, measures, where, [f"Left out: {fault}" for fault in faults])


def _sound_runs(study: str, out: Path, faults: list[SimstudyError]) -> Iterator[StoredRun]:
    """Shards are no versions, but the run that they are merged into is."""
    for found in list_runs(out, study, on_fault=faults.append):
        if not found.record.get("shard"):
            try:
                run = StoredRun(found.folder)
                _ = run.config, run.reader, run.complete and run.summarize()
                yield run
            except SimstudyError as error:
                faults.append(RunError(f"{found.id}: {error}"))


def _versions(runs: Sequence[StoredRun]) -> list[Version]:
    events = [(run, occasion) for run in runs for occasion in run.occasions]
    events.sort(key=lambda event: event[1]["started"])
    stretches = groupby(events, key=lambda event: event[0])
    return [
        Version(number, run, [occasion for _, occasion in own])
        for number, (run, own) in enumerate(stretches, 1)
    ]


def _kept(every: StackedRuns, where: str | None) -> list[Bools]:
    """Each version's scenarios. One that had a factor as a parameter is judged by its value."""
    scenarios = every.layout.scenarios
    kept = np.ones(len(scenarios), bool) if where is None else kept_scenarios(scenarios, where)
    return np.split(kept, np.cumsum([len(run.layout.scenarios) for run in every.runs])[:-1])


def _compared(
    before: Version, version: Version, measures: Sequence[str], kept: tuple[Bools, Bools]
) -> Version:
    try:
        return replace(version, comparison=compare_runs(before.run, version.run, measures, kept))
    except SimstudyError as error:
        return replace(version, fault=str(error))
