"""The values and resampled values of the user's own measures, which make their code unneeded."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.arrays import Floats, Ints
from simstudy.measures.bootstrapped import RESAMPLES
from simstudy.store.arrow import from_numpy, from_texts, reporting_damage, to_numpy
from simstudy.store.files import replacing

#: A method, a target and a measure's definition.
Key: TypeAlias = tuple[str, str, str]
_LABELS = ("method", "target", "measure")


@dataclass(frozen=True)
class Bootstraps:
    """For each key and scenario: the measure's value, and then that of each resample."""

    values: Mapping[Key, Mapping[int, Floats]]

    def of(self, key: Key, scenarios: Ints) -> Floats:
        own, missing = self.values[key], np.full(1 + RESAMPLES, np.nan)
        return np.array([own.get(scenario, missing) for scenario in scenarios.tolist()])

    def agree_with(self, other: "Bootstraps") -> bool:
        (rows, values), (other_rows, others) = self._sorted(), other._sorted()
        return rows == other_rows and np.allclose(values, others, 1e-9, 1e-12, equal_nan=True)

    def _sorted(self) -> tuple[list[tuple[Key, int]], Floats]:
        """Each key and scenario, and all their values end to end."""
        rows = sorted((key, scenario) for key, own in self.values.items() for scenario in own)
        return rows, np.array([self.values[key][s] for key, s in rows], np.float64).ravel()

    def save(self, path: Path) -> None:
        rows, flat = self._sorted()
        columns = [from_texts([key[place] for key, _ in rows]) for place in range(len(_LABELS))]
        columns.append(from_numpy(np.array([scenario for _, scenario in rows], np.int64)))
        columns.append(pa.FixedSizeListArray.from_arrays(from_numpy(flat), 1 + RESAMPLES))
        table = pa.Table.from_arrays(columns, [*_LABELS, "scenario", "values"])
        with replacing(path) as temporary:
            pq.write_table(table, temporary, write_page_checksum=True)

    @staticmethod
    def load(path: Path) -> "Bootstraps":
        values: dict[Key, dict[int, Floats]] = {}
        with reporting_damage(path):
            table = pq.ParquetFile(path, page_checksum_verification=True).read()
            flat = pa.chunked_array([table["values"].combine_chunks().values])
            labels = (table[name].to_pylist() for name in (*_LABELS, "scenario"))
            for *key, scenario, own in zip(
                *labels, to_numpy(flat).reshape(-1, 1 + RESAMPLES), strict=True
            ):
                values.setdefault(tuple(key), {})[scenario] = own
        return Bootstraps(values)
