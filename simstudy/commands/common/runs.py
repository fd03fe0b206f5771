"""Opening several runs, and reading their measures as those of one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa

from simstudy.commands.common.arguments import as_list
from simstudy.commands.compare.pairing import constants_of, level_held
from simstudy.core.arrays import Ints
from simstudy.core.errors import InputError
from simstudy.core.paths import given_path
from simstudy.render.summary.results import Results
from simstudy.store.arrow import level_label
from simstudy.store.combined import swept_values
from simstudy.store.folder import StoredRun
from simstudy.store.locate import find_runs
from simstudy.store.reader import ReplicateReader
from simstudy.store.summary import Summary
from simstudy.study.model import Factor, Level, Scenarios
from simstudy.study.names import LEVEL_SETTINGS
from simstudy.study.yaml_text import plain_scalar

RunNames: TypeAlias = str | Path | StoredRun | Sequence[str | Path | StoredRun]


def run_names(runs: RunNames) -> list[str | Path]:
    if not (listed := as_list(runs)):
        raise InputError("name at least one run")
    return [run.folder if isinstance(run, StoredRun) else run for run in listed]


def open_runs(runs: RunNames, out: str | Path) -> list[StoredRun]:
    """A tag or a commit stands for all its runs."""
    found = (find_runs(name, given_path("out", out)) for name in run_names(runs))
    return [StoredRun(folder) for folders in found for folder in folders]


def stack_runs(runs: Sequence[StoredRun]) -> StoredRun:
    """A sweep with its overrides as factors, and `run` too if those do not tell the runs apart."""
    if len(runs := list({run.folder.resolve(): run for run in runs}.values())) == 1:
        return runs[0]
    swept = swept_values(runs)
    names = [key.rpartition(".")[2] for key in swept]
    taken = {"method", "target", "measure", *(n for run in runs for n in run.layout.factor_names)}
    factors: dict[str, Sequence[Level]] = {}
    for name, (key, texts) in zip(names, swept.items(), strict=True):
        name = name if names.count(name) == 1 and name not in taken else f"{key}_".replace(".", "_")
        values = list(map(plain_scalar, texts))
        factors[name] = values if all(type(value) in (int, float) for value in values) else texts
    if len(set(zip(*factors.values(), strict=True))) < len(runs):
        tags = [", ".join(run.tags) for run in runs]
        apart = all(tags) and len(set(tags)) == len(runs)
        factors["run_" if "run" in taken else "run"] = tags if apart else [r.id for r in runs]
    return StackedRuns(runs, factors)


class StackedRuns(StoredRun):
    """The measures of several runs, whose scenarios are laid end to end. It has no replicates.

    `added` gives each run's level of some further factors.
    """

    def __init__(self, runs: Sequence[StoredRun], added: Mapping[str, Sequence[Level]]) -> None:
        super().__init__(runs[-1].folder)
        self.runs, self._added = runs, added
        self._starts = np.cumsum([0, *(len(run.layout.scenarios) for run in runs)])
        layouts = [run.layout for run in runs]
        methods = dict.fromkeys(method for layout in layouts for method in layout.methods)
        exact = all(layout.outcomes for layout in layouts)
        self.layout = replace(
            layouts[-1],
            scenarios=self._scenarios(),
            applies={
                method: np.concatenate(
                    [own.applies.get(method, np.zeros(len(own.scenarios), bool)) for own in layouts]
                )
                for method in methods
            },
            outcomes=[count for own in layouts for count in own.outcomes or ()] if exact else None,
            stops=None,
            definitions={n: text for own in layouts for n, text in own.definitions.items()},
            user_measures={n: saved for own in layouts for n, saved in own.user_measures.items()},
        )

    @property
    def complete(self) -> bool:
        return all(run.complete for run in self.runs)

    @property
    def replicates_in_words(self) -> str:
        return " or ".join(dict.fromkeys(run.replicates_in_words for run in self.runs))

    @property
    def readers(self) -> list[ReplicateReader]:
        return [run.reader for run in self.runs]

    @cached_property
    def reader(self) -> NoReturn:
        self.check_has_study()

    def check_has_study(self) -> NoReturn:
        raise InputError(
            f"only measures can be drawn over {len(self.runs)} runs. "
            "For replicates or data, name one run"
        )

    def summarize(self, measures: Sequence[str] | None = None) -> Summary:
        """By default, the measures of any run. Each is given for every run that can give it."""
        texts = measures or [name for results in self._stored for name in results.measures]
        tables, notes = [], []
        for stored, start in zip(self._stored, self._starts, strict=False):
            for results, rows in self._measured(stored, dict.fromkeys(texts)):
                own = results.table.drop_columns(stored.run.layout.factor_names).take(rows)
                factors = self.layout.factor_columns(start + results.scenario[rows])
                tables.append(pa.table(factors | dict(zip(own.column_names, own, strict=True))))
                notes += results.notes
        if not tables:
            raise InputError(f"no run has a value of {', '.join(texts) or 'any measure'}")
        return Summary(
            pa.concat_tables(tables, promote_options="permissive"), list(dict.fromkeys(notes))
        )

    @cached_property
    def _stored(self) -> list[Results]:
        return [Results.of(run) for run in self.runs]

    def _measured(self, stored: Results, texts: Iterable[str]) -> Iterator[tuple[Results, Ints]]:
        """For each measure that a run can give under the same meaning, its results and rows."""
        for text in texts:
            wanted = self.layout.measure(text)
            with suppress(InputError):
                if stored.run.layout.measure(text).text == wanted.text:
                    own = (
                        stored if wanted.name in stored.measures else Results.of(stored.run, [text])
                    )
                    if wanted.name in own.measures:
                        yield own, np.flatnonzero(own.measure == own.measures.index(wanted.name))

    def _scenarios(self) -> Scenarios:
        names = [name for run in self.runs for name in run.layout.factor_names]
        names += [n for n in LEVEL_SETTINGS if len({getattr(r.layout, n) for r in self.runs}) > 1]
        factors, codes = [], []
        for name in dict.fromkeys([*names, *self._added]):
            declared = [f for r in self.runs for f in r.layout.scenarios.factors if f.name == name]
            levels = [x for at in range(len(self.runs)) for x in self._levels(at, name, declared)]
            if len({isinstance(level, int | float) for level in levels if level is not None}) > 1:
                levels = list(map(level_label, levels))
            places: dict[Level, int] = {}
            codes.append([places.setdefault(level, len(places)) for level in levels])
            meanings = {k: text for f in declared for k, text in (f.expressions or {}).items()}
            labelled = {k: meanings[k] for k in places if isinstance(k, str) and k in meanings}
            factors.append(
                Factor(name, tuple(places), labelled if len(labelled) == len(places) else None)
            )
        return Scenarios(tuple(factors), np.array(codes, np.int64).T)

    def _levels(self, place: int, name: str, declared: Sequence[Factor]) -> list[Level]:
        """A run's level in each scenario. Without the factor, that of its parameter, or `None`."""
        run = self.runs[place]
        scenarios = run.layout.scenarios
        if name in self._added:
            return [self._added[name][place]] * len(scenarios)
        for factor, codes in zip(scenarios.factors, scenarios.codes.T, strict=True):
            if factor.name == name:
                return [factor.levels[code] for code in codes.tolist()]
        constant: Any = constants_of(run.layout, run.config).get(name)
        held = (level_held(factor, constant) for factor in declared)
        number = constant if isinstance(constant, int | float) else None
        return [next((level for level in held if level is not None), number)] * len(scenarios)
