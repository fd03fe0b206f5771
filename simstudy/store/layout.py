"""What reading a run needs to know of its study. It is stored, so reading evaluates nothing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.core.counts import is_count
from simstudy.core.registry import Function
from simstudy.core.run_files import SCENARIOS_FILE
from simstudy.measures.bootstrapped import user_measure
from simstudy.measures.cells import NullLevels, OnFailure, ProportionInterval
from simstudy.measures.registry import MEASURES, Measure, measure_of_field, parse_measure
from simstudy.store.arrow import from_levels, from_numpy, to_numpy
from simstudy.study.design import Design
from simstudy.study.measures import null_codes, null_scenarios
from simstudy.study.model import Factor, Level, Scenarios

NO_FIELDS = ("truth", "null", "weight")  # the number columns that are no part of a result
FIXED_COLUMNS = ("method", "target", "replicate", *NO_FIELDS, "error", "warning")
_UNRECORDED = ("scenarios", "applies", "code")


@dataclass(frozen=True, eq=False)
class Layout:
    """`applies` gives each method's scenarios. `measures` is `None` for the usual ones.

    An exact study has `outcomes`, a count for each scenario. `replicates` is then the largest.
    `definitions` has the measures that the study named, and `on_failure` the rules but `drop`.
    With `until`, `replicates` is the most, and a complete run has each scenario's count in `stops`.
    `user_measures` has what `user_measure` takes for each measure in the study's code, and `code`
    their functions while those are loaded.
    """

    scenarios: Scenarios
    applies: Mapping[str, Bools]
    replicates: int
    measures: tuple[str, ...] | None
    significance: float
    confidence: float
    baseline: str
    proportion_interval: ProportionInterval
    outcomes: Sequence[int] | None = None
    definitions: Mapping[str, str] = field(default_factory=dict)
    on_failure: Mapping[str, OnFailure] = field(default_factory=dict)
    until: Mapping[str, float] = field(default_factory=dict)
    stops: Sequence[int] | None = None
    user_measures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    code: Mapping[str, Function] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design) -> Self:
        study = design.study
        return cls(
            study.scenarios,
            design.applies,
            int(design.replicates.max()),
            tuple(measure.name for measure in design.measures) or None,
            study.significance,
            study.confidence,
            study.baseline,
            study.proportion_interval,
            design.replicates.tolist() if study.exact else None,
            definitions=definitions_of(design.measures),
            on_failure={name: rule for name, rule in study.failure_rules.items() if rule != "drop"},
            until=study.until,
            user_measures={
                name: {"fields": own.fields, "needs_truth": own.needs_truth, "summary": own.summary}
                for name, own in design.user_measures.items()
            },
        )

    @cached_property
    def planned(self) -> Ints:
        """How many replicates each scenario has once the run is complete, as far as is known."""
        return self.most if self.stops is None else np.array(self.stops)

    @property
    def most(self) -> Ints:
        """How many replicates each scenario has unless `until` stops it."""
        return np.broadcast_to(self.outcomes or self.replicates, len(self.scenarios))

    @property
    def methods(self) -> list[str]:
        return list(self.applies)

    @property
    def factor_names(self) -> list[str]:
        return [factor.name for factor in self.scenarios.factors]

    def measure(self, text: str) -> Measure:
        """A measure by its text, or by the name that the study gave it."""
        measure = parse_measure(text, self._own_measures)
        null_codes(self.scenarios, measure)
        return measure

    @property
    def measure_names(self) -> list[str]:
        """The study's own, and the built-in ones."""
        return [*self._own_measures, *MEASURES]

    @cached_property
    def _own_measures(self) -> dict[str, Measure]:
        users = {
            name: user_measure(name, **saved, function=self.code.get(name))
            for name, saved in self.user_measures.items()
        }
        named = self.definitions.items()
        return users | {
            name: replace(parse_measure(text, users), name=name) for name, text in named
        }

    def null_scenarios(self, measure: Measure) -> Ints:
        """For each scenario, the one with the measure's null levels, or -1."""
        if measure.null not in self._null_scenarios:
            self._null_scenarios[measure.null] = null_scenarios(self.scenarios, measure)
        return self._null_scenarios[measure.null]

    @cached_property
    def _null_scenarios(self) -> dict[NullLevels, Ints]:
        return {}

    def rule_for(self, method: str) -> OnFailure:
        return self.on_failure.get(method, "drop")

    @property
    def dropping(self) -> list[str]:
        """The methods whose failures leave a replicate out for every method."""
        return [method for method, rule in self.on_failure.items() if rule == "drop_all"]

    def column_of(self, field: str) -> str:
        """A result field's column, which gives way to a factor of the same name."""
        taken = _is_reserved(field) or field in self.factor_names
        return f"result_{field}" if taken else field

    def field_of(self, column: str) -> str | None:
        """The result field that a number column holds, if any."""
        if _is_reserved(column):
            return None
        plain = column.removeprefix("result_")
        return plain if self.column_of(plain) == column else column

    def factor_columns(self, scenarios: Ints, counts: Ints | int = 1) -> dict[str, pa.Array]:
        return {
            factor.name: from_levels(factor.levels, self.scenarios.codes[scenarios, place], counts)
            for place, factor in enumerate(self.scenarios.factors)
        }

    def nominal(self, name: str, scenarios: Ints) -> Floats:
        """The `significance` or `confidence` of each scenario, be it a factor or a setting."""
        if name not in self.factor_names:
            return np.full(len(scenarios), getattr(self, name))
        place = self.factor_names.index(name)
        levels = np.array(self.scenarios.factors[place].levels, np.float64)
        return np.asarray(levels[self.scenarios.codes[scenarios, place]])

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the table of scenarios, and give the rest for the run's record."""
        arrays = [*self.scenarios.codes.T, *self.applies.values()]
        names = [*self.factor_names, *(f"applies.{method}" for method in self.applies)]
        table = pa.Table.from_arrays([from_numpy(a.astype(np.int64)) for a in arrays], names)
        pq.write_table(table, folder / SCENARIOS_FILE, write_page_checksum=True)
        factors = [vars(factor) for factor in self.scenarios.factors]
        settings = {
            f.name: getattr(self, f.name) for f in fields(self) if f.name not in _UNRECORDED
        }
        return {"factors": factors, "methods": self.methods, **settings}

    @classmethod
    def load(cls, folder: Path, saved: Mapping[str, Any]) -> Self:
        factors = tuple(
            Factor(factor["name"], tuple(map(_level, factor["levels"])), factor["expressions"])
            for factor in saved["factors"]
        )
        table = pq.ParquetFile(folder / SCENARIOS_FILE, page_checksum_verification=True).read()
        columns = np.column_stack([to_numpy(column) for column in table.columns])
        applies = dict(zip(saved["methods"], columns[:, len(factors) :].T == 1, strict=True))
        return cls(
            Scenarios(factors, columns[:, : len(factors)]),
            applies,
            saved["replicates"],
            saved["measures"] and tuple(saved["measures"]),
            saved["significance"],
            saved["confidence"],
            saved["baseline"],
            saved["proportion_interval"],
            saved.get("outcomes"),
            definitions=_saved_definitions(saved),
            on_failure=saved.get("on_failure", {}),
            until=saved.get("until", {}),
            stops=saved.get("stops"),
            user_measures=saved.get("user_measures", {}),
        )


def definitions_of(measures: Sequence[Measure]) -> dict[str, str]:
    return {each.name: each.definition for each in measures if each.name != each.definition}


def _saved_definitions(saved: Mapping[str, Any]) -> dict[str, str]:
    """Where the record has none, whatever stands in brackets, as in `mean(a-b)`, is a field."""
    if "definitions" in saved:
        return dict(saved["definitions"])
    calls = (re.fullmatch(r"(mean|sd|median)\((.+)\)", name) for name in saved["measures"] or ())
    return {call[0]: measure_of_field(call[1], call[2]).definition for call in calls if call}


def _is_reserved(column: str) -> bool:
    return column in FIXED_COLUMNS or is_count(column)


def _level(saved: Any) -> Level:
    return tuple(map(_level, saved)) if isinstance(saved, list) else saved
