"""The table that tells which of a run's results are those of another."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.arrays import Ints
from simstudy.core.run_files import FINGERPRINTS_FILE
from simstudy.store.arrow import from_numpy, reporting_damage, to_numpy
from simstudy.store.block import Ranges, Work

_PREFIX = "key."


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Each scenario's replicates, and for each method a hash of all that decides its numbers.

    The hash is 0 where a method does not run.
    """

    replicates: Ints
    keys: Mapping[str, Ints]

    def work(self) -> Work:
        """All that a complete run holds."""
        places = {method: np.flatnonzero(keys) for method, keys in self.keys.items()}
        return {
            m: Ranges(own, np.zeros_like(own), self.replicates[own]) for m, own in places.items()
        }

    def origins(self, earlier: Self, method: str) -> Ints:
        """For each scenario, an earlier one in which the method gives the same numbers, or -1."""
        ours, theirs = self.keys[method], earlier.keys[method]
        order = np.argsort(theirs, kind="stable")
        found = order[np.searchsorted(theirs[order], ours).clip(max=len(theirs) - 1)]
        shared = min(len(ours), len(theirs))
        unmoved = np.flatnonzero(ours[:shared] == theirs[:shared])
        found[unmoved] = unmoved
        return np.where((theirs[found] == ours) & (ours != 0), found, -1)

    def file(self) -> dict[str, bytes]:
        columns = {"replicates": self.replicates} | {_PREFIX + m: k for m, k in self.keys.items()}
        table = pa.Table.from_arrays(list(map(from_numpy, columns.values())), list(columns))
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, use_dictionary=False, write_page_checksum=True)
        return {FINGERPRINTS_FILE: sink.getvalue().to_pybytes()}

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / FINGERPRINTS_FILE
        with reporting_damage(path):
            table = pq.ParquetFile(path, page_checksum_verification=True).read(use_threads=False)
        replicates, *keys = map(to_numpy, table.columns)
        methods = [name.removeprefix(_PREFIX) for name in table.column_names[1:]]
        return cls(replicates, dict(zip(methods, keys, strict=True)))
