"""The summaries of several runs, such as those of a sweep, as one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from simstudy.core.run_files import STUDY_FILE
from simstudy.store.arrow import from_numpy, from_texts
from simstudy.store.folder import StoredRun
from simstudy.study.override_syntax import Override, unquoted
from simstudy.study.yaml_text import parse_yaml, plain_scalar, read_text


def combined_summary(runs: Sequence[StoredRun], tables: Sequence[pa.Table]) -> pa.Table:
    """Stack a table for each run, led by `run`, and by the tags and overrides that differ."""
    if any("on_failure" in table.column_names for table in tables):
        tables = list(map(_with_failure_rule, tables))
    factors = list(dict.fromkeys(name for run in runs for name in run.layout.factor_names))
    own = list(dict.fromkeys(n for table in tables for n in table.column_names if n not in factors))
    leading = {"run": [run.id for run in runs]}
    if len({run.name for run in runs}) > 1:
        leading["study"] = [run.name for run in runs]
    if len({frozenset(run.tags) for run in runs}) > 1:
        leading["tags"] = [", ".join(run.tags) for run in runs]
    places = from_numpy(np.arange(len(runs)).repeat([len(table) for table in tables]))
    leading_columns = {key: from_texts(texts) for key, texts in leading.items()}
    leading_columns |= {key: _column(texts) for key, texts in swept_values(runs).items()}
    columns = {
        f"{key}_" if key in (*factors, *own) else key: column.take(places)
        for key, column in leading_columns.items()
    }
    columns |= {name: _stacked(tables, name) for name in [*factors, *own]}
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _with_failure_rule(table: pa.Table) -> pa.Table:
    """A summary without the column was made by the default rule."""
    if "on_failure" in table.column_names:
        return table
    return table.append_column("on_failure", from_texts(["drop"] * len(table)))


def swept_values(runs: Sequence[StoredRun]) -> dict[str, list[str]]:
    """Each run's value for each key that an override makes differ between them."""
    parsed = [map(Override.parse, run.record["overrides"]) for run in runs]
    given = [{o.key: unquoted(o.text) for o in own if not o.on_factor} for own in parsed]
    swept = {}
    for key in dict.fromkeys(key for own in given for key in own):
        pairs = zip(runs, given, strict=True)
        swept[key] = [own[key] if key in own else _in_file(run, key) for run, own in pairs]
    return {key: texts for key, texts in swept.items() if len(set(texts)) > 1}


def _in_file(run: StoredRun, key: str) -> str:
    if "seed" not in run.record:  # results made elsewhere
        return ""
    path = run.folder / STUDY_FILE
    settings = {name: run.record[name] for name in ("seed", "replicates")}
    value: Any = settings | parse_yaml(read_text(path), path)
    for name in key.split("."):
        value = value.get(name, "") if isinstance(value, dict) else ""
    return str(value)


def _column(texts: Sequence[str]) -> pa.Array:
    values = np.array([plain_scalar(text) for text in texts])
    return from_numpy(values) if values.dtype.kind in "if" else from_texts(texts)


def _stacked(tables: Sequence[pa.Table], name: str) -> pa.ChunkedArray:
    """A factor that a run lacks is null there. Levels of different kinds become text."""
    types = {table[name].type for table in tables if name in table.column_names}
    numeric = types <= {pa.int64(), pa.float64()}
    common = types.pop() if len(types) == 1 else pa.float64() if numeric else pa.string()
    chunks: list[pa.Array] = []
    for table in tables:
        held = name in table.column_names
        chunks += table[name].cast(common).chunks if held else [pa.nulls(len(table), common)]
    return pa.chunked_array(chunks, common)
