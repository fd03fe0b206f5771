"""All replicates of a run as one DataFrame."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.errors import check_known
from simstudy.store.reader import ReplicateReader


def replicate_frame(reader: ReplicateReader, columns: Sequence[str] | None) -> pd.DataFrame:
    """The rows in an order that does not depend on how the work was shared out."""
    if not reader.paths:
        return pd.DataFrame(columns=[*reader.layout.factor_names, "method", "target", "replicate"])
    stored = pq.read_schema(reader.paths[0]).names
    check_known("column", columns or (), stored)
    tables: list[pa.Table] = []
    keys = []
    for method, by_target in reader.groups.items():
        for target in dict.fromkeys([*reader.targets(method), *by_target]):
            output = len(tables)
            for group in by_target[target]:
                ranges = group.ranges
                tables.append(group.read(columns or stored))
                scenarios = ranges.scenarios.repeat(ranges.counts)
                keys.append([ranges.replicates(), np.full(len(scenarios), output), scenarios])
    order = np.lexsort(np.concatenate(keys, axis=1))
    frame: pd.DataFrame = pa.concat_tables(tables).take(order).to_pandas()
    return frame.astype({"replicate": np.int64}) if "replicate" in frame else frame
