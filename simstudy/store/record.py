"""A run's record, and its tags and notes. Reading them loads no numerical library."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, RunError
from simstudy.core.run_files import LABELS_FILE, RECORD_FILE
from simstudy.providers.study_code import LANGUAGES
from simstudy.store.deleting import delete_run
from simstudy.store.files import write_json
from simstudy.store.lock import is_held
from simstudy.store.progress import Progress

FORMAT_VERSION = 2
_ALWAYS = {
    **dict.fromkeys(["id", "study", "status", "started", "description"], str),
    "overrides": list,
    "layout": {"factors": list, "methods": list, "replicates": int},
}
_RECORDING = {"kept": list | None, "needed": list, "needs_truth": bool, "fields": dict}
#: What a record that has one entry must have too.
_TOGETHER: dict[str, dict[str, Any]] = {
    "format_version": _ALWAYS,
    "finished": {"parts": dict},
    "repeats": {"repeats": list},
    **{key: {key: {"files": list, "modules": dict, "packages": dict}} for key in LANGUAGES},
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
        if version not in range(1, FORMAT_VERSION + 1):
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
    def title(self) -> str:
        """The study and the id, then any tags."""
        tags = f" ({', '.join(self.tags)})" if self.tags else ""
        return f"{self.name}/{self.id}{tags}"

    @property
    def complete(self) -> bool:
        return bool(self.record["status"] == "complete")

    @property
    def status(self) -> str:
        """`complete`, `shard` (a finished one), `running` or `partial`."""
        stored = str(self.record["status"])
        return "running" if stored == "partial" and is_held(self.folder) else stored

    @property
    def progress(self) -> Progress | None:
        """How far an unfinished run had come when its process last said."""
        return Progress.load(self.folder) if self.record["status"] == "partial" else None

    @property
    def replicates_in_words(self) -> str:
        """Those of a scenario: `1,000 replicates`, or with `until` `400 to 2,500 replicates`."""
        layout = self.record["layout"]
        stops = [stop for stop in layout.get("stops") or () if stop]
        counts = sorted({min(stops), max(stops)}) if stops else [layout["replicates"]]
        words = " to ".join(f"{count:,}" for count in counts)
        words += " replicate" if counts == [1] else " replicates"
        return f"up to {words}" if layout.get("until") and not stops else words

    @property
    def repeats(self) -> list[dict[str, Any]]:
        """When, by what `command` and at what `git` state the run was asked for again."""
        return list(self.record.get("repeats", ()))

    @property
    def occasions(self) -> list[dict[str, Any]]:
        """The run's own start, then its repeats. Each has `started` and `git`."""
        started = self.record.get("resumed") or self.record["started"]
        return [{"started": started, "git": self.record.get("git")}, *self.repeats]

    @property
    def last_started(self) -> str:
        return str(self.occasions[-1]["started"])

    @property
    def tags(self) -> list[str]:
        return list(self._labels["tags"])

    @property
    def notes(self) -> list[str]:
        """The user's own notes."""
        return list(self._labels["notes"])

    def code_files(self) -> dict[str, str]:
        """The hash of each file of the user's code, by its place in the folder."""
        entries = (self.record[key]["modules"] for key in LANGUAGES if key in self.record)
        return {place: module["digest"] for own in entries for place, module in own.items()}

    def code_inputs(self) -> dict[str, str | None]:
        """The hash of each thing that the user's code read, or `None` if it was not there."""
        entries = (self.record.get(key, {}).get("inputs", {}) for key in LANGUAGES)
        return {label: found["digest"] for own in entries for label, found in own.items()}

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

    def delete(self, *, repeated: bool = False) -> None:
        """Remove the run's folder. Runs that reused its results keep them.

        A run that was `repeated` unchanged may be taken for a spare copy, so it has to be said.
        """
        if not repeated and RecordedRun(self.folder).repeats:  # as it is now, not as it was read
            raise InputError(
                f"{self.id} was run again unchanged, and this is its only copy. "
                "To delete it, pass repeated=True"
            )
        delete_run(self.folder)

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


def _lacking(entries: Mapping[str, Any], shape: Mapping[str, Any]) -> Iterator[str]:
    for key, kind in shape.items():
        if not isinstance(entries.get(key, ...), dict if isinstance(kind, dict) else kind):
            yield key
        elif isinstance(kind, dict):
            yield from (f"{key}.{inner}" for inner in _lacking(entries[key], kind))
