"""A run's record, its tags and notes, and its lock. Reading them loads no numerical library."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from simstudy.core.errors import InputError, RunError
from simstudy.store.files import write_json, writing

FORMAT_VERSION = 1
RECORD_FILE = "run.json"
LABELS_FILE = "labels.json"  # apart from the record, which a running run keeps rewriting
_LOCK_FILE = ".lock"
_SECONDS_FOR_LOCK = 0.02  # a process that only looks holds it for an instant
_ALWAYS = {"id": str, "study": str, "status": str, "started": str, "description": str} | {
    "overrides": list,
    "layout": {"factors": list, "methods": list, "replicates": int},
}
_RECORDING = {"kept": list | None, "needed": list, "needs_truth": bool, "fields": dict}
#: What a record that has one entry must have too.
_TOGETHER: dict[str, dict[str, Any]] = {
    "format_version": _ALWAYS,
    "finished": {"parts": dict},
    "python": {"python": {"files": list, "modules": dict, "packages": dict}},
    "fingerprints": {
        "fingerprints": {"study": str, "methods": dict, "recording": _RECORDING},
        "packages": dict,
        "machine": dict,
    },
}


class RecordedRun:
    """What is known of a run without reading its results."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / RECORD_FILE
        try:
            self.record: dict[str, Any] = json.loads(path.read_bytes())
            version = self.record["format_version"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RunError(f"{path} is damaged or missing: {error}") from error
        if version != FORMAT_VERSION:
            raise InputError(f"{folder} has format version {version}. Upgrade simstudy to read it")
        shapes = (shape for key, shape in _TOGETHER.items() if key in self.record)
        if lacking := [key for shape in shapes for key in _lacking(self.record, shape)]:
            raise RunError(f"{path} is damaged: it lacks {', '.join(lacking)}")

    @property
    def id(self) -> str:
        return str(self.record["id"])

    @property
    def name(self) -> str:
        """The study's name."""
        return str(self.record["study"])

    @property
    def complete(self) -> bool:
        return bool(self.record["status"] == "complete")

    @property
    def status(self) -> str:
        """`complete`, `shard` (a finished one), `running` or `partial`."""
        stored = str(self.record["status"])
        return "running" if stored == "partial" and _is_held(self.folder) else stored

    @property
    def last_started(self) -> str:
        return str(self.record.get("resumed") or self.record["started"])

    @property
    def tags(self) -> list[str]:
        return list(self._labels["tags"])

    @property
    def notes(self) -> list[str]:
        """The user's own notes."""
        return list(self._labels["notes"])

    def tag(self, *tags: str) -> None:
        check_tags(tags, self.name, self.folder.resolve().parent.parent)
        self._label(tags=list(dict.fromkeys([*self.tags, *tags])))

    def untag(self, *tags: str) -> None:
        for tag in set(tags).difference(self.tags):
            raise InputError(f"{self.id} has no tag {tag!r}. Its tags: {', '.join(self.tags)}")
        self._label(tags=[tag for tag in self.tags if tag not in tags])

    def note(self, text: str) -> None:
        if not text.strip():
            raise InputError("the note is empty")
        self._label(notes=[*self.notes, text.strip()])

    def clear_notes(self) -> None:
        self._label(notes=[])

    def update(self, **entries: Any) -> None:
        write_json(self.folder / RECORD_FILE, self.record | entries)
        self.record |= entries

    def check_deletable(self) -> None:
        if self.status == "running":
            raise InputError(f"{self.folder} is running. Stop it first")
        if Path.cwd().is_relative_to(self.folder.resolve()):
            raise InputError(f"{self.folder} holds the working directory. Leave it first")
        for inner in self.folder.glob(f"*/**/{RECORD_FILE}"):
            raise InputError(f"{self.folder} holds another run, {inner.parent}. Move it first")

    def delete(self) -> None:
        """Remove the run's folder. Runs that reused its results keep them."""
        self.check_deletable()
        folder = self.folder.resolve()
        with writing(folder), holding(folder) as held:
            if not held:
                raise InputError(f"{self.folder} is running. Stop it first")
            (folder / RECORD_FILE).unlink()  # first, so that no half of a run is ever listed
        with writing(folder):
            shutil.rmtree(folder)

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        return labels_in(self.folder)

    def _label(self, **labels: list[str]) -> None:
        write_json(self.folder / LABELS_FILE, self._labels | labels)
        self._labels.update(labels)


def labels_in(folder: Path) -> dict[str, list[str]]:
    path = folder / LABELS_FILE
    try:
        labels = json.loads(path.read_bytes())
        return {key: list(map(str, labels[key])) for key in ("tags", "notes")}
    except FileNotFoundError:
        return {"tags": [], "notes": []}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RunError(f"{path} is damaged. Mend or remove it: {error}") from error


def check_tags(tags: Iterable[str], study: str, out: Path) -> None:
    for tag in tags:
        if not re.fullmatch(r"\w[\w .+=:@-]{0,99}(?<! )", tag):
            raise InputError(f"the tag {tag!r} must be up to 100 letters, digits and _ . + = : @ -")
        if tag == study or any((out / tag).glob(f"*/{RECORD_FILE}")):
            raise InputError(f"the tag {tag!r} is the name of a study. Choose another")


@contextmanager
def holding(folder: Path) -> Iterator[bool]:
    """Take a run's lock if nobody has it, and tell whether so. It goes when the process does."""
    lock = FileLock(folder / _LOCK_FILE, _SECONDS_FOR_LOCK)
    with writing(folder), suppress(Timeout):
        lock.acquire(poll_interval=_SECONDS_FOR_LOCK / 4)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _is_held(folder: Path) -> bool:
    with suppress(RunError), holding(folder) as free:  # nobody runs in a read-only folder
        return not free
    return False


def _lacking(entries: Mapping[str, Any], shape: Mapping[str, Any]) -> Iterator[str]:
    for key, kind in shape.items():
        if not isinstance(entries.get(key, ...), dict if isinstance(kind, dict) else kind):
            yield key
        elif isinstance(kind, dict):
            yield from (f"{key}.{inner}" for inner in _lacking(entries[key], kind))
