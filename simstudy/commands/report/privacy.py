"""A report goes to other people, so it names neither the machine nor its folders."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from simstudy.commands.compare.changes import Change

_ROOT = r"(?:[A-Za-z]:[/\\]|/|\\\\)"
# A folder's name may hold spaces where the path is quoted, or is all the rest of an argument.
_FOLDERS = re.compile(
    rf"""(?<=['"]){_ROOT}[^'"\n]+[/\\]|(?<![^\s=(\[,]){_ROOT}(?:[^\s'"/\\,]+[/\\])+"""
)
_FOLDERS_OF_ARGUMENT = re.compile(rf"^((?:[^=]*=)?){_ROOT}.*[/\\](?=.)")


def without_folders(text: str) -> str:
    """Text in which each absolute path is cut to its last name."""
    return _FOLDERS.sub("", text)


def shareable_record(record: Mapping[str, Any]) -> dict[str, Any]:
    arguments = {
        key: [without_folders(_FOLDERS_OF_ARGUMENT.sub(r"\1", word)) for word in record[key]]
        for key in ("command", "overrides")
        if key in record
    }
    machine = {key: value for key, value in record.get("machine", {}).items() if key != "host"}
    return {**record, **arguments, "machine": machine}


def shareable_changes(changes: Sequence[Change]) -> list[Change]:
    return [
        replace(change, a=without_folders(change.a), b=without_folders(change.b))
        for change in changes
        if change.key != "machine.host"
    ]
