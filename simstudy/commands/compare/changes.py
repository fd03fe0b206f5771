"""What differs between two runs apart from their numbers: study, code, data and environment."""

import difflib
import filecmp
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from simstudy.providers.study_code import OBJECTS_FILE
from simstudy.store.folder import StoredRun

#: The entries of a run's record that describe where it was made.
_RECORDED = {"git": "code", "packages": "environment", "machine": "environment"}
_MOST_LINES = 20  # of one file
_MOST_BYTES = 200_000  # of a file whose lines are compared
_COPIED = ("file ", "file ./", "module ")  # how the label of a copied input starts


@dataclass(frozen=True)
class Change:
    """One thing that differs. `a` or `b` is empty on the side that lacks it."""

    part: str  # "study", "code", "data" or "environment"
    key: str
    a: str
    b: str


def changes_between(a: StoredRun, b: StoredRun) -> list[Change]:
    changes = [*_entries("study", "", a.config, b.config)]
    changes += _code(a, b)
    changes += _files("data", a.folder, b.folder, "datasets/*")
    changes += _inputs(a, b)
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


def _code(a: StoredRun, b: StoredRun) -> Iterator[Change]:
    """The lines of the code, and of the text files that it read."""
    first, second = ({*run.code_files(), *run.record.get("copied", ())} for run in (a, b))
    for place in sorted((first | second) - {OBJECTS_FILE}):
        part = "code" if place in a.code_files() | b.code_files() else "data"
        if place not in first or place not in second:
            yield Change(
                part, place, *("present" if place in own else "" for own in (first, second))
            )
            continue
        try:
            lines = _lines(part, place, a.folder / place, b.folder / place)
            yield from islice(lines, _MOST_LINES)
            if more := sum(1 for _ in lines):
                yield Change(part, place, "...", f"and {more:,} more lines")
        except OSError:  # `verify` names a missing file
            continue


def _lines(part: str, place: str, a: Path, b: Path) -> Iterator[Change]:
    """The lines that differ between two files, numbered as in B, or as in A if removed."""
    if filecmp.cmp(a, b, shallow=False):
        return
    if not _is_short_text(a) or not _is_short_text(b):
        yield Change(part, place, "present", "edited")
        return
    old, new = (path.read_text("utf-8", "replace").splitlines() for path in (a, b))
    for kind, old_start, old_stop, start, stop in difflib.SequenceMatcher(
        None, old, new
    ).get_opcodes():
        if kind != "equal":
            for i, j in _paired(old, range(old_start, old_stop), new, range(start, stop)):
                texts = ["" if at is None else own[at] for at, own in ((i, old), (j, new))]
                if (shown := [text.strip() for text in texts])[0] == shown[1]:
                    shown = [repr(text) for text in texts]  # only the indentation differs
                if any(map(str.strip, texts)):
                    number = next(at for at in (j, i) if at is not None) + 1
                    yield Change(part, f"{place}:{number}", *shown)


def _paired(
    old: Sequence[str], before: range, new: Sequence[str], after: range
) -> Iterator[tuple[int | None, int | None]]:
    """Pair a block's lines from both ends, so that an added line does not shift the edited ones."""
    ending: list[tuple[int, int]] = []
    while before and after and len(before) != len(after):
        first, last = (
            difflib.SequenceMatcher(None, old[before[end]], new[after[end]]).quick_ratio()
            for end in (0, -1)
        )
        if last > first:
            ending.append((before[-1], after[-1]))
            before, after = before[:-1], after[:-1]
        else:
            yield before[0], after[0]
            before, after = before[1:], after[1:]
    yield from zip_longest(before, after)
    yield from reversed(ending)


def _is_short_text(path: Path) -> bool:
    return path.stat().st_size < _MOST_BYTES and b"\0" not in path.read_bytes()


def _inputs(a: StoredRun, b: StoredRun) -> Iterator[Change]:
    """What the code of both runs read, and that is known only by its hash."""
    first, second = a.code_inputs(), b.code_inputs()
    copied = {f"{kind}{place}" for place in b.record.get("copied", ()) for kind in _COPIED}
    for label in sorted(first.keys() & second.keys() - copied):
        if first[label] != second[label]:
            then = "present" if first[label] else ""
            now = "" if not second[label] else "changed" if then else "present"
            yield Change("environment", label, then, now)


def _files(part: str, a: Path, b: Path, pattern: str) -> Iterator[Change]:
    first, second = ({path.relative_to(top) for path in top.glob(pattern)} for top in (a, b))
    for name in sorted(first | second):
        if name not in first or name not in second:
            sides = ("present" if name in names else "" for names in (first, second))
            yield Change(part, name.as_posix(), *sides)
        elif not filecmp.cmp(a / name, b / name, shallow=False):
            yield Change(part, name.as_posix(), "present", "edited")
