"""What reading a run needs to know of its study. It is stored, so reading evaluates nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.arrays import Bools, Floats, Ints
from simstudy.measures.cells import ProportionInterval
from simstudy.store.arrow import from_levels, from_numpy, to_numpy
from simstudy.store.names import SCENARIOS_FILE
from simstudy.study.design import Design
from simstudy.study.model import Factor, Level, Scenarios

NO_FIELDS = ("truth", "null", "weight")  # the number columns that are no part of a result
FIXED_COLUMNS = ("method", "target", "replicate", *NO_FIELDS, "error", "warning")


@dataclass(frozen=True, eq=False)
class Layout:
    """`applies` gives each method's scenarios. `measures` is `None` for the usual ones.

    An exact study has `outcomes`, a count for each scenario. `replicates` is then the largest.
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
        )

    @property
    def planned(self) -> Ints:
        """How many replicates each scenario has once the run is complete."""
        return np.broadcast_to(self.outcomes or self.replicates, len(self.scenarios))

    @property
    def methods(self) -> list[str]:
        return list(self.applies)

    @property
    def factor_names(self) -> list[str]:
        return [factor.name for factor in self.scenarios.factors]

    def column_of(self, field: str) -> str:
        """A result field's column, which gives way to a factor of the same name."""
        taken = field in FIXED_COLUMNS or field in self.factor_names
        return f"result_{field}" if taken else field

    def field_of(self, column: str) -> str | None:
        """The result field that a number column holds, if any."""
        if column in FIXED_COLUMNS:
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
        settings = {k: v for k, v in vars(self).items() if k not in ("scenarios", "applies")}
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
        )


def _level(saved: Any) -> Level:
    return tuple(map(_level, saved)) if isinstance(saved, list) else saved
