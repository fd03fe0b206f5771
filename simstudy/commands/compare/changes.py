"""What differs between two runs apart from their numbers: study, code, data and environment."""

import filecmp
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simstudy.store.folder import StoredRun

#: The entries of a run's record that describe where it was made.
_RECORDED = {"git": "code", "packages": "environment", "machine": "environment"}


@dataclass(frozen=True)
class Change:
    """One thing that differs. `a` or `b` is empty on the side that lacks it."""

    part: str  # "study", "code", "data" or "environment"
    key: str
    a: str
    b: str


def changes_between(a: StoredRun, b: StoredRun) -> list[Change]:
    changes = [*_entries("study", "", a.config, b.config)]
    changes += _files("code", a.folder, b.folder, "**/*.py")
    changes += _files("data", a.folder, b.folder, "datasets/*")
    for key, part in _RECORDED.items():
        changes += _entries(part, key, a.record.get(key), b.record.get(key))
    return changes


def _entries(part: str, key: str, a: Any, b: Any) -> Iterator[Change]:
    if isinstance(a or {}, Mapping) and isinstance(b or {}, Mapping) and (a or b):
        for name in {**(a or {}), **(b or {})}:
            inner = f"{key}.{name}" if key else str(name)
            yield from _entries(part, inner, (a or {}).get(name), (b or {}).get(name))
    elif a != b:
        yield Change(part, key, _text(a), _text(b))


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _files(part: str, a: Path, b: Path, pattern: str) -> Iterator[Change]:
    first, second = ({path.relative_to(top) for path in top.glob(pattern)} for top in (a, b))
    for name in sorted(first | second):
        if name not in first or name not in second:
            sides = ("present" if name in names else "" for names in (first, second))
            yield Change(part, name.as_posix(), *sides)
        elif not filecmp.cmp(a / name, b / name, shallow=False):
            yield Change(part, name.as_posix(), "present", "edited")
