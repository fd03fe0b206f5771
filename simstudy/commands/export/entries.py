"""A run in MLflow's terms: parameters, metrics, tags and files."""

import json
import math
import re
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from simstudy.core.run_files import LOCK_FILE, STUDY_FILE, SUMMARY_FILE
from simstudy.store.folder import StoredRun

ID_TAG = "simstudy.id"
_LONGEST_NAME = 240  # MLflow's 250, less room for an ending
_LONGEST_VALUE = 6000
_REFUSED = re.compile(r"[^\w .-]|^\.+$")  # or read as a path


def parameters(run: StoredRun) -> dict[str, str]:
    """The study's settings, under the keys that overrides use."""
    usual = {key: run.record[key] for key in ("seed", "replicates") if key in run.record}
    return {
        _name(keys, "."): (value if isinstance(value, str) else json.dumps(value))[:_LONGEST_VALUE]
        for keys, value in _leaves(usual | run.config, ())
    }


def metrics(run: StoredRun) -> dict[str, float]:
    """`bias/median/n 25` and `bias/median/n 25/mcse`, for each cell. Stores distort infinity."""
    found, factors = dict[str, float](), run.layout.factor_names
    for row in run.summarize().table.to_pylist():
        words = [row["measure"], row["method"], *filter(None, [row["target"]])]
        name = _name((*words, *(f"{factor} {row[factor]}" for factor in sorted(factors))), "/")
        found |= {name: row["value"], f"{name}/mcse": row["mcse"]}
        if row["failed"]:
            found[f"{name}/failed"] = row["failed"]
    return {name: float(value) for name, value in found.items() if math.isfinite(value)}


def tags(run: StoredRun) -> dict[str, str]:
    states = filter(None, (occasion["git"] for occasion in run.occasions))
    commits = (state["commit"] for state in states if not state["dirty"])
    found = {
        ID_TAG: run.id,
        "simstudy.tags": ", ".join(run.tags),
        "mlflow.note.content": "\n\n".join(filter(None, [run.record["description"], *run.notes])),
        "mlflow.source.git.commit": next(commits, None) or "",
    }
    return {key: text[:_LONGEST_VALUE] for key, text in found.items()}


def files(run: StoredRun, every: bool) -> list[Path]:
    """Data, replicates and the record of the machine leave the folder only on request."""
    if every:
        paths = sorted(path for path in run.folder.rglob("*") if path.name != LOCK_FILE)
    else:
        paths = [run.folder / place for place in (STUDY_FILE, SUMMARY_FILE, *run.code_files())]
    inside = run.folder.resolve()
    return [path for path in paths if path.is_file() and path.resolve().is_relative_to(inside)]


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, str(key)))
    else:
        yield keys, value


def _name(words: tuple[str, ...], separator: str) -> str:
    """A name that MLflow allows. If it had to be changed, a hash keeps it apart from others."""
    plain = separator.join(words)
    allowed = separator.join(_REFUSED.sub("_", word) or "_" for word in words)
    if allowed == plain and len(plain) <= _LONGEST_NAME and not plain.startswith(".."):
        return plain
    return f"{allowed.lstrip('.')[: _LONGEST_NAME - 9]} {zlib.crc32(ascii(words).encode()):08x}"
